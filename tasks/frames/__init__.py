"""frames: a few small pictures from each second of each video, and the `videos` table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from momentlab import limits as limits
from momentlab.console import progress, say
from momentlab.errors import MomentlabError, TransientError
from momentlab.library.listing import videos_folder
from momentlab.storage.hashes import Hashes, signature
from momentlab.storage.processes import identify as identify
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, write_table
from momentlab.tasks.frames.decoder_pool import DecoderPool
from momentlab.tasks.frames.decoding import (
    Request,
    postpone,
)
from momentlab.tasks.frames.decoding import decode as decode
from momentlab.tasks.frames.decoding import prepare_process as prepare_process
from momentlab.tasks.frames.decoding import skip as skip
from momentlab.tasks.frames.recording_times import with_recording_times
from momentlab.tasks.shared import imported_features
from momentlab.tasks.shared.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    files = {row["video_id"]: row for row in job.rows("files")}
    for slot in slots:
        if files[slot.video_id]["path"] is None:
            imported_features.describe(job, files[slot.video_id], slot)
    if with_video := [slot for slot in slots if files[slot.video_id]["path"] is not None]:
        _decode(job, with_video, files)


def _decode(job: Job, slots: Sequence[Slot], files: Mapping[str, Row]) -> None:
    folder = videos_folder(job.layout)
    hashes = Hashes(job.layout)
    changed: list[str] = []
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(len(slots), cores)
    # With many files, a decoder's own threads only get in the way.
    threads = 1 if len(slots) > 4 * cores else 0

    def read(slot: Slot) -> int:
        file = files[slot.video_id]
        path = folder / os.fsdecode(file["path"])
        request = Request(path, [], slot, job.params.frames, threads)
        try:
            request = replace(request, signature=signature(path))
            is_as_scanned = hashes.of(path) == file["file_hash"]
        except FileNotFoundError:
            is_done = False
        except OSError as error:
            is_done = postpone(request, error)
        else:
            is_done = is_as_scanned and decoders.run(request)
        if not is_done:
            changed.append(file["video"])
        return file["size_bytes"]

    total_bytes = sum(files[slot.video_id]["size_bytes"] for slot in slots)
    with DecoderPool(workers) as decoders, progress(None, "frames", total_bytes, "B") as bar:
        for size_bytes in decoders.threads.map(read, slots):
            bar.update(size_bytes)
    if changed:
        raise TransientError(
            f"{changed[0]} changed or vanished after the scan. Run again to pick up the change."
        )


def notes(job: Job) -> dict[str, Any]:
    if any(row["features"] for row in job.rows("files")):
        return {"imported": job.params.features.model_dump()}
    return {"per_second": job.params.frames.per_second}


def finish(job: Job, parts: Mapping[str, Path]) -> dict[str, Path]:
    """Write a row for every file that was found, and return the parts of those that could be read."""
    facts = {video_id: read_notes(path) for video_id, path in parts.items()}
    rows = [file | facts.get(file["video_id"], {"status": "skipped"}) for file in job.rows("files")]
    rows = with_recording_times(rows, job)
    troubled = [row for row in rows if row["status"] != "ok"]
    for row in troubled[:10]:
        say(f"frames: {row['video']}: {row['status']}, {row['reason']}")
    if len(troubled) > 10:
        say(f"frames: `momentlab status` lists {len(troubled) - 10:,} more")
    postponed = [parts[video_id] for video_id in parts if facts[video_id].get("retry")]
    for path in postponed:  # A fault of the system says nothing about the file.
        path.unlink()
    if all(row["status"] == "skipped" for row in rows):
        raise MomentlabError(f"None of the videos could be read. {rows[0]['video']}: {rows[0]['reason']}.")
    write_table(job.output("videos"), "videos", rows, {"postponed": len(postponed)} if postponed else {})
    return {video_id: path for video_id, path in parts.items() if facts[video_id]["status"] != "skipped"}
