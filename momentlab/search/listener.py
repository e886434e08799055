"""Answering questions from what is said in a library."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from momentlab.formats.sentences import plain_words
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.negation import read_negation
from momentlab.models.speech.meaning import load_sentence_encoder
from momentlab.models.vectors import logit, sigmoid
from momentlab.search.feedback import Lesson
from momentlab.search.moments import LEAST_PROBABILITY, SPEECH, Match
from momentlab.search.passages import MEANING, Passages, Said, Sought
from momentlab.search.spoken_index import joined, open_passages
from momentlab.storage.journal import Record
from momentlab.storage.layout import Layout
from momentlab.storage.marks import WRONG, marks_on
from momentlab.storage.results import Results
from momentlab.storage.tables import read_notes

KEPT_SENTENCES = 4096


class Listener:
    """Its matches name a video by its id."""

    def __init__(self, results: Results, layout: Layout) -> None:
        self._results = results
        self._layout = layout
        self._parts = results.parts("passages") if results.has("passages") else {}
        self._vector = lru_cache(KEPT_SENTENCES)(self._embed)  # Users' words are remembered in memory alone.
        self._of_video = lru_cache(1)(lambda video_id: Passages(joined([self._parts[video_id]])))

    @property
    def hears_anything(self) -> bool:
        return bool(self._parts)

    def in_library(
        self, sentence: str, least_odds: float, marks: Sequence[Record], video_ids: set[str], is_alone: bool
    ) -> Iterator[Match]:
        """The best first. `is_alone` if the pictures are not being searched."""
        sought = self._sought(sentence, is_alone)
        found = [
            passages.find(sought, least_odds, np.array([one in video_ids for one in passages.video_ids]))
            for passages in self._library
        ]
        return _matches(sentence, heapq.merge(*found, key=lambda said: -said.odds), marks)

    def in_video(
        self, sentence: str, least_odds: float, marks: Sequence[Record], video_id: str, is_alone: bool
    ) -> Iterator[Match]:
        if video_id not in self._parts:
            return iter(())
        found = self._of_video(video_id).find(self._sought(sentence, is_alone), least_odds)
        return _matches(sentence, found, marks)

    def for_pictures(self, sentences: Sequence[str], marks: Sequence[Record]) -> list[Record]:
        """The marks on these sentences, less the right ones on speech: its frames may show anything."""
        return [
            mark for mark in marks_on(sentences, marks) if mark["verdict"] == WRONG or not self._is_on(mark)
        ]

    def _is_on(self, mark: Record) -> bool:
        found = self.in_video(mark["query"], logit(LEAST_PROBABILITY), [], mark["video_id"], is_alone=True)
        span = (mark["start_seconds"], mark["end_seconds"])
        return any((match.start_seconds, match.end_seconds) == span for match in found)

    def _sought(self, sentence: str, is_alone: bool) -> Sought:
        # Whoever looks for "no cars" does not want the talk about cars.
        is_exact = not is_alone and bool(read_negation(sentence).unwanted)
        return Sought(plain_words(sentence), self._vector(sentence), is_exact)

    def _embed(self, sentence: str) -> np.ndarray | None:
        model = read_notes(self._results.header("passages"))["model"]
        if model is None:
            return None
        return next(load_sentence_encoder(Pretrained.from_record(model, self._layout)).embed([sentence]))

    @cached_property
    def _library(self) -> list[Passages]:
        return [Passages(batch) for batch in open_passages(self._results, self._layout)]


def _matches(sentence: str, found: Iterator[Said], marks: Sequence[Record]) -> Iterator[Match]:
    by_video: dict[str, list[Record]] = {}
    for mark in marks_on([sentence], marks):
        by_video.setdefault(mark["video_id"], []).append(mark)
    lesson = Lesson(marks=by_video)
    for said in found:
        span = (said.start_seconds, said.end_seconds)
        verdict = lesson.verdict_on(said.video_id, *span)
        if verdict != WRONG:
            probability = round(float(sigmoid(said.odds)), 4)
            match = Match(said.video_id, *span, MEANING.score(said.odds), probability, sentence)
            yield replace(match, mark=verdict, found_in=SPEECH, quote=said.quote)
