"""Reading English negation. An image-text model takes "no cars" for "cars"."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from momentlab.formats.sentences import plain_text
from momentlab.models.labelling.evidence import EMPTY_PLACES
from momentlab.models.labelling.simplifier import is_english, verb_lemma

_CUE = r"(?i)\b(?:no|not|nobody|none|never|neither|without|except|excluding|cannot)\b|n['\u2019]?t\b"
_QUOTED = r"""["\u201c][^"\u201d]*["\u201d]|(?<!\w)['\u2018][^'\u2019]*['\u2019](?!\w)"""
# These name something, or deny nothing.
_LOOK_ALIKE = (
    r"(?i)\b(?:no|do not|don't)[ -](?:\w+[ -]){1,2}(?:signs?|zones?|notices?)\b"
    r"|\bno\.? ?\d|\bnot (?:only|just)\b"
    r"|\b(?:says?|saying|said|reads?|reading) (?:no|do not|don't)\b[^,;]*|\bforget-me-not"
)
_REWORDINGS = {
    r"\b(?:nobody|no[ -]one|noone)\b": "no person",
    r"\b(?:anybody|anyone)\b": "a person",
    r"\b(?:in|on) (?:it|them|sight|view)\b": "",
    r"\b(?:can't|cannot|won't)\b": "does not",
    r"\b(is|are|was|were|do|does|did|has|have|had)n'?t\b": r"\1 not",
    r"\b(?:never|no longer)\b": "not",
    r"\b(?:do|does|did) not have\b|\b(?:with|has|have|having) (?:no|neither)\b": "without",
    r"\b(?:but|and) (?:no|not)\b|\b(?:except(?: for)?|excluding)\b": "without",
    r"\b(?:there (?:is|are|was|were) |there's )?(?:no|neither|none of|not any|not a single)\b": "no",
}
_AUXILIARIES = frozenset("is are was were be do does did has have had".split())
_JOINTS = frozenset(", but while when where and or nor then who that which".split())
_PREPOSITIONS = frozenset(
    "in on at near by beside behind under over inside outside around along across from to with during".split()
)
_ARTICLES = frozenset("a an the".split())
_DANGLING = _JOINTS | _PREPOSITIONS | _AUXILIARIES | {"there"}
_VAGUE_PLACES = frozenset("frame picture shot scene all around anywhere anything".split())
_CUES = ("no", "not", "without")


class Reading(NamedTuple):
    wanted: str  # Empty if the sentence only says what is not there.
    unwanted: list[str]


def read_negation(sentence: str) -> Reading:
    """For "a road with no cars at night", "a road at night" is wanted and "cars" are not."""
    if not re.search(_CUE, sentence):
        return Reading(sentence, [])
    words = _words(sentence)
    wanted: list[str] = []
    unwanted: list[str] = []
    place = 0
    while place < len(words):
        word, *rest = words[place:]
        # In "um gato no sofá" it means "on the".
        if word not in _CUES or not rest or (word == "no" and not is_english(wanted)):
            wanted.append(word)
            place += 1
            continue
        if word == "not" and rest[0] not in _ARTICLES:
            denied = _clause(rest)
            wanted = _trimmed(wanted)
            unwanted += [_text([*wanted, *action]) for action in _actions(denied)]
        else:
            opens_clause = word == "no" and (not wanted or wanted[-1] in _JOINTS)
            denied = _clause(rest) if _is_participle(rest[0]) else _things(rest, opens_clause)
            wanted = _trimmed(wanted) if word == "without" else wanted
            unwanted += map(_text, _alternatives(denied))
        place += 1 + len(denied)
    if not any(unwanted):
        return Reading(sentence, [])
    return Reading(_what_is_left(wanted), [*filter(None, unwanted)])


def _words(sentence: str) -> list[str]:
    """What is quoted or only looks like a negation becomes one word, with its spaces hidden."""
    pattern = re.compile(f"{_LOOK_ALIKE}|{_QUOTED}")
    text = pattern.sub(lambda match: "\0".join(plain_text(match[0].replace("-", " ")).split()), sentence)
    text = " , ".join(plain_text(clause) for clause in re.split(r"[,;.]", text))
    for wording, plain in _REWORDINGS.items():
        text = re.sub(rf"(?<!\0)(?:{wording})(?!\0)", plain, text)
    return text.split()


def _clause(words: Sequence[str]) -> Sequence[str]:
    """Up to where the sentence goes on to something else."""
    ends = (_JOINTS - {"or", "nor"}) | set(_CUES)
    return words[: next((place for place, word in enumerate(words) if word in ends), len(words))]


def _things(words: Sequence[str], is_subject: bool) -> Sequence[str]:
    """A list of nouns, up to where they are. The subject of a clause takes what it does with it."""
    for place, word in enumerate(words):
        following = words[place + 1 :]
        if _is_verb(word, words[:place]):
            return words[: place + len(_clause(words[place:])) * is_subject]
        goes_on = word in ("or", "nor") or (word == "and" and _ARTICLES.isdisjoint(following[:1]))
        goes_on |= word == "," and bool({"or", "nor"} & set(following)) and following[0] not in _CUES
        if word in _PREPOSITIONS or word in _CUES or (word in _JOINTS and not goes_on):
            return words[:place]
    return words


def _alternatives(words: Sequence[str]) -> Iterator[list[str]]:
    runs = groupby(words, key=lambda word: word in (",", "or", "nor", "and"))
    return ([word for word in run if word != "any"] for is_joint, run in runs if not is_joint)


def _actions(words: Sequence[str]) -> Iterator[list[str]]:
    """In "wearing a hat or gloves", the verb goes with both."""
    for part in _alternatives(words):
        has_verb = part[:1] == [words[0]] or any(map(_is_participle, part[:1]))
        yield part if has_verb else [words[0], *part]


def _is_verb(word: str, nouns: Sequence[str]) -> bool:
    """Whether it cannot belong to the noun phrase before it: "a hat walks", but "safety glasses"."""
    if not nouns or nouns[-1] in _ARTICLES | _JOINTS:
        return False
    disagrees = nouns[-1].endswith("s") or (nouns[0] in ("a", "an") and word.endswith("s"))
    return word in _AUXILIARIES or _is_participle(word) or (disagrees and verb_lemma(word) is not None)


def _is_participle(word: str) -> bool:
    return word.endswith("ing") and verb_lemma(word) not in (None, word)


def _what_is_left(words: Sequence[str]) -> str:
    match [word for word in words if word not in _DANGLING | _ARTICLES | _VAGUE_PLACES]:
        case []:
            return ""
        case [place] if place in EMPTY_PLACES:  # The model knows these by that name, and hardly as things.
            return f"an empty {place}"
    return _text(words)


def _trimmed(words: Sequence[str]) -> list[str]:
    """Without the small words that the cut has left at either end."""
    places = [place for place, word in enumerate(words) if word not in _DANGLING]
    return list(words[places[0] : places[-1] + 1]) if places else []


def _text(words: Sequence[str]) -> str:
    return " ".join(" ".join(word for word in _trimmed(words) if word != ",").replace("\0", " ").split())
