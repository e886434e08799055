"""The videos that a first run has embedded so far. They are read from the store, as DVC has none yet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from momentlab.console import count, roughly
from momentlab.errors import MomentlabError
from momentlab.storage.files import read_memo, remove, write_json
from momentlab.storage.forecast import Forecast
from momentlab.storage.layout import HEADER, Layout
from momentlab.storage.results import Results


@dataclass(frozen=True)
class SoFar(Results):
    files: Mapping[str, Path]
    folders: Mapping[str, dict[str, Path]]
    remaining: int = 0  # Videos.

    @classmethod
    def load(cls, layout: Layout) -> Self | None:
        if not (listing := read_memo(folder_of(layout) / "listing.json")):
            return None
        files = {name: layout.home / path for name, path in listing["files"].items()}
        folders = {
            table: {name: layout.home / path for name, path in folder.items()}
            for table, folder in listing["folders"].items()
        }
        # A later run with --force, or `gc` after one with other parameters, empties the store.
        is_whole = all(path.exists() for folder in (files, *folders.values()) for path in folder.values())
        return cls(files, folders, listing["remaining"]) if is_whole else None

    def publish(self, layout: Layout) -> None:
        def relative(paths: Mapping[str, Path]) -> dict[str, str]:
            return {name: str(path.relative_to(layout.home)) for name, path in paths.items()}

        folders = {table: relative(folder) for table, folder in self.folders.items()}
        listing = {"files": relative(self.files), "folders": folders, "remaining": self.remaining}
        write_json(folder_of(layout) / "listing.json", listing)

    def has(self, output: str) -> bool:
        return output in self.files or output in self.folders

    def file(self, output: str) -> Path:
        if output not in self.files:
            raise MomentlabError(f"{output!r} has not been made yet. Run `momentlab run`.")
        return self.files[output]

    def folder(self, table: str) -> dict[str, Path]:
        return self.folders[table]


def table_of(header: Path, parts: Iterable[Path]) -> dict[str, Path]:
    """Files of the store, named as they would be in a table's folder."""
    return {HEADER: header} | {path.name: path for path in parts}


def notice_of(results: Results, layout: Layout) -> str | None:
    """What to tell someone who searches them, if they are not the whole library."""
    if not isinstance(results, SoFar) or not results.remaining:
        return None
    from momentlab.storage.lock import holder

    remaining = f"{count(results.remaining, 'video')} cannot be searched yet."
    if not holder(layout):
        return f"{remaining} The run stopped, and `momentlab run` carries on from there."
    seconds = Forecast(layout).seconds_left
    return f"{remaining} The whole run has {roughly(seconds)} left." if seconds else remaining


def folder_of(layout: Layout) -> Path:
    return layout.local / "so-far"


def published_at(layout: Layout) -> int | None:
    try:
        return (folder_of(layout) / "listing.json").stat().st_mtime_ns
    except FileNotFoundError:
        return None


def withdraw(layout: Layout) -> None:
    (folder_of(layout) / "listing.json").unlink(missing_ok=True)
    remove(folder_of(layout))
