"""Learning from the results that a person has marked right or wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from momentlab.models.vectors import sigmoid
from momentlab.storage.journal import Record
from momentlab.storage.marks import RIGHT, WRONG

# The prior variances, in log odds, of the weight on any one direction of the frames and of a shift of all.
WEIGHT_VARIANCE = 20.0
SHIFT_VARIANCE = 1.0
LIKENESS_WEIGHT = 15.0  # Of looking like the right results, whatever the wrong ones look like.
LIKENESS_DOUBT = 2  # With so many right results, half of that weight is given.
MOST_TRUSTED = 3  # Odds beyond this were surer than one mark could teach anything about.
MOST_LEARNT = 1000  # Of more marks than this, the latest count.
NEWTON_STEPS = 12


class MarkedSpan(NamedTuple):
    frame: np.ndarray  # The mean of its frames, mostly of those for which it was found.
    usual: np.ndarray  # The mean of its video's frames.
    odds: float  # Before any mark.
    is_right: bool


@dataclass(frozen=True)
class Variation:
    """How a library's frames vary. Two that share a rare trait are more alike than two that share a room."""

    mean: np.ndarray
    metric: np.ndarray  # An inverse of their covariance, which leaves their total variance as it is.

    @classmethod
    def of(cls, frames: np.ndarray) -> Variation:
        covariance = np.cov(frames, rowvar=False, bias=True) + 1e-9 * np.eye(frames.shape[1])
        inverse = np.linalg.inv(covariance + covariance.diagonal().mean() * np.eye(len(covariance)))
        return cls(frames.mean(axis=0), inverse * covariance.trace() / (inverse * covariance).sum())


@dataclass(frozen=True)
class Lesson:
    """A logistic regression on the marked frames, which is added to the odds."""

    weights: np.ndarray | None = None
    shift: float = 0
    marks: dict[str, list[Record]] = field(default_factory=dict)  # By video id, oldest first.

    def correction(self, frames: np.ndarray) -> np.ndarray | float:
        return 0 if self.weights is None else frames @ self.weights + self.shift

    def verdict_on(self, video_id: str, start: float, end: float) -> str | None:
        """A result is right if it holds a right moment, and wrong if it is mostly a wrong one."""
        for mark in reversed(self.marks.get(video_id, [])):
            shared = min(end, mark["end_seconds"]) - max(start, mark["start_seconds"])
            shorter = min(end - start, mark["end_seconds"] - mark["start_seconds"])
            if shared >= {RIGHT: shorter, WRONG: end - start}[mark["verdict"]] / 2:
                return mark["verdict"]
        return None


def learn(spans: Sequence[MarkedSpan], library: Variation) -> tuple[np.ndarray, float]:
    """The weights and the shift. It is solved for the spans, as they are far fewer than the weights."""
    spans = spans[-MOST_LEARNT:]
    # What all the frames share would carry one mark over to every other result.
    usual = np.mean([span.usual for span in spans], axis=0)
    features = np.stack([span.frame for span in spans]) - usual
    before = np.clip(np.mean([span.odds for span in spans]), -MOST_TRUSTED, MOST_TRUSTED)
    truth = np.array([span.is_right for span in spans])
    kernel = WEIGHT_VARIANCE * features @ library.metric @ features.T + SHIFT_VARIANCE
    pulls = np.zeros(len(spans))
    for _ in range(NEWTON_STEPS):
        chances = sigmoid(before + kernel @ pulls)
        curvature = np.eye(len(spans)) + (chances * (1 - chances))[:, None] * kernel
        pulls += np.linalg.solve(curvature, truth - chances - pulls) / 2  # A whole step can overshoot.
    weights = WEIGHT_VARIANCE * pulls @ features @ library.metric
    right = (features[truth] + usual - library.mean).sum(axis=0) / (truth.sum() + LIKENESS_DOUBT)
    likeness = LIKENESS_WEIGHT * right @ library.metric
    shift = SHIFT_VARIANCE * pulls.sum() - weights @ usual - likeness @ library.mean
    return (weights + likeness).astype(np.float32), float(shift)
