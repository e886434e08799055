"""The ablation table. Each row is the pipeline itself, run in a scratch folder with other parameters."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from momentlab.console import say
from momentlab.declarations import Stage
from momentlab.errors import MomentlabError, suggest
from momentlab.metrics.grounding import estimate, from_overlaps, paired_difference
from momentlab.params_file import load_params, updated_text
from momentlab.stages import MAKERS, STAGES, affected_by
from momentlab.storage.files import scratch_beside, write_json, write_text
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.tables import read_rows
from momentlab.tasks.scan.keys import key_for
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import run_stage

# How the paper makes its labels. docs/models.md adds its training schedule.
PSVL = {
    "events.method": "psvl",
    "nouns.method": "builtin",
    "nouns.open_vocabulary": False,
    "nouns.words": [],
    "nouns.frames_per_event": 8,
    "verbs.choose": "sample",
    "label.choose": "uniform",
    "label.per_window": 4,
    "label.words": "both",
    "train.model": "psvl",
}
SIMPLIFIED = {"evaluate.sentences": "simplified"}
VARIANTS: dict[str, dict[str, Any]] = {
    "Rnd.Q+TEP": PSVL | {"label.words": "random"},
    "PQ+Rnd.T": PSVL | {"events.method": "random"},
    "PQ.N+TEP": PSVL | {"label.words": "nouns"},
    "PQ.V+TEP": PSVL | {"label.words": "verbs"},
    "PSVL": PSVL,
    "similarity, simplified sentences": {"train.model": "similarity"} | SIMPLIFIED,
    "similarity": {"train.model": "similarity"},
    "guided, simplified sentences": {"train.model": "guided"} | SIMPLIFIED,
    "guided": {"train.model": "guided"},
}
BASELINES = {"random span": "random", "constant guess": "constant", "whole video": "whole_video"}
VARIED_STAGES = affected_by(name for settings in VARIANTS.values() for name in settings)
# Their results serve every row.
SHARED_STAGES = [name for name, stage in STAGES.items() if stage not in VARIED_STAGES]
COLUMNS = ("r1@0.3", "r1@0.5", "r1@0.7", "miou")


def check_request(layout: Layout, rows: Sequence[str]) -> None:
    for name in set(rows) - set(VARIANTS):
        raise MomentlabError(f"The table has no row {name!r}. {suggest(name, VARIANTS)}")
    if not load_params(layout.params).evaluate.annotations:
        raise MomentlabError(
            "The ablation table needs people's labels to score against. Set evaluate.annotations."
        )


def ablate(
    layout: Layout, rows: Sequence[str], seeds: int, psvl_settings: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """A row for each variant: its means over `seeds` trainings, and its paired lead over `similarity`."""
    runs: dict[str, list[np.ndarray]] = defaultdict(list)
    for name, settings in VARIANTS.items():
        if rows and name not in (*rows, "similarity"):
            continue
        model = settings["train.model"]
        for seed in range(1 if model == "similarity" else seeds):
            say(f"ablate: {name}, seed {seed}")
            chosen = {"evaluate.sentences": "whole", "train.annotations": [], "train.seed": seed} | settings
            videos, overlaps = _run(layout, chosen | dict(psvl_settings if model == "psvl" else {}))
            runs[name].append(overlaps["model"])
            if name in ("PSVL", "guided"):
                runs[f"{name}, shuffled queries"].append(overlaps["shuffled"])
    runs = {name: [overlaps[system]] for name, system in BASELINES.items()} | runs
    values = {
        name: {
            metric: np.mean([from_overlaps(run[:, None])[metric] for run in done], axis=0)
            for metric in COLUMNS
        }
        for name, done in runs.items()
    }
    return [
        {"system": name}
        | {metric: asdict(figure) for metric, figure in estimate(ours, videos).items()}
        | {"miou - similarity": asdict(paired_difference(ours, values["similarity"], videos)["miou"])}
        for name, ours in values.items()
    ]


@contextmanager
def scratch_copy(
    layout: Layout, settings: Mapping[str, Any], stages: Sequence[Stage]
) -> Iterator[tuple[Layout, Callable[[], None]]]:
    """A passing workspace with other parameters, and a function that runs `stages` in it.

    It shares the store, and the outputs of all the other stages.
    """
    with scratch_beside(layout.local / "ablation") as folder:
        scratch = Layout(folder, layout.home)
        write_text(scratch.params, updated_text(layout.params, settings))
        scratch.dvc_yaml.symlink_to(layout.dvc_yaml)  # It says which parameters are the user's own.
        params = load_params(scratch.params)
        scratch.data.mkdir()
        for name, maker in MAKERS.items():
            if maker not in stages:
                scratch.output(name).symlink_to(layout.output(name))

        def run() -> None:
            for stage in stages:
                write_json(scratch.key(stage.name), key_for(stage, layout, params, Hashes(layout)))
                run_stage(Job(scratch, params, stage))

        yield scratch, run


def _run(layout: Layout, settings: Mapping[str, Any]) -> tuple[list[str], dict[str, np.ndarray]]:
    """Each query's video, and each system's IoU for it."""
    stages = affected_by([*settings, *(section for stage in VARIED_STAGES for section in stage.params)])
    with scratch_copy(layout, settings, stages) as (scratch, run):
        run()
        rows = read_rows(scratch.output("predictions"))
    systems = {row["system"] for row in rows}
    overlaps = {
        system: np.array([row["iou"] for row in rows if row["system"] == system]) for system in systems
    }
    return [row["video"] for row in rows if row["system"] == "model"], overlaps
