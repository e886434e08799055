"""What the embeddings say for or against a sentence, on scales that hold for any footage.

A cosine alone means little. Each measure here is the log odds of a text against rivals, for each step.
"""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

import numpy as np

from momentlab.metrics.sense import ANYONE
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.labelling.vocabulary import LOGIT_SCALE, embed_nouns, photo_of, starter_nouns

PRESENT = -4.0  # The odds of a noun that is in view are seldom lower, and those of one that is not, higher.
EMPTY_PLACES = ("room", "road", "street", "floor", "field", "table", "shelf", "background")
IDLING = ("standing", "walking", "sitting", "talking", "looking around", "holding something")


class Rivals:
    def __init__(self, encoder: ImageText, sentences: Collection[str]) -> None:
        """`sentences` tell of everyday things."""
        self.embed = lru_cache(maxsize=8)(encoder.embed_phrases)  # A user's phrases recur in every video.
        self._sentences = tuple(sentences)
        self.nouns = embed_nouns(encoder, starter_nouns())

    @cached_property
    def sentences(self) -> np.ndarray:
        return self.embed(self._sentences)

    @cached_property
    def emptiness(self) -> np.ndarray:
        return self.embed(tuple(f"an empty {place}" for place in EMPTY_PLACES))

    @cached_property
    def idling(self) -> np.ndarray:
        return self.embed(tuple(f"a person is {doing}" for doing in IDLING))


class Evidence:
    """Of one video's frames. Every method gives a row for each step and a column for each text."""

    def __init__(self, rivals: Rivals, frames: np.ndarray) -> None:
        self._rivals = rivals
        self._frames = LOGIT_SCALE * frames

    def fit(self, sentences: Sequence[str]) -> np.ndarray:
        """Against all the everyday sentences together."""
        return self._logits(sentences) - self._of_sentences

    def presence(self, nouns: Sequence[str]) -> np.ndarray:
        """Against all the everyday nouns together, and above zero where it is in view."""
        pictured = [photo_of("person" if noun in ANYONE else noun) for noun in nouns]
        return self._logits(pictured) - self._of_nouns - PRESENT

    def lead_over_emptiness(self, sentences: Sequence[str]) -> np.ndarray:
        """An empty road is more like "a car passes" than like anything else, but for "an empty road"."""
        return self._logits(sentences) - (self._frames @ self._rivals.emptiness.T).max(axis=1, keepdims=True)

    def _logits(self, sentences: Sequence[str]) -> np.ndarray:
        return self._frames @ self._rivals.embed(tuple(sentences)).T

    @cached_property
    def _of_sentences(self) -> np.ndarray:
        return np.logaddexp.reduce(self._frames @ self._rivals.sentences.T, axis=1, keepdims=True)

    @cached_property
    def _of_nouns(self) -> np.ndarray:
        return np.logaddexp.reduce(self._frames @ self._rivals.nouns.T, axis=1, keepdims=True)
