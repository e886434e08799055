"""Recall and mean IoU, with intervals that treat each video as one draw."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from momentlab.metrics.spans import Spans, padded, paired_iou

THRESHOLDS = (0.3, 0.5, 0.7)
RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A percentage with its 95% interval."""

    value: float
    low: float
    high: float


def usable_truth(
    spans: Spans, duration_seconds: float | None, tally: Counter[str]
) -> list[tuple[float, float]]:
    """Clip true spans to the video and drop those with nothing left, counting both in `tally`."""
    usable = []
    for start, end in spans:
        clipped = (max(start, 0.0), min(end, duration_seconds or end))
        if clipped[0] >= clipped[1]:
            tally["spans_dropped"] += 1
        else:
            tally["spans_clipped"] += clipped != (start, end)
            usable.append(clipped)
    return usable


def per_query(predicted: Sequence[Spans], truths: Sequence[Spans]) -> dict[str, np.ndarray]:
    """Each metric's value for each query, from 0 to 1. A span is matched to the true span it fits best."""
    guesses, answers = padded([spans[:5] for spans in predicted], 2), padded(truths, 2)
    overlaps = paired_iou(guesses[:, :, None], answers[:, None]).max(axis=2)
    return from_overlaps(overlaps)


def from_overlaps(overlaps: np.ndarray) -> dict[str, np.ndarray]:
    """The same, from a row for each query that holds the IoUs of its spans, best first."""
    recalls = {
        f"r{top}@{threshold}": (overlaps[:, :top].max(axis=1) >= threshold).astype(float)
        for top in (1, 5)
        for threshold in THRESHOLDS
    }
    return recalls | {"miou": overlaps[:, 0]}


def estimate(values: Mapping[str, np.ndarray], videos: Sequence[str]) -> dict[str, Estimate]:
    """Means over the queries that are not NaN. Whole videos are resampled, as their queries go together."""
    names, group = np.unique(videos, return_inverse=True)
    columns = [*map(np.nan_to_num, values.values()), *(~np.isnan(column) for column in values.values())]
    totals = np.stack([np.bincount(group, weights=column) for column in columns], axis=1)
    generator = np.random.default_rng(0)
    draws = (
        np.bincount(generator.integers(len(names), size=len(names)), minlength=len(names))
        for _ in range(RESAMPLES)
    )
    sums, counts = np.hsplit(np.stack([drawn @ totals for drawn in draws]), 2)
    lows, highs = np.nanpercentile(sums / np.where(counts, counts, np.nan), [2.5, 97.5], axis=0)
    return {
        metric: Estimate(*(round(100 * float(share), 2) for share in (np.nanmean(column), low, high)))
        for (metric, column), low, high in zip(values.items(), lows, highs, strict=True)
    }


def paired_difference(
    ours: Mapping[str, np.ndarray], theirs: Mapping[str, np.ndarray], videos: Sequence[str]
) -> dict[str, Estimate]:
    """How far `ours` is ahead on the same queries. Far tighter than comparing two intervals."""
    return estimate({metric: ours[metric] - theirs[metric] for metric in ours if metric in theirs}, videos)
