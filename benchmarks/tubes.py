"""Both routes to boxes, and CG-STVG's ablations, each beside shuffled sentences.

The workspace must have been run with tubes.always=true and tubes in evaluate.annotations. Settings,
as KEY=VALUE, are passed on.
"""

import argparse
import time
from pathlib import Path
from typing import Any

from common import show

from momentlab import Workspace
from momentlab.flows.ablation import scratch_copy
from momentlab.params_file import parse_setting
from momentlab.stages import affected_by
from momentlab.storage.tables import Row, read_rows

VARIANTS = {
    "linked": {"train.model": "guided"},
    "refinement": {"train.model": "cg_stvg"},
    "generation": {"train.model": "cg_stvg", "cg_stvg.context": "generation"},
    "none": {"train.model": "cg_stvg", "cg_stvg.context": "none"},
}
TRAIN_AND_EVALUATE = affected_by(["train.model"])
COLUMNS = ["system", "metric", "value", "low", "high"]


def show_ious(metrics: list[Row]) -> None:
    rows = []
    for metric in metrics:
        if "iou" in metric["metric"] and metric["system"] in ("model", "shuffled"):
            rows.append([metric[column] for column in COLUMNS])
    show(COLUMNS, rows)


def main(workspace: Path, names: list[str], overrides: dict[str, Any]) -> None:
    layout = Workspace(workspace).layout
    for name in names:
        started = time.process_time()
        with scratch_copy(layout, VARIANTS[name] | overrides, TRAIN_AND_EVALUATE) as (scratch, run):
            run()
            metrics = read_rows(scratch.output("metrics"))
        print(f"{name}, {time.process_time() - started:.0f} core-seconds")
        show_ious(metrics)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--rows", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--set", action="append", type=parse_setting, default=[])
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.rows, dict(arguments.set))
