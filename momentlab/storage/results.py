"""Reading a pipeline's outputs: the working copies that stages see, or a snapshot that nothing can change.

DVC deletes a stage's outputs before running it, so readers never open `data/`. They open the
files in DVC's cache that `dvc.lock` names. While a run is unfinished that file mixes old and new,
and readers keep to the copy of it that the run pinned when it began.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import yaml

from momentlab.errors import MomentlabError
from momentlab.stages import PER_VIDEO_TABLES
from momentlab.storage.dvc_cache import cache_folder_of, object_path
from momentlab.storage.files import read_json, read_memo, write_json
from momentlab.storage.git import GitError, git, try_git
from momentlab.storage.layout import HEADER, OUTPUT_PATHS, STAGE_COMMAND, Layout
from momentlab.storage.processes import Process, is_alive
from momentlab.storage.user_tables import UserTable, by_name, is_table


class Results(ABC):
    @abstractmethod
    def has(self, output: str) -> bool: ...

    @abstractmethod
    def file(self, output: str) -> Path: ...

    @abstractmethod
    def folder(self, table: str) -> dict[str, Path]:
        """The files of a per-video table, by name."""

    @property
    def user_tables(self) -> Mapping[str, UserTable]:
        return {}

    def is_made_from(self, output: str, source: str) -> bool:
        """Whether `output` was made from `source` as it is here. A run that stops early can part them."""
        return True

    def parts(self, table: str) -> dict[str, Path]:
        """The files of a per-video table, by video id."""
        files = sorted(self.folder(table).items())
        return {name.partition(".")[0]: path for name, path in files if name != HEADER}

    def file_in(self, table: str, stem: str) -> Path | None:
        """One file of a per-video table, such as that of a video's id."""
        files = self.folder(table)
        name = _named(stem, files)
        return files[name] if name else None

    def header(self, table: str) -> Path:
        """The one file that has a table's schema and notes."""
        if table not in PER_VIDEO_TABLES:
            return self.file(table)
        header = self.file_in(table, HEADER.partition(".")[0])
        if header is None:
            raise KeyError(HEADER)
        return header


class WorkingCopy(Results):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def has(self, output: str) -> bool:
        return self._layout.output(output).exists()

    def file(self, output: str) -> Path:
        return self._layout.output(output)

    def folder(self, table: str) -> dict[str, Path]:
        return {path.name: path for path in self.file(table).iterdir() if path.suffix == ".parquet"}


