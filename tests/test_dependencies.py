"""What is declared is what is imported, at the releases that are tested."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
EXTRAS = [
    line for extra, lines in PROJECT["optional-dependencies"].items() if extra != "dev" for line in lines
]
DECLARED = {canonicalize_name(one.name): one for one in map(Requirement, [*PROJECT["dependencies"], *EXTRAS])}


def imported_names():
    for folder in ("momentlab", "flows", "tasks", "models"):
        for path in (CHECKOUT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield node.module


def test_every_import_is_declared():
    providers = packages_distributions()
    packages = {name.partition(".")[0] for name in imported_names()} - sys.stdlib_module_names - {"momentlab"}
    undeclared = [
        package
        for package in packages
        if DECLARED.keys().isdisjoint(map(canonicalize_name, providers.get(package, [package])))
    ]
    assert undeclared == []


def test_no_lower_bound_admits_a_release_older_than_the_tested_one():
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    tested = {canonicalize_name(name): Version(version) for name, version in pins.items()}
    for name, requirement in DECLARED.items():
        [lowest] = [
            Version(bound.version) for bound in requirement.specifier if bound.operator in (">=", "==")
        ]
        assert lowest.release[:2] == tested[name].release[:2], name
        assert tested[name] in requirement.specifier
