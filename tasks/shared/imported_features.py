"""The user's own features, which stand in for the videos or go beside them."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.formats.features import ARRAY_EXTENSIONS, BadFeaturesError, hdf5_entries, read_features
from momentlab.formats.names import VideoNames
from momentlab.library.listing import NoVideosError, list_files, name_of, require_files
from momentlab.models.vectors import unit
from momentlab.storage.files import hash_values
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.store import Slot, postponed
from momentlab.storage.tables import Row, read_notes, vectors_column
from momentlab.tasks.shared.job import Job


def features_source(layout: Layout) -> Path | None:
    source = layout.setting_path("features")
    if source and not source.exists():
        raise NoVideosError(f"The features at {source} are missing.")
    return source


def with_features(videos: Sequence[Row], source: Path, hashes: Hashes) -> list[Row]:
    """The `files` table when features are given. A video's id then covers its features too."""
    if source.is_dir():
        found = require_files(list_files(source, ARRAY_EXTENSIONS), source, "features")
        paths = [path for path, reason in found.items() if not reason]
        listed = [_describe_file(path, source, hashes) for path in paths]
    else:
        entries = hdf5_entries(source).items()
        listed = [(name, entry, hash_values(hashes.of(source), entry)) for name, entry in entries]
    rows = {
        row["video"]: row | {"video_id": None, "reason": row["reason"] or "it has no features"}
        for row in videos
    }
    readable = {row["video"]: row for row in videos if row.get("video_id")}
    names = VideoNames(rows)
    for name, entry, digest in listed:
        video = names.find(name) or name
        if rows.get(video, {}).get("features"):
            raise MomentlabError(f"{source} holds two sets of features for {video}. Remove one.")
        row = readable.get(video, {"video": video, "path": None, "video_id": None, "size_bytes": 0})
        rows[video] = row | {
            "video_id": hash_values(row["video_id"], digest),
            "features": os.fsencode(entry),
            "reason": None,
        }
    return sorted(rows.values(), key=lambda row: row["video"])


def _describe_file(path: Path, folder: Path, hashes: Hashes) -> tuple[str, str, str]:
    """The video that it names, its place in the folder, and its hash."""
    return name_of(path.with_suffix(""), folder), str(path.relative_to(folder)), hashes.of(path)


def describe(job: Job, file: Row, slot: Slot) -> None:
    """Stand in for decoding: a `frames` entry with no pictures, which says how long the video is."""
    with slot.writer() as writer:
        try:
            rows, width = _read(job, file).shape
        except BadFeaturesError as reason:
            writer.note({"status": "skipped", "reason": str(reason)})
        except OSError as error:
            writer.note(postponed(error.strerror))
        else:
            seconds = round(rows * job.params.features.seconds_per_row, 6)
            writer.note({"status": "ok", "duration_seconds": seconds, "frames": 0, "feature_width": width})


def fill(job: Job, slots: Sequence[Slot]) -> None:
    """Stand in for embedding."""
    files = {row["video_id"]: row for row in job.rows("files")}
    step = job.params.features.seconds_per_row
    for slot in progress(slots, "embed", len(slots), "video"):
        file = files[slot.video_id]
        duration = read_notes(job.parts("frames")[slot.video_id])["duration_seconds"]
        try:
            vectors = unit(_read(job, file))
        except BadFeaturesError as reason:
            raise MomentlabError(f"The features of {file['video']} cannot be used: {reason}.") from None
        if abs(len(vectors) * step - duration) > max(2 * step, 0.1 * duration, 2):
            raise MomentlabError(
                f"{file['video']} lasts {duration:.1f} s but has {len(vectors)} rows of {step} s. "
                f"Set features.seconds_per_row, perhaps to {duration / len(vectors):.3g}."
            )
        starts = np.arange(min(len(vectors), np.ceil(duration / step - 1e-6))) * step
        times = {"time_seconds": starts, "start_seconds": starts, "end_seconds": np.r_[starts[1:], duration]}
        numbers = {"video_id": [slot.video_id] * len(starts), "frame": np.arange(len(starts))}
        with slot.writer() as writer:
            writer.add(pa.table(numbers | times | {"embedding": vectors_column(vectors[: len(starts)])}))


def common_width(job: Job) -> int:
    """The width of the features, which must be the same for every video."""
    usable = job.inputs.parts("frames")
    widths = {}
    for file in job.rows("files"):
        if file["video_id"] in usable:
            known = read_notes(usable[file["video_id"]]).get("feature_width")
            widths[known or _read(job, file).shape[1]] = file["video"]
    if len(widths) > 1:
        raise MomentlabError(
            "The features differ in width: " + ", ".join(f"{v} has {w}" for w, v in widths.items()) + "."
        )
    return next(iter(widths))


def _read(job: Job, file: Row) -> np.ndarray:
    if (source := features_source(job.layout)) is None:
        raise MomentlabError("This workspace was made from features. Say where they are with --features.")
    return read_features(source, os.fsdecode(file["features"]))
