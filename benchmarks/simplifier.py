"""Agreement of the sentence simplifier with the simplified test sentences that PSVL's authors released."""

import json
from pathlib import Path

from common import path_arguments, show

from momentlab.models.labelling.simplifier import simplify


def main(released: Path) -> None:
    records = json.loads(released.read_text())
    pairs = [(simplify(record["sentence"]).tokens, record["tokens"]) for record in records]
    identical = sum(ours == theirs for ours, theirs in pairs)
    shared_words = sum(len(set(ours) & set(theirs)) for ours, theirs in pairs)
    our_words = sum(len(set(ours)) for ours, _ in pairs)
    their_words = sum(len(set(theirs)) for _, theirs in pairs)
    figures = {
        "sentences": len(pairs),
        "identical %": 100 * identical / len(pairs),
        "word precision %": 100 * shared_words / our_words,
        "word recall %": 100 * shared_words / their_words,
    }
    show(list(figures), [list(figures.values())])


if __name__ == "__main__":
    main(*path_arguments(__doc__, "psvl_simplified_sentences"))
