"""The tree agrees with what is declared."""

import pkgutil
import tomllib
from pathlib import Path

from momentlab.models.registry import MODELS
from momentlab.params import FIELDS
from momentlab.stages import STAGES, affected_by, needed_for

CHECKOUT = Path(__file__).parents[1]


def test_tasks_holds_the_stages_and_nothing_else():
    assert {module.name for module in pkgutil.iter_modules([CHECKOUT / "tasks"])} == {*STAGES, "shared"}


def test_each_models_code_and_parameters_exist():
    for spec in MODELS.values():
        assert all(callable(pkgutil.resolve_name(name)) for name in (spec.load, spec.train) if name)
        assert set(spec.backbones) <= FIELDS.keys()


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    for top in ("momentlab", "flows", "tasks", "models"):
        for path in (CHECKOUT / top).rglob("__init__.py"):
            name = ".".join(path.parent.relative_to(CHECKOUT).parts).removeprefix("momentlab")
            assert f"momentlab.{name.lstrip('.')}".rstrip(".") in listed


def test_a_stage_needs_only_what_it_reads_and_a_parameter_affects_only_what_follows():
    assert [stage.name for stage in needed_for(["corpus", "embed"])] == ["scan", "frames", "embed", "corpus"]
    affected = [stage.name for stage in affected_by(["verbs.count"])]
    assert affected == ["verbs", "candidates", "label", "train", "evaluate"]
