"""Making a folder a workspace: its Git repository, its DVC files and its parameters."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.params import updated_text
from momentlab.pipeline import DVC_YAML_HEADER, KEYED_STAGES, dvc_yaml
from momentlab.storage.files import write_text
from momentlab.storage.layout import OUTPUT_PATHS, Layout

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


def is_workspace(layout: Layout) -> bool:
    path = layout.root / "dvc.yaml"
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace").startswith(DVC_YAML_HEADER)


def check_room(layout: Layout) -> None:
    """DVC deletes a stage's outputs before running it, so nothing of the user's may be in their place."""
    if layout.root.is_file():
        raise MomentlabError(f"{layout.root} is a file. Give a folder with -C.")
    if not is_workspace(layout):
        for name in ("dvc.yaml", "data/keys", *OUTPUT_PATHS.values()):
            if (layout.root / name).exists():
                raise MomentlabError(
                    f"{layout.root / name} is not momentlab's, and would be overwritten. "
                    "Choose another folder for the workspace with -C."
                )


def portable_settings(layout: Layout, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A typed path starts from the current folder. In `params.yaml` it starts from the workspace."""

    def portable(value: Any, required_by: str | None) -> Any:
        if isinstance(value, list | tuple):
            return [portable(item, required_by) for item in value]
        if not isinstance(value, str | os.PathLike):
            return value
        if Path(value).expanduser().exists():
            return layout.portable(value)
        if required_by and not layout.resolve(str(value)).exists():
            raise MomentlabError(f"{required_by} names {value}, which does not exist.")
        return str(value)

    files = {stage.files for stage in KEYED_STAGES}
    models = {name for stage in KEYED_STAGES for name in (stage.model, *stage.backbones)}
    return {
        key: portable(value, key if key in files else None) if key in files | models else value
        for key, value in settings.items()
    }


def prepare(layout: Layout, settings: Mapping[str, Any]) -> None:
    """Write what is missing or out of date. It can be called again, also after an interruption."""
    texts = {"params.yaml": updated_text(layout.params, settings), "dvc.yaml": dvc_yaml()}
    texts |= {name: text for name, text in DEFAULT_FILES.items() if not (layout.root / name).exists()}
    if _needs_repository(layout):
        _owes_first_commit(layout).touch()
        _git(layout, "init", "--quiet", check=True)
    for name, text in texts.items():
        if not (layout.root / name).exists() or (layout.root / name).read_text(encoding="utf-8-sig") != text:
            write_text(layout.root / name, text)
    if _owes_first_commit(layout).exists():
        _first_commit(layout, ["params.yaml", "dvc.yaml", *DEFAULT_FILES])


def _owes_first_commit(layout: Layout) -> Path:
    return layout.local / "new-repository"


def _needs_repository(layout: Layout) -> bool:
    """Whether the folder is outside any repository, or is one that its repository ignores."""
    return (
        not (layout.root / ".git").exists()
        and _git(layout, "check-ignore", "--quiet", "dvc.yaml").returncode != 1
    )


def _first_commit(layout: Layout, names: list[str]) -> None:
    """`dvc exp` needs a commit to start from."""
    stand_ins = {"user.name": "momentlab", "user.email": "momentlab@localhost"}
    missing = [f"{key}={value}" for key, value in stand_ins.items() if _git(layout, "config", key).returncode]
    options = [word for setting in missing for word in ("-c", setting)]
    _git(layout, "add", "--force", *names, check=True)
    _git(
        layout,
        *options,
        "commit",
        "--quiet",
        "--no-verify",
        "--no-gpg-sign",
        "--allow-empty",
        "-m",
        "Create the workspace",
        check=True,
    )
    _owes_first_commit(layout).unlink()


def _git(layout: Layout, *arguments: str, check: bool = False) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=layout.root, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise MomentlabError("Git is not installed, and DVC needs it.") from None
    if check and done.returncode:
        raise MomentlabError(f"Git failed in {layout.root}: {done.stderr.strip()}")
    return done
