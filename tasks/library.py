"""Listing the user's folder of videos."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.names import VIDEO_EXTENSIONS
from momentlab.storage.hashes import signature
from momentlab.storage.layout import Layout

SETTLE_SECONDS = 1.0


class NoVideosError(MomentlabError):
    """The folder is not set, is missing or is empty, as when its drive is not mounted."""


def videos_folder(layout: Layout) -> Path:
    setting = layout.setting("videos")
    if setting is None:
        raise NoVideosError("No videos folder is set. Give one with `momentlab run --videos DIR`.")
    if not layout.resolve(setting).is_dir():
        raise NoVideosError(f"The videos folder {layout.resolve(setting)} is missing.")
    return layout.resolve(setting)


def list_files(folder: Path, extensions: frozenset[str] = VIDEO_EXTENSIONS) -> dict[Path, str | None]:
    """Each such file under `folder`, with None or the reason why it cannot be opened."""
    found = dict(_walk(folder, extensions, frozenset()))
    if not found or folder in found:
        kind = "videos" if extensions is VIDEO_EXTENSIONS else "features"
        raise NoVideosError(
            f"The {kind} folder {folder} {'cannot be read' if found else f'holds no {kind}'}."
        )
    return found


def still_growing(paths: list[Path]) -> set[Path]:
    """The files that are being written to. Only those touched a moment ago are watched."""
    now, watched = time.time(), {}
    for path in paths:
        with suppress(OSError):
            before = signature(path)
            if abs(now - before[-1] / 1e9) < 2 * SETTLE_SECONDS:
                watched[path] = before
    if watched:
        time.sleep(SETTLE_SECONDS)
    return {path for path, before in watched.items() if not path.exists() or signature(path) != before}


def name_of(path: Path, folder: Path) -> str:
    """The `video` column. Bytes that are not UTF-8 are spelt out, as Parquet cannot hold them."""
    return os.fsencode(path.relative_to(folder).as_posix()).decode("utf-8", "backslashreplace")


def _walk(
    folder: Path, extensions: frozenset[str], above: frozenset[Path]
) -> Iterator[tuple[Path, str | None]]:
    if folder.resolve() in above:  # A link back to a folder that is being listed.
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield folder, f"the folder cannot be read: {error.strerror}"
        return
    for entry in entries:
        path = Path(entry.path)
        if entry.name.startswith("."):  # macOS's ._ files, rsync's partial files, trash folders.
            continue
        if os.path.isdir(entry):  # noqa: PTH112 - unlike the methods, this is False for a loop of links.
            yield from _walk(path, extensions, above | {folder.resolve()})
        elif path.suffix.lower() in extensions:
            yield path, None if path.is_file() else "not a regular file, or a broken link"
