"""`similarity` and `guided`: one scorer of spans, with fixed weights or with learnt ones.

The weighted sum of each span's measures, and the word of a network if people's labels have
taught one, give a distribution over spans. The answer is the span most likely to be right under it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from momentlab.metrics.spans import iou
from momentlab.models.guided.measures import START_WEIGHTS, TYPICAL_SECONDS, Candidates, candidates
from momentlab.models.guided.network import Committee
from momentlab.models.query import Query, ScoredSpan
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.vectors import softmax

LEAST_SECONDS = 2  # A shorter clip is one gesture, and has no parts worth telling apart.
SHORTLIST = 400  # The chance of being right is taken over so many of the likeliest spans.
FAIR_OVERLAP = 0.5  # The IoU at which a span is half right.
STRICTNESS = 20
EXACTNESS = 0.4  # The share of rightness that takes close ends, so that a plain moment is given whole.


class SpanModel:
    def __init__(
        self, learnt: Mapping[str, Any] | None = None, typical_seconds: float = TYPICAL_SECONDS
    ) -> None:
        weights = {**START_WEIGHTS, **(learnt or {})}
        self._weights = np.array([weights[name] for name in START_WEIGHTS], dtype=float)
        self._typical_seconds = typical_seconds
        self._committee = Committee.among(weights)

    def weigh(self, video: Timeline, query: Query) -> tuple[Candidates, np.ndarray]:
        """Every span, and its logit."""
        found = candidates(video, query, self._typical_seconds)
        logits = found.prior + found.measures @ self._weights
        if self._committee:
            logits += self._committee.logits(video, query, found)
        return found, logits

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        if video.duration_seconds < LEAST_SECONDS:
            yield ScoredSpan((float(video.edges[0]), float(video.edges[-1])), 1.0)
            return
        found, logits = self.weigh(video, query)
        spans = found.spans
        while len(spans):
            best, chance = best_of(spans, logits)
            yield ScoredSpan((float(best[0]), float(best[1])), chance)
            apart = iou(spans, best)[:, 0] <= most_overlap
            spans = spans[apart]
            logits = logits[apart]


def load(checkpoint: Checkpoint, encoder: object) -> SpanModel:
    return SpanModel(checkpoint.weights, checkpoint.about.get("typical_seconds", TYPICAL_SECONDS))


def best_of(spans: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, float]:
    """The span that is most likely to be right, and that chance."""
    top = np.argpartition(-logits, min(SHORTLIST, len(spans) - 1))[:SHORTLIST]
    chances = _rightness(_overlaps(spans[top]), softmax(logits[top]).astype(np.float32))
    return spans[top[chances.argmax()]], float(chances.max())


def _overlaps(spans: np.ndarray) -> np.ndarray:
    """The IoU of each with each."""
    starts, ends = (spans - spans.min()).T.astype(np.float32)
    lengths = ends - starts
    # In place, as making these matrices takes longer than the arithmetic.
    overlaps = np.minimum.outer(ends, ends)
    spare = np.maximum.outer(starts, starts)
    overlaps -= spare
    np.maximum(overlaps, 0, out=overlaps)
    union = np.add.outer(lengths + 1e-9, lengths, out=spare)
    union -= overlaps
    overlaps /= union
    return overlaps


def _rightness(overlaps: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Each span's chance of being right. By plain IoU, the best would cover two moments and fit neither."""
    scaled = overlaps - FAIR_OVERLAP
    scaled *= STRICTNESS / 2
    is_fair = (1 + np.tanh(scaled, out=scaled) @ chances) / 2
    cubes = np.square(overlaps, out=scaled)
    cubes *= overlaps
    return (1 - EXACTNESS) * is_fair + EXACTNESS * (cubes @ chances)
