"""Making a folder a workspace: its Git repository, its DVC files and its parameters."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.flows.dvc.commits import SETTINGS, commit
from momentlab.flows.dvc.stages_file import updated_dvc_yaml
from momentlab.formats.features import ARRAY_EXTENSIONS
from momentlab.library.listing import pattern_for, video_extensions
from momentlab.params import holds_paths
from momentlab.params_file import load_params, updated_text
from momentlab.stages import FILE_PARAMETERS, MAKERS, PATH_PARAMETERS, TABLES
from momentlab.storage.files import write_text
from momentlab.storage.git import git, private_file, try_git
from momentlab.storage.layout import HEADER, OUTPUT_PATHS, STAGE_COMMAND, Layout
from momentlab.storage.tables import read_notes

# Written by hand, because `dvc init` would add its files to the index of the user's repository.
DEFAULT_FILES = {
    # Hard links, so that the store, data/ and the cache hold one copy between them.
    ".dvc/config": (
        '[core]\n    analytics = false\n    check_update = false\n[cache]\n    type = "hardlink,copy"\n'
    ),
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    "data/.gitignore": "".join(
        f"{path.removeprefix('data')}\n"
        for path in ("data/keys", *OUTPUT_PATHS.values())
        if path.startswith("data/")
    ),
}


def check_room(layout: Layout) -> None:
    """DVC deletes a stage's outputs before running it, so nothing of the user's may be in their place."""
    if layout.root.is_file():
        raise MomentlabError(f"{layout.root} is a file. Give a folder with -C.")
    if re.search("[{}]", str(layout.root)):  # DVC takes its cache's path for a format string.
        raise MomentlabError(
            f"DVC cannot work in {layout.root}, as the path has braces. Rename or move the workspace."
        )
    if layout.is_workspace:
        taken = [
            layout.output(table) for table in _tables_to_come(layout) if _is_foreign(layout.output(table))
        ]
        advice = "This release keeps a table there. Move yours."
    else:
        paths = [layout.root / name for name in ("dvc.yaml", "data/keys", *OUTPUT_PATHS.values())]
        taken = [path for path in paths if path.exists()]
        advice = "Choose another folder for the workspace with -C."
    if taken:
        raise MomentlabError(f"{taken[0]} is not momentlab's, and would be overwritten. {advice}")


def _tables_to_come(layout: Layout) -> list[str]:
    """Those that the release which wrote `dvc.yaml` did not have."""
    declared = layout.dvc_yaml.read_text(encoding="utf-8-sig", errors="replace")
    ours = set(re.findall(rf"{STAGE_COMMAND} (\w+)", declared))
    return [name for name in TABLES if MAKERS[name].name not in ours or OUTPUT_PATHS[name] not in declared]


def _is_foreign(path: Path) -> bool:
    """One of ours can be left from a later commit."""
    with suppress(OSError, KeyError, TypeError, MomentlabError):
        read_notes(path / HEADER if path.is_dir() else path)
        return False
    return path.exists()


def portable_settings(layout: Layout, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A typed path starts from the current folder. In `params.yaml` it starts from the workspace."""

    def portable(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [portable(key, item) for item in value]
        if not isinstance(value, str | os.PathLike):
            return value
        if Path(value).expanduser().exists():
            return layout.portable(value)
        if key in FILE_PARAMETERS and not layout.resolve(str(value)).exists():
            raise MomentlabError(f"{key} names {value}, which does not exist.")
        return str(value)

    paths = [key for key in PATH_PARAMETERS.intersection(settings) if holds_paths(key, settings[key])]
    return {**settings, **{key: portable(key, settings[key]) for key in paths}}


def prepare(layout: Layout, settings: Mapping[str, Any]) -> None:
    """Write what is missing or out of date. It can be called again, also after an interruption."""
    texts = {
        "params.yaml": updated_text(layout.params, settings),
        "dvc.yaml": updated_dvc_yaml(layout.dvc_yaml),
    }
    texts |= {name: text for name, text in DEFAULT_FILES.items() if not (layout.root / name).exists()}
    owes_first_commit = layout.local / "new-repository"
    if _needs_repository(layout):
        owes_first_commit.touch()
        git(layout.root, "init", "--quiet")
    for name, text in texts.items():
        path = layout.root / name
        if not path.exists() or path.read_text(encoding="utf-8-sig") != text:
            write_text(path.resolve(), text)
    if owes_first_commit.exists():
        commit(layout, SETTINGS, "Create the workspace")  # `dvc exp` needs one to start from.
        owes_first_commit.unlink()
    _keep_from_git(layout, "videos", video_extensions(load_params(layout.params).scan))
    _keep_from_git(layout, "features", ARRAY_EXTENSIONS)


def _needs_repository(layout: Layout) -> bool:
    """Whether the folder is outside any repository, or is one that its repository ignores."""
    if (layout.root / ".git").exists():
        return False
    is_outside = try_git(layout.root, "rev-parse", "--git-dir") is None
    return is_outside or try_git(layout.root, "check-ignore", "--quiet", "dvc.yaml") is not None


def _keep_from_git(layout: Layout, setting: str, extensions: Collection[str]) -> None:
    """A library inside the repository would be staged by `git add --all`.

    Where it lies is a setting of this machine, so it goes in the repository's own list of exclusions.
    """
    source = layout.setting_path(setting)
    found = private_file(layout.root, "info/exclude") if source and source.exists() else None
    if source is None or found is None:
        return
    exclusions, prefix = found
    top = Path(*layout.root.parts[: len(layout.root.parts) - len(Path(prefix).parts)])
    if not source.is_relative_to(top) or try_git(top, "check-ignore", "--quiet", str(source)) is not None:
        return
    place = "".join(pattern_for(part) for part in source.relative_to(top).parts)
    patterns = [f"{place}/**/*{_in_any_case(extension)}" for extension in sorted(extensions)]
    present = exclusions.read_text("utf-8", "surrogateescape") if exclusions.exists() else ""
    missing = [line for line in (patterns if source.is_dir() else [place]) if line not in present.split("\n")]
    if not missing:
        return
    tracked = (try_git(top, "ls-files", "-z", "--", f":(literal){source}") or "").split("\0")
    if any(Path(name).suffix.lower() in extensions for name in tracked):  # The user versions them.
        return
    exclusions.parent.mkdir(exist_ok=True)
    with exclusions.open("a", encoding="utf-8", errors="surrogateescape") as file:
        file.write("\n".join(["", f"# momentlab's {setting}", *missing, ""]))
    say(f"The {setting} lie in a Git repository. {exclusions.resolve()} now keeps them out of it.")


def _in_any_case(extension: str) -> str:
    return "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in extension)
