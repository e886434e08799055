"""Turning a verb and a few nouns into a sentence that a person could have typed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter

from lemminflect import getInflection

from momentlab.models.labelling.judging import VIEW
from momentlab.models.labelling.simplifier import simplify
from momentlab.models.labelling.vocabulary import is_listed_person
from momentlab.storage.tables import Row

UNATTESTED = 0.1  # The odds against a verb that the corpus never has with the noun.
ACTOR_RANKS = 3  # A noun for a person that is ranked lower than this is not who acts.
UNCOUNTED = frozenset("audience fire grass ice milk police rain sand smoke snow staff traffic water".split())


class Phrasing:
    """Takes its grammar from the corpus: one sits *on* a chair and drinks *from* a cup."""

    def __init__(self, corpus: Sequence[Row], sees_people: bool = True, people: Collection[str] = ()) -> None:
        """Without a detector, "person" is never among the nouns, and its absence means nothing.

        `people` are nouns for people beyond those that we list.
        """
        self._sees_people = sees_people
        self._people = frozenset(people)
        self._links: dict[str | tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._verbs_of: dict[str, set[str]] = defaultdict(set)  # What each noun has been seen to do.
        for row in corpus:
            # Of a phrase's nouns the last counts: one wears a face mask, and not a face.
            for (verb, link), uses in groupby(row["uses"], key=itemgetter("verb", "link")):
                self._links[verb, list(uses)[-1]["noun"]][link] += 1
            first_link = row["uses"][0]["link"] if row["uses"] else None
            if first_link is not None:
                self._links[row["uses"][0]["verb"]][first_link] += 1
            # A verb that took an object would leave "a truck is carrying" unfinished.
            if len(row["nouns"]) > len(row["uses"]) and first_link != "":
                self._verbs_of[row["nouns"][0]].add(row["verbs"][0])

    def phrase(self, verb: str, nouns: Sequence[str]) -> str:
        head, *particles = verb.split()  # A plug-in may give "pick up".
        doing = " ".join([getInflection(head, "VBG")[0], *particles])
        actor = self.actor(nouns)
        thing = self.thing(nouns)
        if thing is None:
            return f"{_as_subject(actor or 'person')} {doing}"
        if self._thing_acts(verb, nouns):
            return f"{_as_subject(thing)} {doing}"
        if self._sees_people and not actor:
            return view_of(thing)
        links = self._links.get((verb, _head(thing))) or self._links.get(verb) or Counter([""])
        words = [_as_subject(actor or "person"), doing, links.most_common(1)[0][0], "the", thing]
        return " ".join(filter(None, words))

    def is_attested(self, verb: str, thing: str | None) -> bool:
        """Whether the corpus has the two together."""
        head = _head(thing or "person")
        return (verb, head) in self._links or verb in self._verbs_of.get(head, ())

    def odds(self, verb: str, nouns: Sequence[str]) -> float:
        """1 if the corpus has this verb with its sentence's noun, and 0 if the sentence would lack it."""
        thing = self.thing(nouns)
        if verb in nouns:  # A language model echoes its input, as in "smoking the smoke".
            return 0.0
        if thing and self._thing_acts(verb, nouns):
            return 1.0
        if self._sees_people and not self.actor(nouns):
            return 0.0
        return 1.0 if thing and (verb, _head(thing)) in self._links else UNATTESTED

    def actor(self, nouns: Sequence[str]) -> str | None:
        """Who acts: "worker" if the nouns say so much, or else "person" if the detector saw one."""
        if self._sees_people and "person" not in nouns:
            return None
        roles = [noun for noun in nouns[:ACTOR_RANKS] if noun != "person" and self.is_person(noun)]
        return roles[0] if roles else "person" if "person" in nouns else None

    def thing(self, nouns: Sequence[str]) -> str | None:
        """What a sentence is about besides: the best noun that is no person."""
        return next((noun for noun in nouns if not self.is_person(noun)), None)

    def named(self, nouns: Sequence[str]) -> tuple[str, ...]:
        """The nouns that a sentence can name."""
        named = ["person" if "person" in nouns else None, self.actor(nouns), self.thing(nouns)]
        return tuple(dict.fromkeys(filter(None, named)))

    def is_person(self, noun: str) -> bool:
        return noun in self._people or is_listed_person(noun)

    def _thing_acts(self, verb: str, nouns: Sequence[str]) -> bool:
        thing = self.thing(nouns)
        return thing is not None and not self.actor(nouns) and verb in self._verbs_of.get(_head(thing), ())


def view_of(thing: str) -> str:
    return VIEW + thing


def _as_subject(noun: str) -> str:
    if noun in UNCOUNTED:
        return f"the {noun} is"
    if noun == "people" or (noun.endswith("s") and not _head(noun).endswith("s")):
        return f"the {noun} are"
    takes_an = re.match(r"[aeio]|u(?!ni|s[eu]|t[ei])|h(?:our|eir|onour)", noun)
    return f"{'an' if takes_an else 'a'} {noun} is"


@cache
def _head(noun: str) -> str:
    """The word by which the corpus knows a noun: "washing machines" is "machine"."""
    return (simplify(f"the {noun}").nouns or [noun])[-1]
