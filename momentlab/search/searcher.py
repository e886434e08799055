"""Answering questions about a library's pictures: the best moments, or all of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from PIL import Image
from threadpoolctl import ThreadpoolController

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.library.selection import Parts
from momentlab.models.query import UNMATCHED
from momentlab.models.vectors import sigmoid
from momentlab.search.feedback import Lesson
from momentlab.search.finder import Finder, check_sentences
from momentlab.search.indexing import is_small, open_index
from momentlab.search.moments import Match
from momentlab.search.question import Claim, Question
from momentlab.search.ranking import SPANS_TRIED_FOR_EACH_RESULT, Leaders, best_moments, valley_between
from momentlab.search.relevance import RULED_OUT, scale_of
from momentlab.search.setting import SAMPLED_FOR_WORDS, SAMPLED_VIDEOS, Setting
from momentlab.search.shortlist import Shortlist
from momentlab.search.weigher import Found, Weigher
from momentlab.search.windows import floor_of
from momentlab.search.wishes import Wishes
from momentlab.storage.journal import Record


class Searcher:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self._catalogue = finder.catalogue
        self._threads = ThreadpoolController()

    @cached_property
    def _weigher(self) -> Weigher:
        finder = self.finder
        durations = [self._catalogue.durations[video] for video in self._catalogue.ids]
        index = None if is_small(durations) else open_index(finder.results, finder.layout)
        return Weigher(finder.results, finder.layout, finder.timeline_of, index)

    def read(self, queries: Sequence[str] | Image.Image, without: Sequence[str] = ()) -> list[Question]:
        check_sentences(without)
        if without and not self.finder.matches_text:
            raise MomentlabError(f"Leaving something out {UNMATCHED}")
        if isinstance(queries, Image.Image):
            return [self._weigher.read_picture(self.finder.read(queries), without)]
        if not self.finder.matches_text:
            return [Question(query.text, Claim(query)) for query in self.finder.read_sentences(queries)]
        check_sentences(queries)
        return self._weigher.read(queries, without)

    def search(
        self, questions: Sequence[Question], parts: Parts | None, wishes: Wishes, marks: Sequence[Record]
    ) -> list[Match]:
        """The pictures' answers to each question in turn."""
        if not self.finder.matches_text:
            return [match for one in questions for match in self._by_model_alone(one, parts, wishes)]
        lessons = [self._weigher.study(question, marks) for question in questions]
        if wishes.all:
            return self._all(questions, lessons, parts, wishes.least_odds)
        pairs = progress(zip(questions, lessons, strict=True), "search", len(questions), "sentence")
        # A window's matrices are small, and threads that spin between them only slow the rest.
        with self._threads.limit(limits=1, user_api="blas"):
            return [match for one, lesson in pairs for match in self._best(one, lesson, parts, wishes)]

    def curve(self, question: Question, video: str, marks: Sequence[Record]) -> list[dict[str, float]]:
        """For each step, its `score`, and its `probability` wherever a text encoder matches the features."""
        if not self.finder.matches_text:
            assert question.wanted
            scores = self.finder.curve(video, question.wanted.query).tolist()
            return [{"score": round(score, 4)} for score in scores]
        lesson = self._weigher.study(question, marks)
        curve = self._weigher.answer(question, lesson, self._catalogue.ids[video]).odds
        scale = scale_of(question)
        return [
            {"score": scale.score(odds), "probability": round(chance, 4)}
            for odds, chance in zip(curve.tolist(), sigmoid(curve).tolist(), strict=True)
        ]

    def shows_any(self, phrases: Sequence[str], match: Match) -> bool:
        """Whether a frame of the moment probably shows one of them."""
        question = Question(None, None, self._weigher.claims_of(phrases))
        answer = self._weigher.answer(question, Lesson(), self._catalogue.ids[match.video])
        return bool(answer.part((match.start_seconds, match.end_seconds)).odds.min() <= RULED_OUT)

    def _best(
        self, question: Question, lesson: Lesson, parts: Parts | None, wishes: Wishes
    ) -> Iterator[Match]:
        doubt = self._setting.doubt(question)
        asked = wishes.least_odds
        least = doubt.needed_for(asked)
        # Where a video shows the thing more plainly, its other moments get no benefit of the doubt.
        leaders = Leaders(wishes.top, least, least_for_more=max(least, asked))
        shortlist = Shortlist(self._catalogue, self._weigher, question, lesson, parts)
        for video, found in best_moments(self.finder, shortlist, leaders):
            yield self._match(question, video, found, doubt.weighed(found.odds))

    def _all(
        self, questions: Sequence[Question], lessons: Sequence[Lesson], parts: Parts | None, least_odds: float
    ) -> list[Match]:
        """Each video is read once, for all the questions."""
        catalogue = self._catalogue
        parts = dict.fromkeys(catalogue.ids) if parts is None else parts
        answers: list[list[Match]] = [[] for _ in questions]
        for video, within in progress(parts.items(), "search", len(parts), "video"):
            for question, lesson, matches in zip(questions, lessons, answers, strict=True):
                answer = self._weigher.answer(question, lesson, catalogue.ids[video]).part(within)
                matches += [
                    self._match(question, video, one, one.odds) for one in answer.occurrences(least_odds)
                ]
        replaced = catalogue.replaced(match.video for matches in answers for match in matches)
        in_order = (match for matches in answers for match in sorted(matches, key=catalogue.place_in_time))
        return [match for match in in_order if match.video not in replaced]

    def _match(self, question: Question, video: str, found: Found, odds: float) -> Match:
        return Match(
            video,
            found.start_seconds,
            found.end_seconds,
            scale_of(question).score(found.odds),
            round(float(sigmoid(odds)), 4),
            question.text,
            self._catalogue.clock_time(video, found.start_seconds),
            found.mark,
        )

    def _by_model_alone(self, question: Question, parts: Parts | None, wishes: Wishes) -> list[Match]:
        """With no text encoder for the features, the trained model's confidence is all there is to go by."""
        if wishes.all or wishes.min_probability:
            raise MomentlabError(f"Telling how probable a moment is {UNMATCHED}")
        assert question.wanted
        parts = dict.fromkeys(self._catalogue.ids) if parts is None else parts
        replaced = self._catalogue.replaced(parts)
        matches = []
        for video in sorted(parts.keys() - replaced):
            query = question.wanted.query
            timeline = self.finder.timeline(video)
            curve = self.finder.curve(video, query)
            spans = self.finder.search_in(self._catalogue.ids[video], timeline.within(parts[video]), query)
            floor = floor_of(curve)
            given: list[slice] = []
            for (start, end), confidence in islice(spans, SPANS_TRIED_FOR_EACH_RESULT * wishes.top):
                steps = timeline.steps_of(start, end)
                if all(valley_between(curve, floor, steps, other) for other in given):
                    given.append(steps)
                    when = self._catalogue.clock_time(video, start)
                    matches.append(Match(video, start, end, round(confidence, 4), None, question.text, when))
        return sorted(matches, key=lambda match: -match.score)[: wishes.top]

    @cached_property
    def _setting(self) -> Setting:
        # Ids are hashes, so the lowest are a random sample that does not depend on names.
        sample = sorted(self._catalogue.by_id)
        videos = map(self._weigher.timeline, sample[:SAMPLED_VIDEOS])
        said = Counter(chain.from_iterable(map(self._weigher.words_about, sample[:SAMPLED_FOR_WORDS])))
        repeated = frozenset(word for word, count in said.items() if count > 1)  # Once may be a slip.
        return Setting(videos, self._weigher.rivals.nouns, repeated)
