"""How well frames answer a query, on one scale for every video, and how well is well enough."""

import numpy as np

from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit

# Part of any sentence's vector says only "this is a caption", and favours the same frames for all.
GENERIC_SHARE = 0.25
THRESHOLD_DEVIATIONS = 2.75
PICTURE_THRESHOLD = 0.75
DIRECTION_WEIGHT = 0.5


class Relevance:
    def __init__(self, nouns: np.ndarray, frames: np.ndarray) -> None:
        """`nouns` embeds a list of everyday things, and `frames` is a sample of the library."""
        self._generic = GENERIC_SHARE * nouns.mean(axis=0)
        # Nearly all of these pairs are unrelated, so they show what this model's "no" looks like.
        unrelated = frames @ unit(nouns - self._generic).T
        self._threshold = float(unrelated.mean() + THRESHOLD_DEVIATIONS * unrelated.std())

    def probe(self, query: Query) -> np.ndarray:
        """The vector whose product with a frame's embedding is the frame's score."""
        return unit(query.matched_vector - self._generic) if query.text else query.matched_vector

    def least_score(self, query: Query) -> float:
        # Any two pictures are far more alike than a picture and a sentence.
        return self._threshold if query.text else PICTURE_THRESHOLD

    def of_span(self, video: Timeline, query: Query, span: tuple[float, float]) -> float:
        frames = video.vectors[video.steps_of(*span)]
        score = frames.mean(axis=0) @ self.probe(query)
        half = len(frames) // 2
        if query.direction is not None and half:
            change = (frames[-half:] - frames[:half]).mean(axis=0)
            score += DIRECTION_WEIGHT * change @ query.direction
        return float(score)
