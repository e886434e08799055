"""Average precision of ranked moments and of clip scores, as QVHighlights and TVSum define them."""

from collections.abc import Sequence

import numpy as np

from momentlab.metrics.grounding import Spans
from momentlab.metrics.spans import paired_iou

MOMENT_THRESHOLDS = np.arange(50, 100, 5) / 100
MOST_MOMENTS = 10
LENGTHS = {"short": (0, 10), "middle": (10, 30), "long": (30, 150)}
LEVELS = {"Fair": 2, "Good": 3, "VeryGood": 4}


def moment_precision(predicted: Sequence[Spans], truths: Sequence[Spans]) -> tuple[np.ndarray, np.ndarray]:
    """For each query and threshold: the average precision, and whether the first listed span is a hit."""
    guesses, answers = _padded([spans[:MOST_MOMENTS] for spans in predicted], 3), _padded(truths, 2)
    overlaps = paired_iou(guesses[:, :, None, :2], answers[:, None])
    order = np.argsort(-guesses[..., 2], axis=1, kind="stable")
    free = np.ones((len(truths), len(MOMENT_THRESHOLDS), answers.shape[1]), bool)
    hits = np.zeros((*free.shape[:2], guesses.shape[1]), bool)
    for rank, chosen in enumerate(order.T):
        # Each span claims the best true window still free. Reversed, as the official script breaks ties.
        offered = np.where(free, overlaps[np.arange(len(truths)), chosen][:, None, ::-1], 0)
        hits[..., rank] = offered.max(axis=2) >= MOMENT_THRESHOLDS
        free[(*np.nonzero(hits[..., rank]), offered.argmax(axis=2)[hits[..., rank]])] = False
    precision = _best_from_here(hits.cumsum(axis=2) / np.arange(1, hits.shape[2] + 1))
    average = (hits * precision).sum(axis=2) / np.array([len(truth) for truth in truths])[:, None]
    return average, overlaps[:, 0].max(axis=1)[:, None] >= MOMENT_THRESHOLDS


def highlight_precision(scores: Sequence[float], ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of LEVELS: the raters' mean average precision, and whether any of them likes the top clip."""
    liked = np.array([*LEVELS.values()])[:, None, None] <= ratings.T
    top = int(np.argmax(scores)) if len(scores) else len(ratings)
    hit = np.asarray(liked[..., top : top + 1].any(axis=(1, 2)))  # Past the last clip, that is nobody.
    fitted = np.zeros(len(ratings))
    fitted[: len(scores)] = scores[: len(ratings)]
    order = np.argsort(-fitted)
    ends = np.flatnonzero(np.diff(fitted[order], append=-np.inf))  # Tied clips make one step.
    found = liked[..., order].cumsum(axis=2)[..., ends]
    rises = np.diff(found, prepend=0) > 0
    average = (_best_from_here(found / (ends + 1)) * rises).sum(axis=2) / rises.sum(axis=2).clip(min=1)
    return average.mean(axis=1), hit


def top5_precision(scores: Sequence[float], ratings: np.ndarray) -> float:
    """TVSum's measure. A rater likes the clips that they rate above their own median."""
    top = np.argsort(-np.array(scores[: len(ratings)], dtype=float), kind="stable")[:5]
    liked = ratings[top] > np.sort(ratings, axis=0)[(len(ratings) - 1) // 2]
    precision = np.vstack(
        [np.ones(ratings.shape[1]), liked.cumsum(axis=0) / np.arange(1, len(top) + 1)[:, None]]
    )
    return float(
        ((liked * (precision[:-1] + precision[1:]) / 2).sum(axis=0) / liked.sum(axis=0).clip(min=1)).mean()
    )


def _best_from_here(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def _padded(lists: Sequence[Spans], width: int) -> np.ndarray:
    """Padding is an empty span with the lowest score."""
    padded = np.tile([0, 0, -np.inf][:width], (len(lists), max(1, *map(len, lists)), 1)).astype(float)
    for rows, spans in zip(padded, lists, strict=True):
        if len(spans):
            rows[: len(spans)] = spans
    return padded
