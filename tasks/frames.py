"""frames: a few small pictures from each second of each video, and the `videos` table."""

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from momentlab import limits
from momentlab.console import progress, say
from momentlab.errors import MomentlabError, TransientError
from momentlab.storage.hashes import Hashes, signature
from momentlab.storage.processes import identify
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, write_table
from momentlab.tasks import imported
from momentlab.tasks.decoding import Request, decode, postpone, prepare_process, skip
from momentlab.tasks.job import Job
from momentlab.tasks.library import videos_folder


def fill(job: Job, slots: Sequence[Slot]) -> None:
    files = {row["video_id"]: row for row in job.rows("files")}
    for slot in slots:
        if files[slot.video_id]["path"] is None:
            imported.describe(job, files[slot.video_id], slot)
    if with_video := [slot for slot in slots if files[slot.video_id]["path"] is not None]:
        _decode(job, with_video, files)


def _decode(job: Job, slots: Sequence[Slot], files: Mapping[str, Row]) -> None:
    folder, hashes = videos_folder(job.layout), Hashes(job.layout)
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
    with Decoders(workers) as decoders, progress(None, "frames", total_bytes, "B") as bar:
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


def write_videos(job: Job, parts: Mapping[str, Path]) -> dict[str, Path]:
    """Write a row for every file that was found, and return the parts of those that could be read."""
    facts = {video_id: read_notes(path) for video_id, path in parts.items()}
    rows = [file | facts.get(file["video_id"], {"status": "skipped"}) for file in job.rows("files")]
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


class Decoders:
    """Child processes with a pool each, so that one that crashes or hangs takes only its own file with it."""

    def __init__(self, workers: int) -> None:
        self.threads = ThreadPoolExecutor(workers)
        self._idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
        self._stopping = False
        for _ in range(workers):
            self._idle.put(self._start())

    def __enter__(self) -> "Decoders":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():
            child.kill()
        self.threads.shutdown()
        while not self._idle.empty():
            self._idle.get().shutdown()

    def run(self, request: Request) -> bool:
        """Fill the request's slot, or return False if the file changed meanwhile."""
        pool = self._idle.get()
        try:
            for _ in range(2):  # The first death may have had another cause, such as a lack of memory.
                try:
                    return pool.submit(decode, request).result()
                except BrokenProcessPool:
                    if self._stopping:
                        raise
                    pool = self._start()
            return skip(request, f"the decoder crashed, or hung for {limits.DECODER_STALL_SECONDS} s")
        finally:
            self._idle.put(pool)

    @staticmethod
    def _start() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), prepare_process, (identify(os.getpid()),)
        )
