"""Listing the user's folder of videos."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.storage.hashes import signature
from momentlab.storage.layout import Layout

EXTENSIONS = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .h264 .hevc .ivf .m2t .m2ts .m2v .m4v .mkv .mov .mp4 .mpeg .mpg "
    ".mts .mxf .nut .ogv .qt .rm .rmvb .ts .vob .webm .wmv .y4m".split()
)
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


def list_videos(folder: Path) -> dict[Path, str | None]:
    """Each video under `folder`, with None or the reason why it cannot be opened."""
    found = dict(_walk(folder, frozenset()))
    if not found or folder in found:
        raise NoVideosError(f"The videos folder {folder} {'cannot be read' if found else 'holds no videos'}.")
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


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, str | None]]:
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
            yield from _walk(path, above | {folder.resolve()})
        elif path.suffix.lower() in EXTENSIONS:
            yield path, None if path.is_file() else "not a regular file, or a broken link"
