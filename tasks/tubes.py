"""tubes: the detector's boxes in every sampled frame, linked from one to the next."""

from collections.abc import Iterator, Sequence

import numpy as np

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.library.stored import encoder_of, matches_text
from momentlab.metrics.tracks import as_records
from momentlab.models.backbones.detectors import load_detector
from momentlab.models.labelling.tracking import Tube, find_tubes
from momentlab.models.timeline import Timeline
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row
from momentlab.tasks.shared.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if "model" not in job.key:
        raise MomentlabError("Tubes are made of a detector's boxes. Set nouns.detector.")
    detector = load_detector(job.model)
    encoder = encoder_of(job.inputs, job.layout) if matches_text(job.inputs) else None
    for slot in progress(slots, "tubes", len(slots), "video"):
        video = job.timeline(slot.video_id)
        tubes = find_tubes(video, detector, job.params.nouns.threshold, encoder)
        slot.write(_rows(tubes, video))


def _rows(tubes: Sequence[Tube], video: Timeline) -> Iterator[Row]:
    for tube in tubes:
        boxes = as_records(tube.track(video, list(tube.boxes)))
        for (step, detection), box in zip(tube.boxes.items(), boxes, strict=True):
            embedding = tube.crop_embeddings.get(step)
            yield box | {
                "tube_id": tube.number,
                "label": tube.label,
                "frame": step,
                "score": round(detection.score, 4),
                "embedding": None if embedding is None else embedding.astype(np.float16),
            }
