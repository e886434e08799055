"""Stored tables, read back as the things that models work on."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from momentlab.metrics.tracks import TRACK_COLUMNS
from momentlab.models.backbones.detectors import Detection
from momentlab.models.backbones.image_text import ImageText, load_image_text
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.labelling.tracking import Tube
from momentlab.models.timeline import Timeline
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import Row, open_table, read_notes, read_rows, read_table, vectors_of


def read_pictures(path: Path, frames: Iterable[int] | None = None) -> Iterator[Image.Image]:
    """The numbered pictures of a part of `frames`, or all. A row group at a time is held in memory."""
    with open_table(path) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        firsts = np.cumsum([0, *sizes])
        wanted = range(firsts[-1]) if frames is None else frames
        for group, numbers in groupby(wanted, key=lambda frame: bisect_right(firsts, frame) - 1):
            column = file.read_row_group(group, ["picture"], use_threads=False)["picture"]
            yield from (Image.open(io.BytesIO(column[number - firsts[group]].as_py())) for number in numbers)


def pictures_at(path: Path, seconds: np.ndarray) -> Iterator[Image.Image]:
    ends = read_table(path, ["end_seconds"])["end_seconds"].to_numpy()
    return read_pictures(path, np.searchsorted(ends, seconds, "right").clip(max=len(ends) - 1).tolist())


def pictures_in(frames: Path) -> Callable[[np.ndarray], Iterator[Image.Image]] | None:
    """None for a video that is known by its features alone."""
    return partial(pictures_at, frames) if read_notes(frames)["frames"] else None


def read_timeline(embeddings: Path, frames: Path | None = None, name: str = "") -> Timeline:
    table = read_table(embeddings, ["end_seconds", "embedding"])
    edges = np.r_[0, table["end_seconds"].to_numpy()]
    return Timeline(vectors_of(table["embedding"]), edges, pictures_in(frames) if frames else None, name)


def read_tubes(path: Path) -> list[Tube]:
    tubes: dict[int, Tube] = {}
    for row in read_rows(path):
        tube = tubes.setdefault(row["tube_id"], Tube(row["tube_id"], row["label"]))
        box = tuple(row[side] for side in TRACK_COLUMNS[1:])
        tube.boxes[row["frame"]] = Detection(row["label"], row["score"], box)
        if row["embedding"]:
            tube.crop_embeddings[row["frame"]] = np.array(row["embedding"], np.float32)
    return list(tubes.values())


def read_detections(path: Path | None) -> dict[int, list[Detection]]:
    """What was found in each frame that the detector saw. There is no file when it is off."""
    found: dict[int, list[Detection]] = {}
    for row in read_rows(path) if path else []:
        in_frame = found.setdefault(row["frame"], [])
        if row["label"]:
            box = tuple(row[side] for side in TRACK_COLUMNS[1:])
            in_frame.append(Detection(row["label"], row["score"], box))
    return found


def detector_labels(results: Results) -> list[str]:
    """All that the detector can name. Nothing, if it is off or had no pictures."""
    notes = map(read_notes, results.parts("detections").values())
    return next((about["labels"] for about in notes if about), [])


def read_grouped(path: Path, column: str) -> dict[int, list[Row]]:
    groups = defaultdict(list)
    for row in read_rows(path):
        groups[row[column]].append(row)
    return groups


def encoder_of(results: Results, layout: Layout) -> ImageText:
    """The model that made the stored embeddings, whatever `params.yaml` says by now."""
    notes = read_notes(results.header("embeddings"))
    return load_image_text(Pretrained.from_record(notes["model"], layout), notes.get("precision", "half"))


def matches_text(results: Results) -> bool:
    """Whether sentences can be embedded in the same space as the stored embeddings."""
    return read_notes(results.header("embeddings")).get("imported", {}).get("match_embed_model", True)


def seed_for(seed: int, video_id: str, part: int = 0) -> int:
    """A seed from the video's content, so that its results depend on neither its name nor its neighbours."""
    return int(np.random.SeedSequence([seed, int(video_id, 16), part]).generate_state(1)[0])
