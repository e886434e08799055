"""scan: the pipeline's only window on the outside. It lists the videos and writes each stage's key."""

import os
from pathlib import Path
from typing import Any

from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError
from momentlab.models.pretrained import hub_revision, is_yolo
from momentlab.params import Params
from momentlab.pipeline import KEYED_STAGES, Stage
from momentlab.storage.files import read_json, write_json
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.tables import Row, read_rows, write_table
from momentlab.tasks.job import Job
from momentlab.tasks.library import NoVideosError, list_videos, name_of, still_growing, videos_folder


def run(job: Job) -> None:
    layout, hashes = job.layout, Hashes(job.layout)
    try:
        keys = {stage.name: key_for(stage, layout, job.params, hashes) for stage in KEYED_STAGES}
        rows = _survey(videos_folder(layout), hashes)
        write_table(layout.output("files"), "files", rows)
        hashes.save(forget_unseen=True)
        say(f"scan: {count(len(rows), 'file')}")
    except NoVideosError as error:
        if not layout.output("files").exists():
            raise
        say(f"warning: {error} The last list of videos is kept.")
    except BaseException:
        hashes.save()  # Hours of hashing should survive a Ctrl-C.
        raise
    for name, key in keys.items():
        write_json(layout.key(name), key)


def changed_videos(layout: Layout, hashes: Hashes) -> list[str]:
    """How the folder differs from the last scan. A video is read only if nothing else can tell."""
    folder = videos_folder(layout)
    listed = read_rows(layout.output("files")) if layout.output("files").exists() else []
    before = {row["video"]: row for row in listed}
    new = changed = 0
    for path, reason in list_videos(folder).items():
        row = before.pop(name_of(path, folder), None)
        if row is None:
            new += 1
        elif reason:
            changed += reason != row["reason"]
        elif row["video_id"]:
            changed += not _is_same(path, row, hashes)
        else:
            changed += os.access(path, os.R_OK)
    tallies = {"new": new, "changed": changed, "removed": len(before)}
    return [f"{count(number, 'video')} {what}" for what, number in tallies.items() if number]


def _is_same(path: Path, row: Row, hashes: Hashes) -> bool:
    try:
        return path.stat().st_size == row["size_bytes"] and hashes.of(path) == row["video_id"]
    except OSError:
        return False


def key_for(stage: Stage, layout: Layout, params: Params, hashes: Hashes) -> dict[str, Any]:
    """What DVC cannot see for itself. Files are hashed here but never parsed."""
    last = read_json(layout.key(stage.name), {})
    key: dict[str, Any] = {"version": stage.version}
    if stage.files and (named := params.get(stage.files)):
        key["files"] = {}
        for name in [named] if isinstance(named, str) else named:
            path = layout.resolve(name)
            # A clone may lack the file, and needs it only if the stage has to run again.
            key["files"][name] = hashes.of(path) if path.is_file() else last.get("files", {}).get(name)
            if key["files"][name] is None:
                raise MomentlabError(f"{stage.files} names {path}, which is not a file.")
    if stage.model and (name := params.get(stage.model)):
        key["model"] = _model(name, layout, hashes, last.get("model", {}))
    return key


def _model(name: str, layout: Layout, hashes: Hashes, last: dict[str, Any]) -> dict[str, Any]:
    if layout.resolve(name).exists():
        return {"name": name, "revision": hashes.of(layout.resolve(name)), "local": True}
    if last.get("name") == name:  # A workspace stays with the revision that it first saw.
        return last
    if is_yolo(name) and Path(name).name != name:
        raise MomentlabError(f"nouns.detector names {layout.resolve(name)}, which is not a file.")
    return {"name": name, "revision": name if is_yolo(name) else hub_revision(name), "local": False}


def _survey(folder: Path, hashes: Hashes) -> list[Row]:
    found = list_videos(folder)
    growing = still_growing([path for path, reason in found.items() if not reason])
    rows = []
    for path, reason in progress(found.items(), "scan", len(found), "file"):
        row = {
            "video": name_of(path, folder),
            "path": os.fsencode(path.relative_to(folder)),
            "reason": reason,
        }
        if path in growing:
            row["reason"] = "the file is still being written; the next run will pick it up"
        elif not reason:
            try:
                row |= {"video_id": hashes.of(path), "size_bytes": path.stat().st_size}
            except OSError as error:
                row["reason"] = f"the file cannot be read: {error.strerror}"
        rows.append(row)
    return rows
