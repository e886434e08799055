"""Reduces an English sentence to its verbs and nouns, as PSVL does before its network reads it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from HanTa.HanoverTagger import HanoverTagger
from lemminflect import getAllLemmas

SUBJECTS = frozenset("person people someone somebody man woman boy girl child he she they".split())
LONGEST_WORD = 30  # The tagger's time grows with the square of a word's length.

# The tags of the British National Corpus.
FULL_VERB = "VV"
FORM_OF_BE = "VB"
NOUN = "NN"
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
    link: list[str] = []
    previous_tag = ""
    for lemma, tag in _tagged(sentence):
        if tag.startswith(FULL_VERB):
            words.verbs.append(lemma)
            link = []
            has_object = False
        elif tag in LINKS:
            link.append(lemma)
        elif tag.startswith(NOUN):
            words.nouns.append(lemma)
            if words.uses and (previous_tag.startswith(NOUN) or link == ["of"]):
                # "on a cell phone" and "in front of the mirror" are each one phrase.
                words.uses.append(words.uses[-1]._replace(noun=lemma))
            elif words.verbs:
                joined = " ".join(link[-2:])
                if link and has_object:
                    joined = f"something {joined}"
                words.uses.append(Use(words.verbs[-1], joined, lemma))
                has_object = has_object or not link
            link = []
        previous_tag = tag
    return words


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
        # Captions drop words ("person open bag"), which makes a tagger take their verbs for nouns.
        after_subject = previous in SUBJECTS or (verbless and previous_tag == "NN1" and word.endswith("s"))
        wants_verb = not has_verb and (after_subject or (not previous and word.endswith("ing")))
        wants_participle = word.endswith("ing") and previous_tag.startswith((FORM_OF_BE, FULL_VERB))
        could_be_verb = tag.startswith((NOUN, ADJECTIVE)) and (wants_verb or wants_participle)
        misread = could_be_verb and _verb_lemma(word)
        if misread or tag.startswith(FULL_VERB):
            lemma = _verb_lemma(word) or lemma
            tag = FULL_VERB
            has_verb = True
        yield lemma, tag
        previous = word
        previous_tag = tag


@cache
def _verb_lemma(word: str) -> str | None:
    """From a dictionary, as the tagger guesses at the lemmas of words that it has not seen."""
    lemmas = getAllLemmas(word, "VERB").get("VERB")
    return lemmas[0] if lemmas else None


@cache
def _tagger() -> HanoverTagger:
    return HanoverTagger("morphmodel_en.pgz")
