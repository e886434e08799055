"""The stages, declared once. `dvc.yaml` and the Prefect flow are both made from this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from momentlab.errors import MomentlabError, suggest
from momentlab.storage.layout import PER_VIDEO_TABLES


@dataclass(frozen=True)
class Stage:
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    params: tuple[str, ...]
    version: int = 1  # Raise it when a change to the code changes the stage's results.
    files: str | None = None  # The parameter that names outside files.
    model: str | None = None  # The parameter that names a pretrained model.
    backbones: tuple[str, ...] = ()  # More of them, which count only when their section is in use.
    resources: tuple[str, ...] = ()  # The package's own data files that it reads, as PACKAGE/FILE.
    is_on: Callable[[Any], bool] = lambda params: True  # A stage that is off writes empty outputs.

    @property
    def per_video(self) -> bool:
        return self.outputs[0] in PER_VIDEO_TABLES


def _carl_is_on(params: Any) -> bool:
    return params.carl.mode != "off"


_DECLARED = (
    Stage("scan", (), ("files",), ()),
    Stage("frames", ("files",), ("frames", "videos"), ("frames", "features"), version=2),
    Stage("embed", ("frames",), ("embeddings",), ("embed",), model="embed.model"),
    Stage(
        "carl",
        ("embeddings", "frames"),
        ("carl",),
        ("carl",),
        backbones=("carl.image_model",),
        is_on=_carl_is_on,
    ),
    Stage(
        "carl_features",
        ("embeddings", "frames", "carl"),
        ("carl_features",),
        ("carl.mode",),
        is_on=_carl_is_on,
    ),
    Stage("events", ("embeddings", "carl_features", "frames"), ("events",), ("events",), version=2),
    Stage(
        "nouns",
        ("events", "frames", "embeddings"),
        ("nouns",),
        ("nouns",),
        model="nouns.detector",
        resources=("momentlab.models/starter_nouns.txt",),
    ),
    Stage(
        "corpus",
        (),
        ("corpus",),
        ("verbbert.corpus",),
        files="verbbert.corpus",
        resources=("momentlab.tasks/starter_corpus.txt",),
    ),
    Stage("verbbert", ("corpus",), ("verbbert",), ("verbbert",), model="verbbert.model"),
    Stage("verbs", ("nouns", "events", "embeddings", "verbbert", "corpus"), ("verbs",), ("verbs",)),
    Stage(
        "tubes",
        ("embeddings", "frames"),
        ("tubes",),
        ("nouns.detector", "nouns.threshold"),
        model="nouns.detector",
        is_on=lambda params: params.needs_tubes,
    ),
    Stage(
        "label",
        ("videos", "events", "nouns", "verbs", "tubes", "embeddings"),
        ("pseudo_labels", "pseudo_tubes"),
        ("label",),
    ),
    Stage(
        "train",
        ("pseudo_labels", "pseudo_tubes", "embeddings", "videos", "frames"),
        ("model", "curves"),
        ("train", "cg_detr", "tvp", "cg_stvg"),
        version=2,
        files="train.annotations",
        backbones=(
            *("tvp.image_model", "tvp.text_model", "tvp.checkpoint"),
            *("cg_stvg.image_model", "cg_stvg.text_model", "cg_stvg.motion_weights"),
        ),
    ),
    Stage(
        "evaluate",
        ("model", "videos", "embeddings", "frames", "pseudo_labels", "nouns", "tubes"),
        ("predictions", "metrics", "summary", "recall"),
        ("evaluate",),
        version=2,
        files="evaluate.annotations",
    ),
)
STAGES = {stage.name: stage for stage in _DECLARED}
KEYED_STAGES = _DECLARED[1:]
MAKERS = {output: stage for stage in _DECLARED for output in stage.outputs}
FILE_PARAMETERS = {stage.files for stage in _DECLARED if stage.files}
PATH_PARAMETERS = FILE_PARAMETERS | {
    name for stage in _DECLARED for name in (stage.model, *stage.backbones) if name
}


def stage_named(name: str) -> Stage:
    if name not in STAGES:
        raise MomentlabError(f"There is no stage {name!r}. {suggest(name, STAGES)}")
    return STAGES[name]


def needed_for(targets: Iterable[str]) -> list[Stage]:
    """The target stages and all that they depend on, in running order. No targets means every stage."""
    needed = {"scan", *(stage_named(name).name for name in targets or STAGES)}
    for stage in reversed(_DECLARED):
        if stage.name in needed:
            needed.update(MAKERS[name].name for name in stage.inputs)
    return [stage for stage in _DECLARED if stage.name in needed]
