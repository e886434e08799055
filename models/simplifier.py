"""Reduces an English sentence to its verbs and nouns, as PSVL does before its network reads it."""

import re
from functools import cache
from typing import NamedTuple

from HanTa.HanoverTagger import HanoverTagger
from lemminflect import getAllLemmas

# Tags are those of the British National Corpus. VV is a full verb; VB is be; PRP, PRF and AVP are
# prepositions and particles.
SUBJECTS = frozenset("person people someone somebody man woman boy girl child he she they".split())
LONGEST_WORD = 30  # The tagger's time grows with the square of a word's length.


class Words(NamedTuple):
    verbs: list[str]
    nouns: list[str]
    link: str = ""  # What joins the first verb to its object: "on" in "sits on a chair".
    object: str | None = None

    @property
    def tokens(self) -> list[str]:
        return self.verbs + self.nouns


def simplify(sentence: str) -> Words:
    """Lower-case lemmas: "the person puts some food onto a pan" gives put; person, food, pan."""
    text = re.sub(r"(?:n['\u2019]t|['\u2019](?:s|re|ve|ll|d|m))\b", "", sentence.lower())
    tokens = [token for token in re.findall(r"[^\W\d_]+|,", text) if len(token) <= LONGEST_WORD]
    verbs: list[str] = []
    nouns: list[str] = []
    links: list[str] = []
    target = None
    previous = previous_tag = ""
    for word, lemma, tag in _tagger().tag_sent(tokens) if tokens else []:
        # Captions drop words ("person open bag"), which makes a tagger take their verbs for nouns.
        wants_verb = not verbs and (previous in SUBJECTS or (not previous and word.endswith("ing")))
        wants_participle = word.endswith("ing") and previous_tag.startswith(("VB", "VV"))
        misread = (wants_verb or wants_participle) and tag.startswith(("NN", "AJ")) and _verb_lemma(word)
        if misread or tag.startswith("VV"):
            tag = "VV"
            verbs.append(_verb_lemma(word) or lemma)
        elif tag.startswith("NN"):
            nouns.append(lemma)
            if len(verbs) == 1 and target is None:
                target = lemma
        elif tag in ("PRP", "AVP", "PRF") and len(verbs) == 1 and target is None:
            links.append(word)
        previous, previous_tag = word, tag
    return Words(verbs, nouns, " ".join(links[:2]), target)


@cache
def _verb_lemma(word: str) -> str | None:
    """From a dictionary, as the tagger guesses at the lemmas of words that it has not seen."""
    return next(iter(getAllLemmas(word, "VERB").get("VERB", ())), None)


@cache
def _tagger() -> HanoverTagger:
    return HanoverTagger("morphmodel_en.pgz")
