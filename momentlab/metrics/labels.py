"""Figures about labels themselves: what they are like, and how they stand against people's."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from momentlab.metrics.grounding import Estimate, estimate, percent
from momentlab.metrics.sense import sense_of, shared_sense
from momentlab.metrics.spans import iou

LEAST_IOU = 0.3


class Claim(NamedTuple):
    video: str
    query: str
    span: tuple[float, float]


def describe(labels: Sequence[Mapping[str, Any]], durations: Mapping[str, float]) -> dict[str, float]:
    """Two counts, and then percentages. None of them says how true the labels are."""
    if not labels:
        return {"count": 0}
    senses = Counter((label["video"], sense_of(label["query"])) for label in labels)
    spans = defaultdict(list)
    for label in labels:
        spans[label["video"]].append((label["start_seconds"], label["end_seconds"]))
    return {
        "count": len(labels),
        "wordings": len({label["query"] for label in labels}),
        "variety": percent(len({sense for _, sense in senses}) / len(labels)),
        "repeats": percent(1 - len(senses) / len(labels)),
        "coverage": percent(sum(map(_covered_seconds, spans.values())) / sum(durations.values())),
        "agreement": percent(sum(label["said_by"] == "both" for label in labels) / len(labels)),
    }


def against(labels: Sequence[Claim], truths: Sequence[Claim]) -> dict[str, Estimate]:
    """On the videos that people annotated. A true label of something that they left out counts as wrong."""
    annotated = {truth.video for truth in truths}
    labels = [label for label in labels if label.video in annotated]
    figures: dict[str, Estimate] = {}
    for metric, claims, others in (("precision", labels, truths), ("recall", truths, labels)):
        if claims:
            figures |= estimate({metric: _are_matched(claims, others)}, [claim.video for claim in claims])
    return figures


def _are_matched(claims: Sequence[Claim], others: Sequence[Claim]) -> np.ndarray:
    """Whether another claim overlaps each, and has most of the words of the shorter of the two."""
    by_video = defaultdict(list)
    for other in others:
        by_video[other.video].append(other)
    spans = {video: np.array([other.span for other in own]) for video, own in by_video.items()}
    matched = []
    for claim in claims:
        near = np.flatnonzero(iou(claim.span, spans.get(claim.video, []))[0] >= LEAST_IOU)
        matched.append(any(shared_sense(claim.query, by_video[claim.video][n].query) > 0.5 for n in near))
    return np.array(matched, float)


def _covered_seconds(spans: Sequence[tuple[float, float]]) -> float:
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
