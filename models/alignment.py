"""Matching two takes of one action in time."""

import numpy as np
from skimage.graph import MCP_Geometric

from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.models.windows import spread

MOST_STEPS = 2000  # A longer take is thinned out, as the cost is the product of the two lengths.
DETOUR = 0.05  # Where frames cannot be told apart, both takes move on together.


def align(first: Timeline, second: Timeline) -> np.ndarray:
    """A row for each step of the first: its second, and the matching one of the other. Neither goes back."""
    (a, a_seconds), (b, b_seconds) = _prepared(first), _prepared(second)
    paths = MCP_Geometric((1 - a @ b.T).clip(min=0) + DETOUR, offsets=[(1, 1), (1, 0), (0, 1)])
    end = (len(a) - 1, len(b) - 1)
    paths.find_costs([(0, 0)], [end])
    rows, columns = np.array(paths.traceback(end)).T
    matched = np.bincount(rows, b_seconds[columns]) / np.bincount(rows)
    return np.c_[first.middles, np.interp(first.middles, a_seconds, matched)]


def _prepared(take: Timeline) -> tuple[np.ndarray, np.ndarray]:
    # What stays the same through a take is its place and its people, and not its action.
    steps = spread(len(take), min(len(take), MOST_STEPS))
    return unit(take.vectors[steps] - take.vectors.mean(axis=0)), take.middles[steps]
