"""Which way an action goes. One frame of a door being opened looks like one of it being closed.

For an English verb that has an opposite, this words the states before and after, with the
sentence's own subject and object. The action is where the frames go from the one to the other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

import numpy as np

from momentlab.formats.sentences import plain_text

SUPPORT = 0.04  # A state's best frame may have a cosine this far below that of the sentence's.
MOST_OBJECT_WORDS = 3

_TRAVEL = "go come walk run step climb drive ride fly swim move get".split()

# Two states, the verbs that lead to the second, and those that lead back. A {thing} is the verb's
# object, or else its subject. The others need an {object} if they name one, and otherwise take none.
_CHANGES = (
    ("a closed {thing}", "an open {thing}", "open", "close, shut"),
    ("an empty {thing}", "a full {thing}", "fill, load", "empty, unload, drain"),
    ("a {thing} spread out", "a folded {thing}", "fold, roll up", "unfold, unroll"),
    ("an unwrapped {thing}", "a wrapped {thing}", "wrap", "unwrap"),
    ("a deflated {thing}", "an inflated {thing}", "inflate", "deflate"),
    ("a broken {thing}", "an intact {thing}", "mend", "break, shatter, collapse"),
    (
        "a dark {thing} that is off",
        "a bright {thing} that is on",
        "turn on, switch on",
        "turn off, switch off",
    ),
    ("a {subject} sitting", "a {subject} standing", "stand up, get up", "sit down"),
    ("a {subject} lying down", "a {subject} sitting up", "sit up, wake, wake up", "lie down, lay down"),
    ("a {subject} on the ground", "a {subject} in the air", "take off, lift off", "land, touch down"),
    ("an empty place", "a {subject}", "arrive, appear, enter, come in", "leave, depart, disappear, exit"),
    ("a {subject}", "a {subject} wearing {object}", "put on", "take off"),
    ("a {subject}", "a {subject} holding a {object}", "pick up, take, grab, lift, catch", "put, drop, throw"),
    (
        "an empty {object}",
        "a {subject} in a {object}",
        ", ".join(["enter", *(f"{verb} into" for verb in _TRAVEL)]),
        ", ".join(["leave", "exit", *(f"{verb} out" for verb in _TRAVEL)]),
    ),
)

_DETERMINERS = frozenset("a an the some his her their its my your".split())
_FILLERS = _DETERMINERS | frozenset("up down out away back it them".split())
_PHRASE_ENDS = frozenset("from on onto in into to at by off under with as and then while".split())
_FORMS_OF_BE = frozenset("is are was were".split())


@dataclass(frozen=True, eq=False)
class Direction:
    before: np.ndarray
    after: np.ndarray

    def seen_in(self, frames: np.ndarray, sentence: np.ndarray) -> np.ndarray | None:
        """The vector from the one state to the other, if these frames show both."""
        *states, whole = (frames @ np.stack([self.before, self.after, sentence], axis=1)).max(axis=0)
        return self.after - self.before if min(states) >= whole - SUPPORT else None


def states_of(sentence: str) -> tuple[str, str] | None:
    """What is seen before and after the sentence's first reversible action, if it has one."""
    from momentlab.models.labelling.simplifier import subject_in

    words = plain_text(sentence).split()
    for place in range(len(words)):
        for verb, rest in _readings(words, place):
            target = _object(rest)
            for before, after in _rules().get(verb, []):
                wording = before + after
                if "{thing}" in wording or ("{object}" in wording) == bool(target):
                    subject = subject_in(" ".join(words[:place])) or "person"
                    named = {"subject": subject, "object": target, "thing": target or subject}
                    return before.format(**named), after.format(**named)
    return None


def _readings(words: Sequence[str], place: int) -> Iterator[tuple[str, Sequence[str]]]:
    """A word as a verb, with its particle and then without, and the words that may hold its object."""
    from momentlab.models.labelling.simplifier import verb_lemma

    word, *rest = words[place : place + 12]
    if _only_looks_like_action(words[:place], word, rest):
        return
    verb = verb_lemma(word) or word
    for gap, particle in enumerate(rest[: MOST_OBJECT_WORDS + 1]):
        following = rest[gap + 1 :]
        if not gap:
            yield f"{verb} {particle}", following[1:] if following[:1] == ["of"] else following
        elif not following or following[0] in _PHRASE_ENDS:  # "puts a hat on", but not "on the table".
            yield f"{verb} {particle}", rest[:gap]
    yield verb, rest


def _only_looks_like_action(before: Sequence[str], word: str, after: Sequence[str]) -> bool:
    """Nothing happens in "an open door", "the door is closed", "close to the door" or "dry leaves"."""
    if word == "leaves":
        return _DETERMINERS.isdisjoint(after[:1] or before[-2:-1])
    if word == "close" and {"to", "up", "by"}.intersection(after[:1]):
        return True
    is_state = _FORMS_OF_BE.intersection(before[-1:]) and not word.endswith("ing")
    return bool(is_state or _DETERMINERS.intersection(before[-1:]))


@cache
def _rules() -> dict[str, list[tuple[str, str]]]:
    """For each verb, the states before and after it."""
    rules: dict[str, list[tuple[str, str]]] = {}
    for first, second, there, back in _CHANGES:
        for verbs, states in ((there, (first, second)), (back, (second, first))):
            for verb in verbs.split(", "):
                rules.setdefault(verb, []).append(states)
    return rules


def _object(words: Sequence[str]) -> str:
    phrase = takewhile(lambda word: word not in _PHRASE_ENDS, words)
    return " ".join([word for word in phrase if word not in _FILLERS][:MOST_OBJECT_WORDS])
