"""CARL in the pipeline: learning frame features from a library, and computing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.models.blocks import pad
from momentlab.models.carl_network import CarlNetwork, Eye
from momentlab.models.carl_views import draw_views, look
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.device import choose_device
from momentlab.models.distributed import gpu_count
from momentlab.models.precision import run_frozen
from momentlab.models.pretrained import Pretrained
from momentlab.models.recipe import Batch, Recipe
from momentlab.models.timeline import Timeline
from momentlab.models.training import fit
from momentlab.models.vectors import unit
from momentlab.models.weights import learnt_weights, load_weights
from momentlab.params import Carl


@dataclass(frozen=True)
class Size:
    steps: int  # In a view.
    pixels: int
    chunk: int  # The most steps that are read at once.
    recipe: Recipe


_RECIPE = Recipe(
    300, 1, 1e-4, weight_decay=1e-5, max_gradient_norm=10, anneal=True, min_examples_per_process=1
)
SIZES = {
    "small": Size(16, 112, 100, replace(_RECIPE, epochs=60, batch_size=8, learning_rate=5e-4)),
    "paper": Size(240, 224, 1000, _RECIPE),
}
LOOKS = 4  # The small size's ResNet is frozen, and sees each video this many times beforehand.
PICTURES_AT_ONCE = 32


@dataclass(frozen=True)
class Views:
    videos: Sequence[Timeline]
    options: Carl
    looks: Sequence[np.ndarray]  # For each video, its frames' vectors under each look. Empty for pictures.

    def __len__(self) -> int:
        return len(self.videos)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        size, frames, times = SIZES[self.options.size], [], []
        for index in indices:
            for steps in draw_views(len(self.videos[index]), size.steps, self.options.sampler, generator):
                frames.append(self._frames(index, steps, generator))
                times.append(steps.astype(np.float32))
        return dict(zip(("times", "mask"), pad(times), strict=True)) | {"frames": torch.cat(frames)}

    def _frames(self, index: int, steps: np.ndarray, generator: np.random.Generator) -> Tensor:
        video = self.videos[index]
        if not self.looks:
            pictures = video.frames_at(video.middles[steps])
            return look(pictures, SIZES[self.options.size].pixels, int(generator.integers(2**62)))
        vectors = self.looks[index][generator.integers(len(self.looks[index])), steps]
        return torch.from_numpy(vectors).float()


def looks_of(videos: Sequence[Timeline], options: Carl, resnet: Pretrained | None) -> list[np.ndarray]:
    """What the small size learns from: for each video, its frames' vectors as they are and augmented."""
    if not (eye := load_eye(options, resnet)):
        return [video.vectors[None] for video in videos]
    seeds = np.random.default_rng(options.seed).integers(2**62, size=(len(videos), LOOKS - 1)).tolist()
    pixels = SIZES[options.size].pixels
    return [
        np.stack([seen_by(eye, video, pixels, seed) for seed in [None, *own]], dtype=np.float16)
        for video, own in progress(zip(videos, seeds, strict=True), "carl: frames", len(videos), "video")
    ]


def train(
    videos: Sequence[Timeline],
    options: Carl,
    resnet: Pretrained | None,
    resume: Path,
    looks: Sequence[np.ndarray] = (),
) -> Checkpoint:
    size, eye = SIZES[options.size], load_eye(options, resnet) if options.size == "paper" else None
    if not eye and not looks:
        looks = looks_of(videos, options, resnet)
    looks = [*map(_changes, looks)]
    about = {"options": options.model_dump(), "width": eye.width if eye else looks[0].shape[2]}
    torch.manual_seed(options.seed)
    network = _network(about, eye)
    if looks:
        network.scale.fit([every[0] for every in looks])
    views = Views(videos, options, looks)
    batch_size = max(size.recipe.batch_size, gpu_count())
    recipe = replace(size.recipe, epochs=options.epochs or size.recipe.epochs, seed=options.seed)
    curves = fit(network, views, replace(recipe, batch_size=batch_size), resume, "carl")
    return Checkpoint(about | {"curves": curves}, learnt_weights(network), {"carl.image_model": resnet})


class Encoder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        options = Carl(**checkpoint.about["options"])
        self._size, self._eye = (
            SIZES[options.size],
            load_eye(options, checkpoint.backbones.get("carl.image_model")),
        )
        self._network = _network(checkpoint.about, self._eye).eval()
        load_weights(self._network, checkpoint.weights)
        self._network.eye = None  # Pictures go through it a few at a time, before the rest.
        self._network.to(choose_device())

    def __call__(self, video: Timeline) -> np.ndarray:
        """A unit vector for each step."""
        return self.in_context(seen_by(self._eye, video, self._size.pixels) if self._eye else video.vectors)

    @torch.inference_mode()
    def in_context(self, vectors: np.ndarray) -> np.ndarray:
        features, vectors = (
            [],
            vectors if self._eye and self._eye.learns else _changes(vectors).astype(np.float32),
        )
        for chunk in np.array_split(vectors, math.ceil(len(vectors) / self._size.chunk)):
            frames, mask = (part.to(choose_device()) for part in pad([chunk]))
            features.append(self._network.features(frames[0], mask).cpu().numpy())
        return unit(np.concatenate(features))


def load_eye(options: Carl, resnet: Pretrained | None) -> Eye | None:
    if options.mode != "frames" or resnet is None:
        return None
    from transformers import AutoModel

    model = resnet.load(AutoModel, dtype=torch.float32)
    if model.config.model_type != "resnet":
        raise MomentlabError("carl.image_model must be a ResNet.")
    return Eye(model, learns=options.size == "paper")


def seen_by(eye: Eye, video: Timeline, pixels: int, seed: int | None = None) -> np.ndarray:
    parts = np.array_split(video.middles, math.ceil(len(video) / PICTURES_AT_ONCE))
    return np.concatenate([run_frozen(eye, look(video.frames_at(part), pixels, seed)) for part in parts])


def _changes(vectors: np.ndarray) -> np.ndarray:
    """Frozen vectors are mostly the place and its colours, which would drown what happens in it."""
    apart = vectors - vectors.mean(axis=-2, keepdims=True, dtype=np.float32)
    return (apart / (apart.std(axis=(-2, -1), keepdims=True) + 1e-4)).astype(np.float16)


def _network(about: dict, eye: Eye | None) -> CarlNetwork:
    options = Carl(**about["options"])
    return CarlNetwork(
        about["width"], SIZES[options.size].steps, options, eye if eye and eye.learns else None
    )
