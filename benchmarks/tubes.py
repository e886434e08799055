"""Both routes to boxes, and CG-STVG's ablations, each beside shuffled sentences.

The workspace must have been run with tubes.always=true and tubes in evaluate.annotations. Settings,
as KEY=VALUE, are passed on.
"""

import argparse
import time
from pathlib import Path

from common import show

from momentlab import Workspace
from momentlab.flows.ablation import scratch_copy
from momentlab.params_file import parse_setting
from momentlab.storage.tables import read_rows

ROWS = {
    "linked": {"train.model": "guided"},
    "refinement": {"train.model": "cg_stvg"},
    "generation": {"train.model": "cg_stvg", "cg_stvg.context": "generation"},
    "none": {"train.model": "cg_stvg", "cg_stvg.context": "none"},
}


def main(workspace: Path, names: list[str], settings: dict) -> None:
    layout = Workspace(workspace).layout
    for name in names:
        started = time.process_time()
        with scratch_copy(layout, ROWS[name] | settings) as (scratch, run):
            for output in ("nouns", "tubes", "pseudo_labels", "pseudo_tubes"):
                scratch.output(output).symlink_to(layout.output(output))
            run("train", "evaluate")
            rows = [row for row in read_rows(scratch.output("metrics")) if "iou" in row["metric"][1:]]
        columns = ["system", "metric", "value", "low", "high"]
        print(f"{name}, {time.process_time() - started:.0f} core-seconds")
        show(
            columns, [[row[key] for key in columns] for row in rows if row["system"] in ("model", "shuffled")]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--set", action="append", type=parse_setting, default=[])
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.rows, dict(arguments.set))
