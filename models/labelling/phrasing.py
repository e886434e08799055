"""Turning a verb and a few nouns into a phrase that a person could have typed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from lemminflect import getInflection

from momentlab.models.labelling.simplifier import simplify
from momentlab.storage.tables import Row


class Phrasing:
    """Takes its grammar from the corpus: one sits *on* a chair and drinks *from* a cup."""

    def __init__(self, corpus: Sequence[Row], sees_people: bool = True) -> None:
        """Without a detector, "person" is never among the nouns, and its absence means nothing."""
        self._sees_people = sees_people
        self._links: dict[str | tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._verbs_of: dict[str, set[str]] = defaultdict(set)  # What each noun has been seen to do.
        for row in corpus:
            for use in row["uses"]:
                self._links[use["verb"], use["noun"]][use["link"]] += 1
            if row["uses"]:
                self._links[row["uses"][0]["verb"]][row["uses"][0]["link"]] += 1
            if len(row["nouns"]) > len(row["uses"]):
                self._verbs_of[row["nouns"][0]].add(row["verbs"][0])

    def phrase(self, verb: str, nouns: Sequence[str]) -> str:
        head, *particles = verb.split()  # A plug-in may give "pick up".
        doing = " ".join([getInflection(head, "VBG")[0], *particles])
        thing = main_noun(nouns)
        if thing is None:
            return f"a person {doing}"
        if self._acts(verb, nouns):
            return f"the {thing} {doing}"
        if self._sees_people and "person" not in nouns:
            return f"a view of the {thing}"
        links = self._links.get((verb, _head(thing))) or self._links.get(verb) or Counter([""])
        words = ["a person" if "person" in nouns else "", doing, links.most_common(1)[0][0], "the", thing]
        return " ".join(filter(None, words))

    def is_attested(self, verb: str, nouns: Sequence[str]) -> bool:
        """Whether the corpus has this verb with the noun that the phrase would name."""
        thing = main_noun(nouns)
        return thing is not None and (self._acts(verb, nouns) or (verb, _head(thing)) in self._links)

    def _acts(self, verb: str, nouns: Sequence[str]) -> bool:
        return "person" not in nouns and verb in self._verbs_of.get(_head(nouns[0]), ())


def main_noun(nouns: Sequence[str]) -> str | None:
    """The thing that a phrase is about: the best noun that is not "person"."""
    return next((noun for noun in nouns if noun != "person"), None)


def named_nouns(nouns: tuple[str, ...]) -> tuple[str, ...]:
    """The nouns up to the main one, which are all that a phrase can name."""
    main = main_noun(nouns)
    return nouns if main is None else nouns[: nouns.index(main) + 1]


@cache
def _head(noun: str) -> str:
    """The word by which the corpus knows a noun: "washing machines" is "machine"."""
    return (simplify(f"the {noun}").nouns or [noun])[-1]
