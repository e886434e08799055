"""How well each step matches a sentence, as the input of a network."""

import numpy as np

from momentlab.models.vectors import standardise

MATCH_CURVES = 2
COSINE_NOISE = 1e-3
USUAL_SWING = 0.02  # Of the cosine, within one scene.
MOST_DEVIATIONS = 4


def match_curves(frames: np.ndarray, sentence: np.ndarray) -> np.ndarray:
    """(step, curve): each step's lead over the average one, on its video's own scale and on a fixed one."""
    cosines = frames @ sentence
    curves = np.c_[standardise(cosines, COSINE_NOISE), (cosines - cosines.mean()) / USUAL_SWING]
    return curves.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS).astype(np.float32)
