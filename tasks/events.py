"""events: candidate spans. A long video is cut into windows, which keeps events short and the cost linear."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from momentlab.console import progress
from momentlab.library.stored import seed_for
from momentlab.models.labelling.proposals import Event, change_events, psvl_events, random_events
from momentlab.models.labelling.stills import StillRuns
from momentlab.models.timeline import Timeline
from momentlab.params import Events
from momentlab.plugins.labelling import propose_spans
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row
from momentlab.tasks.shared.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    params = job.params.events
    features = "carl_features" if params.features == "carl" else "embeddings"
    for slot in progress(slots, "events", len(slots), "video"):
        video = job.timeline(slot.video_id, features)
        if job.has_plugin:
            events = _in_windows(propose_spans(job.plugin, video), video, params.window_seconds)
        else:
            events = propose(video, params, slot.video_id)
        slot.write(event | {"event_id": number} for number, event in enumerate(events))


def propose(video: Timeline, params: Events, video_id: str) -> Iterator[Row]:
    runs = (
        StillRuns.of_pictures(video.stream(video.middles))
        if video.pictures
        else StillRuns.of_vectors(video.vectors)
    )
    for window_id, (first, stop) in enumerate(_windows(video, runs, params.window_seconds)):
        if runs.is_one_still(first, stop):
            events = [Event(video.edges[first], video.edges[stop], "atomic")]
        else:
            events = _events(video.part(first, stop), params, seed_for(params.seed, video_id, window_id))
        kinds: dict[tuple[float, float], str] = {}
        for event in events:
            kinds.setdefault(runs.uncut(event.start_seconds, event.end_seconds, video.edges), event.kind)
        for (start, end), kind in kinds.items():
            yield {"window_id": window_id, "start_seconds": start, "end_seconds": end, "kind": kind}


def _in_windows(
    spans: Sequence[tuple[float, float]], video: Timeline, window_seconds: float
) -> Iterator[Row]:
    """A plug-in's spans, in order of time, each in the window where it starts."""
    windows = math.ceil(video.duration_seconds / window_seconds)
    groups = groupby(spans, key=lambda span: int(windows * span[0] / video.duration_seconds))
    for window_id, (_, group) in enumerate(groups):
        for start, end in group:
            yield {"window_id": window_id, "start_seconds": start, "end_seconds": end, "kind": "atomic"}


def _windows(video: Timeline, runs: StillRuns, window_seconds: float) -> Iterator[tuple[int, int]]:
    steps_in_window = window_seconds * len(video) / video.duration_seconds
    for first, stop in runs.stretches(steps_in_window / 2):
        seconds = video.edges[stop] - video.edges[first]
        windows = min(stop - first, math.ceil(seconds / window_seconds))
        borders = np.linspace(first, stop, windows + 1).round()
        yield from pairwise(np.unique(runs.nearest_bounds(borders)).tolist())


def _events(window: Timeline, params: Events, seed: int) -> list[Event]:
    match params.method:
        case "psvl":
            return psvl_events(window, params.atomic, seed)
        case "random":
            return random_events(window, params.atomic, seed)
    return change_events(window, params.atomic)
