"""Whether a trained model reads the query, or has only learnt where moments tend to be."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from momentlab.console import progress
from momentlab.metrics.grounding import Estimate, estimate
from momentlab.metrics.spans import iou
from momentlab.models.query import Example, Locator, Query
from momentlab.models.registry import SIMILARITY

LEAST_LABELS = 20
MOST_LABELS = 300
MOST_COVERED = 0.8  # A label of nearly the whole video is found with any query.


def telling(examples: Sequence[Example]) -> list[Example]:
    """Those to check a model on. There are none if they are too few to tell."""
    placed = [example for example in examples if example.spans and _share_covered(example) <= MOST_COVERED]
    sampled = placed[:: 1 + len(placed) // MOST_LABELS]
    return sampled if len(sampled) >= LEAST_LABELS else []


def check_queries(
    model: Locator, examples: Sequence[Example], queries: Sequence[Query], is_presumed: bool
) -> dict[str, Any] | None:
    """Its mIoU with each label's own sentence and with another's, or None if few sentences differ.

    A model must show a lead beyond its 95% interval. One that `is_presumed` to read must be shown to lag.
    """
    pairs = enumerate(shuffled_order(len(queries), np.random.default_rng(0)))
    differing = [(own, other) for own, other in pairs if queries[own].text != queries[other].text]
    if len(differing) < LEAST_LABELS:
        return None
    overlaps = np.array(
        [
            [_overlap(model, examples[own], queries[asked]) for asked in (own, other)]
            for own, other in progress(differing, "checking", len(differing), "label")
        ]
    )
    own_overlaps, shuffled_overlaps = overlaps.T
    values = {"miou": own_overlaps, "shuffled": shuffled_overlaps, "lead": own_overlaps - shuffled_overlaps}
    figures = estimate(values, [examples[own].video.name for own, _ in differing])
    return {
        "labels": len(differing),
        "miou": figures["miou"].value,
        "shuffled": figures["shuffled"].value,
        "can_match": queries[0].vector is not None,
        "reads_query": _passes(figures["lead"], is_presumed),
    }


def shuffled_order(count: int, generator: np.random.Generator) -> np.ndarray:
    """For each query, the next in a random cycle, so that none keeps its own sentence."""
    cycle = generator.permutation(count)
    return np.roll(cycle, -1)[cycle.argsort()]


def ignores_query(about: Mapping[str, Any]) -> bool:
    """`about` describes a checkpoint. One that could not be checked has the benefit of the doubt."""
    return bool(about.get("query_check")) and not about["query_check"]["reads_query"]


def warning_about(about: Mapping[str, Any]) -> str | None:
    if not ignores_query(about):
        return None
    check = about["query_check"]
    outcome = f"answers with {SIMILARITY.name}" if check["can_match"] else "cannot be relied on"
    return (
        f"{about['model']} does no better than with shuffled queries on {check['labels']} held-out labels "
        f"(mIoU {check['miou']:.1f} against {check['shuffled']:.1f}), so `search` {outcome}. "
        "Train it for longer or on more labels."
    )


def _passes(lead: Estimate, is_presumed: bool) -> bool:
    if lead.low is None or lead.high is None:  # One video gives no interval.
        return is_presumed or lead.value > 0
    return lead.high >= 0 if is_presumed else lead.low > 0


def _share_covered(example: Example) -> float:
    return np.ptp(example.spans, axis=1).sum() / example.video.duration_seconds


def _overlap(model: Locator, example: Example, query: Query) -> float:
    best = next(model.locate(example.video, query, most_overlap=0))
    return iou(best.span, example.spans).max()
