"""Listing the user's folder of videos."""

import os
import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.formats import subtitles
from momentlab.library.sidecars import Sidecar, pair
from momentlab.params import Scan
from momentlab.storage.hashes import signature
from momentlab.storage.layout import Layout
from momentlab.video.containers import VIDEO_EXTENSIONS

SETTLE_SECONDS = 1.0
IGNORE_FILE = ".momentlabignore"
# The thumbnails, bins and snapshots of Synology, QNAP, NetApp, Windows, macOS and Linux.
SYSTEM_NAMES = frozenset(
    "@eadir|#recycle|#snapshot|@tmp|@sharesnap|@recycle|@recently-snapshot|@__thumb|@transcode|~snapshot|"
    "$recycle.bin|recycler|system volume information|thumbs.db|desktop.ini|"
    "__macosx|network trash folder|temporary items|lost+found".split("|")
)

Rules = Sequence[tuple[Path, Any]]  # Sets of gitignore patterns, each with the folder that it starts from.


class NoVideosError(MomentlabError):
    """The folder is not set, is missing or is empty, as when its drive is not mounted."""


@dataclass
class Listing:
    files: dict[Path, str | None] = field(default_factory=dict)  # None, or why it cannot be opened.
    others: Counter[str] = field(default_factory=Counter)  # The files passed over, by extension.
    sidecars: list[Sidecar] = field(default_factory=list)


def videos_folder(layout: Layout) -> Path:
    folder = layout.setting_path("videos")
    if folder is None:
        raise NoVideosError("No videos folder is set. Give one with `momentlab run --videos DIR`.")
    if not folder.is_dir():
        raise NoVideosError(f"The videos folder {folder} is missing.")
    return folder


def video_extensions(params: Scan) -> frozenset[str]:
    return VIDEO_EXTENSIONS | {f".{extension.lstrip('*.').lower()}" for extension in params.extensions}


def list_videos(layout: Layout, params: Scan) -> Listing:
    extensions = video_extensions(params) | subtitles.EXTENSIONS
    listing = list_files(videos_folder(layout), extensions, params.ignore, layout.own_paths)
    subtitle_files = [path for path in listing.files if path.suffix.lower() in subtitles.EXTENSIONS]
    readable = [path for path in subtitle_files if listing.files.pop(path) is None]
    listing.sidecars = list(pair(readable, listing.files))
    unpaired = set(subtitle_files).difference(sidecar.path for sidecar in listing.sidecars)
    listing.others.update(path.suffix.lower() for path in sorted(unpaired))
    return listing


def list_files(
    folder: Path, extensions: Collection[str], ignore: Sequence[str] = (), left_out: Collection[Path] = ()
) -> Listing:
    listing = Listing()
    unwanted = set(map(str, left_out))

    def walk(here: Path, rules: Rules, above: frozenset[Path]) -> None:
        if here.resolve() in above:  # A link back to a folder that is being listed.
            return
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
            rules = _with_rules(rules, here, read_ignore_file(here))
        except OSError as error:
            listing.files[here] = f"the folder cannot be read: {error.strerror}"
            return
        for entry in entries:
            # Names with a dot are macOS's ._ files, rsync's partial files and trash folders.
            if entry.name[0] == "." or entry.name.lower() in SYSTEM_NAMES or entry.path in unwanted:
                continue
            path = Path(entry.path)
            is_folder = os.path.isdir(entry)  # noqa: PTH112 - unlike the methods, False for a loop of links.
            if _is_ignored(path, is_folder, rules):
                continue
            if is_folder:
                walk(path, rules, above | {here.resolve()})
            elif path.suffix.lower() not in extensions:
                listing.others[path.suffix.lower()] += 1
            else:
                listing.files[path] = None if path.is_file() else "not a regular file, or a broken link"

    walk(folder, _with_rules((), folder, ignore), frozenset())
    return listing


def require_files(listing: Listing, folder: Path, kind: str) -> dict[Path, str | None]:
    if folder in listing.files:
        raise NoVideosError(f"The {kind} folder {folder} cannot be read.")
    if not listing.files:
        others = f", only {describe_others(listing.others)}" if listing.others else ""
        raise NoVideosError(f"The {kind} folder {folder} holds no {kind}{others}.")
    return listing.files


def describe_others(others: dict[str, int]) -> str:
    tallies = Counter(others).most_common()
    return ", ".join(f"{number:,} {extension or 'with no extension'}" for extension, number in tallies)


def read_ignore_file(folder: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return (folder / IGNORE_FILE).read_text("utf-8-sig", "surrogateescape").splitlines()
    return []


def pattern_for(path: str) -> str:
    """The gitignore pattern that matches this path alone."""
    return "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path).replace("\n", "?")


def still_growing(paths: Iterable[Path]) -> set[Path]:
    """The files that are being written to. Only those touched a moment ago are watched."""
    now = time.time()
    watched = {}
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


def _with_rules(rules: Rules, folder: Path, patterns: Sequence[str]) -> Rules:
    if not patterns:
        return rules
    from pathspec import GitIgnoreSpec

    try:
        return [*rules, (folder, GitIgnoreSpec.from_lines(patterns))]
    except ValueError as error:
        raise MomentlabError(f"An ignore pattern for {folder} cannot be read: {error}.") from None


def _is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    """As in Git, the nearest pattern that matches decides."""
    for folder, patterns in reversed(rules):
        verdict = patterns.check_file(f"{path.relative_to(folder)}{'/' if is_folder else ''}").include
        if verdict is not None:
            return verdict
    return False
