"""A question put to a model, its answers, and the examples that it learns from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.metrics.spans import iou
from momentlab.models.direction import Direction, states_of
from momentlab.models.timeline import Timeline

UNMATCHED = (
    "needs a text encoder that matches the features. If embed.model made them, set "
    "features.match_embed_model. Otherwise train cg_detr or psvl on train.annotations."
)


@dataclass(frozen=True, eq=False)
class Query:
    text: str | None  # None for a picture.
    vector: np.ndarray | None  # None if no text encoder matches the videos' features.
    direction: Direction | None = None
    within: tuple[float, float] | None = None  # The part of the video that it is about.

    @property
    def matched_vector(self) -> np.ndarray:
        if self.vector is None:
            raise MomentlabError(f"Matching a sentence against frames {UNMATCHED}")
        return self.vector

    def direction_in(self, frames: np.ndarray) -> np.ndarray | None:
        """From how things look before the action to how they look after, if the frames show both."""
        return self.direction.seen_in(frames, self.matched_vector) if self.direction else None


class ScoredSpan(NamedTuple):
    span: tuple[float, float]
    confidence: float


@dataclass(frozen=True, eq=False)
class Example:
    video: Timeline
    spans: tuple[tuple[float, float], ...]
    query: str
    words: list[str] | None = None  # A pseudo-label's verbs and nouns.
    saliency: np.ndarray | None = None  # People's rating of each step, from 0 to 12.
    track: np.ndarray | None = None  # Where in the picture it is.
    is_timed_by_person: bool = False
    is_draft: bool = False  # A pseudo-label that nobody has reviewed.


class Locator(Protocol):
    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        """Spans in seconds, best first. None has an IoU above `most_overlap` with an earlier one."""


def suppress_overlaps(candidates: Iterable[ScoredSpan], most_overlap: float) -> Iterator[ScoredSpan]:
    """Non-maximum suppression: best first, without those whose IoU with a better one is too high."""
    kept: list[tuple[float, float]] = []
    for found in sorted(candidates, key=lambda found: -found.confidence):
        if (iou(kept, found.span) <= most_overlap).all():
            kept.append(found.span)
            yield found


def one_span_each(examples: Iterable[Example]) -> list[Example]:
    split = [replace(example, spans=(span,)) for example in examples for span in example.spans]
    if not split:
        raise MomentlabError("These labels have no spans. Only cg_detr can learn from ratings alone.")
    return split


def draws_per_epoch(examples: Sequence[Example]) -> np.ndarray:
    """A draft counts by its length, or the many short events would outvote the few long ones."""
    drafts = np.flatnonzero([example.is_draft for example in examples])
    seconds = np.array([np.ptp(examples[number].spans) for number in drafts.tolist()])
    draws = np.ones(len(examples))
    draws[drafts] = len(drafts) * seconds / seconds.sum()
    return draws


def make_queries(sentences: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> list[Query]:
    """Embeds the sentences, and the states before and after their actions, in one call."""
    if not sentences:
        return []
    state_pairs = [states_of(sentence) for sentence in sentences]
    states = chain.from_iterable(pair for pair in state_pairs if pair)
    texts = list(dict.fromkeys([*sentences, *states]))
    vectors = dict(zip(texts, embed(texts), strict=True))
    queries = []
    for sentence, pair in zip(sentences, state_pairs, strict=True):
        direction = Direction(*(vectors[state] for state in pair)) if pair else None
        queries.append(Query(sentence, vectors[sentence], direction))
    return queries
