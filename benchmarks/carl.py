"""The small CARL on JHMDB's golf, swing_baseball and shoot_ball, beside its frozen ResNet and plain contrast.

Test clips come from source videos that training never saw, and are cropped and re-timed unevenly.
Any order-keeping guess has a tau of 1, the clock's included. So each test clip is also matched with
a recoloured, reframed and otherwise re-timed copy of itself, where the right answer is known.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import frames_of, path_arguments, show, split_clips, timeline_of
from scipy.spatial.distance import cdist

from momentlab.metrics.phases import kendalls_tau
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.models.carl import model as carl
from momentlab.models.carl.network import PooledResNet
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.params import Carl

ACTIONS = ("golf", "swing_baseball", "shoot_ball")
STEPS = 16
OPTIONS = Carl(mode="frames")
TRAINED = {
    "plain contrast": Carl(mode="frames", loss="plain"),
    "CARL": Carl(mode="frames", loss="sequence"),
}

Encoder = Callable[[np.ndarray], np.ndarray]  # From a clip's ResNet vectors to its features.

UNTRAINED: dict[str, Encoder] = {
    "the clock alone": lambda _: np.arange(STEPS)[:, None],
    "frozen ResNet-50": unit,
    "the same, less each clip's mean": lambda vectors: unit(vectors - vectors.mean(axis=0)),
}


class View(NamedTuple):
    frame_numbers: np.ndarray
    vectors: np.ndarray  # The ResNet's, for those frames.


class ViewPair(NamedTuple):
    plain: View
    augmented: View


def retimed(length: int, generator: np.random.Generator) -> np.ndarray:
    """Frame numbers. Up to a quarter is cut from each end, and the pace changes up to fivefold."""
    paces = generator.uniform(0.2, 1, 3).repeat((STEPS - 1) // 3)
    elapsed = np.r_[0, np.cumsum(paces)]
    start = generator.uniform(0, 0.25)
    end = generator.uniform(0.75, 1)
    shares = start + (end - start) * elapsed / elapsed[-1]
    return np.round(shares * (length - 1)).astype(int)


def two_views(clip: Path, backbone: PooledResNet, generator: np.random.Generator) -> ViewPair:
    video = timeline_of(frames_of(clip))

    def view(augmentation_seed: int | None) -> View:
        frame_numbers = retimed(len(video), generator)
        vectors = carl.frame_vectors(backbone, video, carl.SIZES["small"].pixels, augmentation_seed)
        return View(frame_numbers, vectors[frame_numbers])

    seed = int(generator.integers(99))
    return ViewPair(plain=view(None), augmented=view(seed))


def train_encoders(videos: list[Timeline], resnet: Pretrained) -> dict[str, Encoder]:
    variants = carl.augmented_vectors(videos, OPTIONS, resnet)  # The slow part, so the losses share it.
    encoders: dict[str, Encoder] = {}
    for name, options in TRAINED.items():
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = carl.train(videos, options, resnet, Path(folder, "resume"), variants)
            encoders[name] = carl.Encoder(checkpoint).in_context
    return encoders


def frames_off(encode: Encoder, pair: ViewPair) -> float:
    """How far a frame's nearest neighbour in the other view is from the frame itself, on average."""
    distances = cdist(encode(pair.plain.vectors), encode(pair.augmented.vectors))
    matched = pair.augmented.frame_numbers[distances.argmin(axis=1)]
    return np.abs(pair.plain.frame_numbers - matched).mean()


def score(encode: Encoder, pairs_by_action: list[list[ViewPair]]) -> list[float]:
    """Each action's tau, their mean, and the mean of `frames_off`."""
    taus = []
    errors = []
    for pairs in pairs_by_action:
        taus.append(kendalls_tau([encode(pair.plain.vectors) for pair in pairs]))
        errors += [frames_off(encode, pair) for pair in pairs]
    return [*taus, float(np.mean(taus)), float(np.mean(errors))]


def main(jhmdb: Path) -> None:
    generator = np.random.default_rng(0)
    resnet = Pretrained(OPTIONS.image_model, hub_revision(OPTIONS.image_model))
    backbone = carl.load_backbone(OPTIONS, resnet)
    assert backbone is not None

    videos = []
    pairs_by_action = []
    for action in ACTIONS:
        split = split_clips(jhmdb / "videos" / action)
        videos += [timeline_of(frames_of(clip)) for clip in split.train]
        pairs_by_action.append([two_views(clip, backbone, generator) for clip in split.test])

    encoders = UNTRAINED | train_encoders(videos, resnet)
    rows = [[name, *score(encode, pairs_by_action)] for name, encode in encoders.items()]
    test_count = sum(len(pairs) for pairs in pairs_by_action)
    print(f"{len(videos)} clips to train on, {test_count} to test")
    show(["", *ACTIONS, "mean tau", "frames off, own copy"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "jhmdb"))
