"""Matching two videos of one action in time, by dynamic time warping."""

import numpy as np
from skimage.graph import MCP_Geometric

from momentlab.models.timeline import Timeline
from momentlab.models.training.windows import subsample
from momentlab.models.vectors import unit

MOST_STEPS = 2000  # A longer video is thinned out, as the cost is the product of the two lengths.
STEP_COST = 0.05  # Where frames cannot be told apart, both videos move on together.


def align(first: Timeline, second: Timeline) -> np.ndarray:
    """A row for each step of the first: its second, and the matching one of the other. Neither goes back."""
    first_vectors, first_seconds = _centred_steps(first)
    second_vectors, second_seconds = _centred_steps(second)
    distances = (1 - first_vectors @ second_vectors.T).clip(min=0)
    paths = MCP_Geometric(distances + STEP_COST, offsets=[(1, 1), (1, 0), (0, 1)])
    end = (len(first_vectors) - 1, len(second_vectors) - 1)
    paths.find_costs([(0, 0)], [end])
    rows, columns = np.array(paths.traceback(end)).T
    matched_seconds = np.bincount(rows, second_seconds[columns]) / np.bincount(rows)
    return np.c_[first.middles, np.interp(first.middles, first_seconds, matched_seconds)]


def _centred_steps(video: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The unit vectors and the seconds of at most MOST_STEPS steps."""
    steps = subsample(len(video), MOST_STEPS)
    # What stays the same through a video is its place and its people, and not its action.
    centred = video.vectors[steps] - video.vectors.mean(axis=0)
    return unit(centred), video.middles[steps]
