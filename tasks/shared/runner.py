"""Runs one stage. This is all that DVC, Prefect and Ray call."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.stages import OUTPUTS
from momentlab.storage.files import UNFINISHED, hash_file, hash_values, remove
from momentlab.storage.outcomes import record_outcome
from momentlab.storage.results import Snapshot
from momentlab.storage.store import Slot, Store, digest_of
from momentlab.tasks.shared.job import Job


def run_stage(job: Job) -> None:
    _remove_leftovers(job)
    if not job.stage.per_video:
        _module(job).run(job)
        record_outcome(job.layout, job.stage.name)
    elif job.is_off:
        _store(job).assemble([], {})
    else:
        slots, missing = plan(job)
        fill(job, missing)
        _assemble(job, slots)
        record_outcome(job.layout, job.stage.name, videos=len(slots), computed=len(missing))
        say(
            f"{job.stage.name}: {count(len(missing), 'video')} computed, {len(slots) - len(missing):,} reused"
        )


def plan(job: Job) -> tuple[list[Slot], list[Slot]]:
    """A per-video stage's slots in the store, and those of them that have to be computed."""
    store = _store(job)
    slots = [store.slot(video_id, key) for video_id, key in _keys(job).items()]
    store.plan(slots)
    with suppress(MomentlabError):  # There is no earlier output, or it has not been pulled.
        store.adopt(Snapshot.latest(job.layout).folder(job.stage.main_output))
    if job.force:
        store.forget(slots)
    return slots, store.missing(slots)


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if slots:
        _module(job).fill(job, slots)


def finished_parts(job: Job) -> list[Path]:
    """The files of the videos that a per-video stage has already done, as it is set up now."""
    store = _store(job)
    slots = {store.slot(video_id, key) for video_id, key in _keys(job).items()}
    return sorted(store.files(slots.difference(store.missing(slots))).values())


def _remove_leftovers(job: Job) -> None:
    """What a process that was killed left half-written."""
    for folder in (job.layout.data, job.layout.store / job.stage.main_output):
        for leftover in folder.glob(f"*{UNFINISHED}"):
            remove(leftover)


def _keys(job: Job) -> dict[str, str]:
    """For each video, a hash of all that its result depends on."""
    tables = [job.inputs.parts(name) for name in job.stage.inputs if OUTPUTS[name].per_video]
    if not tables:  # It reads the videos themselves, and an id is their hash.
        return dict.fromkeys(sorted(job.names), job.fingerprint)
    shared = [hash_file(job.inputs.header(name)) for name in job.stage.inputs]
    keys = {}
    for video_id in tables[0]:
        own = [digest_of(parts[video_id].name) for parts in tables if parts]
        if job.has_plugin:  # The user's code is told the name, and may go by it.
            own.append(job.names[video_id])
        keys[video_id] = hash_values(job.fingerprint, shared, own)
    return keys


def _assemble(job: Job, slots: Sequence[Slot]) -> None:
    module = _module(job)
    parts = _store(job).files(slots)
    if hasattr(module, "finish"):
        parts = module.finish(job, parts)
    notes = module.notes(job) if hasattr(module, "notes") else {}
    _store(job).assemble(parts.values(), notes)


def _store(job: Job) -> Store:
    return Store(job.layout, job.stage.main_output)


def _module(job: Job) -> ModuleType:
    return import_module(f"momentlab.tasks.{job.stage.name}")
