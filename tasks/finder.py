"""Answering queries from a pipeline's results. `evaluate`, `predict` and `search` all come through here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from PIL import Image

from momentlab.console import progress, say
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import CLIP_SECONDS, Annotation, check_query
from momentlab.formats.predictions import Prediction
from momentlab.metrics.tubes import as_records, boxes_at
from momentlab.models.checkpoints import Checkpoint, read_about
from momentlab.models.query import UNMATCHED, Found, Query, make_queries
from momentlab.models.relevance import Relevance
from momentlab.models.span_model import SpanModel
from momentlab.models.timeline import Timeline
from momentlab.models.vocabulary import embed_nouns, starter_nouns
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results, Snapshot
from momentlab.storage.tables import read_notes
from momentlab.tasks.catalogue import Catalogue
from momentlab.tasks.inputs import encoder_of, matches_text, read_timeline
from momentlab.tasks.moments import BoxedMoment, Moment

# Predictions may overlap this much, as a second guess at the same moment is often the better one.
PREDICTION_OVERLAP = 0.5
PREDICTED_SPANS = 10
KEPT_BYTES = 1 << 30  # Embeddings held in memory between queries: about 100 hours of video.
UNINDEXED_VIDEOS, UNINDEXED_SECONDS = 200, 5 * 3600  # A library within both is quick enough to read whole.
SAMPLED_VIDEOS, SAMPLED_FRAMES = 32, 16


class Finder:
    def __init__(self, results: Results, layout: Layout) -> None:
        # A stage works on what `scan` saw, whatever has happened to the files since.
        self.catalogue = Catalogue(results, layout if isinstance(results, Snapshot) else None)
        self.matches_text = matches_text(results)
        self._results, self._encoder = results, encoder_of(results, layout)
        self.model = self._usable_model()
        self._layout, self._reads_pictures = layout, self.model in ("tvp", "cg_stvg")
        self._timelines: LRUCache[str, Timeline] = LRUCache(
            KEPT_BYTES, lambda video: min(video.vectors.nbytes, KEPT_BYTES)
        )

    def timeline(self, video: str) -> Timeline:
        video_id = self.catalogue.ids[video]
        if video_id not in self._timelines:
            self._timelines[video_id] = read_timeline(
                self.catalogue.embeddings[video_id], self._frames[video_id] if self._reads_pictures else None
            )
        return self._timelines[video_id]

    def read_sentences(self, sentences: Sequence[str]) -> list[Query]:
        try:
            for sentence in sentences:
                check_query(sentence)
        except ValueError as error:
            raise MomentlabError(f"Cannot search: {error}.") from None
        if not self.matches_text:
            return [Query(sentence, None) for sentence in sentences]
        return make_queries(sentences, self._encoder.embed_texts)

    def read_picture(self, picture: Image.Image) -> Query:
        if not self.matches_text:
            raise MomentlabError(f"Searching by a picture {UNMATCHED}")
        return Query(None, next(self._encoder.embed_pictures([picture.convert("RGB")])))

    def locate(self, video: str, query: Query, most_overlap: float = PREDICTION_OVERLAP) -> Iterator[Found]:
        # Trained models have learnt about sentences. For a picture, likeness is all there is to go by.
        for (start, end), confidence in (self._locator if query.text else SpanModel()).locate(
            self.timeline(video).within(query.within), query, most_overlap
        ):
            yield Found((round(start, 3), round(end, 3)), confidence)

    def moments(self, video: str, query: Query, most_overlap: float = PREDICTION_OVERLAP) -> Iterator[Moment]:
        """The model's spans. No score is above an earlier one, so that sorting keeps the model's order."""
        score = np.inf
        for span, confidence in self.locate(video, query, most_overlap):
            score = min(
                score,
                self.relevance.of_span(self.timeline(video), query, span)
                if self.matches_text
                else confidence,
            )
            yield Moment(video, *span, round(score, 4))

    def track(self, video: str, query: Query, span: tuple[float, float]) -> np.ndarray:
        """A box for each sampled frame of one of the model's spans, or none if nothing was detected."""
        timeline = self.timeline(video)
        steps = timeline.steps_of(*span)
        if self.model == "cg_stvg" and query.text:
            found = self._locator.follow(timeline.within(query.within), query, span)
        else:
            found = self._tracker.follow(self.catalogue.ids[video], timeline, steps, query)
        return (
            np.c_[timeline.middles[steps], boxes_at(found, timeline.middles[steps])] if len(found) else found
        )

    def with_boxes(self, moment: Moment, query: Query) -> BoxedMoment:
        track = self.track(moment.video, query, (moment.start_seconds, moment.end_seconds))
        return BoxedMoment(
            moment.video, moment.start_seconds, moment.end_seconds, moment.score, as_records(track)
        )

    def predict(self, annotations: Sequence[Annotation], boxes: bool = False) -> list[Prediction]:
        known, predictions = self.catalogue.known(annotations), []
        queries = self.read_sentences([asked.query for asked, _ in known])
        for (asked, video), query in progress(
            zip(known, queries, strict=True), "predict", len(known), "query"
        ):
            query = replace(query, within=asked.within)
            windows = tuple(
                astuple(moment)[1:] for moment in islice(self.moments(video, query), PREDICTED_SPANS)
            )
            duration, saliency = self.catalogue.durations[video], self.highlights(video, query)
            track = None
            if boxes or asked.tube or self.model == "cg_stvg":
                track = self.track(video, query, windows[0][:2]).round(4).tolist()
            predictions.append(
                Prediction(asked.qid, asked.video, asked.query, windows, duration, saliency, track)
            )
        return predictions

    def curve(self, video: str, query: Query) -> np.ndarray:
        """A score for each step, on the scale of `moments` wherever a text encoder matches the features."""
        if self.matches_text:
            return self.timeline(video).vectors @ self.relevance.probe(query)
        return self._saliency(video, query)

    def peaks(self, query: Query, videos: Sequence[str] | None, most: int) -> list[tuple[str, float]]:
        """The `most` videos with the best frames, best first, and what those frames score."""
        if not self.matches_text:
            return [(video, np.inf) for video in videos or self.catalogue.ids]
        if videos is None and self._index:
            peaks, names = self._index.peaks(self.relevance.probe(query)), self.catalogue.by_id
            leading = np.argpartition(-peaks, min(most, len(peaks) - 1))[:most]
            found = {video: peaks[i] for i in leading for video in names.get(self._index.video_ids[i], [])}
        else:
            found = {video: self.curve(video, query).max() for video in videos or self.catalogue.ids}
        return sorted(found.items(), key=lambda pair: (-pair[1], pair[0]))[:most]

    def highlights(self, video: str, query: Query) -> list[float]:
        """A score for each clip of two seconds, as QVHighlights and TVSum want it."""
        timeline = self.timeline(video)
        middles = (np.arange(max(1, timeline.duration_seconds // CLIP_SECONDS)) + 0.5) * CLIP_SECONDS
        curve = self._saliency(video, query) if self.model == "cg_detr" else self.curve(video, query)
        return np.interp(middles, timeline.middles, curve).round(4).tolist()

    def word_attention(self, video: str, query: Query) -> list[tuple[str, np.ndarray]]:
        """Each word of the sentence, with the share of each step's attention that it gets."""
        if self.model != "cg_detr" or not query.text:
            raise MomentlabError(
                "Only train.model=cg_detr can say how much each word of a sentence mattered."
            )
        attention = self._locator.answer(self.timeline(video), query).attention
        return [
            (word, attention[:, tokens].sum(axis=1)) for word, tokens in self._encoder.words_of(query.text)
        ]

    @cached_property
    def relevance(self) -> Relevance:
        # Ids are hashes, so the lowest are a random sample that does not depend on names.
        by_id = self.catalogue.by_id
        videos = [self.timeline(by_id[video_id][0]).vectors for video_id in sorted(by_id)[:SAMPLED_VIDEOS]]
        frames = np.concatenate([vectors[:: 1 + len(vectors) // SAMPLED_FRAMES] for vectors in videos])
        return Relevance(embed_nouns(self._encoder, starter_nouns()), frames)

    @cached_property
    def _index(self) -> Any:
        catalogue = self.catalogue
        seconds = sum(catalogue.durations[video] for video in catalogue.ids)
        if len(catalogue.ids) <= UNINDEXED_VIDEOS and seconds <= UNINDEXED_SECONDS:
            return None
        from momentlab.tasks.index import Index

        with suppress(OSError):  # With no right or room to write it, every embedding is read instead.
            return Index(self._layout.local / "index", catalogue.embeddings)
        return None

    @cached_property
    def _frames(self) -> dict[str, Path]:
        return self._results.parts("frames")

    @cached_property
    def _tracker(self) -> Any:
        from momentlab.tasks.tracker import Tracker

        return Tracker(self._results, self._layout, self._encoder if self.matches_text else None)

    def _saliency(self, video: str, query: Query) -> np.ndarray:
        timeline = self.timeline(video)
        if self.model == "cg_detr":
            return self._locator.answer(timeline, query).saliency
        inside = np.zeros(len(timeline))  # The other networks say no more than where their span is.
        inside[timeline.steps_of(*next(self.locate(video, query)).span)] = 1
        return inside

    def _usable_model(self) -> str:
        if not self._results.has("model"):
            return "similarity"
        about, features = (
            read_about(self._results.file("model")),
            read_notes(self._results.header("embeddings")),
        )
        # Imported features do not say what made them, but a video's id covers its features.
        replaced = (
            "imported" in features
            and about["videos"]
            and self.catalogue.embeddings.keys().isdisjoint(about["videos"])
        )
        if about["features"] == features and not replaced:
            return about["model"]
        say(
            "warning: the model was trained on other embeddings or another sampling rate, so "
            "`similarity` answers in its place. `momentlab run` trains it again."
        )
        return "similarity"

    @cached_property
    def _locator(self) -> Any:
        if self.model == "similarity":
            return SpanModel()
        checkpoint = Checkpoint.load(self._results.file("model"), self._layout)
        if self.model == "guided":
            return SpanModel(checkpoint.weights)
        return import_module(f"momentlab.models.{self.model}").Model(checkpoint, self._encoder)
