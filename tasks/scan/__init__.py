"""scan: the pipeline's only window on the outside. It lists the videos and writes each stage's key."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError
from momentlab.library.listing import (
    NoVideosError,
    list_videos,
    name_of,
    require_files,
    still_growing,
    videos_folder,
)
from momentlab.library.sidecars import Sidecar
from momentlab.params import Scan
from momentlab.storage.dvc_cache import DvcCache
from momentlab.storage.files import write_json
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.tables import Row, read_notes, read_rows, write_table
from momentlab.tasks.scan.keys import all_keys, names_hash
from momentlab.tasks.shared.imported_features import features_source, with_features
from momentlab.tasks.shared.job import Job

# For each list, the table whose notes say how many of its videos the system failed to read.
READ_INTO = {"files": "videos", "subtitle_files": "unheard"}


class Survey(NamedTuple):
    files: list[Row]
    subtitle_files: list[Row]


def run(job: Job) -> None:
    layout = job.layout
    hashes = Hashes(layout)
    DvcCache(layout).mark_if_borrowed()
    try:
        keys = all_keys(layout, job.params, hashes, has_videos=True)  # First, as it finds mistakes quickly.
        survey = _survey(layout, job.params.scan, hashes)
        _write_files(layout, survey.files)
        _write(layout, "subtitle_files", survey.subtitle_files)
        hashes.save(forget_unseen=True)
    except NoVideosError as error:
        if not layout.output("files").exists():
            raise
        say(f"warning: {error} The last list of videos is kept.")
        keys = all_keys(layout, job.params, hashes, has_videos=False)
        if not layout.output("subtitle_files").exists():
            write_table(layout.output("subtitle_files"), "subtitle_files", [])
    finally:
        hashes.save()
    for name, key in keys.items():
        if "names" in key:  # The keys were made before the list was.
            key["names"] = names_hash(layout)
        write_json(layout.key(name), key)


def changed_videos(layout: Layout, params: Scan, hashes: Hashes) -> list[str]:
    """How the library differs from the last scan. A video is read only if nothing else can tell."""
    listed = _last_rows(layout, "files")
    sizes = {row["video"]: row["size_bytes"] for row in listed}
    survey = _survey(layout, params, hashes, sizes)
    changes = _differences(listed, survey.files)
    before = {(row["file"], row["file_hash"]) for row in _last_rows(layout, "subtitle_files")}
    now = {(row["file"], row["file_hash"]) for row in survey.subtitle_files}
    if names := {name for name, _ in before ^ now}:
        changes.append(f"{count(len(names), 'subtitle file')} changed")
    if postponed := sum(_notes(layout, table).get("postponed", 0) for table in READ_INTO.values()):
        changes.append(f"{count(postponed, 'video')} to be tried again")
    return changes


def _write_files(layout: Layout, rows: Sequence[Row]) -> None:
    last = _last_rows(layout, "files")
    _write(layout, "files", _with_first_times(rows, last))
    say("; ".join([f"scan: {count(len(rows), 'file')}", *_differences(last, rows)]))


def _write(layout: Layout, table: str, rows: Sequence[Row]) -> None:
    notes = _notes(layout, table)
    if _notes(layout, READ_INTO[table]).get("postponed"):
        # DVC runs a stage again only for a list that it has never seen.
        notes = {"attempt": notes.get("attempt", 0) + 1}
    write_table(layout.output(table), table, rows, notes)


def _with_first_times(rows: Sequence[Row], last: Sequence[Row]) -> list[Row]:
    """Content keeps the time that it had when first seen, so that touching or copying it changes nothing."""
    dated = [row for row in last if row.get("modified_at")]
    by_name = {(row["video"], row["file_hash"]): row["modified_at"] for row in dated}
    by_content = {row["file_hash"]: row["modified_at"] for row in dated}
    timed = []
    for row in rows:
        content = row.get("file_hash")
        first = by_name.get((row["video"], content)) or by_content.get(content)
        timed.append(row | {"modified_at": first} if first else row)
    return timed


def _differences(before: Sequence[Row], after: Sequence[Row]) -> list[str]:
    old = _contents(before)
    new = _contents(after)
    tallies = {
        "new": len(new.keys() - old.keys()),
        "changed": sum(new[video] != old[video] for video in new.keys() & old.keys()),
        "removed": len(old.keys() - new.keys()),
    }
    return [f"{count(number, 'video')} {what}" for what, number in tallies.items() if number]


def _contents(rows: Sequence[Row]) -> dict[str, tuple]:
    return {row["video"]: (row.get("video_id"), row["reason"]) for row in rows}


def _last_rows(layout: Layout, table: str) -> list[Row]:
    with suppress(FileNotFoundError, MomentlabError):  # A damaged list is as good as none.
        return read_rows(layout.output(table))
    return []


def _notes(layout: Layout, table: str) -> Row:
    with suppress(FileNotFoundError, MomentlabError):
        return read_notes(layout.output(table))
    return {}


def _survey(layout: Layout, params: Scan, hashes: Hashes, sizes: Mapping[str, int] | None = None) -> Survey:
    """Given the last scan's `sizes`, it leaves unread what plainly differs."""
    features = features_source(layout)
    rows = []
    sidecars = []
    if layout.setting("videos") or not features:
        folder = videos_folder(layout)
        listing = list_videos(layout, params)
        rows = _describe(require_files(listing, folder, "videos"), folder, hashes, sizes)
        sidecars = [_describe_sidecar(sidecar, folder, hashes) for sidecar in listing.sidecars]
    rows = with_features(rows, features, hashes) if features else rows
    ids = {row["video"]: row.get("video_id") for row in rows}
    return Survey(rows, [row | {"video_id": ids[row["video"]]} for row in sidecars if ids.get(row["video"])])


def _describe_sidecar(sidecar: Sidecar, folder: Path, hashes: Hashes) -> Row:
    file_hash = "unread"  # `speech` will meet the same fault, and tell of it.
    with suppress(OSError):
        file_hash = hashes.of(sidecar.path)
    return {
        "video": name_of(sidecar.video, folder),
        "file": name_of(sidecar.path, folder),
        "path": os.fsencode(sidecar.path.relative_to(folder)),
        "tags": sidecar.tags.encode(errors="replace").decode(),
        "file_hash": file_hash,
    }


def _describe(
    found: Mapping[Path, str | None], folder: Path, hashes: Hashes, sizes: Mapping[str, int] | None
) -> list[Row]:
    growing = still_growing(path for path in found if not found[path]) if sizes is None else set()
    rows = []
    for path, reason in progress(found.items(), "scan", len(found), "file"):
        row: Row = {
            "video": name_of(path, folder),
            "path": os.fsencode(path.relative_to(folder)),
            "reason": reason,
        }
        if path in growing:
            row["reason"] = "the file is still being written; the next run will pick it up"
        elif not reason:
            try:
                status = path.stat()
                size = status.st_size
                differs = sizes is not None and sizes.get(row["video"], -1) not in (size, None)
                digest = "unread" if differs else hashes.of(path)
                row |= {"video_id": digest, "file_hash": digest, "size_bytes": size}
                row["modified_at"] = datetime.fromtimestamp(status.st_mtime, UTC)
            except OSError as error:
                row["reason"] = f"the file cannot be read: {error.strerror}"
        rows.append(row)
    return rows
