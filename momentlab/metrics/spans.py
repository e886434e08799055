"""Arithmetic on spans. A span is a last axis of two: its start and its end."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Spans = Sequence[Sequence[float]]


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The IoU of each of `first` with each of `second`."""
    a, b = (np.asarray(spans, dtype=float).reshape(-1, 2) for spans in (first, second))
    return paired_iou(a[:, None], b)


def paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    overlap = (np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])).clip(min=0)
    union = (a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - overlap
    return np.divide(overlap, union, out=np.zeros_like(overlap), where=overlap > 0)


def padded(lists: Sequence[Spans], width: int) -> np.ndarray:
    """Lists of spans, or with a `width` of 3 of scored ones. Padding is empty and scores lowest."""
    filler, longest = (0, 0, -np.inf)[:width], max(1, *map(len, lists))
    return np.array(
        [[*(span[:width] for span in spans), *[filler] * (longest - len(spans))] for spans in lists], float
    )
