"""The names of everything in a workspace."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from momentlab.errors import MomentlabError
from momentlab.stages import OUTPUTS
from momentlab.storage.files import read_memo, write_durably

# Stored in every table and checkpoint. Raise it, with a migration, when their meaning changes.
FORMAT_VERSION = 1
FORMAT_FIELD = "momentlab_format"

STAGE_COMMAND = "momentlab stage"  # It tells our stages in DVC's files from those that the user added.

LABEL_VIEWS = ("corrections", "labels", "label_precision")
VIEWS = (*LABEL_VIEWS, "marks")  # No stage makes these.

# The file of no rows in a per-video table's folder, which holds its schema and its notes.
HEADER = "header.parquet"

LEAST_FREE_BYTES = 8 << 20  # A write that fails gives back the little that it had taken.

OUTPUT_PATHS = {name: output.path for name, output in OUTPUTS.items()}


def key_path(stage: str) -> str:
    return f"data/keys/{stage}.json"


def check_format(version: str | int, what: str) -> None:
    if int(version) > FORMAT_VERSION:
        raise MomentlabError(
            f"{what} is in format {version}, and this momentlab reads up to {FORMAT_VERSION}. "
            "Upgrade momentlab."
        )


@dataclass(frozen=True)
class Layout:
    """`root` holds what Git and DVC version; `home` holds what is local to this copy.

    They differ only under `dvc exp run --temp`, which works in a copy of the versioned files.
    """

    root: Path
    home: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Self:
        root = Path(path).expanduser().resolve()
        return cls(root, root)

    @classmethod
    def under_dvc(cls) -> Self:
        return cls(Path.cwd().resolve(), Path(os.environ.get("DVC_ROOT", ".")).resolve())

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def dvc_lock(self) -> Path:
        return self.root / "dvc.lock"

    @property
    def dvc_yaml(self) -> Path:
        return self.root / "dvc.yaml"

    @property
    def is_workspace(self) -> bool:
        return self.dvc_yaml.is_file() and f"{STAGE_COMMAND} scan".encode() in self.dvc_yaml.read_bytes()

    @property
    def corrections(self) -> Path:
        return self.home / "corrections.jsonl"

    @property
    def marks(self) -> Path:
        return self.home / "marks.jsonl"

    @property
    def local(self) -> Path:
        return self.home / ".momentlab"

    @property
    def store(self) -> Path:
        return self.local / "store"

    @property
    def own_paths(self) -> list[Path]:
        """The files and folders that make up the workspace."""
        settings = ("params.yaml", "dvc.yaml", ".dvc", ".dvcignore", ".gitignore", "data/.gitignore")
        results = ("dvc.lock", "data/keys", *OUTPUT_PATHS.values())
        versioned = [self.root / name for name in (*settings, *results)]
        return [self.local, self.corrections, self.marks, *versioned]

    @property
    def is_disk_full(self) -> bool:
        return shutil.disk_usage(self.home).free < LEAST_FREE_BYTES

    def make_local(self) -> None:
        """Create `local`, hidden from Git."""
        if not (self.local / ".gitignore").exists():
            write_durably(self.local / ".gitignore", b"*\n")

    def output(self, name: str) -> Path:
        return self.root / OUTPUT_PATHS[name]

    def key(self, stage: str) -> Path:
        return self.root / key_path(stage)

    def resolve(self, path: str) -> Path:
        """Where a path written in the workspace's own files points."""
        return self.home / Path(path).expanduser()

    def portable(self, path: str | os.PathLike[str]) -> str:
        """How to write down a path that the user typed, so that it survives moving the workspace."""
        absolute = Path(path).expanduser().resolve()
        return str(absolute.relative_to(self.home) if absolute.is_relative_to(self.home) else absolute)

    def setting(self, name: str) -> str | None:
        """A setting of this machine, such as where the videos are. These never reach Git."""
        return read_memo(self.local / "settings.json").get(name)

    def setting_path(self, name: str) -> Path | None:
        value = self.setting(name)
        return None if value is None else self.resolve(value)

    def save_setting(self, name: str, value: str | None) -> None:
        path = self.local / "settings.json"
        settings = read_memo(path) | {name: value}
        write_durably(path, json.dumps(settings, indent=2).encode())