class Snapshot(Results):
    """The outputs that one version of `dvc.lock` names."""

    def __init__(self, layout: Layout, lock_text: str, is_past: bool = False) -> None:
        self.lock_text = lock_text
        self._is_past = is_past
        self._layout = layout
        self.damaged = False
        try:
            stages, self._users_stages = _stages_in(lock_text)
            self._made = {path: md5 for stage in stages for path, md5 in _hashes(stage, "outs").items()}
            self._used = {path: _hashes(stage, "deps") for stage in stages for path in _hashes(stage, "outs")}
        except yaml.YAMLError, KeyError, TypeError, AttributeError:
            self._users_stages = []
            self._made = {}
            self._used = {}
            self.damaged = True

    @classmethod
    def latest(cls, layout: Layout) -> Self:
        """What `dvc.lock` says now, whether or not it belongs together."""
        try:
            return cls(layout, layout.dvc_lock.read_text(encoding="utf-8", errors="replace"))
        except FileNotFoundError:
            return cls(layout, "")

    @classmethod
    def current(cls, layout: Layout) -> Self:
        """The newest outputs that belong together."""
        latest = cls.latest(layout)  # Read before the pin, which a run writes before it touches dvc.lock.
        pin = read_memo(_pin_path(layout))
        if latest.complete or not pin.get("lock"):
            return latest
        if latest.damaged or not latest.lock_text:
            return cls(layout, pin["lock"])
        is_held = pin["held"] or (pin["held_by"] and is_alive(pin["held_by"]))
        # A dvc.lock that is committed is a version that the user chose, even if its run stopped early.
        if is_held and try_git(layout.root, "show", "HEAD:./dvc.lock") != latest.lock_text:
            return cls(layout, pin["lock"])
        return latest

    @classmethod
    def at(cls, layout: Layout, revision: str) -> Self:
        """At a Git revision, or else in the DVC experiment of that name."""
        try:
            return cls(layout, _lock_at(layout, revision), is_past=True)
        except GitError as error:
            if experiment := _experiment(layout, revision):
                return cls(layout, _lock_at(layout, experiment), is_past=True)
            raise MomentlabError(f"No revision or experiment {revision!r} has a dvc.lock. {error}") from None

    @property
    def complete(self) -> bool:
        """Whether every stage has run, each on what the stages before it last made."""
        fits = all(self._made.get(path) == md5 for used in self._used.values() for path, md5 in used.items())
        return fits and all(map(self.has, OUTPUT_PATHS))

    def is_made_from(self, output: str, source: str) -> bool:
        path = OUTPUT_PATHS[source]
        return self._used[OUTPUT_PATHS[output]].get(path) == self._made.get(path)

    def pin(self, held: bool, held_by: Process | None = None) -> None:
        """Record these as the last good results. Readers keep to them while `held`, or `held_by` lives."""
        write_json(_pin_path(self._layout), {"held": held, "held_by": held_by, "lock": self.lock_text})

    def has(self, output: str) -> bool:
        return OUTPUT_PATHS[output] in self._made

    def file(self, output: str) -> Path:
        if not self.has(output):
            raise MomentlabError(f"{output!r} has not been made yet. Run `momentlab run`.")
        return self._cached(self._made[OUTPUT_PATHS[output]], output)

    def folder(self, table: str) -> dict[str, Path]:
        return {name: self._cached(md5, table) for name, md5 in _listed(self.file(table)).items()}

    def file_in(self, table: str, stem: str) -> Path | None:
        listed = _listed(self.file(table))
        name = _named(stem, listed)
        return self._cached(listed[name], table) if name else None

    @cached_property
    def user_tables(self) -> Mapping[str, UserTable]:
        outputs = (entry for stage in self._users_stages for entry in stage.get("outs", []))
        return by_name(table for entry in outputs for table in self._tables_in(entry))

    def _tables_in(self, entry: dict[str, str]) -> Iterator[UserTable]:
        hashes = {entry["path"]: entry.get("md5", "")}
        if entry["path"].startswith("data") and entry.get("md5", "").endswith(".dir"):
            listing = read_json(self._locate(entry["md5"]), [])
            hashes = {f"{entry['path']}/{member['relpath']}": member["md5"] for member in listing}
        for path in filter(is_table, hashes):
            file = self._locate(hashes[path])
            # An output with `cache: false` exists only in the workspace.
            yield UserTable(path, file if file.is_file() or self._is_past else self._layout.root / path)

    def _cached(self, md5: str, output: str) -> Path:
        path = self._locate(md5)
        if not path.exists():
            raise MomentlabError(f"{output!r} is not in DVC's cache. Run `dvc pull` or `momentlab run`.")
        return path

    def _locate(self, md5: str) -> Path:
        return self._cache / object_path(md5)

    @cached_property
    def _cache(self) -> Path:
        return cache_folder_of(self._layout)


@lru_cache(maxsize=len(PER_VIDEO_TABLES))
def _listed(listing: Path) -> dict[str, str]:
    """Each file's hash, by its name. A listing is named by its content, so it never changes."""
    return {entry["relpath"]: entry["md5"] for entry in read_json(listing)}


def _named(stem: str, names: Iterable[str]) -> str | None:
    start = f"{stem}."
    return next((name for name in names if name.startswith(start)), None)


def _lock_at(layout: Layout, revision: str) -> str:
    return git(layout.root, "show", "--end-of-options", f"{revision}:./dvc.lock")


def _experiment(layout: Layout, name: str) -> str | None:
    """DVC keeps it as refs/exps/COMMIT/NAME, with a slash after the commit's second digit."""
    references = git(layout.root, "for-each-ref", "--format=%(refname)", "refs/exps/??/*/*").split()
    named = [reference for reference in references if reference.rpartition("/")[2] == name]
    if len(named) > 1:
        head = git(layout.root, "rev-parse", "HEAD").strip()
        named = [reference for reference in named if f"/{head[:2]}/{head[2:]}/" in reference] or named
    if len(named) > 1:
        raise MomentlabError(f"Several commits have an experiment {name!r}. Give one of {', '.join(named)}.")
    return named[0] if named else None


def last_good_lock(layout: Layout) -> str:
    return read_memo(_pin_path(layout)).get("lock", "")


def _pin_path(layout: Layout) -> Path:
    return layout.local / "results.json"


@lru_cache(maxsize=4)
def _stages_in(lock_text: str) -> tuple[list, list]:
    """Ours, and the user's."""
    # Every value is read as text, so the version of YAML does not matter. Every reader waits for this.
    stages = yaml.load(lock_text, yaml.CBaseLoader)["stages"] if lock_text else {}
    ours = {name for name, stage in stages.items() if stage["cmd"] == f"{STAGE_COMMAND} {name}"}
    return [stages[name] for name in ours], [stages[name] for name in stages if name not in ours]


def _hashes(stage: Any, side: str) -> dict[str, str]:
    return {entry["path"]: entry["md5"] for entry in stage.get(side, [])}
