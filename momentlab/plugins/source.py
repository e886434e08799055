"""Finding a plug-in's files without running any of them, so that `status` can tell when they change."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.storage.files import hash_values
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout

_NEVER_THEIRS = sys.stdlib_module_names | {"momentlab"}


class NoPluginError(MomentlabError):
    """The module is neither in the workspace nor installed."""


def search_path(layout: Layout) -> list[Path]:
    """`dvc exp run --temp` copies only what Git tracks, so the rest is looked for at home."""
    return list(dict.fromkeys([layout.root, layout.home]))


def modules_of(reference: str, layout: Layout) -> dict[str, Path]:
    """The top-level module or package that MODULE:NAME is in, and those of the workspace that it imports."""
    top = reference.partition(":")[0].partition(".")[0]
    own = _in_workspace(top, layout)
    if own is None:
        return {top: _installed(top, reference, layout)}
    if top in _NEVER_THEIRS:
        raise MomentlabError(f"{own} has the name of a module of Python's or ours. Rename it.")
    modules = {top: own}
    waiting = [own]
    while waiting:
        for name in sorted(_imports(waiting.pop()) - modules.keys() - _NEVER_THEIRS):
            if found := _in_workspace(name, layout):
                modules[name] = found
                waiting.append(found)
    return modules


def code_hash(reference: str, layout: Layout, hashes: Hashes) -> str:
    files = [
        (file.relative_to(module.parent).as_posix(), hashes.of(file))
        for module in modules_of(reference, layout).values()
        for file in _code_files(module)
    ]
    return hash_values(sorted(files))


def _in_workspace(name: str, layout: Layout) -> Path | None:
    for folder in search_path(layout):
        is_package = (folder / name / "__init__.py").is_file()
        if not is_package and (folder / f"{name}.py").is_file():
            return folder / f"{name}.py"
        if any((folder / name).glob("*.py")):
            return folder / name
    return None


def _installed(name: str, reference: str, layout: Layout) -> Path:
    spec = find_spec(name)  # For a top-level name, this imports nothing.
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    if spec and spec.has_location and spec.origin:
        return Path(spec.origin)
    raise NoPluginError(f"{reference} needs {name}.py in {layout.home}, or an installed package {name}.")


def _code_files(module: Path) -> Iterator[Path]:
    suffixes = tuple(set(all_suffixes()) - {".pyc"})
    files = module.rglob("*") if module.is_dir() else [module]
    return (file for file in files if file.name.endswith(suffixes) and not file.name.startswith("."))


def _imports(module: Path) -> set[str]:
    names: set[str] = set()
    for file in _code_files(module):
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError, ValueError:  # The stage will report it, with its traceback.
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}
