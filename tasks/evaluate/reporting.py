"""The figures, for DVC's metrics and plots and for the terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.console import count, say
from momentlab.metrics.grounding import Estimate
from momentlab.storage.files import write_text

HEADLINES = ("r1@0.3", "r1@0.5", "r1@0.7", "miou", "highlight_map", "hit@1", "top5_map", "m_viou")
ANNOUNCED = {"miou": "mIoU", "highlight_map": "highlight mAP", "top5_map": "top-5 mAP", "m_viou": "m_vIoU"}

Figures = Mapping[str, Mapping[str, Estimate]]  # By system, then by metric.


def summary(figures: Figures) -> dict[str, Any]:
    """The few figures that fit `dvc metrics show`. The `metrics` table has them all."""
    if not figures:
        return {}
    ours = {metric: figure for metric, figure in figures["model"].items() if metric in HEADLINES}
    values = {system: {metric: figures[system][metric].value for metric in ours} for system in figures}
    intervals = {metric: {"low": figure.low, "high": figure.high} for metric, figure in ours.items()}
    return values["model"] | {
        "constant": values["constant"],
        "shuffled": values["shuffled"],
        "interval": intervals,
    }


def write_recall(path: Path, overlaps: Mapping[str, np.ndarray]) -> None:
    lines = [",".join(["iou", *overlaps])]
    for threshold in np.arange(1, 20) / 20 if overlaps else []:
        recalls = (
            f"{100 * (values[~np.isnan(values)] >= threshold).mean():.2f}" for values in overlaps.values()
        )
        lines.append(",".join([f"{threshold:.2f}", *recalls]))
    write_text(path, "\n".join(lines) + "\n")


def announce(report: Mapping[str, Any], figures: Figures) -> None:
    for metric, name in ANNOUNCED.items():
        if metric in figures.get("model", {}):
            ours = figures["model"][metric]
            constant = figures["constant"][metric]
            shuffled = figures["shuffled"][metric]
            say(
                f"evaluate: {name} {ours} on "
                f"{count(report['queries'], 'query', 'queries')}; a constant guess has {constant.value:.1f}, "
                f"shuffled queries {shuffled.value:.1f}"
            )
    if "note" in report:
        say(f"evaluate: {report['note']}")
