"""The four measures of frame features that CARL reports. Each is given videos of one action."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau
from sklearn.linear_model import LinearRegression, LogisticRegression


@dataclass(frozen=True)
class LabelledVideo:
    """A video of the action, with the phase of each frame."""

    features: np.ndarray  # (frame, width)
    phases: np.ndarray  # A number for each row. They count up in the order in which the phases happen.


def classification(fitted: Sequence[LabelledVideo], tested: Sequence[LabelledVideo]) -> float:
    """The accuracy of a linear classifier of phases."""
    classifier = LogisticRegression(max_iter=1000).fit(*_joined(fitted))
    return classifier.score(*_joined(tested))


def progression(fitted: Sequence[LabelledVideo], tested: Sequence[LabelledVideo]) -> float:
    """How well a linear fit tells each frame's distance from each boundary between phases, as R²."""
    last = max(video.phases.max() for video in (*fitted, *tested))

    def distances(video: LabelledVideo) -> np.ndarray:
        boundaries = [np.flatnonzero(video.phases <= phase).max(initial=-1) for phase in range(last)]
        return (np.arange(len(video.phases))[:, None] - boundaries) / len(video.phases)

    def inputs_and_targets(videos: Sequence[LabelledVideo]) -> tuple[np.ndarray, np.ndarray]:
        features, _ = _joined(videos)
        return features, np.vstack([distances(video) for video in videos])

    regression = LinearRegression().fit(*inputs_and_targets(fitted))
    return regression.score(*inputs_and_targets(tested))


def kendalls_tau(features: Sequence[np.ndarray]) -> float:
    """Whether the nearest frames of another video come in the same order. It needs no labels."""
    taus = []
    for first, second in permutations(features, 2):
        if len(first) > 1:
            nearest = cdist(first, second).argmin(axis=1)
            taus.append(kendalltau(np.arange(len(first)), nearest).statistic)
    return float(np.nanmean(taus)) if np.isfinite(taus).any() else np.nan


def precision_at(top: int, videos: Sequence[LabelledVideo]) -> float:
    """The share of a frame's nearest frames, in the other videos, that have its phase."""
    shares = []
    for video in videos:
        features, phases = _joined([other for other in videos if other is not video])
        nearest = np.argsort(cdist(video.features, features), axis=1, kind="stable")[:, :top]
        shares.append((phases[nearest] == video.phases[:, None]).mean())
    return float(np.mean(shares))


def _joined(videos: Sequence[LabelledVideo]) -> tuple[np.ndarray, np.ndarray]:
    return np.vstack([video.features for video in videos]), np.concatenate([video.phases for video in videos])
