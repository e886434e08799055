"""A question put to a model, and the answers that it is trained on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from momentlab.models.direction import states_of
from momentlab.models.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Query:
    text: str | None  # None for a picture.
    vector: np.ndarray
    direction: np.ndarray | None = None  # From how things look before the action to how they look after.


@dataclass(frozen=True, eq=False)
class Example:
    video: Timeline
    span: tuple[float, float]
    query: str
    words: list[str]  # The query as verbs and nouns.


class Locator(Protocol):
    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[tuple[float, float]]:
        """Spans in seconds, best first. None has an IoU above `most_overlap` with an earlier one."""


def make_queries(sentences: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> list[Query]:
    states = [states_of(sentence) for sentence in sentences]
    texts = list(dict.fromkeys([*sentences, *(state for pair in states for state in pair or ())]))
    vectors = dict(zip(texts, embed(texts), strict=True)) if texts else {}
    return [
        Query(sentence, vectors[sentence], vectors[pair[1]] - vectors[pair[0]] if pair else None)
        for sentence, pair in zip(sentences, states, strict=True)
    ]
