"""detections: the things that an object detector finds in a few frames of each event."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import ImageOps

from momentlab.console import progress, say
from momentlab.metrics.tracks import as_records
from momentlab.models.backbones.detectors import Detection, Detector, load_detector
from momentlab.models.timeline import Timeline
from momentlab.params import Nouns
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.shared.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if not any(job.timeline(slot.video_id).pictures for slot in slots):
        say("detections: the detector needs frames, and there are only features. Give them with --videos.")
    for slot in progress(slots, "detections", len(slots), "video"):
        video = job.timeline(slot.video_id)
        events = read_rows(job.parts("events")[slot.video_id])
        with slot.writer() as writer:
            if video.pictures:
                detector = load_detector(job.model)
                found = detect(detector, video, events, job.params.nouns)
                writer.add_rows(row | {"video_id": slot.video_id} for row in _rows(found, video))
                writer.note({"labels": detector.labels})


def detect(
    detector: Detector, video: Timeline, events: Sequence[Row], params: Nouns
) -> dict[int, list[Detection]]:
    steps = sorted(frames_to_detect(video, events, params.frames_per_event))
    side = params.long_side
    pictures = (
        ImageOps.contain(picture, (side, side)) if max(picture.size) > side else picture
        for picture in video.stream(video.middles[steps])
    )
    return dict(zip(steps, detector.detect(pictures, params.threshold), strict=True))


def frames_to_detect(video: Timeline, events: Sequence[Row], per_event: int) -> set[int]:
    """Evenly spaced frames of each atomic event. Other events share them, or else get one."""
    frames: set[int] = set()
    for event in sorted(events, key=lambda event: event["kind"] != "atomic"):
        steps = video.steps_of(event["start_seconds"], event["end_seconds"])
        wanted = per_event
        if event["kind"] != "atomic":
            wanted = 1 if frames.isdisjoint(range(steps.start, steps.stop)) else 0
        length = steps.stop - steps.start
        frames.update(steps.start + int(length * (number + 0.5) / wanted) for number in range(wanted))
    return frames


def _rows(found: dict[int, list[Detection]], video: Timeline) -> Iterator[Row]:
    for frame, detections in found.items():
        if not detections:  # That nothing was found is evidence too.
            yield {"frame": frame, "time_seconds": video.middles[frame]}
        for detection in detections:
            [box] = as_records(np.array([[video.middles[frame], *detection.box]]))
            yield box | {"frame": frame, "label": detection.label, "score": round(detection.score, 4)}
