"""What pseudo-labels are worth: each model on them, on people's labels and on both, in two folds by video.

The workspace must have been run, with people's labels in evaluate.annotations. Each fold's model sees
the labels of the other fold only, pseudo-labels included. More settings are passed on, as KEY=VALUE.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from common import show

from momentlab import Workspace
from momentlab.flows.ablation import scratch_copy
from momentlab.library.catalogue import Catalogue
from momentlab.metrics.grounding import estimate, from_overlaps
from momentlab.params_file import load_params, parse_setting
from momentlab.storage.results import WorkingCopy
from momentlab.storage.tables import read_rows, write_table

SOURCES = {"pseudo": (False, False), "people": (True, False), "both": (True, True)}


def main(workspace: Path, models: list[str], sources: list[str], settings: dict) -> None:
    layout = Workspace(workspace).layout
    catalogue = Catalogue(WorkingCopy(layout))
    annotations = catalogue.read(layout, load_params(layout.params).evaluate.annotations, Counter())
    fold_of = {video: place % 2 for place, video in enumerate(sorted({one.video for one in annotations}))}
    labels, rows = read_rows(layout.output("pseudo_labels")), []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{fold}.jsonl") for fold in (0, 1)]
        for fold, path in enumerate(files):
            records = (
                {"vid": a.video, "query": a.query, "relevant_windows": a.spans}
                for a in annotations
                if fold_of[a.video] == fold
            )
            path.write_text("\n".join(map(json.dumps, records)))
        for model, source in product(models, sources):
            predictions, started = [], time.monotonic()
            for fold in (0, 1):
                chosen = {"train.model": model, "train.holdout": 0, "train.pretrain": SOURCES[source][1]}
                chosen |= {
                    "train.annotations": [str(files[1 - fold])] * SOURCES[source][0],
                    "evaluate.annotations": str(files[fold]),
                }
                with scratch_copy(layout, chosen | settings) as (scratch, run):
                    seen = (label for label in labels if fold_of.get(label["video"]) != fold)
                    write_table(scratch.output("pseudo_labels"), "pseudo_labels", seen)
                    for output in ("nouns", "tubes", "pseudo_tubes"):
                        scratch.output(output).symlink_to(layout.output(output))
                    run("train", "evaluate")
                    predictions += read_rows(scratch.output("predictions"))
            cells = []
            for system in ("model", "shuffled"):
                own = [row for row in predictions if row["system"] == system]
                miou = estimate(
                    from_overlaps(np.array([[row["iou"]] for row in own])), [row["video"] for row in own]
                )["miou"]
                cells.append(f"{miou.value:.1f} ({miou.low:.1f} to {miou.high:.1f})")
            rows.append([model, source, *cells, time.monotonic() - started])
    show(["model", "labels", "mIoU", "with shuffled queries", "seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--models", nargs="+", default=["guided", "psvl", "cg_detr", "tvp"])
    parser.add_argument("--labels", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--set", action="append", type=parse_setting, default=[])
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.models, arguments.labels, dict(arguments.set))
