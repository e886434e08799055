"""Answering queries from a pipeline's results. `evaluate`, `predict` and `search` all come through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from PIL import Image

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.formats.annotations import Annotation, check_query
from momentlab.formats.names import VideoNames
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.query import Locator, Query, make_queries
from momentlab.models.relevance import Relevance
from momentlab.models.span_model import START_WEIGHTS, SpanModel
from momentlab.models.timeline import Timeline
from momentlab.models.vocabulary import embed_nouns, starter_nouns
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import read_notes, read_rows
from momentlab.tasks.inputs import encoder_of, read_timeline

# Predictions may overlap this much, as a second guess at the same moment is often the better one.
PREDICTION_OVERLAP = 0.5
KEPT_BYTES = 1 << 30  # Embeddings held in memory between queries: about 100 hours of video.
SAMPLED_VIDEOS, SAMPLED_FRAMES = 32, 16


@dataclass(frozen=True)
class Moment:
    video: str
    start_seconds: float
    end_seconds: float
    score: float


class Finder:
    def __init__(self, results: Results, layout: Layout) -> None:
        self._results = results
        self._encoder = encoder_of(results, layout)
        parts = results.parts("embeddings")
        rows = read_rows(results.file("videos"), ["video", "video_id", "duration_seconds"])
        self.files = {row["video"]: parts[row["video_id"]] for row in rows if row["video_id"] in parts}
        self.durations = {row["video"]: row["duration_seconds"] for row in rows}
        by_id = {row["video_id"]: row["video"] for row in rows if row["video_id"] in parts}
        self._sampled_videos = [by_id[video_id] for video_id in sorted(by_id)[:SAMPLED_VIDEOS]]
        self._timelines: LRUCache[Path, Timeline] = LRUCache(
            KEPT_BYTES, getsizeof=lambda video: min(video.vectors.nbytes, KEPT_BYTES)
        )

    @cached_property
    def names(self) -> VideoNames:
        return VideoNames(self.files)

    def in_library(self, annotations: Sequence[Annotation]) -> list[tuple[Annotation, str]]:
        """Each annotation with the video that it names. Those of other videos are reported and left out."""
        found = [(annotation, self.names.find(annotation.video)) for annotation in annotations]
        known = [(annotation, video) for annotation, video in found if video]
        if unknown := sorted({annotation.video for annotation, video in found if not video}):
            listed = ", ".join(unknown[:20]) + (
                f" and {len(unknown) - 20:,} more" if len(unknown) > 20 else ""
            )
            if not known:
                raise MomentlabError(f"None of the queries' videos is in the library: {listed}.")
            left_out = count(len(found) - len(known), "query", "queries")
            say(f"warning: {left_out} left out; not in the library: {listed}")
        return known

    def timeline(self, video: str) -> Timeline:
        path = self.files[video]
        if path not in self._timelines:
            self._timelines[path] = read_timeline(path)
        return self._timelines[path]

    def read_sentences(self, sentences: Sequence[str]) -> list[Query]:
        try:
            for sentence in sentences:
                check_query(sentence)
        except ValueError as error:
            raise MomentlabError(f"Cannot search: {error}.") from None
        return make_queries(sentences, self._encoder.embed_texts)

    def read_picture(self, picture: Image.Image) -> Query:
        return Query(None, next(self._encoder.embed_pictures([picture.convert("RGB")])))

    def spans(
        self, video: str, query: Query, most_overlap: float = PREDICTION_OVERLAP
    ) -> Iterator[tuple[float, float]]:
        # Trained models have learnt about sentences. For a picture, likeness is all there is to go by.
        locator = self._locator if query.text else SpanModel()
        return (
            (round(start, 3), round(end, 3))
            for start, end in locator.locate(self.timeline(video), query, most_overlap)
        )

    def moments(self, video: str, query: Query, most_overlap: float = PREDICTION_OVERLAP) -> Iterator[Moment]:
        """The model's spans. No score is above an earlier one, so that sorting keeps the model's order."""
        score = np.inf
        for span in self.spans(video, query, most_overlap):
            score = min(score, self.relevance.of_span(self.timeline(video), query, span))
            yield Moment(video, *span, round(score, 4))

    def curve(self, video: str, query: Query) -> np.ndarray:
        return self.timeline(video).vectors @ self.relevance.probe(query)

    @cached_property
    def relevance(self) -> Relevance:
        # Ids are hashes, so the lowest are a random sample that does not depend on names.
        videos = [self.timeline(video).vectors for video in self._sampled_videos]
        frames = np.concatenate([vectors[:: 1 + len(vectors) // SAMPLED_FRAMES] for vectors in videos])
        return Relevance(embed_nouns(self._encoder, starter_nouns()), frames)

    @cached_property
    def _locator(self) -> Locator:
        if not self._results.has("model"):
            return SpanModel()
        checkpoint = Checkpoint.load(self._results.file("model"))
        if checkpoint.about["features"] != read_notes(self._results.header("embeddings")):
            say(
                "warning: the model was trained on other embeddings or another sampling rate, so "
                "`similarity` answers in its place. `momentlab run` trains it again."
            )
            return SpanModel()
        if checkpoint.about["model"] == "psvl":
            from momentlab.models.psvl import Psvl

            return Psvl(checkpoint)
        return SpanModel(
            {name: float(weight) for name, weight in checkpoint.weights.items()} or START_WEIGHTS
        )
