"""The ablation table. Each row is the pipeline itself, run in a scratch folder with other parameters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from momentlab.console import say
from momentlab.declarations import Stage
from momentlab.errors import MomentlabError
from momentlab.flows.ablation_rows import PSVL, USUAL_ROWS, Settings, settings_of
from momentlab.metrics.grounding import estimate, from_overlaps, percent
from momentlab.models.registry import model_spec
from momentlab.params_file import load_params, updated_text
from momentlab.stages import MAKERS, STAGES, affected_by
from momentlab.storage.files import scratch_beside, write_json, write_text
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.tables import read_rows
from momentlab.tasks.scan.keys import key_for
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import run_stage

Plan = dict[str, Settings]  # By row.

REFERENCE = "similarity"
BASELINES = {"random span": "random", "constant guess": "constant", "whole video": "whole_video"}
WITH_SHUFFLED_ROW = ("PSVL", "guided")
VARIED_STAGES = affected_by(PSVL)
# Their results serve every row that does not change their parameters.
SHARED_STAGES = [name for name, stage in STAGES.items() if stage not in VARIED_STAGES]
COLUMNS = ("r1@0.3", "r1@0.5", "r1@0.7", "miou")


@dataclass(frozen=True)
class Outcome:
    """Of one run of the pipeline."""

    queries: list[tuple[str, str]]  # Each one's video and id.
    overlaps: dict[str, np.ndarray]  # Each system's IoU for each query.


def plan(layout: Layout, rows: Sequence[str], shared: Mapping[str, Any], against: str | None) -> Plan:
    """Each row's settings. They are checked now, as the last row may be hours away."""
    asked = dict.fromkeys([*(rows or USUAL_ROWS), against or REFERENCE, REFERENCE])
    names = [*(row for row in USUAL_ROWS if row in asked), *(row for row in asked if row not in USUAL_ROWS)]
    planned = {name: settings_of(name, shared) for name in names}
    for settings in planned.values():
        updated_text(layout.params, settings)
    if not (shared.get("evaluate.annotations") or load_params(layout.params).evaluate.annotations):
        raise MomentlabError(
            "The ablation table needs people's labels to score against. Set evaluate.annotations."
        )
    return planned


def ablate(layout: Layout, planned: Plan, seeds: int, against: str | None) -> list[dict[str, Any]]:
    """A row for each system: its means over `seeds` trainings, their spread, and its paired leads."""
    outcomes = {name: _runs(layout, name, settings, seeds) for name, settings in planned.items()}
    # A model is not scored on videos whose annotations it has learnt from, so rows may differ in queries.
    common = set.intersection(*(set(runs[0].queries) for runs in outcomes.values()))
    if not common:
        raise MomentlabError(
            "No query of evaluate.annotations has a span and a video that no row trained on."
        )
    videos = [video for video, qid in outcomes[REFERENCE][0].queries if (video, qid) in common]

    def overlaps(name: str, system: str) -> np.ndarray:
        """(seed, query)"""
        is_common = [query in common for query in outcomes[name][0].queries]
        return np.stack([run.overlaps[system][is_common] for run in outcomes[name]])

    systems = {name: overlaps(REFERENCE, system) for name, system in BASELINES.items()}
    for name in planned:
        systems[name] = overlaps(name, "model")
        if name in WITH_SHUFFLED_ROW:
            systems[f"{name}, shuffled queries"] = overlaps(name, "shuffled")
    references = {name: systems[name] for name in (REFERENCE, against or REFERENCE)}
    table = []
    for name, ours in systems.items():
        shuffled = {"shuffled": overlaps(name, "shuffled")} if name in planned else {}
        table.append({"system": name} | _figures(ours, references | shuffled, videos))
    return table


def _figures(ours: np.ndarray, references: Mapping[str, np.ndarray], videos: Sequence[str]) -> dict[str, Any]:
    by_seed = [from_overlaps(overlaps[:, None]) for overlaps in ours]
    values = {metric: np.mean([seed[metric] for seed in by_seed], axis=0) for metric in COLUMNS}
    for name, theirs in references.items():
        values[f"miou - {name}"] = ours.mean(axis=0) - theirs.mean(axis=0)
    figures = {column: asdict(figure) for column, figure in estimate(values, videos).items()}
    spread = percent(ours.mean(axis=1).std(ddof=1)) if len(ours) > 1 else None
    return figures | {"miou - shuffled": figures.get("miou - shuffled"), "miou spread": spread}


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


def _runs(layout: Layout, name: str, settings: Settings, seeds: int) -> list[Outcome]:
    outcomes = []
    for seed in range(seeds if model_spec(settings["train.model"]).train else 1):
        say(f"ablate: {name}, seed {seed}")
        outcomes.append(_run(layout, settings | {"train.seed": settings.get("train.seed", 0) + seed}))
    return outcomes


def _run(layout: Layout, settings: Settings) -> Outcome:
    with scratch_copy(layout, settings, affected_by([*settings, *PSVL])) as (scratch, run):
        run()
        rows = read_rows(scratch.output("predictions"))
    systems = {row["system"] for row in rows}
    overlaps = {
        system: np.array([row["iou"] for row in rows if row["system"] == system]) for system in systems
    }
    return Outcome([(row["video"], row["qid"]) for row in rows if row["system"] == "model"], overlaps)
