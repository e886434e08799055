"""How much at home a question's things are in a library, which tells how to take weak evidence.

A cup that the model does not notice may well be in a kitchen. A faint likeness to a camel there is noise.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from momentlab.metrics.sense import sense_of
from momentlab.models.labelling.vocabulary import LOGIT_SCALE
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import standardise, unit
from momentlab.search.question import Question

SAMPLED_VIDEOS = 32
SAMPLED_STEPS = 256
SAMPLED_FOR_WORDS = 128
# For how much at home a thing is, the weight of odds that are below even.
AT_HOME = (-0.35, -0.2, 0.1)
WEIGHTS = (3, 1, 0.3)
MOST_FORGIVEN = 6  # In log odds. Frames that are nothing like the question stay so.


@dataclass(frozen=True)
class Doubt:
    """How much odds that are below even count."""

    weight: float = 1

    def weighed(self, odds: float) -> float:
        return min(self.weight * odds, odds + MOST_FORGIVEN) if odds < 0 else odds

    def needed_for(self, weighed: float) -> float:
        return max(weighed / self.weight, weighed - MOST_FORGIVEN) if weighed < 0 else weighed


class Setting:
    def __init__(self, videos: Iterable[Timeline], nouns: np.ndarray, said: frozenset[str]) -> None:
        """`videos` are a sample of the library, and `said` is what its captions and detections speak of.

        `nouns` embeds a list of everyday things.
        """
        self._said = said
        self._average_noun = nouns.mean(axis=0)
        self._nouns = unit(nouns - self._average_noun)
        samples = (video.vectors[:: 1 + len(video) // SAMPLED_STEPS] for video in videos)
        means = [sample.mean(axis=0, dtype=np.float32) for sample in samples]
        self._usual = LOGIT_SCALE * nouns @ np.mean(means, axis=0)

    def doubt(self, question: Question) -> Doubt:
        claim = question.wanted
        if claim is None or not claim.query.text:
            return Doubt()
        weights = [
            min(self._weight(vector), 1 if sense_of(noun) <= self._said else np.inf)
            for noun, vector in claim.things.items()
        ]
        return Doubt(max(weights) if weights else min(self._weight(claim.query.matched_vector), 1))

    def _weight(self, text: np.ndarray) -> float:
        return float(np.exp(np.interp(self._at_home(text), AT_HOME, np.log(WEIGHTS))))

    def _at_home(self, text: np.ndarray) -> float:
        """How much better the library fits the everyday nouns that are like it than those that are not."""
        likeness = standardise(self._nouns @ (text - self._average_noun))
        return float((likeness * self._usual).mean())
