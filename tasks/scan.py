"""scan: the pipeline's only window on the outside. It lists the videos and writes each stage's key."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError
from momentlab.formats.tubes import vidor_files
from momentlab.models.pretrained import hub_revision, is_yolo
from momentlab.params import Params
from momentlab.pipeline import KEYED_STAGES, Stage
from momentlab.storage.files import hash_values, read_json, write_json
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.tables import Row, read_rows, write_table
from momentlab.tasks.imported import features_source, with_features
from momentlab.tasks.job import Job
from momentlab.tasks.library import NoVideosError, list_files, name_of, still_growing, videos_folder


def run(job: Job) -> None:
    layout, hashes = job.layout, Hashes(job.layout)
    try:
        keys = {stage.name: key_for(stage, layout, job.params, hashes) for stage in KEYED_STAGES}
        rows = _survey(layout, hashes)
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
    """How the library differs from the last scan. A video is read only if nothing else can tell."""
    listed = read_rows(layout.output("files")) if layout.output("files").exists() else []
    sizes = {row["video"]: row["size_bytes"] for row in listed}
    before, now = (
        {row["video"]: (row.get("video_id"), row["reason"]) for row in rows}
        for rows in (listed, _survey(layout, hashes, sizes))
    )
    tallies = {
        "new": len(now.keys() - before.keys()),
        "changed": sum(now[video] != before[video] for video in now.keys() & before.keys()),
        "removed": len(before.keys() - now.keys()),
    }
    return [f"{count(number, 'video')} {what}" for what, number in tallies.items() if number]


def key_for(stage: Stage, layout: Layout, params: Params, hashes: Hashes) -> dict[str, Any]:
    """What DVC cannot see for itself. Files are hashed here but never parsed."""
    last = read_json(layout.key(stage.name), {})
    key: dict[str, Any] = {"version": stage.version}
    if not stage.is_on(params):
        return key | {"off": True}
    if stage.files and (named := params.get(stage.files)):
        key["files"] = {}
        for name in [named] if isinstance(named, str) else named:
            path = layout.resolve(name)
            # A clone may lack the file, and needs it only if the stage has to run again.
            key["files"][name] = hashes.of(path) if path.is_file() else last.get("files", {}).get(name)
            if key["files"][name] is None:
                raise MomentlabError(f"{stage.files} names {path}, which is not a file.")
            if path.suffix.lower() == ".json" and (boxes := vidor_files(path)):
                key["files"][name] = hash_values(key["files"][name], [*map(hashes.of, boxes)])
    if stage.name == "train" and layout.corrections.exists():
        key["corrections"] = hashes.of(layout.corrections)
    if stage.model and (name := params.get(stage.model)):
        key["model"] = _model(name, layout, hashes, last.get("model", {}))
    for parameter in stage.backbones:
        if params.uses(parameter.partition(".")[0]) and (name := params.get(parameter)):
            record = _model(name, layout, hashes, last.get("models", {}).get(parameter, {}))
            key.setdefault("models", {})[parameter] = record
    return key


def _model(name: str, layout: Layout, hashes: Hashes, last: dict[str, Any]) -> dict[str, Any]:
    if layout.resolve(name).exists():
        return {"name": name, "revision": hashes.of(layout.resolve(name)), "local": True}
    if last.get("name") == name:  # A workspace stays with the revision that it first saw.
        return last
    if is_yolo(name) and Path(name).name != name:
        raise MomentlabError(f"nouns.detector names {layout.resolve(name)}, which is not a file.")
    return {"name": name, "revision": name if is_yolo(name) else hub_revision(name), "local": False}


def _survey(layout: Layout, hashes: Hashes, sizes: Mapping[str, int] | None = None) -> list[Row]:
    """The rows of `files`. Given the last scan's `sizes`, it leaves unread what plainly differs."""
    features = features_source(layout)
    rows = [] if features and not layout.setting("videos") else _videos(videos_folder(layout), hashes, sizes)
    return with_features(rows, features, hashes) if features else rows


def _videos(folder: Path, hashes: Hashes, sizes: Mapping[str, int] | None) -> list[Row]:
    found, rows = list_files(folder), []
    growing = still_growing([path for path in found if not found[path]]) if sizes is None else set()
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
                size = path.stat().st_size
                differs = sizes is not None and sizes.get(row["video"], -1) not in (size, None)
                digest = "unread" if differs else hashes.of(path)
                row |= {"video_id": digest, "file_hash": digest, "size_bytes": size}
            except OSError as error:
                row["reason"] = f"the file cannot be read: {error.strerror}"
        rows.append(row)
    return rows
