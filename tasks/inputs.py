"""Stored tables, read back as the things that models work on."""

import io
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from momentlab.models.image_text import ImageText, load_image_text
from momentlab.models.pretrained import Pretrained
from momentlab.models.timeline import Timeline
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import Row, open_table, read_notes, read_rows, read_table, vectors_of


def read_pictures(path: Path, frames: Container[int] | None = None) -> Iterator[Image.Image]:
    with open_table(path) as file:
        for group in range(file.num_row_groups):
            for row in file.read_row_group(group, ["frame", "picture"], use_threads=False).to_pylist():
                if frames is None or row["frame"] in frames:
                    yield Image.open(io.BytesIO(row["picture"]))


def read_timeline(path: Path) -> Timeline:
    table = read_table(path, ["end_seconds", "embedding"])
    return Timeline(
        vectors_of(table["embedding"]).astype(np.float32), np.r_[0, table["end_seconds"].to_numpy()]
    )


def read_grouped(path: Path, column: str) -> dict[int, list[Row]]:
    groups = defaultdict(list)
    for row in read_rows(path):
        groups[row[column]].append(row)
    return groups


def encoder_of(results: Results, layout: Layout) -> ImageText:
    """The model that made the stored embeddings, whatever `params.yaml` says by now."""
    return load_image_text(Pretrained.from_record(read_notes(results.header("embeddings"))["model"], layout))


def seed_for(seed: int, video_id: str, part: int = 0) -> int:
    """A seed from the video's content, so that its results depend on neither its name nor its neighbours."""
    return int(np.random.SeedSequence([seed, int(video_id, 16), part]).generate_state(1)[0])
