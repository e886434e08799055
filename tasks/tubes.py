"""tubes: the detector's boxes in every sampled frame, linked from one to the next."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.metrics.tubes import TRACK_COLUMNS, as_records
from momentlab.models.detectors import Detection, load_detector
from momentlab.models.pretrained import Pretrained
from momentlab.models.timeline import Timeline
from momentlab.models.tubes import Tube, find_tubes
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.inputs import encoder_of, matches_text, read_timeline
from momentlab.tasks.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if "model" not in job.key:
        raise MomentlabError("Tubes are made of a detector's boxes. Set nouns.detector.")
    detector = load_detector(Pretrained.from_record(job.key["model"], job.layout))
    encoder = encoder_of(job.inputs, job.layout) if matches_text(job.inputs) else None
    embeddings, frames = job.inputs.parts("embeddings"), job.inputs.parts("frames")
    for slot in progress(slots, "tubes", len(slots), "video"):
        video = read_timeline(embeddings[slot.video_id], frames[slot.video_id])
        slot.write(_rows(find_tubes(video, detector, job.params.nouns.threshold, encoder), video))


def read_tubes(path: Path) -> list[Tube]:
    tubes: dict[int, Tube] = {}
    for row in read_rows(path):
        tube = tubes.setdefault(row["tube_id"], Tube(row["tube_id"], row["label"]))
        box = tuple(row[side] for side in TRACK_COLUMNS[1:])
        tube.boxes[row["frame"]] = Detection(row["label"], row["score"], box)
        if row["embedding"]:
            tube.looks[row["frame"]] = np.array(row["embedding"], np.float32)
    return list(tubes.values())


def _rows(tubes: Sequence[Tube], video: Timeline) -> Iterator[Row]:
    for tube in tubes:
        for step, box in zip(tube.boxes, as_records(tube.track(video, list(tube.boxes))), strict=True):
            look = tube.looks[step].astype(np.float16) if step in tube.looks else None
            about = {"tube_id": tube.number, "label": tube.label, "frame": step, "embedding": look}
            yield about | box | {"score": round(tube.boxes[step].score, 4)}
