"""`similarity` and `guided`: one scorer of spans, with fixed weights or with learnt ones.

Every span gets a few measurements, taken from curves along the video and never from the raw
embeddings, so any sentence that the image-text model understands works. Their weighted sum gives
a distribution over spans, and the answer is the span with the best expected IoU under it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from momentlab.metrics.spans import iou
from momentlab.models.query import Query, ScoredSpan
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.vectors import running_total, softmax, standardise

# `similarity` looks only at the match with the query. `guided` starts from here and learns the rest.
START_WEIGHTS = {
    "match": 0.7,  # How much better the span matches than the rest of the video.
    "match_edges": 0.7,  # How sharply the match rises at its start and falls at its end.
    "peak": 0.0,  # How well its best frames match.
    "change": 0.0,  # How fast the picture, and its match, change in it.
    "cuts": 0.0,  # Whether it starts or ends with a shot.
    "length": 0.0,  # With the next, a correction to the prior over lengths.
    "length_squared": 0.0,
}

TYPICAL_SECONDS = 5.0  # The median of a log-logistic prior, whose tails allow for any length.
LEAST_SECONDS = 2  # A shorter clip is one gesture, and has no parts worth telling apart.
EXACT_STEPS = 32  # Longer spans are placed on ever coarser grids, which keeps their number linear.
SHORTLIST = 400  # The expected IoU is taken over so many of the likeliest spans.
COSINE_NOISE = 1e-3
DIRECTION_STEPS = 3
USUAL_STEPS = 4  # Up to this many times the median step is ordinary.


@dataclass(frozen=True)
class Candidates:
    spans: np.ndarray  # In seconds.
    prior: np.ndarray
    measures: np.ndarray  # A column for each of START_WEIGHTS.


class SpanModel:
    def __init__(self, learnt: Mapping[str, Any] | None = None) -> None:
        weights = learnt or START_WEIGHTS
        self._weights = np.array([weights[name] for name in START_WEIGHTS], dtype=float)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        if video.duration_seconds < LEAST_SECONDS:
            yield ScoredSpan((float(video.edges[0]), float(video.edges[-1])), 1.0)
            return
        found = candidates(video, query)
        spans = found.spans
        logits = found.prior + found.measures @ self._weights
        while len(spans):
            top = np.argpartition(-logits, min(SHORTLIST, len(spans) - 1))[:SHORTLIST]
            expected = _sharpened_iou(spans[top]) @ softmax(logits[top]).astype(np.float32)
            best = spans[top[expected.argmax()]]
            yield ScoredSpan((float(best[0]), float(best[1])), float(expected.max()))
            apart = iou(spans, best)[:, 0] <= most_overlap
            spans = spans[apart]
            logits = logits[apart]


def load(checkpoint: Checkpoint, encoder: object) -> SpanModel:
    return SpanModel(checkpoint.weights)


def candidates(video: Timeline, query: Query) -> Candidates:
    steps = len(video)
    first, stop, stride = _grid(steps)
    spans = np.c_[video.edges[first], video.edges[stop]]
    seconds = spans[:, 1] - spans[:, 0]
    length = stop - first

    def inside(curve: np.ndarray) -> np.ndarray:
        totals = running_total(curve)
        return (totals[stop] - totals[first]) / np.sqrt(length)

    cosines = video.vectors @ query.matched_vector
    match = standardise(cosines, COSINE_NOISE)
    evidence = inside(match) * np.sqrt(steps / (steps - length + 1))
    if (direction := query.direction_in(video.vectors)) is not None:
        # Looking like an open door is only half of opening it. The other half is having been shut.
        evidence = (evidence + inside(_progress(video.vectors @ direction))) / 2
    match_change = standardise(np.abs(video.across(match, 1)), 0.1)
    rises = _jumps(np.diff(cosines))
    peaks = running_total(np.exp(2 * match.clip(max=5)))  # For a soft maximum over each span.
    log_length = np.log(seconds / TYPICAL_SECONDS).clip(-2.5, 2.5)  # Training sees no length outside this.
    measures = {
        "match": evidence,
        "match_edges": rises[first] - rises[stop],
        "peak": np.log((peaks[stop] - peaks[first]).clip(min=1e-6) / length) / 2,
        "change": inside(video.change + match_change) / 2,
        "cuts": 2.0 * video.cuts[first] + 2.0 * video.cuts[stop],
        "length": log_length,
        "length_squared": log_length**2,
    }
    columns = np.stack([measures[name] for name in START_WEIGHTS], axis=1, dtype=np.float32)
    cell_seconds = stride * video.duration_seconds / steps
    ends_touched = (first == 0).astype(int) + (stop == steps)
    return Candidates(spans, _log_prior(seconds, cell_seconds, ends_touched), columns)


def _sharpened_iou(spans: np.ndarray) -> np.ndarray:
    """IoU to the power 1.5. At 1 the best answer to two likely spans often covers both and fits neither."""
    starts, ends = (spans - spans.min()).T.astype(np.float32)
    shared = np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)
    lengths = ends - starts
    union = np.add.outer(lengths, lengths) - shared
    overlaps = np.maximum(shared, 0) / (union + 1e-9)
    return overlaps * np.sqrt(overlaps)


@lru_cache(maxsize=64)
def _grid(steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first step, the step after the last, and the spacing of the grid, for every candidate."""
    found = []
    stride = 1
    while stride == 1 or stride * EXACT_STEPS // 2 < steps:
        points = np.r_[np.arange(0, steps, stride), steps]
        shortest = 1 if stride == 1 else EXACT_STEPS // 2 + 1  # A finer grid has the shorter spans.
        longest = min(EXACT_STEPS, len(points) - 1)
        for cells in range(shortest, longest + 1):
            starts = points[:-cells]
            found.append(np.stack([starts, points[cells:], np.full(len(starts), stride)]))
        stride *= 2
    first, stop, strides = np.concatenate(found, axis=1)
    return first, stop, strides


def _log_prior(seconds: np.ndarray, cell_seconds: np.ndarray, ends_touched: np.ndarray) -> np.ndarray:
    """Moments start anywhere, also before the video does.

    So a span that touches an end of the video stands for every longer moment that the end cut off.
    """
    ratio = seconds / TYPICAL_SECONDS
    cell = cell_seconds / TYPICAL_SECONDS
    survival = 1 / (1 + ratio**2)  # The share of moments that are longer.
    touches_neither = 2 * ratio * survival**2 * cell**2
    touches_one = survival * cell
    touches_both = np.arctan(1 / ratio)
    return np.log(np.choose(ends_touched, [touches_neither, touches_one, touches_both]))


def _jumps(differences: np.ndarray) -> np.ndarray:
    """For each edge, how far the difference across it is beyond the video's usual one: 0 for most."""
    sizes = np.abs(differences)
    median = np.median(sizes) if len(sizes) else 0
    relative = sizes / np.hypot(median, COSINE_NOISE)
    excess = np.log(np.maximum(relative / USUAL_STEPS, 1))
    return np.r_[0, np.sign(differences) * 4 * excess, 0]


def _progress(state: np.ndarray) -> np.ndarray:
    """For each step, how much higher `state` is over the next few than over the last few."""
    padded = np.pad(standardise(state, COSINE_NOISE), DIRECTION_STEPS, mode="edge")
    kernel = np.sign(np.arange(-DIRECTION_STEPS, DIRECTION_STEPS + 1)) / DIRECTION_STEPS
    return np.correlate(padded, kernel)
