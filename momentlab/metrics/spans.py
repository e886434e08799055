"""Arithmetic on spans. A span is a last axis of two: its start and its end."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Spans = Sequence[Sequence[float]]


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The IoU of each of `first` with each of `second`."""
    rows = np.asarray(first, dtype=float).reshape(-1, 1, 2)
    columns = np.asarray(second, dtype=float).reshape(-1, 2)
    return paired_iou(rows, columns)


def paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    overlap = (np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])).clip(min=0)
    union = (a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - overlap
    return np.divide(overlap, union, out=np.zeros_like(overlap), where=overlap > 0)


def padded(lists: Sequence[Spans], width: int) -> np.ndarray:
    """Lists of spans, or with a `width` of 3 of scored ones. Padding is empty and scores lowest."""
    filler: Sequence[float] = (0, 0, -np.inf)[:width]
    longest = max(1, *map(len, lists))
    rows = []
    for spans in lists:
        padding = [filler] * (longest - len(spans))
        rows.append([span[:width] for span in spans] + padding)
    return np.array(rows, float)
