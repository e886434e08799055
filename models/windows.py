"""How networks that read a fixed number of steps cover a video of any length."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from momentlab.metrics.spans import iou
from momentlab.models.query import Example, Found, Query
from momentlab.models.timeline import Timeline


def windows_of(video: Timeline, steps: int, longest_moment: int) -> Iterator[Timeline]:
    """Half-overlapping windows of `steps`; and of twice, four times that, if training saw such moments."""
    while True:
        last = max(len(video) - steps, 0)
        yield from (video.part(first, first + steps) for first in (*range(0, last, steps // 2), last))
        if not last or steps >= 2 * longest_moment:
            return
        steps *= 2


def longest_moment(examples: Iterable[Example]) -> int:
    steps = (example.video.steps_of(*span) for example in examples for span in example.spans)
    return max((inside.stop - inside.start for inside in steps), default=0)


def spread(length: int, count: int, offset: float = 0.5) -> np.ndarray:
    """`count` evenly spaced numbers below `length`."""
    return ((np.arange(count) + offset) * length / count).astype(int).clip(max=length - 1)


def to_shares(spans: Sequence[Sequence[float]] | np.ndarray, window: Timeline) -> np.ndarray:
    return (
        ((np.reshape(spans, (-1, 2)) - window.edges[0]) / window.duration_seconds)
        .clip(0, 1)
        .astype(np.float32)
    )


def target_shares(examples: Sequence[Example], windows: Sequence[Timeline]) -> torch.Tensor:
    pairs = zip(examples, windows, strict=True)
    return torch.from_numpy(np.concatenate([to_shares(example.spans, window) for example, window in pairs]))


def to_seconds(shares: np.ndarray, window: Timeline) -> tuple[float, float]:
    """A network's two outputs as a span: in order, inside the window and not empty."""
    start, end = window.edges[0] + np.sort(shares.astype(float)).clip(0, 1) * window.duration_seconds
    if end - start < 0.01:
        step = window.steps_of(start, end)
        start, end = window.edges[[step.start, step.stop]]
    return float(start), float(end)


def by_match(spans: Iterable[tuple[float, float]], video: Timeline, query: Query) -> list[Found]:
    """For networks that give no score of their own, the spans' match with the query stands in for one."""
    match = np.zeros(len(video)) if query.vector is None else video.vectors @ query.vector
    return [Found(span, float(match[video.steps_of(*span)].mean())) for span in spans]


def best_apart(found: Iterable[Found], most_overlap: float) -> Iterator[Found]:
    given: list[tuple[float, float]] = []
    for one in sorted(found, key=lambda one: -one.confidence):
        if (iou(given, one.span) <= most_overlap).all():
            given.append(one.span)
            yield one
