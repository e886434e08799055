"""Embedding each video as soon as it is decoded, which keeps every core busy and lets search start early.

It only fills the store. `embed` finds the work done, and meets again whatever went wrong here.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.stages import STAGES
from momentlab.storage import so_far
from momentlab.storage.outcomes import record_outcome
from momentlab.storage.processes import usable_cores
from momentlab.storage.store import Slot, Store
from momentlab.storage.tables import read_notes, write_table
from momentlab.tasks.embed import embed_parts
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import slots_of


def frames_header(job: Job, notes: Mapping[str, Any]) -> Path:
    """The same bytes as the table's will be, as they go into the keys of `embed`."""
    path = so_far.folder_of(job.layout) / "frames.parquet"
    write_table(path, "frames", [], notes)
    return path


def embed_job(job: Job, header: Path, parts: Iterable[Path]) -> Job:
    """The job of `embed`, if `frames` held only these."""
    folder = so_far.table_of(header, parts)
    return replace(job, stage=STAGES["embed"], given=so_far.SoFar({}, {"frames": folder}))


def embed_alongside(
    job: Job,
    header: Path,
    decoded: Iterable[Sequence[Slot]],
    sizes: Mapping[str, int],
    advance: Callable[[float], object],
) -> None:
    """`advance` is called with the bytes of the videos that are done, a frame's share at a time."""
    frames = Store(job.layout, "frames")
    embeddings = Store(job.layout, "embeddings")
    facts: dict[str, dict[str, Any]] = {}

    def work() -> Iterator[tuple[Slot, Path]]:
        for batch in decoded:
            parts = frames.found(batch)
            facts.update({video_id: read_notes(path) for video_id, path in parts.items()})
            readable = [path for video_id, path in parts.items() if facts[video_id]["status"] != "skipped"]
            missing = embeddings.missing(slots_of(embed_job(job, header, readable)))
            embeddings.plan_more(missing)
            advance(sum(sizes[slot.video_id] for slot in batch) - sum(sizes[one.video_id] for one in missing))
            yield from ((slot, parts[slot.video_id]) for slot in missing)

    total_bytes = sum(sizes.values())
    done_bytes = done_seconds = 0.0
    job.forecast.reach("embed")
    started = time.process_time()  # The decoders are other processes, and do not count.

    def on_frame(slot: Slot) -> None:
        nonlocal done_bytes, done_seconds
        about = facts[slot.video_id]
        size = sizes[slot.video_id] / about["frames"]
        done_bytes += size
        done_seconds += about["duration_seconds"] / about["frames"]
        job.forecast.video_seconds = total_bytes * done_seconds / done_bytes
        job.forecast.observe("embed", (time.process_time() - started) / usable_cores(), done_seconds)
        advance(size)

    with suppress(MomentlabError, OSError):
        computed = embed_parts(embed_job(job, header, []), work(), on_frame)
        record_outcome(job.layout, "embed", videos=computed, computed=computed)
