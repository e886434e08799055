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
    guesses = padded([spans[:MOST_MOMENTS] for spans in predicted], 3)
    answers = padded(truths, 2)
    overlaps = paired_iou(guesses[:, :, None, :2], answers[:, None])  # Query, guess, true span.
    order = np.argsort(-guesses[..., 2], axis=1, kind="stable")
    hits = _greedy_hits(np.take_along_axis(overlaps, order[..., None], axis=1))
    ranks = np.arange(1, hits.shape[2] + 1)
    precision = _interpolated(hits.cumsum(axis=2) / ranks)
    truth_counts = np.array([len(truth) for truth in truths])
    average = (hits * precision).sum(axis=2) / truth_counts[:, None]
    first_hits = overlaps[:, 0].max(axis=1)[:, None] >= MOMENT_THRESHOLDS
    return average, first_hits


def _greedy_hits(overlaps: np.ndarray) -> np.ndarray:
    """From IoUs, (query, rank, true span), to hits, (query, threshold, rank).

    Each guess in turn claims the best true span that is still free.
    """
    queries, ranks, true_spans = overlaps.shape
    overlaps = overlaps[..., ::-1]  # The official script breaks ties in favour of the last.
    free = np.ones((queries, len(MOMENT_THRESHOLDS), true_spans), bool)
    hits = np.zeros((queries, len(MOMENT_THRESHOLDS), ranks), bool)
    for rank in range(ranks):
        offered = np.where(free, overlaps[:, rank, None], 0)
        is_hit = offered.max(axis=2) >= MOMENT_THRESHOLDS
        hits[..., rank] = is_hit
        query, threshold = np.nonzero(is_hit)
        claimed = offered.argmax(axis=2)[is_hit]
        free[query, threshold, claimed] = False
    return hits


def highlight_precision(
    scores: Sequence[Sequence[float]], ratings: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """For each query and level: the raters' mean average precision, and whether any likes the top clip."""
    average, hit = np.zeros((2, len(ratings), len(LEVELS)))
    for shape in {table.shape for table in ratings}:
        alike = [place for place, table in enumerate(ratings) if table.shape == shape]
        alike_scores = [scores[place] for place in alike]
        alike_ratings = np.stack([ratings[place] for place in alike])
        average[alike], hit[alike] = _highlights(alike_scores, alike_ratings)
    return average, hit


def _highlights(scores: Sequence[Sequence[float]], ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same, for queries whose ratings stack as (query, clip, rater)."""
    queries, clips, _ = ratings.shape
    levels = np.array(list(LEVELS.values()))
    liked = ratings[:, None] >= levels[:, None, None]  # Query, level, clip, rater.

    top = np.array([row.index(max(row)) if row else clips for row in map(list, scores)])
    top_is_liked = liked[np.arange(queries), :, top.clip(max=clips - 1)].any(axis=2)
    hit = top_is_liked & (top < clips)[:, None]  # A top clip past the rated ones is a miss.

    clip_scores = np.zeros((queries, clips))
    for row, own_scores in zip(clip_scores, scores, strict=True):
        row[: len(own_scores)] = own_scores[:clips]
    order = np.argsort(-clip_scores)
    ranked = liked[np.arange(queries)[:, None], :, order].transpose(0, 2, 3, 1)  # Query, level, rater, rank.
    # Tied clips make one step, which is counted at the last of them.
    ends_tie = np.diff(np.take_along_axis(clip_scores, order, 1), append=-np.inf) != 0
    found = ranked.cumsum(axis=3, dtype=np.int32) * ends_tie[:, None, None]
    recall_rises = np.diff(np.maximum.accumulate(found, axis=3), prepend=0) > 0
    precision = _interpolated(found / np.arange(1, clips + 1))
    average = (precision * recall_rises).sum(axis=3) / recall_rises.sum(axis=3).clip(min=1)
    return average.mean(axis=2), hit


def top5_precision(scores: Sequence[float], ratings: np.ndarray) -> float:
    """TVSum's measure. A rater likes the clips that they rate above their own median."""
    clips, raters = ratings.shape
    top = np.argsort(-np.array(scores[:clips], dtype=float), kind="stable")[:5]
    medians = np.sort(ratings, axis=0)[(clips - 1) // 2]
    liked = ratings[top] > medians
    ranks = np.arange(1, len(top) + 1)
    precision = np.vstack([np.ones(raters), liked.cumsum(axis=0) / ranks[:, None]])
    trapezoids = liked * (precision[:-1] + precision[1:]) / 2
    average = trapezoids.sum(axis=0) / liked.sum(axis=0).clip(min=1)
    return float(average.mean())


def _interpolated(precision: np.ndarray) -> np.ndarray:
    """At each rank, the best precision there or later."""
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
