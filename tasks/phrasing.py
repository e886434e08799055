"""Turning a verb and a few nouns into a phrase that a person could have typed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from lemminflect import getInflection

from momentlab.storage.tables import Row


class Phrasing:
    """Takes its grammar from the corpus: one sits *on* a chair and drinks *from* a cup."""

    def __init__(self, corpus: Sequence[Row]) -> None:
        self._links: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        self._acts: Counter[str] = Counter()
        for row in corpus:
            if row["object"]:
                self._links[row["verbs"][0], row["object"]][row["link"]] += 1
                self._links[row["verbs"][0],][row["link"]] += 1
                self._acts[row["object"]] -= 1
            if row["nouns"][0] != row["object"]:
                self._acts[row["nouns"][0]] += 1

    def phrase(self, verb: str, nouns: Sequence[str]) -> str:
        doing = getInflection(verb, "VBG")[0]
        thing = next((noun for noun in nouns if noun != "person"), None)
        if thing is None:
            return f"a person {doing}"
        head = thing.split()[-1]
        if "person" not in nouns and self._acts[head] > 0:
            return f"the {thing} {doing}"
        links = self._links.get((verb, head)) or self._links.get((verb,)) or Counter([""])
        words = ["a person" if "person" in nouns else "", doing, links.most_common(1)[0][0], "the", thing]
        return " ".join(filter(None, words))
