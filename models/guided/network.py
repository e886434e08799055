"""The network that `guided` grows from people's labels. It adds to each span's logit.

It is written once for NumPy and PyTorch, so that a search need not import the second. Nothing in it
depends on a video's length or on where a step lies in it, beyond the few steps next to an end.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np

from momentlab.models.guided.measures import Candidates
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline

REACHES = (1, 2, 4)  # How many steps to each side each layer looks.
MARGIN = max(REACHES)  # Empty steps that must follow a video, as the layers wrap around.
PREFIX = "network/"

Array = Any  # Of NumPy or of PyTorch.


@dataclass(frozen=True)
class Codes:
    """Frames and sentences as their few principal components in the labels.

    A sentence unlike those of the labels has little of them, and so gets what is common to all.
    """

    frame_basis: np.ndarray
    sentence_basis: np.ndarray
    usual_sentence: np.ndarray

    def inputs(self, video: Timeline, query: Query, found: Candidates) -> dict[str, np.ndarray]:
        along = {
            "curves": found.curves,
            "frames": video.off_scene(self.frame_basis),
            "is_step": np.ones((len(video), 1)),
        }
        return {
            name: np.pad(rows.astype(np.float32), ((0, MARGIN), (0, 0))) for name, rows in along.items()
        } | {
            "sentence": (query.matched_vector - self.usual_sentence)[None] @ self.sentence_basis,
            "first": found.first,
            "stop": found.stop,
            "measures": found.measures,
        }


@dataclass(frozen=True)
class Committee:
    """Networks that each learnt from most of the labels. Their weights are stacked on a first axis."""

    codes: Codes
    weights: Mapping[str, np.ndarray]
    trust: float  # The share of their word that counts.

    @classmethod
    def among(cls, arrays: Mapping[str, Any]) -> Self | None:
        own = {name.removeprefix(PREFIX): arrays[name] for name in arrays if name.startswith(PREFIX)}
        if not own:
            return None
        codes = Codes(own.pop("frame_basis"), own.pop("sentence_basis"), own.pop("usual_sentence"))
        trust = float(own.pop("trust"))
        return cls(codes, own, trust)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {**vars(self.codes), **self.weights, "trust": np.array(self.trust)}
        return {
            PREFIX + name: np.ascontiguousarray(array).reshape(array.shape) for name, array in own.items()
        }

    def logits(self, video: Timeline, query: Query, found: Candidates) -> np.ndarray:
        batch = {name: array[None] for name, array in self.codes.inputs(video, query, found).items()}
        terms = step_terms(np, self.weights, batch).mean(axis=0, keepdims=True)
        leaning = _linear(self.weights, "leaning", batch["sentence"]).mean(axis=0, keepdims=True)
        return self.trust * _spread(np, terms, leaning, batch)[0]


def span_logits(xp: ModuleType, weights: Mapping[str, Array], batch: Mapping[str, Array]) -> Array:
    """(example, span), from one network. `xp` is NumPy or PyTorch."""
    leaning = _linear(weights, "leaning", batch["sentence"])
    return _spread(xp, step_terms(xp, weights, batch), leaning, batch)


def step_terms(xp: ModuleType, weights: Mapping[str, Array], batch: Mapping[str, Array]) -> Array:
    """For each step, its terms as a span's first, as its last, and as one inside it."""
    is_step = batch["is_step"]
    sentence = batch["sentence"]
    content = (batch["frames"] @ weights["frames"]) * _linear(weights, "sentence", sentence)
    states = _linear(weights, "curves", batch["curves"]) + content @ weights["content"]
    states = states * (1 + _linear(weights, "scale", sentence)) + _linear(weights, "shift", sentence)
    for reach in REACHES:
        active = states.clip(min=0) * is_step
        around = xp.concatenate([xp.roll(active, reach, -2), active, xp.roll(active, -reach, -2)], -1)
        states = states + _linear(weights, f"reach_{reach}", around)
    return (states.clip(min=0) @ weights["terms"]) * is_step


def _spread(xp: ModuleType, terms: Array, leaning: Array, batch: Mapping[str, Array]) -> Array:
    """From the terms of steps to spans. `leaning` is how this sentence changes the measures' weights."""
    first = batch["first"]
    stop = batch["stop"]
    rows = xp.arange(len(first), device=first.device)[:, None]
    is_step = batch["is_step"][..., 0]
    # Only a step's lead over the others counts, or the longest span would gather the most.
    inside = terms[..., 2] - is_step * (terms[..., 2].sum(1) / is_step.sum(1))[:, None]
    before = inside.cumsum(1) - inside
    gathered = (before[rows, stop] - before[rows, first]) / (stop - first).clip(min=1) ** 0.5
    ends = terms[..., 0][rows, first] + terms[..., 1][rows, stop - 1]
    return ends + gathered + (batch["measures"] @ leaning.mT)[..., 0]


def _linear(weights: Mapping[str, Array], name: str, inputs: Array) -> Array:
    return inputs @ weights[name] + weights[f"{name}_bias"]
