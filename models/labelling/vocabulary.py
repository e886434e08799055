"""Everyday nouns, and how well frames match them."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import compress

import numpy as np

from momentlab.metrics.sense import ANYONE
from momentlab.models.backbones.image_text import ImageText

# CLIP and SigLIP both learn to multiply cosines by about this before comparing them.
LOGIT_SCALE = 100

# COCO's names for things that the vocabulary knows by another. Both would split the same evidence.
SYNONYMS = {
    "cell phone": "phone",
    "dining table": "table",
    "hair drier": "hair dryer",
    "potted plant": "houseplant",
    "remote": "remote control",
    "sports ball": "ball",
    "tv": "television",
}

# Nouns that would match almost any frame a little, and say nothing of it.
VAGUE = ANYONE | frozenset(
    """air area arm back background body camera channel character class clip distance foot foreground front
    game group head image individual item leg middle name object pair part photo piece place project room
    scene screenshot set show side something thing time top topic user variety video view way word""".split()
)
ABSTRACT_ENDINGS = ("ing", "tion", "ssion", "ness", "ity", "ence", "ance", "ism", "ship")
# How English makes a noun for who does something. A printer has such an ending too.
AGENT_ENDINGS = ("er", "or", "ist", "ian", "ant", "ent", "ee", "ess", "man", "men", "person")
NEIGHBOURS = 5


@cache
def starter_nouns() -> list[str]:
    return _read_list("starter_nouns.txt")


@cache
def starter_people() -> frozenset[str]:
    return frozenset(_read_list("starter_people.txt"))


def is_worth_learning(noun: str) -> bool:
    """A label's noun is a thing that one can point at, and "conversation" and "stretching" are not."""
    return noun.rpartition(" ")[2] not in VAGUE and not noun.endswith(ABSTRACT_ENDINGS)


def is_listed_person(noun: str) -> bool:
    """A street cleaner is one, and a vacuum cleaner is not."""
    head = noun.rpartition(" ")[2]
    return noun in starter_people() or (head in starter_people() | ANYONE and noun not in starter_nouns())


def people_among(nouns: Sequence[str], encoder: ImageText) -> list[str]:
    """Those that name who acts. An unlisted one needs the ending for it, and people for neighbours."""
    things = sorted(set(starter_nouns()) - starter_people())
    people = [noun for noun in nouns if is_listed_person(noun)]
    unknown = [noun for noun in nouns if noun.endswith(AGENT_ENDINGS) and noun not in {*people, *things}]
    if not unknown:
        return people
    known = embed_nouns(encoder, [*things, *sorted(starter_people())])
    nearest = np.argsort(-embed_nouns(encoder, unknown) @ known.T, axis=1)[:, :NEIGHBOURS]
    is_person = (nearest >= len(things)).mean(axis=1) > 0.5
    return people + list(compress(unknown, is_person))


def embed_nouns(encoder: ImageText, nouns: Sequence[str]) -> np.ndarray:
    return encoder.embed_phrases([photo_of(noun) for noun in nouns])


def photo_of(noun: str) -> str:
    return f"a photo of a {noun}"


def _read_list(name: str) -> list[str]:
    lines = (files(__package__) / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
