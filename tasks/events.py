"""events: candidate spans. A long video is cut into windows, which keeps events short and the cost linear."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from momentlab.console import progress
from momentlab.models.proposals import change_events, psvl_events, random_events
from momentlab.models.timeline import Timeline
from momentlab.params import Events
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row
from momentlab.tasks.inputs import read_timeline, seed_for
from momentlab.tasks.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    embeddings = job.inputs.parts("carl_features" if job.params.events.features == "carl" else "embeddings")
    for slot in progress(slots, "events", len(slots), "video"):
        events = propose(read_timeline(embeddings[slot.video_id]), job.params.events, slot.video_id)
        slot.write(event | {"event_id": number} for number, event in enumerate(events))


def propose(video: Timeline, params: Events, video_id: str) -> Iterator[Row]:
    windows = min(len(video), math.ceil(video.duration_seconds / params.window_seconds))
    for window_id, (first, stop) in enumerate(
        pairwise(np.linspace(0, len(video), windows + 1).round().astype(int))
    ):
        window, seed = video.part(first, stop), seed_for(params.seed, video_id, window_id)
        match params.method:
            case "changes":
                events = change_events(window, params.atomic)
            case "psvl":
                events = psvl_events(window, params.atomic, seed)
            case "random":
                events = random_events(window, params.atomic, seed)
        yield from (event._asdict() | {"window_id": window_id} for event in events)
