"""PSVL as a model of the pipeline: its vocabulary, its batches and its answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch

from momentlab.models.labelling.simplifier import simplify
from momentlab.models.match import match_curves
from momentlab.models.psvl.network import PsvlNetwork
from momentlab.models.query import Example, Query, ScoredSpan, one_span_each, suppress_overlaps
from momentlab.models.timeline import Timeline
from momentlab.models.training.blocks import pad
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.training.weights import learnt_weights, load_weights
from momentlab.models.training.windows import (
    longest_moment,
    score_by_similarity,
    subsample,
    target_shares,
    to_seconds,
    windows_of,
)

RECIPE = Recipe(epochs=40, batch_size=32, learning_rate=4e-4, anneal=True)
MOST_STEPS = 128
MOST_WORDS = 10
# The numbers of the special tokens. Padding is 0, and 1 is unused.
START = 2
END = 3


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._numbers = {word: number for number, word in enumerate(words, start=END + 1)}

    def __len__(self) -> int:
        return len(self._numbers) + END + 1

    def encode(self, words: Sequence[str]) -> np.ndarray:
        """An unknown word is left out, as a token for it would never have been trained."""
        numbers = [self._numbers[word] for word in words if word in self._numbers]
        return np.array([START, *numbers[:MOST_WORDS], END])


@dataclass(frozen=True)
class PsvlExamples:
    examples: Sequence[Example]
    vocabulary: Vocabulary
    sentences: Mapping[str, np.ndarray]  # Only for the match curve.

    @property
    def lengths(self) -> np.ndarray:
        return np.array([min(len(example.video), MOST_STEPS) for example in self.examples])

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = [self.examples[index] for index in indices]
        windows = [example.video.around(example.spans[0], MOST_STEPS, generator) for example in chosen]
        queries = [self.vocabulary.encode(example.words or []) for example in chosen]
        to_match = [self.sentences[example.query] for example in chosen] if self.sentences else []
        inputs = _inputs(windows, queries, to_match, generator.random())
        return inputs | {"span": target_shares(chosen, windows)}


def train(run: TrainingRun) -> Checkpoint:
    phases = [_with_words(one_span_each(phase)) for phase in run.phases]
    words = sorted({word for example in chain(*phases) for word in example.words or []})
    vocabulary = Vocabulary(words)
    to_match = run.sentences_to_match()
    about = {
        "words": words,
        "feature_width": run.examples[0].video.vectors.shape[1],
        "match_curve": bool(to_match),
        "longest_moment": longest_moment(run.examples),
    }
    recipe = run.recipe(RECIPE)
    torch.manual_seed(recipe.seed)
    network = _network(about, vocabulary)
    for examples in phases:
        run.fit(network, PsvlExamples(examples, vocabulary, to_match), recipe)
    return Checkpoint(about, learnt_weights(network))


class Model:
    def __init__(self, checkpoint: Checkpoint, encoder: object) -> None:
        self._vocabulary = Vocabulary(checkpoint.about["words"])
        self._longest = checkpoint.about["longest_moment"]
        self._network = _network(checkpoint.about, self._vocabulary).eval()
        load_weights(self._network, checkpoint.weights)

    @torch.inference_mode()
    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        words = self._vocabulary.encode(simplify(query.text or "").tokens)
        to_match = [query.matched_vector] if self._network.match_projection else []
        spans = []
        for window in windows_of(video, MOST_STEPS, self._longest):
            shares, _ = self._network.locate(_inputs([window], [words], to_match, offset=0))
            spans.append(to_seconds(shares[0].numpy(), window))
        return suppress_overlaps(score_by_similarity(spans, video, query), most_overlap)


def _network(about: Mapping, vocabulary: Vocabulary) -> PsvlNetwork:
    return PsvlNetwork(about["feature_width"], len(vocabulary), about.get("match_curve", False))


def _with_words(examples: Sequence[Example]) -> list[Example]:
    return [replace(example, words=_tokens(example)) for example in examples]


def _tokens(example: Example) -> list[str]:
    """A noun such as "dining table" is two words, as it will be in a query."""
    return simplify(example.query).tokens if example.words is None else " ".join(example.words).split()


def _inputs(
    windows: Sequence[Timeline], queries: Sequence[np.ndarray], to_match: Sequence[np.ndarray], offset: float
) -> Batch:
    vectors = [window.vectors[subsample(len(window), MOST_STEPS, offset)] for window in windows]
    video, video_mask = pad(vectors)
    query, query_mask = pad(queries)
    # Unit vectors have tiny entries. The network's initial weights expect a deviation near 1.
    inputs = {
        "video": video * video.shape[2] ** 0.5,
        "video_mask": video_mask,
        "query": query,
        "query_mask": query_mask,
    }
    if to_match:
        inputs["match"], _ = pad(list(map(match_curves, vectors, to_match)))
    return inputs
