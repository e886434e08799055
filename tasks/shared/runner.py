"""Runs one stage. This is all that DVC, Prefect and Ray call."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from momentlab.console import count, forecasting, say
from momentlab.errors import MomentlabError
from momentlab.stages import OUTPUTS
from momentlab.storage.files import UNFINISHED, hash_file, hash_values, remove
from momentlab.storage.outcomes import record_outcome
from momentlab.storage.results import Snapshot
from momentlab.storage.store import Slot, Store, digest_of
from momentlab.storage.tables import read_rows, write_table
from momentlab.tasks.shared.job import Job


def run_stage(job: Job) -> None:
    name = job.stage.name
    _remove_leftovers(job)
    if not job.stage.per_video:
        with _timed(job):
            _module(job).run(job)
        record_outcome(job.layout, name)
    elif job.is_off:
        _store(job).assemble([], {})
        for output in job.stage.outputs[1:]:
            write_table(job.output(output.name), output.name, [])
    else:
        slots, missing = plan(job)
        with _timed(job, missing):
            fill(job, missing)
        _assemble(job, slots)
        computed = record_outcome(job.layout, name, videos=len(slots), computed=len(missing))
        ahead = f"; {computed - len(missing):,} done ahead of this stage" if computed > len(missing) else ""
        say(f"{name}: {count(computed, 'video')} computed, {len(slots) - computed:,} reused{ahead}")


def slots_of(job: Job) -> list[Slot]:
    store = _store(job)
    return [store.slot(video_id, key) for video_id, key in _keys(job).items()]


def plan(job: Job) -> tuple[list[Slot], list[Slot]]:
    """A per-video stage's slots in the store, and those of them that have to be computed."""
    store = _store(job)
    slots = slots_of(job)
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
    return sorted(_store(job).found(slots_of(job)).values())


@contextmanager
def _timed(job: Job, slots: Sequence[Slot] = ()) -> Iterator[None]:
    """The stage's bar shows the time left in the whole run, and its pace is noted for the next."""
    forecast = job.forecast
    forecast.reach(job.stage.name)
    video_seconds = _video_seconds(job, slots)
    forecast.video_seconds = max(video_seconds, forecast.video_seconds)
    started = time.monotonic()
    with forecasting(job.stage.name, forecast.whole_run):
        yield
    if job.stage.is_on(job.params):
        forecast.observe(job.stage.name, time.monotonic() - started, video_seconds)
        forecast.save()


def _video_seconds(job: Job, slots: Sequence[Slot]) -> float:
    if not slots or job.stage.reads_videos or not job.inputs.has("videos"):
        return 0
    rows = read_rows(job.inputs.file("videos"), ["video_id", "duration_seconds"])
    durations = {row["video_id"]: row["duration_seconds"] for row in rows}
    return sum(durations.get(slot.video_id) or 0 for slot in slots)


def _remove_leftovers(job: Job) -> None:
    """What a process that was killed left half-written."""
    for folder in (job.layout.data, job.layout.store / job.stage.main_output):
        for leftover in folder.glob(f"*{UNFINISHED}"):
            remove(leftover)


def _keys(job: Job) -> dict[str, str]:
    """For each video, a hash of all that its result depends on."""
    if hasattr(module := _module(job), "own_keys"):
        return {video_id: hash_values(job.fingerprint, own) for video_id, own in module.own_keys(job).items()}
    tables = [job.inputs.parts(name) for name in job.stage.inputs if OUTPUTS[name].per_video]
    if not tables:  # It reads the videos themselves, and an id is their hash.
        return dict.fromkeys(sorted(job.names), job.fingerprint)
    shared = [hash_file(job.inputs.header(name)) for name in job.stage.inputs]
    keys = {}
    for video_id in tables[0]:
        own = [digest_of(parts[video_id].name) for parts in tables if video_id in parts]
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
    if hasattr(module, "follow_up"):
        module.follow_up(job)


def _store(job: Job) -> Store:
    return Store(job.layout, job.stage.main_output)


def _module(job: Job) -> ModuleType:
    return import_module(f"momentlab.tasks.{job.stage.name}")
