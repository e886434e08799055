"""frames: a few small pictures from each second of each video, and the `videos` table."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from momentlab.console import progress, say
from momentlab.errors import MomentlabError, TransientError
from momentlab.library.listing import videos_folder
from momentlab.storage.hashes import Hashes, signature
from momentlab.storage.processes import usable_cores
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, write_table
from momentlab.tasks.frames.decoding import Request, decode, postpone, skip
from momentlab.tasks.frames.recording_times import with_recording_times
from momentlab.tasks.shared import imported_features
from momentlab.tasks.shared.decoder_pool import CrashError, DecoderPool
from momentlab.tasks.shared.job import Job

MOST_THREADS = 8  # For one file. Each holds a few whole frames.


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
    cores = usable_cores()
    workers = min(len(slots), cores)
    # A few files may be of very different lengths, so each gets more than its share of the cores.
    threads = min(cores, MOST_THREADS, math.ceil(2 * cores / len(slots)))

    def read(slot: Slot) -> Slot:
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
            is_done = is_as_scanned and _decode_apart(request, decoders)
        if not is_done:
            changed.append(file["video"])
        return slot

    sizes = {slot.video_id: files[slot.video_id]["size_bytes"] for slot in slots}
    with DecoderPool(workers) as decoders, progress(None, "frames", sum(sizes.values()), "B") as bar:
        futures = [decoders.threads.submit(read, slot) for slot in slots]
        decoded = _in_batches(futures)
        if job.embeds_too and "imported" not in notes(job):
            from momentlab.tasks.frames.alongside import embed_alongside, frames_header

            embed_alongside(job, frames_header(job, notes(job)), decoded, sizes, bar.update)
        for batch in decoded:
            bar.update(sum(sizes[slot.video_id] for slot in batch))
        for future in futures:
            future.result()
    if changed:
        raise TransientError(
            f"{changed[0]} changed or vanished after the scan. Run again to pick up the change."
        )


def _decode_apart(request: Request, decoders: DecoderPool) -> bool:
    """Fill the request's slot, or return False if the file changed meanwhile."""
    try:
        return decoders.run(decode, request)
    except CrashError as reason:
        return skip(request, str(reason))


def _in_batches(futures: Iterable[Future[Slot]]) -> Iterator[list[Slot]]:
    """In order, and as many at a time as are done."""
    waiting = deque(futures)
    while waiting:
        batch = [waiting.popleft().result()]
        while waiting and waiting[0].done():
            batch.append(waiting.popleft().result())
        yield batch


def rows_of_videos(job: Job, facts: Mapping[str, Row]) -> list[Row]:
    """`facts` are the notes of each video's part."""
    rows = [file | facts.get(file["video_id"], {"status": "skipped"}) for file in job.rows("files")]
    return with_recording_times(rows, job)


def notes(job: Job) -> dict[str, Any]:
    if any(row["features"] for row in job.rows("files")):
        return {"imported": job.params.features.model_dump()}
    return {"per_second": job.params.frames.per_second}


def finish(job: Job, parts: Mapping[str, Path]) -> dict[str, Path]:
    """Write a row for every file that was found, and return the parts of those that could be read."""
    facts = {video_id: read_notes(path) for video_id, path in parts.items()}
    rows = rows_of_videos(job, facts)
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
