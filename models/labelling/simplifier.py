"""Reduces an English sentence to its verbs and nouns, as PSVL does before its network reads it."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby, takewhile
from typing import NamedTuple

from HanTa.HanoverTagger import HanoverTagger
from lemminflect import getAllLemmas

from momentlab.metrics.sense import ANYONE

QUANTITIES = frozenset("group pair couple bunch piece lot view".split())
# The dictionary has only words that inflect.
_SMALL_WORDS = ANYONE | frozenset(
    """the and but with without from into onto near over under behind beside along across around through
    inside outside while when who that which there his her their its some any two three for out off not
    something somewhere towards""".split()
)
LONGEST_WORD = 30  # The tagger's time grows with the square of a word's length.

# The tags of the British National Corpus.
FULL_VERB = "VV"
FORM_OF_BE = "VB"
NOUN = "NN"
SINGULAR = ("NN1", "NN0")
UNKNOWN = ("UNC", "NP0")  # What the tagger has not seen, it calls foreign or a name.
ADJECTIVE = "AJ"
LINKS = ("PRP", "PRF", "AVP")  # Prepositions and particles.


class Use(NamedTuple):
    """How a verb takes a noun: sit "on" chair, or sweep "something with" broom."""

    verb: str
    link: str
    noun: str


class Words(NamedTuple):
    verbs: list[str]
    nouns: list[str]
    uses: list[Use]

    @property
    def tokens(self) -> list[str]:
        return self.verbs + self.nouns


def simplify(sentence: str) -> Words:
    """Lower-case lemmas: "the person puts some food onto a pan" gives put; person, food, pan."""
    words = Words([], [], [])
    has_object = False
    is_taken = False  # Whether the verb has a noun yet.
    link: list[str] = []
    for lemma, tag in _tagged(sentence):
        if tag.startswith(FULL_VERB):
            words.verbs.append(lemma)
            link = []
            has_object = is_taken = False
        elif tag in LINKS:
            link.append(lemma)
        elif tag.startswith(NOUN):
            words.nouns.append(lemma)
            if is_taken and link in ([], ["of"]):
                # "on a cell phone", "in front of a door" and "with a cup and a plate" are one phrase each.
                words.uses.append(words.uses[-1]._replace(noun=lemma))
            elif words.verbs:
                joined = " ".join(link[-2:])
                if link and has_object:
                    joined = f"something {joined}"
                words.uses.append(Use(words.verbs[-1], joined, lemma))
                has_object = has_object or not link
                is_taken = True
            link = []
    return words


def named_things(sentence: str) -> list[str]:
    """Its nouns, with those that stand together as one: "conveyor belt"."""
    return _compounds(_tagged(sentence))


def subject_in(sentence: str) -> str | None:
    """The noun before its verb: "worker" for "a group of workers in helmets are digging"."""
    start = list(takewhile(lambda word: not word[1].startswith("V"), _tagged(sentence)))
    if start and start[0][0] in ANYONE:
        return "person"
    return next((noun for noun in _compounds(start) if noun not in QUANTITIES), None)


def is_english(words: Iterable[str]) -> bool:
    """Whether most of the words that are long enough to tell are in an English dictionary."""
    telling = [word for word in words if len(word) > 2 or not word.isascii()]
    known = [word for word in telling if word in _SMALL_WORDS or getAllLemmas(word)]
    return not telling or 2 * len(known) > len(telling)


def _compounds(words: Iterable[tuple[str, str]]) -> list[str]:
    runs = groupby(words, key=lambda word: word[1].startswith(NOUN))
    return [" ".join([lemma for lemma, _ in run][-2:]) for is_noun, run in runs if is_noun]


def _tagged(sentence: str) -> Iterator[tuple[str, str]]:
    """Each word's lemma and tag."""
    text = re.sub(r"(?:n['\u2019]t|['\u2019](?:s|re|ve|ll|d|m))\b", "", sentence.lower())
    tokens = [token for token in re.findall(r"[^\W\d_]+|,", text) if len(token) <= LONGEST_WORD]
    previous = ""
    previous_tag = ""
    has_verb = False
    tagged = _tagger().tag_sent(tokens) if tokens else []
    verbless = not any(tag.startswith("V") for _, _, tag in tagged)
    for word, lemma, tag in tagged:
        if tag in UNKNOWN and (nouns := getAllLemmas(word, "NOUN").get("NOUN")):  # Such as "giraffe".
            lemma = nouns[0]
            tag = SINGULAR[0]
        # Captions drop words ("person open bag"), which makes a tagger take their verbs for nouns.
        after_subject = previous in ANYONE or (verbless and previous_tag in SINGULAR and word.endswith("s"))
        wants_verb = not has_verb and (after_subject or (not previous and word.endswith("ing")))
        wants_participle = word.endswith("ing") and previous_tag.startswith((FORM_OF_BE, FULL_VERB))
        could_be_verb = tag.startswith((NOUN, ADJECTIVE)) and (wants_verb or wants_participle)
        misread = could_be_verb and verb_lemma(word)
        if misread or tag.startswith(FULL_VERB):
            lemma = verb_lemma(word) or lemma
            tag = FULL_VERB
            has_verb = True
        yield lemma, tag
        previous = word
        previous_tag = tag


@cache
def verb_lemma(word: str) -> str | None:
    """From a dictionary, as the tagger guesses at the lemmas of words that it has not seen."""
    lemmas = getAllLemmas(word, "VERB").get("VERB")
    return lemmas[0] if lemmas else None


@cache
def _tagger() -> HanoverTagger:
    return HanoverTagger("morphmodel_en.pgz")
