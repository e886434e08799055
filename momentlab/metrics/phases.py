"""The four measures of frame features that CARL reports. Each takes the takes of one action."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau
from sklearn.linear_model import LinearRegression, LogisticRegression


@dataclass(frozen=True)
class Take:
    features: np.ndarray
    phases: np.ndarray  # A number for each row. They count up in the order in which the phases happen.


def classification(fitted: Sequence[Take], tested: Sequence[Take]) -> float:
    """The accuracy of a linear classifier of phases."""
    return LogisticRegression(max_iter=1000).fit(*_joined(fitted)).score(*_joined(tested))


def progression(fitted: Sequence[Take], tested: Sequence[Take]) -> float:
    """How well a linear fit tells each frame's distance from each boundary between phases, as R²."""
    last = max(take.phases.max() for take in (*fitted, *tested))

    def distances(take: Take) -> np.ndarray:
        boundaries = [np.flatnonzero(take.phases <= phase).max(initial=-1) for phase in range(last)]
        return (np.arange(len(take.phases))[:, None] - boundaries) / len(take.phases)

    known, unseen = ((_joined(takes)[0], np.vstack([*map(distances, takes)])) for takes in (fitted, tested))
    return LinearRegression().fit(*known).score(*unseen)


def kendalls_tau(features: Sequence[np.ndarray]) -> float:
    """Whether the nearest frames of another take come in the same order. It needs no labels."""
    pairs = ((a, b) for a, b in permutations(features, 2) if len(a) > 1)
    taus = [kendalltau(np.arange(len(a)), cdist(a, b).argmin(axis=1)).statistic for a, b in pairs]
    return float(np.nanmean(taus)) if np.isfinite(taus).any() else np.nan


def precision_at(top: int, takes: Sequence[Take]) -> float:
    """The share of a frame's nearest frames, in the other takes, that have its phase."""
    shares = []
    for take in takes:
        features, phases = _joined([other for other in takes if other is not take])
        nearest = np.argsort(cdist(take.features, features), axis=1, kind="stable")[:, :top]
        shares.append((phases[nearest] == take.phases[:, None]).mean())
    return float(np.mean(shares))


def _joined(takes: Sequence[Take]) -> tuple[np.ndarray, np.ndarray]:
    return np.vstack([take.features for take in takes]), np.concatenate([take.phases for take in takes])
