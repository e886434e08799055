"""carl: a model of frame features, learnt from the library itself. It is cached by what it learns from."""

from pathlib import Path

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.storage.files import hash_values
from momentlab.storage.store import digest_of
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.train_once import train_once, write_untrained

LEAST_STEPS = 4
PIECE_STEPS = 1000


def run(job: Job) -> None:
    if job.is_off:
        write_untrained(job)
        return
    pieces, digests = _sample(job)
    if not pieces:
        raise MomentlabError(f"CARL needs a video of at least {LEAST_STEPS} sampled frames.")

    def train(progress: Path) -> Checkpoint:
        from momentlab.models.carl import model as carl

        say(f"carl: training on {count(sum(map(len, pieces)), 'frame')}")
        trained = carl.train(pieces, job.params.carl, job.backbones.get("carl.image_model"), progress)
        about = {"curves": [], "backbones": job.key.get("models", {})}
        return Checkpoint(about | trained.about, trained.weights)

    train_once(job, hash_values(job.fingerprint, digests), train)


def _sample(job: Job) -> tuple[list[Timeline], list[str]]:
    """Pieces of videos, up to `carl.most_frames` in all, and the hashes of those videos' embeddings."""
    pieces = []
    digests = []
    room = job.params.carl.most_frames
    # Ids are hashes, so this is a random sample, and a large library's seldom changes as it grows.
    for video_id, path in job.parts("embeddings").items():
        video = job.timeline(video_id)
        for first in range(0, min(len(video), room) - LEAST_STEPS + 1, PIECE_STEPS):
            pieces.append(video.part(first, first + PIECE_STEPS))
        digests.append(digest_of(path.name))
        room -= len(video)
        if room < LEAST_STEPS:
            break
    return pieces, digests
