"""Cutting a video into segments that each show one of the user's phrases, or none."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from momentlab.models.labelling.evidence import Evidence

LEAST_FIT = -5.0
LEAST_LEAD = 1.0  # Over an empty scene.
SURE = 3.0  # More evidence than this in one step counts as this.
CHANGE_COST = 0.75  # Of starting or ending a segment, in log odds times seconds. It bridges a doubtful frame.


class Segment(NamedTuple):
    phrase: str
    start_seconds: float
    end_seconds: float
    confidence: float


def segments(subjects: Mapping[str, str | None], evidence: Evidence, edges: np.ndarray) -> Iterator[Segment]:
    """`subjects` has each phrase, with its subject if it has one."""
    phrases = list(subjects)
    fit = evidence.fit(phrases)
    # A phrase must fit, and fit better than an empty scene does, and its subject must be in view.
    odds = np.minimum(fit - LEAST_FIT, evidence.lead_over_emptiness(phrases) - LEAST_LEAD)
    if named := {column: subject for column, subject in enumerate(subjects.values()) if subject}:
        odds[:, list(named)] = np.minimum(odds[:, list(named)], evidence.presence(list(named.values())))
    # Of the phrases that could be true, the one that fits best is meant.
    best = np.where(odds > 0, fit, -np.inf).max(axis=1, keepdims=True)
    odds = odds.clip(-SURE, SURE) - (best - fit).clip(0, SURE)
    states = best_path(np.c_[odds * np.diff(edges)[:, None], np.zeros(len(odds))], CHANGE_COST)
    for state, run in groupby(range(len(states)), key=states.__getitem__):
        steps = list(run)
        if state < len(phrases):
            sureness = float(expit(odds[steps, state].mean()))
            yield Segment(phrases[state], float(edges[steps[0]]), float(edges[steps[-1] + 1]), sureness)


def best_path(gains: np.ndarray, change_cost: float) -> list[int]:
    """The state for each step that gains most in all, less the cost of each change: Viterbi's algorithm."""
    totals = np.zeros_like(gains)
    total = np.zeros(gains.shape[1])
    for step, gain in enumerate(gains):
        total = totals[step] = gain + np.maximum(total, total.max() - change_cost)
    path = [int(total.argmax())]
    for before in totals[-2::-1]:
        stays = before[path[-1]] >= before.max() - change_cost
        path.append(path[-1] if stays else int(before.argmax()))
    return path[::-1]
