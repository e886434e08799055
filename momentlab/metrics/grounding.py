"""Recall and mean IoU, with intervals that treat each video as one draw."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from momentlab.metrics.spans import Spans, padded, paired_iou

THRESHOLDS = (0.3, 0.5, 0.7)
RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A percentage with its 95% interval. One video alone shows nothing of the spread, and gives none."""

    value: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" ({self.low:.1f} to {self.high:.1f})"
        return f"{self.value:.1f}{interval}"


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
    guesses = padded([spans[:5] for spans in predicted], 2)
    answers = padded(truths, 2)
    overlaps = paired_iou(guesses[:, :, None], answers[:, None]).max(axis=2)
    return from_overlaps(overlaps)


def from_overlaps(overlaps: np.ndarray) -> dict[str, np.ndarray]:
    """The same, from a row for each query that holds the IoUs of its spans, best first."""
    values = {}
    for top in (1, 5):
        best = overlaps[:, :top].max(axis=1)
        for threshold in THRESHOLDS:
            values[f"r{top}@{threshold}"] = (best >= threshold).astype(float)
    return values | {"miou": overlaps[:, 0]}


def estimate(values: Mapping[str, np.ndarray], videos: Sequence[str]) -> dict[str, Estimate]:
    """Means over the queries that are not NaN. Whole videos are resampled, as their queries go together."""
    means = _bootstrap_means(list(values.values()), videos)
    lows, highs = np.nanpercentile(means, [2.5, 97.5], axis=0)
    figures = {}
    for (metric, column), low, high in zip(values.items(), lows, highs, strict=True):
        is_one_video = len(set(compress(videos, ~np.isnan(column)))) < 2
        interval = (None, None) if is_one_video else (percent(low), percent(high))
        figures[metric] = Estimate(percent(np.nanmean(column)), *interval)
    return figures


def percent(share: float) -> float:
    return round(100 * float(share), 2)


def _bootstrap_means(columns: Sequence[np.ndarray], videos: Sequence[str]) -> np.ndarray:
    """(resample, column). NaN where a resample has no query to which the column applies."""
    names, video_numbers = np.unique(videos, return_inverse=True)
    video_count = len(names)
    video_sums = [np.bincount(video_numbers, np.nan_to_num(column)) for column in columns]
    video_counts = [np.bincount(video_numbers, ~np.isnan(column)) for column in columns]
    totals = np.stack(video_sums + video_counts, axis=1)
    generator = np.random.default_rng(0)
    resampled = []
    for _ in range(RESAMPLES):
        drawn = generator.integers(video_count, size=video_count)
        resampled.append(np.bincount(drawn, minlength=video_count) @ totals)
    sums, counts = np.hsplit(np.stack(resampled), 2)
    return sums / np.where(counts, counts, np.nan)


def paired_difference(
    ours: Mapping[str, np.ndarray], theirs: Mapping[str, np.ndarray], videos: Sequence[str]
) -> dict[str, Estimate]:
    """How far `ours` is ahead on the same queries. Far tighter than comparing two intervals."""
    differences = {metric: ours[metric] - theirs[metric] for metric in ours if metric in theirs}
    return estimate(differences, videos)
