"""carl: a model of frame features, learnt from the library itself. It is cached by what it learns from."""

from pathlib import Path

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.models.checkpoints import Checkpoint
from momentlab.storage.files import hash_values
from momentlab.storage.store import digest_of
from momentlab.tasks.inputs import read_timeline
from momentlab.tasks.job import Job
from momentlab.tasks.trained import train_once

LEAST_STEPS, PIECE_STEPS = 4, 1000


def run(job: Job) -> None:
    if job.is_off:
        Checkpoint({"key": None}, {}).save(job.output("carl"))
        return
    from momentlab.models import carl

    params, embeddings, frames = job.params.carl, job.inputs.parts("embeddings"), job.inputs.parts("frames")
    pieces, content, room = [], [], params.most_frames
    # Ids are hashes, so this is a random sample, and a large library's seldom changes as it grows.
    for video_id, path in embeddings.items():
        video = read_timeline(path, frames[video_id])
        for first in range(0, min(len(video), room) - LEAST_STEPS + 1, PIECE_STEPS):
            pieces.append(video.part(first, first + PIECE_STEPS))
        content.append(digest_of(path.name))
        if (room := room - len(video)) < LEAST_STEPS:
            break
    if not pieces:
        raise MomentlabError(f"CARL needs a video of at least {LEAST_STEPS} sampled frames.")

    def train(resume: Path) -> Checkpoint:
        say(f"carl: training on {count(sum(map(len, pieces)), 'frame')}")
        return carl.train(pieces, params, job.backbones.get("carl.image_model"), resume)

    train_once(job, "carl", hash_values(job.recipe, content), train)
