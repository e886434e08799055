"""`dvc.yaml`: our stages, from their declarations, beside whatever the user has added."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from momentlab.declarations import Stage
from momentlab.errors import MomentlabError
from momentlab.params_file import parse_yaml
from momentlab.stages import KEYED_STAGES, STAGES
from momentlab.storage.layout import OUTPUT_PATHS, STAGE_COMMAND, key_path

HEADER = "# momentlab keeps its own stages up to date, and leaves yours alone. Change params.yaml instead.\n"
PLOTS = {
    "training": {"x": "epoch", "y": {OUTPUT_PATHS["curves"]: "loss"}},
    "recall": {"x": "iou", "y": {OUTPUT_PATHS["recall"]: ["model", "constant", "shuffled"]}},
}
_OUR_FIELDS = ("cmd", "always_changed", "deps", "params", "outs", "metrics")


def updated_dvc_yaml(path: Path) -> str:
    before = path.read_text(encoding="utf-8-sig") if path.exists() else HEADER + "stages:\n"
    document = parse_yaml(before, path.name)
    stages = document["stages"] = document.get("stages") or {}
    plots = document.setdefault("plots", [])
    changed = False

    for name in [name for name, entry in stages.items() if _is_ours(entry) and name not in STAGES]:
        del stages[name]
        changed = True
    for name, stage in STAGES.items():
        entry = stages.setdefault(name, {})
        if entry and not _is_ours(entry):
            raise MomentlabError(f"{path} has a stage of yours called {name!r}, like ours. Rename it.")
        wanted = _entry(stage)
        if {field: entry[field] for field in _OUR_FIELDS if field in entry} != wanted:
            # The rest, such as `frozen` and `desc`, is the user's.
            stages[name] = wanted | {field: entry[field] for field in entry if field not in _OUR_FIELDS}
            changed = True
    for name, plot in PLOTS.items():
        if not any(isinstance(present, dict) and name in present for present in plots):
            plots.append({name: plot})
            changed = True

    if not changed:
        return before
    text = io.StringIO()
    YAML().dump(document, text)
    return text.getvalue()


def _is_ours(entry: Any) -> bool:
    return isinstance(entry, dict) and str(entry.get("cmd")).startswith(f"{STAGE_COMMAND} ")


def _entry(stage: Stage) -> dict[str, Any]:
    entry: dict[str, Any] = {"cmd": f"{STAGE_COMMAND} {stage.name}"}
    paths = [output.path for output in stage.outputs if not output.is_metrics]
    if stage.name == "scan":
        # DVC cannot see the videos or our code. scan can, and writes down what it saw.
        paths += [key_path(keyed.name) for keyed in KEYED_STAGES]
        return entry | {"always_changed": True, "outs": [{path: {"persist": True}} for path in paths]}
    entry["deps"] = [key_path(stage.name), *(OUTPUT_PATHS[name] for name in stage.inputs)]
    if stage.params:
        entry["params"] = list(stage.params)
    entry["outs"] = paths
    if metrics := [{output.path: {"cache": False}} for output in stage.outputs if output.is_metrics]:
        entry["metrics"] = metrics
    return entry
