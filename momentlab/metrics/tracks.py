"""Arithmetic on boxes, and the overlap of two tubes.

A box is x0, y0, x1, y1, as shares of the picture. A track is a row for each of some frames, in
order: its second, then its box.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from momentlab.metrics.spans import paired_iou

TRACK_COLUMNS = ("time_seconds", "x0", "y0", "x1", "y1")
WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)


def boxes_at(track: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Boxes move in a straight line between the track's frames, and stand still beyond them."""
    return np.stack([np.interp(seconds, track[:, 0], side) for side in track[:, 1:].T], axis=1)


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(min=0).prod(axis=-1)


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    low = np.maximum(a[..., :2], b[..., :2])
    high = np.minimum(a[..., 2:], b[..., 2:])
    shared = area(np.concatenate([low, high], axis=-1))
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def tube_overlaps(
    truth: np.ndarray, frame_seconds: float, span: Sequence[float], track: np.ndarray | None
) -> tuple[float, float]:
    """tIoU and vIoU, over the video's own frames. `truth` has a row for the middle of each of its own."""
    true_frames = np.floor(truth[[0, -1], 0] / frame_seconds) + np.array([0, 1])
    found_frames = np.ceil(np.array(span[:2]) / frame_seconds - 0.5)  # Those whose middles are inside.
    tiou = float(paired_iou(true_frames[None], found_frames[None])[0])
    if track is None or not len(track) or not tiou:
        return tiou, 0.0
    frames = np.floor(truth[:, 0] / frame_seconds)
    shared = truth[(found_frames[0] <= frames) & (frames < found_frames[1])]
    box_overlaps = box_iou(shared[:, 1:], boxes_at(track, shared[:, 0]))
    return tiou, tiou * float(box_overlaps.mean())


def as_records(track: np.ndarray) -> list[dict[str, float]]:
    rows = track.astype(float).round(4).tolist()
    return [dict(zip(TRACK_COLUMNS, row, strict=True)) for row in rows]


def from_records(records: Sequence[dict[str, float]]) -> np.ndarray:
    row_of = itemgetter(*TRACK_COLUMNS)
    return np.array([row_of(record) for record in records], dtype=float)
