"""Agreement of the sentence simplifier with the simplified test sentences that PSVL's authors released."""

import json
from pathlib import Path

from common import paths, show

from momentlab.models.labelling.simplifier import simplify


def main(released: Path) -> None:
    pairs = [(simplify(row["sentence"]).tokens, row["tokens"]) for row in json.loads(released.read_text())]
    shared = sum(len(set(ours) & set(theirs)) for ours, theirs in pairs)
    precision, recall = (
        100 * shared / sum(len(set(side)) for side in sides) for sides in zip(*pairs, strict=True)
    )
    same = 100 * sum(ours == theirs for ours, theirs in pairs) / len(pairs)
    show(
        ["sentences", "identical %", "word precision %", "word recall %"],
        [[len(pairs), same, precision, recall]],
    )


if __name__ == "__main__":
    main(*paths(__doc__, "psvl_simplified_sentences"))
