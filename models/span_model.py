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
from momentlab.models.query import Found, Query
from momentlab.models.timeline import Timeline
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
CONTENDERS = 400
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
        self._weights = np.array([(learnt or START_WEIGHTS)[name] for name in START_WEIGHTS], dtype=float)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[Found]:
        if video.duration_seconds < LEAST_SECONDS:
            yield Found((float(video.edges[0]), float(video.edges[-1])), 1.0)
            return
        found = candidates(video, query)
        spans, logits = found.spans, found.prior + found.measures @ self._weights
        while len(spans):
            top = np.argpartition(-logits, min(CONTENDERS, len(spans) - 1))[:CONTENDERS]
            expected = _bold_overlaps(spans[top]) @ softmax(logits[top]).astype(np.float32)
            best = spans[top[expected.argmax()]]
            yield Found((float(best[0]), float(best[1])), float(expected.max()))
            apart = iou(spans, best)[:, 0] <= most_overlap
            spans, logits = spans[apart], logits[apart]


def candidates(video: Timeline, query: Query) -> Candidates:
    steps = len(video)
    first, stop, stride = _grid(steps)
    spans = np.c_[video.edges[first], video.edges[stop]]
    seconds, length = spans[:, 1] - spans[:, 0], stop - first

    def inside(curve: np.ndarray) -> np.ndarray:
        totals = running_total(curve)
        return (totals[stop] - totals[first]) / np.sqrt(length)

    cosines = video.vectors @ query.matched_vector
    match = standardise(cosines, COSINE_NOISE)
    evidence = inside(match) * np.sqrt(steps / (steps - length + 1))
    if query.direction is not None:
        # Looking like an open door is only half of opening it. The other half is having been shut.
        evidence = (evidence + inside(_progress(video.vectors @ query.direction))) / 2
    match_change = standardise(np.abs(video.across(match, 1)), 0.1)
    rises, peaks = _surprise(np.diff(cosines)), running_total(np.exp(2 * match.clip(max=5)))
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
    prior = _log_prior(
        seconds, stride * video.duration_seconds / steps, (first == 0).astype(int) + (stop == steps)
    )
    return Candidates(
        spans, prior, np.stack([measures[name] for name in START_WEIGHTS], axis=1, dtype=np.float32)
    )


def _bold_overlaps(spans: np.ndarray) -> np.ndarray:
    """IoU to the power 1.5. At 1 the best answer to two likely spans often covers both and fits neither."""
    starts, ends = (spans - spans.min()).T.astype(np.float32)
    shared = np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)
    overlaps = np.maximum(shared, 0) / (np.add.outer(ends - starts, ends - starts) - shared + 1e-9)
    return overlaps * np.sqrt(overlaps)


@lru_cache(maxsize=64)
def _grid(steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first step, the step after the last, and the spacing of the grid, for every candidate."""
    found, stride = [], 1
    while stride == 1 or stride * EXACT_STEPS // 2 < steps:
        points = np.r_[np.arange(0, steps, stride), steps]
        for reach in range(1 if stride == 1 else EXACT_STEPS // 2 + 1, min(EXACT_STEPS + 1, len(points))):
            found.append(np.stack([points[:-reach], points[reach:], np.full(len(points) - reach, stride)]))
        stride *= 2
    first, stop, strides = np.concatenate(found, axis=1)
    return first, stop, strides


def _log_prior(seconds: np.ndarray, cell_seconds: np.ndarray, ends_touched: np.ndarray) -> np.ndarray:
    """Moments start anywhere, also before the video does.

    So a span that touches an end of the video stands for every longer moment that the end cut off.
    """
    ratio, cell = seconds / TYPICAL_SECONDS, cell_seconds / TYPICAL_SECONDS
    longer = 1 / (1 + ratio**2)
    return np.log(
        np.choose(ends_touched, [2 * ratio * longer**2 * cell**2, longer * cell, np.arctan(1 / ratio)])
    )


def _surprise(steps: np.ndarray) -> np.ndarray:
    """For each edge, how far the step across it is beyond the video's usual one: 0 for most."""
    relative = np.abs(steps) / np.hypot(np.median(np.abs(steps)) if len(steps) else 0, COSINE_NOISE)
    return np.r_[0, np.sign(steps) * 4 * np.log(np.maximum(relative / USUAL_STEPS, 1)), 0]


def _progress(state: np.ndarray) -> np.ndarray:
    """For each step, how much higher `state` is over the next few than over the last few."""
    padded = np.pad(standardise(state, COSINE_NOISE), DIRECTION_STEPS, mode="edge")
    return np.correlate(padded, np.sign(np.arange(-DIRECTION_STEPS, DIRECTION_STEPS + 1)) / DIRECTION_STEPS)
