"""Answering one query about one video. `evaluate`, `predict` and `search` all come through here."""

import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from PIL import Image

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import CLIP_SECONDS, check_query
from momentlab.library.catalogue import Catalogue
from momentlab.library.stored import encoder_of, matches_text, pictures_in, read_timeline
from momentlab.models.guided.model import SpanModel
from momentlab.models.labelling.vocabulary import embed_nouns, starter_nouns
from momentlab.models.query import UNMATCHED, Locator, Query, ScoredSpan, make_queries
from momentlab.models.query_check import ignores_query
from momentlab.models.registry import MODELS, SIMILARITY, ModelSpec, model_spec
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import Checkpoint, read_about
from momentlab.search.moments import Moment
from momentlab.search.relevance import GENERIC_SHARE
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results, WorkingCopy
from momentlab.storage.tables import read_notes

# Predictions may overlap this much, as a second guess at the same moment is often the better one.
PREDICTION_OVERLAP = 0.5
KEPT_BYTES = 1 << 30  # Embeddings held in memory between queries: about 100 hours of video.


class Finder:
    def __init__(self, results: Results, layout: Layout) -> None:
        self.results = results
        self.layout = layout
        # A stage works on what `scan` saw, whatever has happened to the files since.
        self.catalogue = Catalogue(results, None if isinstance(results, WorkingCopy) else layout)
        self.matches_text = matches_text(results)
        self.encoder = encoder_of(results, layout)
        self._about = read_about(results.file("model")) if results.has("model") else {}
        self.spec = _usable_model(self._about, results, self.catalogue)
        self._timelines: LRUCache[str, Timeline] = LRUCache(KEPT_BYTES, _size_in_cache)

    @cached_property
    def model(self) -> Any:
        if self.spec is SIMILARITY:
            return self._similarity
        checkpoint = Checkpoint.load(self.results.file("model"), self.layout)
        return pkgutil.resolve_name(self.spec.load)(checkpoint, self.encoder)

    @cached_property
    def _similarity(self) -> SpanModel:
        if "typical_seconds" in self._about:
            return SpanModel(typical_seconds=self._about["typical_seconds"])
        from momentlab.params_file import load_params

        return SpanModel(typical_seconds=load_params(self.layout.params).train.typical_seconds)

    @cached_property
    def _average_noun(self) -> np.ndarray:
        return embed_nouns(self.encoder, starter_nouns()).mean(axis=0)

    @cached_property
    def frames(self) -> dict[str, Path]:
        return self.results.parts("frames")

    def timeline(self, video: str) -> Timeline:
        return self.timeline_of(self.catalogue.ids[video])

    def timeline_of(self, video_id: str) -> Timeline:
        if video_id not in self._timelines:
            self._timelines[video_id] = self._dressed(
                video_id, read_timeline(self.catalogue.embeddings[video_id])
            )
        return self._timelines[video_id]

    def _dressed(self, video_id: str, video: Timeline) -> Timeline:
        """With its name, and its pictures if the model needs them."""
        pictures = pictures_in(self.frames[video_id]) if self.spec.needs_frames else None
        return replace(video, pictures=pictures, name=self.catalogue.by_id[video_id][0])

    def read_sentences(self, sentences: Sequence[str], will_recur: bool = False) -> list[Query]:
        """The vectors of sentences that `will_recur` are kept in the user's cache."""
        check_sentences(sentences)
        if not self.matches_text:
            return [Query(sentence, None) for sentence in sentences]
        return make_queries(sentences, self.encoder.embed_phrases if will_recur else self.encoder.embed_texts)

    def read(self, query: str | Image.Image) -> Query:
        if isinstance(query, str):
            return self.read_sentences([query])[0]
        if not self.matches_text:
            raise MomentlabError(f"Searching by a picture {UNMATCHED}")
        return Query(None, next(self.encoder.embed_pictures([query.convert("RGB")])))

    def locate(
        self, video: str, query: Query, most_overlap: float = PREDICTION_OVERLAP
    ) -> Iterator[ScoredSpan]:
        return self._spans(self.model, self.timeline(video).within(query.within), query, most_overlap)

    def search_in(self, video_id: str, part: Timeline, query: Query) -> Iterator[ScoredSpan]:
        """Spans that do not overlap, and never those of a model that is known to ignore the query."""
        model = self._similarity if ignores_query(self._about) and self.matches_text else self.model
        return self._spans(model, self._dressed(video_id, part), query, most_overlap=0)

    def _spans(
        self, model: Locator, timeline: Timeline, query: Query, most_overlap: float
    ) -> Iterator[ScoredSpan]:
        # Trained models have learnt about sentences. For a picture, likeness is all there is to go by.
        model = model if query.text else self._similarity
        for (start, end), confidence in model.locate(timeline, query, most_overlap):
            yield ScoredSpan((round(start, 3), round(end, 3)), confidence)

    def moments(self, video: str, query: Query) -> Iterator[Moment]:
        """The model's spans and its confidence, lowered where need be so that sorting keeps its order."""
        ceiling = np.inf
        for span, confidence in self.locate(video, query):
            ceiling = min(ceiling, confidence)
            yield Moment(video, *span, round(ceiling, 4))

    def curve(self, video: str, query: Query) -> np.ndarray:
        """A score for each step, to compare with the same video's others."""
        timeline = self.timeline(video)
        if self.matches_text:
            return timeline.vectors @ (query.matched_vector - GENERIC_SHARE * self._average_noun)
        if self.spec.gives_saliency:
            return self.model.answer(timeline, query).saliency
        inside = np.zeros(len(timeline))  # The other models say no more than where their span is.
        best = next(self.locate(video, query))
        inside[timeline.steps_of(*best.span)] = 1
        return inside

    def highlights(self, video: str, query: Query) -> list[float]:
        """A score for each clip of two seconds, as QVHighlights and TVSum want it."""
        timeline = self.timeline(video)
        clips = max(1, timeline.duration_seconds // CLIP_SECONDS)
        middles = (np.arange(clips) + 0.5) * CLIP_SECONDS
        if self.spec.gives_saliency:
            curve = self.model.answer(timeline, query).saliency
        else:
            curve = self.curve(video, query)
        return np.interp(middles, timeline.middles, curve).round(4).tolist()

    def word_attention(self, video: str, query: Query) -> list[tuple[str, np.ndarray]]:
        """Each word of the sentence, with the share of each step's attention that it gets."""
        if not self.spec.gives_word_attention or not query.text:
            able = " or ".join(name for name, spec in MODELS.items() if spec.gives_word_attention)
            raise MomentlabError(
                f"Only train.model={able} can say how much each word of a sentence mattered."
            )
        attention = self.model.answer(self.timeline(video), query).attention
        words = self.encoder.words_of(query.text)
        return [(word, attention[:, tokens].sum(axis=1)) for word, tokens in words]


def check_sentences(sentences: Sequence[str]) -> None:
    try:
        for sentence in sentences:
            check_query(sentence)
    except ValueError as error:
        raise MomentlabError(f"Cannot search: {error}.") from None


def _usable_model(about: Mapping[str, Any], results: Results, catalogue: Catalogue) -> ModelSpec:
    """The trained model, if it was trained on embeddings like these."""
    if not about:
        return SIMILARITY
    features = read_notes(results.header("embeddings"))
    # Imported features do not say what made them, but a video's id covers its features.
    knows_none = about["videos"] and catalogue.embeddings.keys().isdisjoint(about["videos"])
    if about["features"] == features and not ("imported" in features and knows_none):
        return model_spec(about["model"])
    say(
        "warning: the model was trained on other embeddings or another sampling rate, so "
        "`similarity` answers in its place. `momentlab run` trains it again."
    )
    return SIMILARITY


def _size_in_cache(video: Timeline) -> int:
    return min(video.vectors.nbytes, KEPT_BYTES)  # A larger one would be refused.
