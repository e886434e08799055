"""Average precision of ranked moments and of clip scores, as QVHighlights and TVSum define them."""

from collections.abc import Sequence

import numpy as np

from momentlab.metrics.spans import Spans, padded, paired_iou

MOMENT_THRESHOLDS = np.arange(50, 100, 5) / 100
MOST_MOMENTS = 10
LENGTHS = {"short": (0, 10), "middle": (10, 30), "long": (30, 150)}
LEVELS = {"Fair": 2, "Good": 3, "VeryGood": 4}


def moment_precision(predicted: Sequence[Spans], truths: Sequence[Spans]) -> tuple[np.ndarray, np.ndarray]:
    """For each query and threshold: the average precision, and whether the first listed span is a hit."""
    guesses, answers = padded([spans[:MOST_MOMENTS] for spans in predicted], 3), padded(truths, 2)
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


def highlight_precision(
    scores: Sequence[Sequence[float]], ratings: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """For each query and level: the raters' mean average precision, and whether any likes the top clip."""
    average, hit = np.zeros((2, len(ratings), len(LEVELS)))
    for shape in {table.shape for table in ratings}:
        alike = [place for place, table in enumerate(ratings) if table.shape == shape]
        average[alike], hit[alike] = _highlights(
            [scores[i] for i in alike], np.stack([ratings[i] for i in alike])
        )
    return average, hit


def _highlights(scores: Sequence[Sequence[float]], ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    queries, clips, _ = ratings.shape
    liked = ratings[:, None] >= np.array([*LEVELS.values()])[:, None, None]  # Query, level, clip, rater.
    top = np.array([row.index(max(row)) if row else clips for row in map(list, scores)])
    hit = liked[np.arange(queries), :, top.clip(max=clips - 1)].any(axis=2) & (top < clips)[:, None]
    fitted = np.array([[*row[:clips], *[0] * (clips - len(row))] for row in scores])
    order = np.argsort(-fitted)
    # Tied clips make one step, which is counted at the last of them.
    steps = (np.diff(np.take_along_axis(fitted, order, 1), append=-np.inf) != 0)[:, None, None]
    found = (
        liked[np.arange(queries)[:, None], :, order].transpose(0, 2, 3, 1).cumsum(axis=3, dtype=np.int32)
        * steps
    )
    rises = np.diff(np.maximum.accumulate(found, axis=3), prepend=0) > 0
    total = (_best_from_here(found / np.arange(1, clips + 1)) * rises).sum(axis=3)
    return (total / rises.sum(axis=3).clip(min=1)).mean(axis=2), hit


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
