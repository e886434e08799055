"""What a narrator says is being done: "now I chop the onions" claims that a person is chopping the onion."""

import re
from collections.abc import Iterator

from lemminflect import getInflection

from momentlab.models.labelling.simplifier import Use, simplify
from momentlab.models.labelling.vocabulary import VAGUE

# Of thinking, speaking and intending, which no frame shows.
UNSEEN = frozenset(
    """agree ask believe call consider do enjoy feel find forget get go hate have hear hope know learn let
    like love mean mention need prefer recommend remember say see seem show start suggest tell thank think
    try understand want welcome wish""".split()
)
_DENIAL = re.compile(r"\b(?:not|never|no|without)\b|n['\u2019]t\b", re.IGNORECASE)


def narrated(line: str) -> Iterator[tuple[str, Use]]:
    """A sentence for each verb that takes a noun."""
    clauses = (clause for clause in re.split(r"[.!?;]|\bbut\b", line) if not _DENIAL.search(clause))
    for clause in clauses:
        done: set[str] = set()
        for use in simplify(clause).uses:
            if use.verb not in UNSEEN | done and use.noun not in VAGUE:
                done.add(use.verb)
                words = ["a person is", getInflection(use.verb, "VBG")[0], use.link, "the", use.noun]
                yield " ".join(filter(None, words)), use
