"""How much 20 marks improve the next ten results, on the actions of a workspace of Charades' features.

A result is right if it overlaps the action. The marks go into a copy of the workspace.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import show

from momentlab import Workspace
from momentlab.formats.annotation_files import read_annotations
from momentlab.metrics.grounding import estimate
from momentlab.metrics.spans import iou
from momentlab.search.moments import Match

MARKED = 20
NEXT = 10

Spans = dict[str, list[tuple[float, float]]]  # By video.


def is_right(match: Match, truth: Spans) -> bool:
    return bool(iou(truth[Path(match.video).stem], (match.start_seconds, match.end_seconds)).any())


def before_and_after(workspace: Workspace, action: str, truth: Spans) -> list[float]:
    """Videos that hold a marked result are left out of both, as finding those again would be too easy."""

    def next_results(seen: set[str]) -> float:
        found = workspace.search(action, top=3 * MARKED, closest=True)
        return np.mean([is_right(match, truth) for match in found if match.video not in seen][:NEXT])

    first = workspace.search(action, top=MARKED, closest=True)
    seen = {match.video for match in first}
    before = next_results(seen)
    for match in first:
        verdict = "right" if is_right(match, truth) else "wrong"
        workspace.mark(action, match.video, match.start_seconds, match.end_seconds, verdict)
    return [before, next_results(seen)]


def main(folder: Path, files: list[Path]) -> None:
    truths: dict[str, Spans] = defaultdict(lambda: defaultdict(list))
    for annotation in (annotation for file in files for annotation in read_annotations(file)):
        truths[annotation.query][annotation.video] += annotation.spans
    actions = sorted(truths)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(shutil.copytree(folder, Path(scratch, "workspace")))
        precisions = np.array([before_and_after(workspace, action, truths[action]) for action in actions])
    rows = []
    for name, part in {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}.items():
        before, after = precisions[part].T
        gain = estimate({"gain": after - before}, actions[part])["gain"]
        rows.append([name, len(before), 100 * before.mean(), 100 * after.mean(), gain])
    show(["actions", "count", "before %", "after %", "gain"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("actions", type=Path, nargs="+")
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.actions)
