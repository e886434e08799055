"""What the default bar hides of what is in the Charades videos, and what it lets through of what is not.

`charades` holds objects.json and all_actions.jsonl. `absent` lists things that no video shows.
"""

import json
from pathlib import Path

import numpy as np
from common import path_arguments, show

from momentlab import Workspace
from momentlab.formats.annotation_files import read_annotations

EVERY_VIDEO = 1000


def one(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def hidden_and_listed(workspace: Workspace, pairs: list[tuple[str, str]]) -> list[float]:
    """Percentages: of the pairs that are hidden, and of all other pairs that are listed, also not as weak."""
    sentences = sorted({sentence for sentence, _ in pairs})
    best: dict[tuple[str, str], float] = {}
    for match in workspace.search_many(sentences, top=EVERY_VIDEO):
        best.setdefault((match.query, Path(match.video).stem), match.probability)
    others = len(sentences) * len(workspace.media().videos) - len(set(pairs))
    listed = np.array([best[pair] for pair in best.keys() - set(pairs)])
    hidden = np.mean([pair not in best for pair in pairs])
    return [100 * hidden, 100 * len(listed) / others, 100 * (listed >= 0.5).sum() / others]


def main(folder: Path, charades: Path, absent: Path) -> None:
    workspace = Workspace(folder)
    objects = json.loads((charades / "objects.json").read_text())
    actions = {(action.query, action.video) for action in read_annotations(charades / "all_actions.jsonl")}
    pairs = {
        "objects": [(one(noun), video) for video, nouns in objects.items() for noun in nouns],
        "actions": sorted(actions),
    }
    rows = [[kind, len(some), *hidden_and_listed(workspace, some)] for kind, some in pairs.items()]
    show(["asked for", "pairs", "hidden %", "others listed %", "others at 0.5 or more %"], rows)

    for wording in ("{}", "a person stands next to {}"):
        sentences = [wording.format(one(noun)) for noun in absent.read_text().splitlines()]
        found = workspace.search_many(sentences, top=1)
        print(f"{len(found)} of {len(sentences)} found:", {match.query: match.probability for match in found})


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace", "charades", "absent"))
