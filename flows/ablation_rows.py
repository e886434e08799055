"""The rows of the ablation table, and the parameters that each stands for."""

import shlex
from collections.abc import Mapping
from typing import Any

from momentlab.errors import MomentlabError, suggest
from momentlab.models.registry import MODELS, is_plugin, model_spec
from momentlab.params_file import parse_setting

Settings = dict[str, Any]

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
PSVL_ROWS: dict[str, Settings] = {
    "Rnd.Q+TEP": {"label.words": "random"},
    "PQ+Rnd.T": {"events.method": "random"},
    "PQ.N+TEP": {"label.words": "nouns"},
    "PQ.V+TEP": {"label.words": "verbs"},
    "PSVL": {},
}
SIMPLIFIED = ", simplified sentences"
USUAL_ROWS = (*PSVL_ROWS, f"similarity{SIMPLIFIED}", "similarity", f"guided{SIMPLIFIED}", "guided")
SCHEDULE = ("train.epochs", "train.batch_size", "train.learning_rate")
_COMMON: Settings = {"evaluate.sentences": "whole", "train.annotations": []}


def settings_of(row: str, shared: Mapping[str, Any]) -> Settings:
    """`row` is one of PSVL's or any model, and then any settings of its own. `shared` are for all rows."""
    name, own = _split(row)
    if name in PSVL_ROWS:
        return _COMMON | PSVL | dict(shared) | PSVL_ROWS[name] | own
    model = name.removesuffix(SIMPLIFIED)
    if model not in MODELS and not is_plugin(model):
        raise MomentlabError(f"The table has no row {name!r}. {suggest(name, [*USUAL_ROWS, *MODELS])}")
    if model_spec(model).builds_on_similarity:  # A schedule that suits the networks does not suit it.
        shared = {key: value for key, value in shared.items() if key not in SCHEDULE}
    wording = {"evaluate.sentences": "simplified"} if name != model else {}
    return _COMMON | dict(shared) | {"train.model": model} | wording | own


def _split(row: str) -> tuple[str, Settings]:
    try:
        words = shlex.split(row)
    except ValueError:
        raise MomentlabError(f"The row {row!r} has a quote that is not closed.") from None
    name = " ".join(word for word in words if "=" not in word)
    return name, dict(parse_setting(word) for word in words if "=" in word)
