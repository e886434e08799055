"""Runs one stage. This is all that DVC, Prefect and Ray call."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.storage.files import UNFINISHED, hash_file, hash_values, remove
from momentlab.storage.layout import HEADER, PER_VIDEO_TABLES
from momentlab.storage.results import Snapshot
from momentlab.storage.store import Slot, Store, digest_of
from momentlab.tasks.job import Job


def run_stage(job: Job) -> None:
    for folder in (job.output("files").parent, job.layout.store / job.stage.outputs[0]):
        for leftover in folder.glob(f"*{UNFINISHED}"):  # Of a process that was killed.
            remove(leftover)
    if job.stage.per_video and job.is_off:
        Store(job.layout, job.stage.outputs[0]).assemble([], {})
    elif job.stage.per_video:
        slots, missing = plan(job)
        fill(job, missing)
        _assemble(job, slots)
        reused = len(slots) - len(missing)
        say(f"{job.stage.name}: {count(len(missing), 'video')} computed, {reused:,} reused")
    else:
        _module(job).run(job)


def plan(job: Job) -> tuple[list[Slot], list[Slot]]:
    """A per-video stage's slots in the store, and those of them that have to be computed."""
    table = job.stage.outputs[0]
    store = Store(job.layout, table)
    slots = [store.slot(video_id, key) for video_id, key in _keys(job).items()]
    store.plan(slots)
    with suppress(MomentlabError):  # There is no earlier output, or it has not been pulled.
        store.adopt(Snapshot.latest(job.layout).folder(table))
    if job.force:
        store.forget(slots)
    return slots, store.missing(slots)


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if slots:
        _module(job).fill(job, slots)


def _keys(job: Job) -> dict[str, str]:
    if job.stage.name == "frames":
        video_ids = sorted({row["video_id"] for row in job.rows("files") if row["video_id"]})
        return dict.fromkeys(video_ids, job.recipe)
    tables = [name for name in job.stage.inputs if name in PER_VIDEO_TABLES]
    parts = [job.inputs.parts(table) for table in tables]
    shared = [
        hash_file(job.inputs.file(name) / HEADER if name in tables else job.inputs.file(name))
        for name in job.stage.inputs
    ]
    return {
        video_id: hash_values(
            job.recipe, shared, [digest_of(files[video_id].name) for files in parts if files]
        )
        for video_id in parts[0]
    }


def _assemble(job: Job, slots: Sequence[Slot]) -> None:
    store, module = Store(job.layout, job.stage.outputs[0]), _module(job)
    files = store.files(slots)
    if job.stage.name == "frames":
        files = module.write_videos(job, files)
    store.assemble(files.values(), module.notes(job) if hasattr(module, "notes") else {})


def _module(job: Job) -> ModuleType:
    return import_module(f"momentlab.tasks.{job.stage.name}")
