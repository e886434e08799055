"""A sentence taken apart into what the frames can be asked about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from momentlab.formats.sentences import plain_text
from momentlab.metrics.sense import ANYONE, Sense, mentions_in, sense_of
from momentlab.models.labelling.simplifier import is_english, named_things, subject_in
from momentlab.models.labelling.vocabulary import VAGUE, photo_of
from momentlab.models.query import Query

MOST_NOUNS = 5
MOST_THING_BYTES = 16  # Of a foreign word, as some languages put no spaces in a whole sentence.
_COUNTING = frozenset("a an the some any every each all".split())
_NO_ONE_IN_PARTICULAR = frozenset("people someone somebody anyone anybody they".split())


class Nouns(NamedTuple):
    subject: str | None
    others: list[str]
    is_all: bool = False  # Whether the sentence says no more than its subject.

    @property
    def named(self) -> list[str]:
        """The subject comes first."""
        return [noun for noun in (self.subject, *self.others) if noun]


@dataclass(frozen=True, eq=False)
class Claim:
    """Something that a frame may show: a sentence with no negation, or a picture."""

    query: Query
    nouns: Mapping[str, np.ndarray] = field(default_factory=dict)  # Each with the vector of its photo.
    subject: str | None = None
    is_thing: bool = False  # As "a car" is.

    @classmethod
    def of(cls, query: Query, nouns: Nouns, vectors: Mapping[str, np.ndarray]) -> Claim:
        return cls(
            query, {noun: vectors[photo_of(noun)] for noun in nouns.named}, nouns.subject, nouns.is_all
        )

    @property
    def words(self) -> Sense:
        """What a caption would say of it. That someone is there says little of what they do."""
        return (mentions_in if self.is_thing else sense_of)(self.query.text or "")

    @property
    def things(self) -> dict[str, np.ndarray]:
        """Its nouns, other than a person, who may be anywhere."""
        return {noun: vector for noun, vector in self.nouns.items() if noun != "person"}


@dataclass(frozen=True, eq=False)
class Question:
    text: str | None  # As it was typed. None for a picture.
    wanted: Claim | None  # None if it only says what must not be there.
    unwanted: Sequence[Claim] = ()

    @property
    def has_direction(self) -> bool:
        return bool(self.wanted and self.wanted.query.direction)


def nouns_of(sentence: str) -> Nouns:
    words = plain_text(sentence).split()
    if words and words[0] in _COUNTING:
        words = words[1:]
    if not is_english(words):
        is_word = 0 < len(words) <= 2 and len("".join(words).encode()) <= MOST_THING_BYTES
        return Nouns(" ".join(words) if is_word else None, [], is_word)
    things = named_things(sentence)
    if len(words) == 1 and words[0] in _NO_ONE_IN_PARTICULAR:
        return Nouns("person", [], is_all=True)
    if len(things) == 1 and len(things[0].split()) == len(words):
        return Nouns(things[0], [], is_all=True)
    subject = subject_in(sentence)
    others = [noun for noun in dict.fromkeys(things) if noun != subject and _is_definite(noun)]
    if subject in ANYONE:
        return Nouns("person", others[:MOST_NOUNS])
    return Nouns(subject if subject and _is_definite(subject) else None, others[:MOST_NOUNS])


def _is_definite(noun: str) -> bool:
    return noun.rpartition(" ")[2] not in VAGUE
