"""carl_features: CARL's vector for every sampled frame."""

from collections.abc import Sequence

from momentlab.console import progress
from momentlab.models.carl import Encoder
from momentlab.models.checkpoints import Checkpoint
from momentlab.storage.store import Slot
from momentlab.storage.tables import SCHEMAS, read_table, vectors_column
from momentlab.tasks.inputs import read_timeline
from momentlab.tasks.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    encode = Encoder(Checkpoint.load(job.inputs.file("carl"), job.layout))
    embeddings, frames = job.inputs.parts("embeddings"), job.inputs.parts("frames")
    for slot in progress(slots, "carl_features", len(slots), "video"):
        times = read_table(embeddings[slot.video_id], SCHEMAS["embeddings"].names[:-1])
        features = encode(read_timeline(embeddings[slot.video_id], frames[slot.video_id]))
        with slot.writer() as writer:
            writer.add(times.append_column("embedding", vectors_column(features)))
