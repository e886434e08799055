"""carl_features: CARL's vector for every sampled frame."""

from collections.abc import Sequence

from momentlab.console import progress
from momentlab.models.carl.model import Encoder
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.storage.store import Slot
from momentlab.storage.tables import read_table, vectors_column
from momentlab.tasks.shared.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    encode = Encoder(Checkpoint.load(job.inputs.file("carl"), job.layout))
    for slot in progress(slots, "carl_features", len(slots), "video"):
        times = read_table(job.parts("embeddings")[slot.video_id]).drop_columns("embedding")
        features = encode(job.timeline(slot.video_id))
        with slot.writer() as writer:
            writer.add(times.append_column("embedding", vectors_column(features)))
