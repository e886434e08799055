"""How networks that read a fixed number of steps cover a video of any length."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from momentlab.models.query import Example, Query, ScoredSpan
from momentlab.models.timeline import Timeline


def windows_of(video: Timeline, steps: int, longest_moment: int) -> Iterator[Timeline]:
    """Half-overlapping windows of `steps`; and of twice, four times that, if training saw such moments."""
    while True:
        last_start = max(len(video) - steps, 0)
        for start in [*range(0, last_start, steps // 2), last_start]:
            yield video.part(start, start + steps)
        if last_start == 0 or steps >= 2 * longest_moment:
            return
        steps *= 2


def longest_moment(examples: Iterable[Example]) -> int:
    """In steps."""
    moments = (example.video.steps_of(*span) for example in examples for span in example.spans)
    return max((moment.stop - moment.start for moment in moments), default=0)


def spread(length: int, count: int, offset: float = 0.5) -> np.ndarray:
    """`count` evenly spaced numbers below `length`."""
    return ((np.arange(count) + offset) * length / count).astype(int).clip(max=length - 1)


def subsample(length: int, most: int, offset: float = 0.5) -> np.ndarray:
    """Every number below `length`, or `most` evenly spaced ones if that is fewer."""
    return spread(length, min(length, most), offset)


def to_shares(spans: Sequence[Sequence[float]] | np.ndarray, window: Timeline) -> np.ndarray:
    """From spans in seconds to (span, 2) shares of the window, cut off at its ends."""
    seconds_in = np.reshape(spans, (-1, 2)) - window.edges[0]
    return (seconds_in / window.duration_seconds).clip(0, 1).astype(np.float32)


def target_shares(examples: Sequence[Example], windows: Sequence[Timeline]) -> torch.Tensor:
    shares = [to_shares(example.spans, window) for example, window in zip(examples, windows, strict=True)]
    return torch.from_numpy(np.concatenate(shares))


def to_seconds(shares: np.ndarray, window: Timeline) -> tuple[float, float]:
    """A network's two outputs as a span: in order, inside the window and not empty."""
    ordered = np.sort(shares.astype(float)).clip(0, 1)
    start, end = window.edges[0] + ordered * window.duration_seconds
    if end - start < 0.01:
        step = window.steps_of(start, end)
        start, end = window.edges[[step.start, step.stop]]
    return float(start), float(end)


def score_by_similarity(
    spans: Iterable[tuple[float, float]], video: Timeline, query: Query
) -> list[ScoredSpan]:
    """For networks that give no score of their own, the spans' match with the query stands in for one."""
    match = np.zeros(len(video)) if query.vector is None else video.vectors @ query.vector
    return [ScoredSpan(span, float(match[video.steps_of(*span)].mean())) for span in spans]
