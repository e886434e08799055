"""captions: what a video-language model says of each video's key frames, if they look new."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any

import numpy as np
from PIL import Image

from momentlab.console import count, progress, say
from momentlab.library.stored import pictures_at
from momentlab.models.backbones.captioner import load_captioner
from momentlab.models.labelling.key_frames import Looks, key_frames
from momentlab.models.labelling.stills import StillRuns
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_rows, read_table
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import finished_parts

TIMES = ["frame", "time_seconds", "start_seconds", "end_seconds"]


@dataclass(frozen=True)
class KeyFrame:
    times: Row
    look: int  # Its number among the library's captioned frames.
    embedding: np.ndarray | None  # None if the look is another frame's.


def fill(job: Job, slots: Sequence[Slot]) -> None:
    looks, captions = _remembered(job)
    # The model reads ahead, so that short videos share its batches.
    videos, ahead = tee((slot, list(_key_frames(job, slot.video_id, looks))) for slot in slots)
    answers = _answers(job, _new_pictures(job, ahead))
    tally = Counter[str]()
    for slot, keys in progress(videos, "captions", len(slots), "video"):
        captions += [next(answers) for key in keys if key.embedding is not None]
        rows = [_row(key, captions[key.look]) for key in keys]
        slot.write(rows)
        tally.update(row["source"] for row in rows)
    if tally:
        say(
            f"captions: {count(tally['model'], 'frame')} captioned; {tally['library']:,} more looked like one"
        )


def notes(job: Job) -> dict[str, Any]:
    return {"model": job.key["model"]}


def _remembered(job: Job) -> tuple[Looks, list[str]]:
    looks = Looks()
    captions = []
    for path in finished_parts(job):
        for row in read_rows(path, ["caption", "embedding"]):
            if row["embedding"]:
                looks.add(np.array(row["embedding"]))
                captions.append(row["caption"])
    return looks, captions


def _key_frames(job: Job, video_id: str, looks: Looks) -> Iterator[KeyFrame]:
    params = job.params.captions
    video = job.timeline(video_id)
    if not video.pictures:
        return
    times = read_table(job.parts("embeddings")[video_id], TIMES)
    is_blank = StillRuns.of_pictures(video.stream(video.middles)).blank_steps
    for step in key_frames(video, ~is_blank, params.every_seconds, params.same_look):
        [row] = times.slice(step, 1).to_pylist()
        vector = video.vectors[step]
        known = looks.find(vector, params.same_look)
        yield KeyFrame(row, looks.add(vector), vector) if known is None else KeyFrame(row, known, None)


def _new_pictures(job: Job, videos: Iterable[tuple[Slot, list[KeyFrame]]]) -> Iterator[Image.Image]:
    for slot, keys in videos:
        new = [key.times for key in keys if key.embedding is not None]
        middles = [(times["start_seconds"] + times["end_seconds"]) / 2 for times in new]
        yield from pictures_at(job.parts("frames")[slot.video_id], np.array(middles)) if new else ()


def _answers(job: Job, pictures: Iterable[Image.Image]) -> Iterator[str]:
    """A generator, so that the model is loaded only if something looks new."""
    for answer in load_captioner(job.model).caption(pictures):
        yield " ".join(answer.split())


def _row(key: KeyFrame, caption: str) -> Row:
    if key.embedding is None:
        return key.times | {"caption": caption, "source": "library"}
    return key.times | {
        "caption": caption,
        "source": "model",
        "embedding": list(key.embedding.astype(np.float16)),
    }
