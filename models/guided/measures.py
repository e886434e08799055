"""Every span of a video, with its prior and its measures.

They are taken from curves along the video, so any sentence that the image-text model understands works.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from momentlab.models.match import COSINE_NOISE, USUAL_SWING, match_curves
from momentlab.models.query import Query
from momentlab.models.timeline import SCENE_STEPS, Timeline
from momentlab.models.vectors import quantile, running_total, standardise

# `similarity` looks only at the match with the query. `guided` starts from here and learns the rest.
START_WEIGHTS = {
    "match": 0.7,  # How much better the span matches than the rest of the video.
    "match_edges": 0.7,  # How sharply the match rises at its start and falls at its end.
    "swing": 0.0,  # The first again, by how much the match varies at all.
    "peak": 0.0,  # How well its best frames match.
    "change": 0.0,  # How fast the picture, and its match, change in it.
    "contrast": 0.0,  # How unlike its surroundings it looks.
    "cuts": 0.0,  # Whether it starts or ends with a shot.
    "length": 0.0,  # With the next, a correction to the prior over lengths.
    "length_squared": 0.0,
}

TYPICAL_SECONDS = 5.0  # The median of a log-logistic prior, whose tails allow for any length.
EXACT_STEPS = 32  # Longer spans are placed on ever coarser grids, which keeps their number linear.
DIRECTION_STEPS = 3
USUAL_STEPS = 4  # Up to this many times the median step is ordinary.


@dataclass(frozen=True)
class Candidates:
    spans: np.ndarray  # In seconds.
    first: np.ndarray  # Each span's first step.
    stop: np.ndarray  # The step after its last.
    prior: np.ndarray
    measures: np.ndarray  # A column for each of START_WEIGHTS.
    curves: np.ndarray  # (step, curve): what they were taken from.


def candidates(video: Timeline, query: Query, typical_seconds: float = TYPICAL_SECONDS) -> Candidates:
    steps = len(video)
    first, stop, stride = _grid(steps)
    spans = np.c_[video.edges[first], video.edges[stop]]
    ratio = (spans[:, 1] - spans[:, 0]) / typical_seconds
    length = stop - first

    def inside(curve: np.ndarray) -> np.ndarray:
        totals = running_total(curve)
        return (totals[stop] - totals[first]) / np.sqrt(length)

    cosines = video.vectors @ query.matched_vector
    match = standardise(cosines, COSINE_NOISE)
    lead = inside(match) * np.sqrt(steps / (steps - length + 1))
    evidence = lead
    progress = np.zeros(steps)
    if (direction := query.direction_in(video.vectors)) is not None:
        # Looking like an open door is only half of opening it. The other half is having been shut.
        progress = _progress(video.vectors @ direction)
        evidence = (lead + inside(progress)) / 2
    match_change = standardise(np.abs(video.across(match, 1)), 0.1)
    rises = _jumps(np.diff(cosines))
    peaks = running_total(np.exp(2 * match.clip(max=5)))  # For a soft maximum over each span.
    log_length = np.log(ratio).clip(-2.5, 2.5)  # Training sees no length outside this.
    measures = {
        "match": evidence,
        "match_edges": rises[first] - rises[stop],
        "swing": lead * np.log(np.clip(2 * cosines.std() / USUAL_SWING, 0.5, 2)),
        "peak": np.log((peaks[stop] - peaks[first]).clip(min=1e-6) / length) / 2,
        "change": inside(video.change + match_change) / 2,
        "contrast": _contrast(video, first, stop),
        "cuts": 2.0 * video.cuts[first] + 2.0 * video.cuts[stop],
        "length": log_length,
        "length_squared": log_length**2,
    }
    columns = np.stack([measures[name] for name in START_WEIGHTS], axis=1, dtype=np.float32)
    cell = stride * video.duration_seconds / steps / typical_seconds
    ends_touched = (first == 0).astype(int) + (stop == steps)
    curves = np.c_[match_curves(video.vectors, query.matched_vector), progress, video.change, video.jolts]
    return Candidates(spans, first, stop, _log_prior(ratio, cell, ends_touched), columns, curves)


def _contrast(video: Timeline, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """About 1 for a span of frames drawn at random, and more where they differ from the scene in one way."""
    totals = running_total(video.sketch).astype(np.float32)
    sums = totals.take(stop, axis=0)
    sums -= totals.take(first, axis=0)
    length = stop - first
    scene = min(len(video), SCENE_STEPS)
    # The scene's mean holds the span's own frames, which hides part of the difference.
    others = np.maximum(scene - length, scene / 4)
    return np.sqrt(np.einsum("ij,ij->i", sums, sums) * scene / (length * others))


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


def _log_prior(ratio: np.ndarray, cell: np.ndarray, ends_touched: np.ndarray) -> np.ndarray:
    """Moments start anywhere, also before the video does.

    So a span that touches an end of the video stands for every longer moment that the end cut off.
    `ratio` is each span's length and `cell` its grid's spacing, both over the typical length.
    """
    survival = 1 / (1 + ratio**2)  # The share of moments that are longer.
    touches_neither = 2 * ratio * survival**2 * cell**2
    touches_one = survival * cell
    touches_both = np.arctan(1 / ratio)
    return np.log(np.choose(ends_touched, [touches_neither, touches_one, touches_both]))


def _jumps(differences: np.ndarray) -> np.ndarray:
    """For each edge, how far the difference across it is beyond the video's usual one: 0 for most."""
    sizes = np.abs(differences)
    median = quantile(sizes, 0.5) if len(sizes) else 0
    relative = sizes / np.hypot(median, COSINE_NOISE)
    excess = np.log(np.maximum(relative / USUAL_STEPS, 1))
    return np.r_[0, np.sign(differences) * 4 * excess, 0]


def _progress(state: np.ndarray) -> np.ndarray:
    """For each step, how much higher `state` is over the next few than over the last few."""
    padded = np.pad(standardise(state, COSINE_NOISE), DIRECTION_STEPS, mode="edge")
    kernel = np.sign(np.arange(-DIRECTION_STEPS, DIRECTION_STEPS + 1)) / DIRECTION_STEPS
    return np.correlate(padded, kernel)
