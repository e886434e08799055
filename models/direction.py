"""Which way an action goes. One frame of a door being opened looks like one of it being closed.

For an English verb that has an opposite, this names the states before and after. The action is
where the frames stop looking like the one and start looking like the other.
"""

import re
from functools import cache
from operator import itemgetter

from momentlab.models.backbones.image_text import plain_text

_PUT = "puts?|putting"
_TAKE = "takes?|taking|took"
_GET = "gets?|getting|got"
_TURN = "turn(?:s|ed|ing)?|switch(?:es|ed|ing)?"
_GO = "walk(?:s|ed|ing)?|com(?:es?|ing)|came|go(?:es|ing)?|went|runs?|running|ran|steps?|stepping"
_BETWEEN = r"(?: (?!(?:and|then|while)\b)\S+){0,3}?"

# A state, another state, the wording that leads to the second, and the wording that leads back.
# {} is the verb's object. Where two wordings start at the same word, the one listed first wins.
_PAIRS = (
    ("a person sitting", "a person standing",
     rf"(?:stands?|standing|stood|{_GET}) up|ris(?:es?|ing) from|sitting to standing",
     rf"(?:sits?|sitting|sat) (?:back )?down|(?:{_TAKE}) a seat|standing to sitting"),
    ("a person lying down", "a person sitting up",
     r"(?:sits?|sitting|sat) up|(?:a?wak(?:es?|ing)|a?woke|awaken(?:s|ed|ing)?)",
     r"(?:lies?|lying|lays?|laying) down"),
    ("a dark {} that is off", "a bright {} that is on",
     rf"(?:{_TURN}){_BETWEEN} on",
     rf"(?:{_TURN}){_BETWEEN} off"),
    ("a person undressed", "a person wearing {}",
     rf"(?:{_PUT}) on|(?:{_PUT}){_BETWEEN} on$|dress(?:es|ing)|(?:{_GET}) dressed",
     rf"(?:{_TAKE}) off|(?:{_TAKE}){_BETWEEN} off$|undress(?:es|ed|ing)?"),
    ("a closed {}", "an open {}",
     r"open(?:s|ed|ing)?",
     r"clos(?:es?|ed|ing)(?! (?:to|up|by)\b)|shuts?|shutting"),
    ("an empty {}", "a full {}", r"fill(?:s|ing)?", r"empt(?:ies|ying)"),
    ("a {} spread out", "a folded {}", r"fold(?:s|ing)?", r"unfold(?:s|ed|ing)?"),
    ("an empty room", "a person in a room",
     rf"enter(?:s|ed|ing)?|arriv(?:es?|ed|ing)|(?:{_GO}) (?:into|inside)",
     rf"leaving|leaves? (?:the|a)|exit(?:s|ed|ing)|(?:{_GO}) (?:out|away)"),
    ("a person", "a person holding a {}",
     rf"pick(?:s|ed|ing)?|{_TAKE}|grab(?:s|bed|bing)?|lift(?:s|ed|ing)?|catch(?:es|ing)?|caught",
     rf"{_PUT}|plac(?:es|ed|ing)|drop(?:s|ped|ping)?|throw(?:s|ing)?|threw|toss(?:es|ed|ing)?"),
)  # fmt: skip

# After an article or a possessive, "open" and "closed" describe a thing and not an action.
_NOT_ADJECTIVE = r"(?<!\ba )(?<!\ban )(?<!\bthe )(?<!\bhis )(?<!\bher )"

_FILLERS = frozenset("a an the some his her their its my your up down out off on away back it them".split())
_CLAUSE_ENDS = frozenset("from on onto in into to at with and then while by off as somewhere under".split())


def states_of(sentence: str) -> tuple[str, str] | None:
    """What is seen before and after the sentence's first reversible action, if it has one."""
    text = plain_text(sentence)
    matches = []
    for pattern, states in _rules():
        if match := pattern.search(text):
            matches.append((match.start(), states))
    if not matches:
        return None
    position, (before, after) = min(matches, key=itemgetter(0))
    words_before_verb = text[:position].split()
    words_after_verb = text[position:].split()[1:]
    thing = _object(words_after_verb) or _object(words_before_verb) or "thing"
    return before.format(thing), after.format(thing)


@cache
def _rules() -> list[tuple[re.Pattern[str], tuple[str, str]]]:
    """Each wording, with the states before and after it."""
    rules = []
    for first, second, there, back in _PAIRS:
        rules.append((there, (first, second)))
        rules.append((back, (second, first)))
    return [(re.compile(rf"{_NOT_ADJECTIVE}\b(?:{wording})\b"), states) for wording, states in rules]


def _object(words: list[str]) -> str:
    kept: list[str] = []
    for word in words:
        if kept and word in _CLAUSE_ENDS:
            break
        if word not in _FILLERS:
            kept.append(word)
    return " ".join(kept[:3])
