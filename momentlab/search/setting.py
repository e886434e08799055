"""How much at home a question's things are in a library, which tells how to take weak evidence.

A cup that the model does not notice may well be in a kitchen. A faint likeness to a camel there is noise.
"""

from collections.abc import Iterable

import numpy as np

from momentlab.models.labelling.evidence import Rivals
from momentlab.models.timeline import Timeline
from momentlab.search.background import Background
from momentlab.search.question import Question
from momentlab.search.relevance import presence

SAMPLED_VIDEOS = 64
SAMPLED_FRAMES = 8
# For a noun's median presence in the library, the weight of odds that are below even.
MEDIANS = (-10.0, -8.0)
WEIGHTS = (3.0, 0.3)


class Setting:
    def __init__(self, videos: Iterable[Timeline], rivals: Rivals) -> None:
        """`videos` are a sample of the library."""
        frames = [video.vectors[:: 1 + len(video) // SAMPLED_FRAMES].copy() for video in videos]
        self._frames = np.concatenate(frames)
        self._background = Background.of(Timeline(self._frames, np.arange(len(self._frames) + 1)), rivals)

    def weight_of_doubt(self, question: Question) -> float:
        if not question.wanted or not question.wanted.nouns:
            return 1
        nouns = presence(np.array(question.wanted.nouns), self._frames, self._background)
        strangest = np.median(nouns, axis=1).min()
        return float(np.exp(np.interp(strangest, MEDIANS, np.log(WEIGHTS))))
