"""embed: a unit vector for every sampled frame."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, tee
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.console import progress
from momentlab.library.stored import read_pictures
from momentlab.models.backbones.frame_skipping import embed_videos
from momentlab.models.backbones.image_text import load_image_text
from momentlab.storage.store import Slot
from momentlab.storage.tables import SCHEMAS, open_table, read_notes, vectors_column
from momentlab.tasks.shared import imported_features
from momentlab.tasks.shared.job import Job

ROWS_IN_GROUP = 4096


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if "imported" in read_notes(job.inputs.header("frames")):
        imported_features.fill(job, slots)
        return
    frames = job.parts("frames")
    total = sum(read_notes(frames[slot.video_id])["frames"] for slot in slots)
    with progress(None, "embed", total, "frame") as bar:
        embed_parts(job, [(slot, frames[slot.video_id]) for slot in slots], lambda _: bar.update())


def embed_parts(job: Job, work: Iterable[tuple[Slot, Path]], on_frame: Callable[[Slot], object]) -> int:
    """Fill each slot from its part of `frames`, and count them. `work` may still be coming."""
    params = job.params.embed
    encoder = load_image_text(job.model, precision_of(job))
    work, ahead = tee(work)
    videos = (read_pictures(part) for _, part in ahead)
    lens_size = encoder.size if params.magnify else None
    vectors = embed_videos(videos, encoder.embed_pictures, lens_size, params.skip_still)
    filled = 0
    for slot, part in work:
        with slot.writer() as writer, open_table(part) as source:
            for times in source.iter_batches(ROWS_IN_GROUP, columns=SCHEMAS["embeddings"].names[:-1]):
                embedded = []
                for vector in islice(vectors, len(times)):
                    embedded.append(vector)
                    on_frame(slot)
                writer.add(times.append_column("embedding", vectors_column(np.stack(embedded))))
        filled += 1
    return filled


def follow_up(job: Job) -> None:
    if job.layout.root == job.layout.home:  # Nobody searches an experiment's copy.
        from momentlab.search.indexing import update_index

        update_index(job.inputs, job.layout)


def notes(job: Job) -> dict[str, Any]:
    """What these embeddings are. A trained model keeps a copy, and is used only where the two agree."""
    about = read_notes(job.inputs.header("frames")) | {"model": job.key["model"]}
    if "imported" in about:
        return about | {"width": imported_features.common_width(job)}
    return about | {"magnify": job.params.embed.magnify, "precision": precision_of(job)}


def precision_of(job: Job) -> str:
    """As `scan` settled it, so that every worker computes the same, with or without a GPU."""
    return job.key.get("precision", "int8")
