"""The user's own model, behind the interface that ours have."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from momentlab.console import say
from momentlab.models.query import Query, ScoredSpan, one_span_each, suppress_overlaps
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.run import TrainingRun
from momentlab.plugins.labelling import read_span
from momentlab.plugins.plugin import Plugin, PluginError
from momentlab.plugins.types import Example, Sentence, Video


def train(run: TrainingRun) -> Checkpoint:
    assert run.layout
    plugin = Plugin(run.params.train.model, run.layout)
    weights = {}
    if hasattr(plugin.target, "train"):
        run.folder.mkdir(parents=True, exist_ok=True)
        result = plugin.call("in training", plugin.target.train, _examples(run), run.folder)
        weights = _read_weights(plugin, result)
    return Checkpoint({"code": plugin.code_hash}, weights)


class PluginModel:
    def __init__(self, checkpoint: Checkpoint, encoder: object) -> None:
        assert checkpoint.layout
        self._plugin = Plugin(checkpoint.about["model"], checkpoint.layout)
        if self._plugin.code_hash != checkpoint.about["code"]:
            say(f"warning: {self._plugin.reference} was edited after it was trained. Run `momentlab run`.")
        self._model = self._plugin.call("as it was loaded", self._plugin.target, checkpoint.weights)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        def ask() -> Any:
            return self._model.locate(Video.of(video), Sentence(query.text or "", query.vector))

        when = f"on {video.name}, asked for {query.text!r}"
        result = self._plugin.call(when, ask)
        spans = self._plugin.checked(result, when, "(start, end, score)", partial(_read_scored_span, video))
        if not spans:
            raise PluginError(f"{self._plugin.reference} gave no span {when}. It must give at least one.")
        return suppress_overlaps(spans, most_overlap)


def _examples(run: TrainingRun) -> list[Example]:
    labels = one_span_each(run.examples) if run.examples else []
    texts = [label.query for label in labels]
    vectors = run.encoder.embed_phrases(texts) if texts and run.matches_text else [None] * len(texts)
    videos = {timeline: Video.of(timeline) for timeline in {label.video for label in labels}}
    return [
        Example(videos[label.video], Sentence(label.query, vector), *label.spans[0])
        for label, vector in zip(labels, vectors, strict=True)
    ]


def _read_weights(plugin: Plugin, result: Any) -> dict[str, np.ndarray]:
    if isinstance(result, Mapping):
        arrays = plugin.call(
            "in training", lambda: {name: np.array(result[name], order="C") for name in result}
        )
        if all(isinstance(name, str) and array.dtype.kind in "biuf" for name, array in arrays.items()):
            return arrays
    raise PluginError(
        f"{plugin.reference}.train must give a dict of numeric arrays by name, not {result!r:.80}."
    )


def _read_scored_span(video: Timeline, item: Any) -> ScoredSpan:
    start, end, score = item
    if not math.isfinite(score):
        raise ValueError("the score is not a finite number")
    return ScoredSpan(read_span(video, (start, end)), float(score))
