"""The small CARL on JHMDB's golf, swing_baseball and shoot_ball, beside its frozen ResNet and plain contrast.

Test clips come from source videos that training never saw, and are cropped and re-timed unevenly.
Any order-keeping guess has a tau of 1, the clock's included. So each test clip is also matched with
a recoloured, reframed and otherwise re-timed copy of itself, where the right answer is known.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import frames_of, paths, show, split_clips
from scipy.spatial.distance import cdist

from momentlab.metrics.phases import kendalls_tau
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.models.carl import model as carl
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.params import Carl

ACTIONS = ("golf", "swing_baseball", "shoot_ball")
STEPS = 16


def timeline(frames: list) -> Timeline:
    return Timeline(np.zeros((len(frames), 1)), np.arange(len(frames) + 1.0), partial(_pictures, frames))


def _pictures(frames: list, seconds: np.ndarray) -> list:
    return [frames[int(second)] for second in seconds]


def retimed(length: int, generator: np.random.Generator) -> np.ndarray:
    """Up to a quarter is cut from each end, and the pace changes up to fivefold along the rest."""
    pace = np.r_[0, np.cumsum(generator.uniform(0.2, 1, 3).repeat((STEPS - 1) // 3))]
    start, end = generator.uniform(0, 0.25), generator.uniform(0.75, 1)
    return np.round((start + (end - start) * pace / pace[-1]) * (length - 1)).astype(int)


def main(jhmdb: Path) -> None:
    generator, options = np.random.default_rng(0), Carl(mode="frames")
    resnet = Pretrained(options.image_model, hub_revision(options.image_model))
    splits = [split_clips(jhmdb / "videos" / action) for action in ACTIONS]
    see = partial(carl.frame_vectors, carl.load_backbone(options, resnet), pixels=carl.SIZES["small"].pixels)
    tests = []  # For each action and clip: the frame numbers and ResNet vectors of its two copies.
    for _, clips in splits:
        tests.append([])
        for video in (timeline(frames_of(clip)) for clip in clips):
            copies = [(retimed(len(video), generator), seed) for seed in (None, int(generator.integers(99)))]
            tests[-1].append([(steps, see(video, seed=seed)[steps]) for steps, seed in copies])

    videos = [timeline(frames_of(clip)) for clips, _ in splits for clip in clips]
    looks = carl.augmented_vectors(videos, options, resnet)
    encoders = {"the clock alone": lambda _: np.arange(STEPS)[:, None], "frozen ResNet-50": unit}
    encoders["the same, less each clip's mean"] = lambda vectors: unit(vectors - vectors.mean(axis=0))
    for name, loss in {"plain contrast": "plain", "CARL": "sequence"}.items():
        with tempfile.TemporaryDirectory() as folder:
            chosen = Carl(mode="frames", loss=loss)
            encoders[name] = carl.Encoder(
                carl.train(videos, chosen, resnet, Path(folder, "resume"), looks)
            ).in_context
    rows = []
    for name, encode in encoders.items():
        taus = [kendalls_tau([encode(copies[0][1]) for copies in clips]) for clips in tests]
        errors = [
            np.abs(a - b[cdist(encode(first), encode(second)).argmin(axis=1)]).mean()
            for clips in tests
            for (a, first), (b, second) in clips
        ]
        rows.append([name, *taus, np.mean(taus), np.mean(errors)])
    print(len(videos), "clips to train on,", sum(map(len, tests)), "to test")
    show(["", *ACTIONS, "mean tau", "frames off, own copy"], rows)


if __name__ == "__main__":
    main(*paths(__doc__, "jhmdb"))
