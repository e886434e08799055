"""What pseudo-labels are worth: each model on them, on people's labels and on both, in two folds by video.

The workspace must have been run, with people's labels in evaluate.annotations. Each fold's model sees
the labels of the other fold only, pseudo-labels included. More settings are passed on, as KEY=VALUE.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np
from common import show

from momentlab import Workspace
from momentlab.flows.ablation import scratch_copy
from momentlab.formats.annotation import Annotation
from momentlab.library.catalogue import Catalogue
from momentlab.metrics.grounding import estimate
from momentlab.params_file import load_params, parse_setting
from momentlab.stages import affected_by
from momentlab.storage.layout import Layout
from momentlab.storage.results import WorkingCopy
from momentlab.storage.tables import Row, read_rows, write_table

SOURCES = ("pseudo", "people", "both")
TRAIN_AND_EVALUATE = affected_by(["train.model"])


@dataclass(frozen=True)
class Fold:
    videos: set[str]
    annotations: Path


def write_folds(layout: Layout, folder: Path) -> list[Fold]:
    catalogue = Catalogue(WorkingCopy(layout))
    files = load_params(layout.params).evaluate.annotations
    annotations = catalogue.read(layout, files, Counter())
    videos = sorted({annotation.video for annotation in annotations})
    folds = [Fold(set(videos[number::2]), folder / f"{number}.jsonl") for number in (0, 1)]
    for fold in folds:
        lines = [json_line(annotation) for annotation in annotations if annotation.video in fold.videos]
        fold.annotations.write_text("\n".join(lines))
    return folds


def json_line(annotation: Annotation) -> str:
    """In QVHighlights' format."""
    record = {"vid": annotation.video, "query": annotation.query, "relevant_windows": annotation.spans}
    return json.dumps(record)


def fold_settings(model: str, source: str, train: Fold, test: Fold) -> dict[str, Any]:
    return {
        "train.model": model,
        "train.holdout": 0,
        "train.pretrain": source == "both",
        "train.annotations": [] if source == "pseudo" else [str(train.annotations)],
        "evaluate.annotations": str(test.annotations),
    }


def train_and_predict(layout: Layout, settings: dict[str, Any], test: Fold) -> list[Row]:
    pseudo_labels = read_rows(layout.output("pseudo_labels"))
    allowed = [label for label in pseudo_labels if label["video"] not in test.videos]
    with scratch_copy(layout, settings, TRAIN_AND_EVALUATE) as (scratch, run):
        scratch.output("pseudo_labels").unlink()  # It is a link to the workspace's own table.
        write_table(scratch.output("pseudo_labels"), "pseudo_labels", allowed)
        run()
        return read_rows(scratch.output("predictions"))


def format_miou(predictions: list[Row], system: str) -> str:
    rows = [row for row in predictions if row["system"] == system]
    ious = np.array([row["iou"] for row in rows])
    videos = [row["video"] for row in rows]
    miou = estimate({"miou": ious}, videos)["miou"]
    return str(miou)


def main(workspace: Path, models: list[str], sources: list[str], overrides: dict[str, Any]) -> None:
    layout = Workspace(workspace).layout
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        folds = write_folds(layout, Path(folder))
        for model, source in product(models, sources):
            started = time.monotonic()
            predictions = []
            for test, train in permutations(folds):
                settings = fold_settings(model, source, train, test) | overrides
                predictions += train_and_predict(layout, settings, test)
            miou = format_miou(predictions, "model")
            shuffled_miou = format_miou(predictions, "shuffled")
            rows.append([model, source, miou, shuffled_miou, time.monotonic() - started])
    show(["model", "labels", "mIoU", "with shuffled queries", "seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--models", nargs="+", default=["guided", "psvl", "cg_detr", "tvp"])
    parser.add_argument("--labels", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--set", action="append", type=parse_setting, default=[])
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.models, arguments.labels, dict(arguments.set))
