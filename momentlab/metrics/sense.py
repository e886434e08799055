"""Whether two English sentences say the same, by their words alone and with no model."""

import re
from functools import lru_cache

from snowballstemmer import stemmer

ANYONE = frozenset(
    """person people someone somebody man men woman women boy girl child children kid guy lady
    he she they""".split()
)
_EMPTY = ANYONE | frozenset(
    """a an the this that some any another two three several group his her their its my your it them
    himself herself themselves is are was were be been being has have having and or then while also seen
    of in on at to for from with by into onto over near next front around view something somewhere
    s""".split()
)
_TURNING = frozenset("up down off out away no not".split())  # Standing up is not a kind of standing.
_USUAL_WORD = {
    "bike": "bicycle",
    "cellphone": "phone",
    "fridge": "refrigerator",
    "mug": "cup",
    "smartphone": "phone",
    "sofa": "couch",
    "staircase": "stairs",
    "tv": "television",
    "ate": "eat",
    "drank": "drink",
    "held": "hold",
    "ran": "run",
    "sat": "sit",
    "stood": "stand",
    "threw": "throw",
    "took": "take",
}

Sense = frozenset[str]


@lru_cache(maxsize=1 << 16)
def sense_of(sentence: str) -> Sense:
    """The stems of the words that carry it: "A man is sitting on a sofa" gives sit and couch."""
    words = [word for word in re.findall(r"[^\W_]+", sentence.lower()) if word not in _EMPTY]
    return frozenset(stem_of(_USUAL_WORD.get(word, word)) for word in words)


@lru_cache(maxsize=1 << 16)
def stem_of(word: str) -> str:
    return stemmer("english").stemWord(word)


def mentions_in(sentence: str) -> Sense:
    """Its sense, with "person" if it speaks of anyone."""
    is_of_someone = not ANYONE.isdisjoint(re.findall(r"[^\W_]+", sentence.lower()))
    return sense_of(sentence) | {"person"} if is_of_someone else sense_of(sentence)


def same_sense(first: str, second: str) -> bool:
    """One may add detail to the other, as "holding a red cup" does to "holding the cup"."""
    shorter, longer = sorted([sense_of(first), sense_of(second)], key=len)
    if not shorter:
        return first == second
    is_detail = len(shorter) > 1 and shorter < longer and _TURNING.isdisjoint(longer - shorter)
    return shorter == longer or is_detail


def shared_sense(first: str, second: str) -> float:
    """The share of the shorter one's words that the other has too."""
    shorter, longer = sorted([sense_of(first), sense_of(second)], key=len)
    return len(shorter & longer) / len(shorter) if shorter else float(first == second)
