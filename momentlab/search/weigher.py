"""Putting questions to a library's videos, one at a time. No answer depends on the other videos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from momentlab.library.stored import encoder_of
from momentlab.metrics.sense import sense_of
from momentlab.models.labelling.evidence import Rivals
from momentlab.models.labelling.vocabulary import SYNONYMS, photo_of, starter_nouns
from momentlab.models.negation import Reading, read_negation
from momentlab.models.query import Query, make_queries
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import softmax
from momentlab.search.background import Background, Remark, logits_of
from momentlab.search.feedback import Lesson, MarkedSpan, Variation, learn
from momentlab.search.index import Index, widened
from momentlab.search.occurrences import stretches
from momentlab.search.question import Claim, Question, nouns_of
from momentlab.search.relevance import RULED_OUT, Elsewhere, scenes_around, span_odds, step_odds
from momentlab.storage.journal import Record
from momentlab.storage.layout import Layout
from momentlab.storage.marks import RIGHT, WRONG, marks_on
from momentlab.storage.results import Results
from momentlab.storage.tables import read_rows

KEPT_STEPS = 1 << 22
KEPT_REMARKS = 4096  # Videos'.
KEPT_TEXTS = 4096
SAMPLED_VIDEOS = 64
SAMPLED_STEPS = 64
MARKED_RIGHT = 6  # In log odds, on top of even.
MOST_RAISED = 2  # How far a span's odds may be above those of its best step.

Span = tuple[float, float]


@dataclass(frozen=True)
class Found:
    start_seconds: float
    end_seconds: float
    odds: float
    mark: str | None


@dataclass(frozen=True)
class Answer:
    """What one video has to say to one question."""

    question: Question
    lesson: Lesson
    video_id: str
    video: Timeline
    odds: np.ndarray  # Of each step.

    def part(self, span: Span | None) -> Answer:
        if span is None:
            return self
        steps = self.video.steps_of(*span)
        return replace(self, video=self.video.part(steps.start, steps.stop), odds=self.odds[steps])

    @property
    def peak(self) -> float:
        """The odds of its best step, as a moment."""
        step = self.odds.argmax()
        return span_odds(self.question, self.video, self.odds, slice(step, step + 1))

    def on(self, start: float, end: float) -> Found:
        odds = span_odds(self.question, self.video, self.odds, self.video.steps_of(start, end))
        return Found(round(start, 3), round(end, 3), odds, self.lesson.verdict_on(self.video_id, start, end))

    def marked_right(self) -> Iterator[Span]:
        """These come back with the ends that were marked, as far as they lie in this part of the video."""
        first, last = self.video.edges[[0, -1]].tolist()
        for mark in self.lesson.marks.get(self.video_id, []):
            start = max(mark["start_seconds"], first)
            end = min(mark["end_seconds"], last)
            if mark["verdict"] == RIGHT and start < end:
                yield start, end

    def occurrences(self, least_odds: float) -> Iterator[Found]:
        """Each once, in order of time."""
        edges = self.video.edges
        for steps in stretches(self.odds, edges, least_odds - MOST_RAISED):
            found = self.on(float(edges[steps.start]), float(edges[steps.stop]))
            if found.odds >= least_odds and found.mark != WRONG:
                yield found


class Weigher:
    def __init__(
        self,
        results: Results,
        layout: Layout,
        timeline_of: Callable[[str], Timeline],
        index: Index | None = None,
    ) -> None:
        """`timeline_of` takes a video's id. With an index it is not needed."""
        self.index = index
        self.timeline = index.timeline if index else timeline_of
        self._results = results
        self._encoder = encoder_of(results, layout)
        self._backgrounds: LRUCache[str, Background] = LRUCache(KEPT_STEPS, lambda one: len(one.generic))
        self._remarks = lru_cache(KEPT_REMARKS)(self._read_remarks)
        self._vectors: LRUCache[str, np.ndarray] = LRUCache(KEPT_TEXTS)

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self._encoder, ())

    @cached_property
    def average_noun(self) -> np.ndarray:
        return self.rivals.nouns.mean(axis=0)

    def read(self, sentences: Sequence[str], without: Sequence[str] = ()) -> list[Question]:
        readings = [read_negation(sentence) for sentence in sentences]
        readings = [Reading(wanted, [*unwanted, *without]) for wanted, unwanted in readings]
        claims = self._claims([text for wanted, unwanted in readings for text in (wanted, *unwanted) if text])
        return [
            Question(sentence, claims.get(wanted), [claims[text] for text in unwanted])
            for sentence, (wanted, unwanted) in zip(sentences, readings, strict=True)
        ]

    def read_picture(self, picture: Query, without: Sequence[str] = ()) -> Question:
        return Question(None, Claim(picture), self.claims_of(without))

    def claims_of(self, phrases: Sequence[str]) -> list[Claim]:
        return list(self._claims(phrases).values())

    def study(self, question: Question, marks: Sequence[Record]) -> Lesson:
        """A mark on a video that has left the library teaches nothing until the video is back."""
        by_video: dict[str, list[Record]] = {}
        for mark in marks_on([question.text] if question.text else [], marks):
            if mark["video_id"] in self._embedded:
                by_video.setdefault(mark["video_id"], []).append(mark)
        spans = chain.from_iterable(self._marked_spans(question, *pair) for pair in by_video.items())
        return Lesson(*learn(list(spans), self._variation), by_video) if by_video else Lesson()

    def answer(self, question: Question, lesson: Lesson, video_id: str) -> Answer:
        video = widened(self.timeline(video_id))
        if video_id not in self._backgrounds:
            logits = self.index.logits(video_id) if self.index else logits_of(video.vectors, self.rivals)
            self._backgrounds[video_id] = Background.of(video, logits, self._remarks(video_id))
        odds = step_odds(question, video.vectors.dot, self._backgrounds[video_id], Elsewhere())
        return Answer(
            question, lesson, video_id, self.timeline(video_id), _taught(odds, lesson, video_id, video)
        )

    def near(
        self, question: Question, lesson: Lesson, video_id: str, span: Span, elsewhere: Elsewhere
    ) -> Answer:
        """The answer of one span. Only the scenes around it are read, from the index."""
        assert self.index
        whole = self.timeline(video_id)
        steps = scenes_around(whole.steps_of(*span))
        stored = whole.part(steps.start, steps.stop)
        video = widened(stored)
        background = Background.of(video, self.index.logits(video_id)[steps], self._remarks(video_id))
        odds = _taught(step_odds(question, video.vectors.dot, background, elsewhere), lesson, video_id, video)
        return Answer(question, lesson, video_id, stored, odds).part(span)

    def words_about(self, video_id: str) -> set[str]:
        """All that its captions and detections speak of."""
        return {word for source in self._remarks(video_id) for _, text in source for word in sense_of(text)}

    def _marked_spans(
        self, question: Question, video_id: str, marks: Sequence[Record]
    ) -> Iterator[MarkedSpan]:
        answer = self.answer(question, Lesson(), video_id)
        frames = answer.video.vectors
        usual = frames.mean(axis=0, dtype=np.float32)
        for mark in marks:
            span = (mark["start_seconds"], mark["end_seconds"])
            steps = answer.video.steps_of(*span)
            frame = softmax(answer.odds[steps]) @ frames[steps]
            yield MarkedSpan(frame, usual, answer.on(*span).odds, mark["verdict"] == RIGHT)

    @cached_property
    def _variation(self) -> Variation:
        # Ids are hashes, so the lowest are a random sample.
        videos = map(self.timeline, sorted(self._embedded)[:SAMPLED_VIDEOS])
        samples = [video.vectors[:: 1 + len(video) // SAMPLED_STEPS] for video in videos]
        return Variation.of(np.concatenate(samples, dtype=np.float32))

    def _claims(self, texts: Sequence[str]) -> dict[str, Claim]:
        nouns = {text: nouns_of(text) for text in texts}
        photos = [photo_of(noun) for its in nouns.values() for noun in its.named]
        vectors: dict[str, np.ndarray] = {}

        def embed(sentences: Sequence[str]) -> np.ndarray:
            vectors.update(self._embed([*sentences, *photos]))  # In one call, to share its batches.
            return np.stack([vectors[sentence] for sentence in sentences])

        queries = make_queries(list(nouns), embed)
        return {
            text: Claim.of(query, nouns[text], vectors) for text, query in zip(nouns, queries, strict=True)
        }

    def _embed(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Users' words are remembered in memory alone."""
        vectors = {text: self._vectors.get(text, self._everyday.get(text)) for text in texts}
        known = {text: vector for text, vector in vectors.items() if vector is not None}
        if new := [text for text in vectors if text not in known]:
            fresh = dict(zip(new, self._encoder.embed_texts(new), strict=True))
            self._vectors.update(fresh)
            known |= fresh
        return known

    @cached_property
    def _everyday(self) -> dict[str, np.ndarray]:
        return dict(zip(map(photo_of, starter_nouns()), self.rivals.nouns, strict=True))

    def _read_remarks(self, video_id: str) -> list[list[Remark]]:
        captions = _remarks_in(self._captioned.get(video_id), "caption")
        return [captions, _remarks_in(self._detected.get(video_id), "label")]

    @cached_property
    def _embedded(self) -> dict[str, Path]:
        return self._results.parts("embeddings")

    @cached_property
    def _captioned(self) -> dict[str, Path]:
        return self._results.parts("captions") if self._results.has("captions") else {}

    @cached_property
    def _detected(self) -> dict[str, Path]:
        return self._results.parts("detections") if self._results.has("detections") else {}


def _taught(odds: np.ndarray, lesson: Lesson, video_id: str, video: Timeline) -> np.ndarray:
    if not lesson.marks:
        return odds
    taught = (odds + lesson.correction(video.vectors)).clip(min=RULED_OUT + 1)
    for mark in lesson.marks.get(video_id, []):
        is_inside = mark["start_seconds"] < video.edges[-1] and mark["end_seconds"] > video.edges[0]
        if mark["verdict"] == RIGHT and is_inside:
            steps = video.steps_of(mark["start_seconds"], mark["end_seconds"])
            taught[steps] = np.maximum(taught[steps], MARKED_RIGHT)
    return np.where(odds > RULED_OUT, taught, RULED_OUT)


def _remarks_in(path: Path | None, column: str) -> list[Remark]:
    rows = read_rows(path, ["time_seconds", column]) if path else []
    return sorted((row["time_seconds"], SYNONYMS.get(row[column], row[column] or "")) for row in rows)
