"""PSVL as a model of the pipeline: its vocabulary, its batches and its answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from momentlab.errors import MomentlabError
from momentlab.metrics.spans import iou
from momentlab.models.blocks import pad
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.psvl_network import PsvlNetwork
from momentlab.models.query import Example, Query
from momentlab.models.simplifier import simplify
from momentlab.models.timeline import Timeline
from momentlab.models.training import Batch, Recipe, fit, learnt_weights, load_weights

RECIPE = Recipe(epochs=40, batch_size=32, learning_rate=4e-4, mixed_precision_on_cpu=False)
MOST_STEPS = 128
MOST_WORDS = 10
UNKNOWN, START, END = 1, 2, 3  # Padding is 0.


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._numbers = {word: number for number, word in enumerate(words, start=END + 1)}

    def __len__(self) -> int:
        return len(self._numbers) + END + 1

    def encode(self, words: Sequence[str]) -> np.ndarray:
        return np.array([START, *(self._numbers.get(word, UNKNOWN) for word in words[:MOST_WORDS]), END])


@dataclass(frozen=True)
class PsvlExamples:
    examples: Sequence[Example]
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = [self.examples[index] for index in indices]
        windows = [example.video.around(example.span, MOST_STEPS, generator) for example in chosen]
        spans = [
            (np.array(e.span) - w.edges[0]) / w.duration_seconds for e, w in zip(chosen, windows, strict=True)
        ]
        queries = [self.vocabulary.encode(_tokens(example)) for example in chosen]
        return _inputs(windows, queries, generator.random()) | {
            "span": torch.tensor(np.clip(spans, 0, 1)).float()
        }


def train(examples: Sequence[Example], recipe: Recipe, resume: Path, embed: object) -> Checkpoint:
    if len(examples) < 2:
        raise MomentlabError("PSVL needs at least two labels to train on. Try train.model=similarity.")
    words = sorted({word for example in examples for word in _tokens(example)})
    width = examples[0].video.vectors.shape[1]
    torch.manual_seed(recipe.seed)
    network = PsvlNetwork(width, len(Vocabulary(words)))
    curves = fit(network, PsvlExamples(examples, Vocabulary(words)), recipe, resume, "train")
    return Checkpoint({"words": words, "feature_width": width, "curves": curves}, learnt_weights(network))


class Psvl:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._vocabulary = Vocabulary(checkpoint.about["words"])
        self._network = PsvlNetwork(checkpoint.about["feature_width"], len(self._vocabulary)).eval()
        load_weights(self._network, checkpoint.weights)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[tuple[float, float]]:
        """One span from each window. The network has no score, so windows are ranked by their match."""
        last = max(len(video) - MOST_STEPS, 0)
        windows = [
            video.part(first, first + MOST_STEPS) for first in (*range(0, last, MOST_STEPS // 2), last)
        ]
        words = self._vocabulary.encode(simplify(query.text or "").tokens)
        spans = [self._span(window, words) for window in windows]
        match = video.vectors @ query.vector
        given: list[tuple[float, float]] = []
        for span in sorted(spans, key=lambda span: -match[video.steps_of(*span)].mean()):
            if (iou(given, span) <= most_overlap).all():
                given.append(span)
                yield span

    @torch.inference_mode()
    def _span(self, window: Timeline, words: np.ndarray) -> tuple[float, float]:
        shares = self._network.locate(_inputs([window], [words], 0))[0][0].numpy().astype(float)
        start, end = window.edges[0] + np.sort(shares).clip(0, 1) * window.duration_seconds
        if start == end:  # Both ends were clipped to the same place.
            step = window.steps_of(start, end)
            start, end = window.edges[[step.start, step.stop]]
        return float(start), float(end)


def _tokens(example: Example) -> list[str]:
    """A noun such as "dining table" is two words, as it will be in a query."""
    return " ".join(example.words).split()


def _inputs(windows: Sequence[Timeline], queries: Sequence[np.ndarray], offset: float) -> Batch:
    def sampled(vectors: np.ndarray) -> np.ndarray:
        steps = min(len(vectors), MOST_STEPS)
        return vectors[
            ((np.arange(steps) + offset) * len(vectors) / steps).astype(int).clip(max=len(vectors) - 1)
        ]

    video, video_mask = pad([sampled(window.vectors) for window in windows])
    query, query_mask = pad(queries)
    # Unit vectors have tiny entries. The network's initial weights expect a deviation near 1.
    return {
        "video": video * video.shape[2] ** 0.5,
        "video_mask": video_mask,
        "query": query,
        "query_mask": query_mask,
    }
