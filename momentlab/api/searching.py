"""Searching and marking, as `Workspace` offers them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

from PIL import Image

from momentlab import limits
from momentlab.api.captions import is_weak
from momentlab.api.reviewing import check_span
from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.library.selection import Selection, select
from momentlab.models.query import UNMATCHED, Query
from momentlab.search.boxes import Tracker
from momentlab.search.finder import Finder, check_sentences
from momentlab.search.hearing import Hearing, says_any
from momentlab.search.listener import Listener
from momentlab.search.moments import PICTURES, SPEECH, BoxedMatch, Match, Moment
from momentlab.search.question import Question
from momentlab.search.searcher import Searcher
from momentlab.search.wishes import Wishes
from momentlab.storage.journal import Record
from momentlab.storage.marks import MARKS, read_marks
from momentlab.storage.so_far import notice_of

Asked = str | Image.Image


class Searching:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._searcher = Searcher(finder)
        self._listener = Listener(finder.results, finder.layout)
        self._tracker = Tracker(finder)

    def search(
        self,
        queries: Sequence[str] | Image.Image,
        without: Sequence[str],
        selection: Selection,
        wishes: Wishes,
        boxes: bool,
    ) -> list[Match]:
        finder = self._finder
        sentences = [] if isinstance(queries, Image.Image) else queries
        if len(sentences) > limits.SENTENCES:
            raise MomentlabError(
                f"That is {len(sentences):,} sentences, and the limit is {limits.SENTENCES:,}."
            )
        if isinstance(queries, Image.Image) and wishes.found_in == SPEECH:
            raise MomentlabError("A picture cannot be searched for in speech.")
        check_sentences([*sentences, *without])
        if unfinished := notice_of(finder.results, finder.layout):
            say(unfinished)
        parts = select(selection, finder.catalogue, finder.results, finder.layout)
        if parts == {}:
            say("No video passes the filters.")
        marks = read_marks(finder.layout)

        questions = []
        matches = []
        if wishes.found_in != SPEECH:
            questions = self._searcher.read(queries, without)
            on_pictures = self._listener.for_pictures(sentences, marks)
            matches = self._searcher.search(questions, parts, wishes, on_pictures)
        if wishes.found_in != PICTURES and sentences and self._listener.hears_anything:
            hearing = Hearing(self._listener, finder.catalogue, parts, wishes, marks)
            matches = list(self._with_speech(matches, sentences, without, hearing, wishes))
        elif wishes.found_in == SPEECH:
            say("No speech has been found in these videos so far. `momentlab run` looks for it.")
        by_text = {question.text: question for question in questions}
        return [self._boxed(match, by_text.get(match.query)) for match in matches] if boxes else matches

    def _with_speech(
        self,
        seen: Sequence[Match],
        sentences: Sequence[str],
        without: Sequence[str],
        hearing: Hearing,
        wishes: Wishes,
    ) -> Iterator[Match]:
        def is_allowed(match: Match) -> bool:
            looks = without and wishes.found_in != SPEECH
            return not (says_any(match, without) or (looks and self._searcher.shows_any(without, match)))

        by_sentence = {query: list(own) for query, own in groupby(seen, lambda match: match.query)}
        for sentence in sentences:
            matches = hearing.added_to(by_sentence.get(sentence, []), sentence, is_allowed)
            given = len(matches) if wishes.all else wishes.top
            yield from matches[:given]
            is_crowded_out = any(match.found_in == SPEECH and not is_weak(match) for match in matches[given:])
            if is_crowded_out and len(sentences) == 1 and wishes.found_in != SPEECH:
                say("More is said of it than there is room for. --in speech shows that alone.")

    def boxes(self, query: Asked, moment: Moment) -> list[dict[str, float]]:
        video = self._finder.catalogue.require(moment.video)
        return self._boxed(replace(moment, video=video), self._read(query)).boxes

    def relevance(
        self, query: Asked, video: str, words: bool, without: Sequence[str]
    ) -> list[dict[str, Any]]:
        video = self._finder.catalogue.require(video)
        question = self._read(query, without)
        marks = self._listener.for_pictures([question.text or ""], read_marks(self._finder.layout))
        curve = self._searcher.curve(question, video, marks)
        edges = self._finder.timeline(video).edges.round(3).tolist()
        steps: list[dict[str, Any]] = [
            {"start_seconds": start, "end_seconds": end, **step}
            for (start, end), step in zip(pairwise(edges), curve, strict=True)
        ]
        for word, shares in self._finder.word_attention(video, Query(question.text, None)) if words else []:
            for step, share in zip(steps, shares.tolist(), strict=True):
                step.setdefault("words", []).append((word, round(share, 4)))
        return steps

    def mark(self, query: str, video: str, start_seconds: float, end_seconds: float, verdict: str) -> Record:
        if verdict not in MARKS.verdicts:
            raise MomentlabError(f"A mark is one of {', '.join(MARKS.verdicts)}, not {verdict!r}.")
        if not self._finder.matches_text:
            raise MomentlabError(f"Learning from marks {UNMATCHED}")
        check_sentences([query])
        catalogue = self._finder.catalogue
        video = catalogue.require(video)
        check_span(start_seconds, end_seconds, catalogue.durations[video])
        mark = {
            "video": video,
            "video_id": catalogue.ids[video],
            "query": " ".join(query.split()),
            "start_seconds": float(start_seconds),
            "end_seconds": float(end_seconds),
            "verdict": verdict,
        }
        MARKS.save(self._finder.layout, mark)
        return mark

    def _read(self, query: Asked, without: Sequence[str] = ()) -> Question:
        return self._searcher.read([query] if isinstance(query, str) else query, without)[0]

    def _boxed(self, moment: Moment, question: Question | None) -> BoxedMatch:
        # What is not there has no place, and nor has what is only said.
        if question is None or question.wanted is None or getattr(moment, "found_in", None) == SPEECH:
            return BoxedMatch(**vars(moment))
        return self._tracker.with_boxes(moment, question.wanted.query)
