"""Putting questions to a library's videos, one at a time. No answer depends on the other videos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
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
from momentlab.search.background import Background, Remark
from momentlab.search.feedback import Lesson, MarkedSpan, Variation, learn
from momentlab.search.occurrences import stretches
from momentlab.search.question import Claim, Question, nouns_of
from momentlab.search.relevance import RULED_OUT, span_odds, step_odds
from momentlab.storage.journal import Record
from momentlab.storage.layout import Layout
from momentlab.storage.marks import RIGHT, WRONG, marks_on
from momentlab.storage.results import Results
from momentlab.storage.tables import read_rows

KEPT_STEPS = 1 << 22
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
    within: Span | None = None  # The part of the video that these are of.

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
    def __init__(self, results: Results, layout: Layout, timeline_of: Callable[[str], Timeline]) -> None:
        """`timeline_of` takes a video's id."""
        self._results = results
        self._timeline_of = timeline_of
        self._encoder = encoder_of(results, layout)
        self._backgrounds: LRUCache[str, Background] = LRUCache(KEPT_STEPS, lambda one: len(one.generic))
        self._vectors: LRUCache[str, np.ndarray] = LRUCache(KEPT_TEXTS)

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self._encoder, ())

    def read(self, sentences: Sequence[str], without: Sequence[str] = ()) -> list[Question]:
        readings = [read_negation(sentence) for sentence in sentences]
        readings = [Reading(wanted, [*unwanted, *without]) for wanted, unwanted in readings]
        claims = self._claims([text for wanted, unwanted in readings for text in (wanted, *unwanted) if text])
        return [
            Question(sentence, claims.get(wanted), [claims[text] for text in unwanted])
            for sentence, (wanted, unwanted) in zip(sentences, readings, strict=True)
        ]

    def read_picture(self, picture: Query, without: Sequence[str] = ()) -> Question:
        return Question(None, Claim(picture), list(self._claims(without).values()))

    def study(self, question: Question, marks: Sequence[Record]) -> Lesson:
        """A mark on a video that has left the library teaches nothing until the video is back."""
        by_video: dict[str, list[Record]] = {}
        for mark in marks_on([question.text] if question.text else [], marks):
            if mark["video_id"] in self._embedded:
                by_video.setdefault(mark["video_id"], []).append(mark)
        spans = chain.from_iterable(self._marked_spans(question, *pair) for pair in by_video.items())
        return Lesson(*learn(list(spans), self._variation), by_video) if by_video else Lesson()

    def answer(self, question: Question, lesson: Lesson, video_id: str, within: Span | None = None) -> Answer:
        video = self._timeline_of(video_id)
        odds = step_odds(question, video, self._background(video_id, video))
        if lesson.marks:
            taught = (odds + lesson.correction(video.vectors)).clip(min=RULED_OUT + 1)
            for mark in lesson.marks.get(video_id, []):
                steps = video.steps_of(mark["start_seconds"], mark["end_seconds"])
                if mark["verdict"] == RIGHT:
                    taught[steps] = np.maximum(taught[steps], MARKED_RIGHT)
            odds = np.where(odds > RULED_OUT, taught, RULED_OUT)
        if within:
            odds = odds[video.steps_of(*within)]
        return Answer(question, lesson, video_id, video.within(within), odds, within)

    def words_about(self, video_id: str) -> set[str]:
        """All that its captions and detections speak of."""
        return {word for source in self._remarks(video_id) for _, text in source for word in sense_of(text)}

    def _marked_spans(
        self, question: Question, video_id: str, marks: Sequence[Record]
    ) -> Iterator[MarkedSpan]:
        answer = self.answer(question, Lesson(), video_id)
        frames = answer.video.vectors
        usual = frames.mean(axis=0)
        for mark in marks:
            span = (mark["start_seconds"], mark["end_seconds"])
            steps = answer.video.steps_of(*span)
            frame = softmax(answer.odds[steps]) @ frames[steps]
            yield MarkedSpan(frame, usual, answer.on(*span).odds, mark["verdict"] == RIGHT)

    @cached_property
    def _variation(self) -> Variation:
        # Ids are hashes, so the lowest are a random sample.
        videos = map(self._timeline_of, sorted(self._embedded)[:SAMPLED_VIDEOS])
        samples = [video.vectors[:: 1 + len(video) // SAMPLED_STEPS] for video in videos]
        return Variation.of(np.concatenate(samples))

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

    def _background(self, video_id: str, video: Timeline) -> Background:
        if video_id not in self._backgrounds:
            self._backgrounds[video_id] = Background.of(video, self.rivals, self._remarks(video_id))
        return self._backgrounds[video_id]

    def _remarks(self, video_id: str) -> list[list[Remark]]:
        captions = _read_remarks(self._captioned.get(video_id), "caption")
        return [captions, _read_remarks(self._detected.get(video_id), "label")]

    @cached_property
    def _embedded(self) -> dict[str, Path]:
        return self._results.parts("embeddings")

    @cached_property
    def _captioned(self) -> dict[str, Path]:
        return self._results.parts("captions") if self._results.has("captions") else {}

    @cached_property
    def _detected(self) -> dict[str, Path]:
        return self._results.parts("detections") if self._results.has("detections") else {}


def _read_remarks(path: Path | None, column: str) -> list[Remark]:
    rows = read_rows(path, ["time_seconds", column]) if path else []
    return [(row["time_seconds"], SYNONYMS.get(row[column], row[column] or "")) for row in rows]
