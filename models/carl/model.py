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
from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.carl.network import CarlNetwork, PooledResNet
from momentlab.models.carl.views import draw_views, prepare_frames
from momentlab.models.timeline import Timeline
from momentlab.models.training.blocks import pad
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.distributed import gpu_count
from momentlab.models.training.loop import fit
from momentlab.models.training.precision import run_frozen
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.weights import learnt_weights, load_weights
from momentlab.models.vectors import unit
from momentlab.params import Carl


@dataclass(frozen=True)
class Size:
    steps: int  # In a view.
    pixels: int
    chunk: int  # The most steps that are read at once.
    recipe: Recipe


_RECIPE = Recipe(
    epochs=300,
    batch_size=1,
    learning_rate=1e-4,
    weight_decay=1e-5,
    max_gradient_norm=10,
    anneal=True,
    min_examples_per_process=1,
    micro_batch_size=1,
)
_SMALL_RECIPE = replace(_RECIPE, epochs=60, batch_size=8, learning_rate=5e-4, micro_batch_size=None)
SIZES = {
    "small": Size(steps=16, pixels=112, chunk=100, recipe=_SMALL_RECIPE),
    "paper": Size(steps=240, pixels=224, chunk=1000, recipe=_RECIPE),
}
VARIANTS = 4  # The small size's ResNet is frozen, and sees each video this many times beforehand.
PICTURES_AT_ONCE = 32


@dataclass(frozen=True)
class CarlExamples:
    videos: Sequence[Timeline]
    options: Carl
    variants: Sequence[np.ndarray]  # For each video, (variant, step, width). Empty if pictures are read.

    def __len__(self) -> int:
        return len(self.videos)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        view_steps = SIZES[self.options.size].steps
        frames = []
        times = []
        for index in indices:
            for steps in draw_views(len(self.videos[index]), view_steps, self.options.sampler, generator):
                frames.append(self._frames(index, steps, generator))
                times.append(steps.astype(np.float32))
        padded_times, mask = pad(times)
        return {"times": padded_times, "mask": mask, "frames": torch.cat(frames)}

    def _frames(self, index: int, steps: np.ndarray, generator: np.random.Generator) -> Tensor:
        if self.variants:
            variants = self.variants[index]
            chosen = generator.integers(len(variants))
            return torch.from_numpy(variants[chosen, steps]).float()
        video = self.videos[index]
        pictures = video.frames_at(video.middles[steps])
        seed = int(generator.integers(2**62))
        return prepare_frames(pictures, SIZES[self.options.size].pixels, seed)


def augmented_vectors(
    videos: Sequence[Timeline], options: Carl, resnet: Pretrained | None
) -> list[np.ndarray]:
    """What the small size learns from: for each video, its frames' vectors as they are and augmented."""
    backbone = load_backbone(options, resnet)
    if backbone is None:
        return [video.vectors[None] for video in videos]
    pixels = SIZES[options.size].pixels
    generator = np.random.default_rng(options.seed)
    seeds = generator.integers(2**62, size=(len(videos), VARIANTS - 1)).tolist()
    variants = []
    for video, own_seeds in progress(zip(videos, seeds, strict=True), "carl: frames", len(videos), "video"):
        vectors = [frame_vectors(backbone, video, pixels, seed) for seed in [None, *own_seeds]]
        variants.append(np.stack(vectors, dtype=np.float16))
    return variants


def train(
    videos: Sequence[Timeline],
    options: Carl,
    resnet: Pretrained | None,
    resume: Path,
    variants: Sequence[np.ndarray] = (),
) -> Checkpoint:
    """Several runs on the same videos can share the `variants` that `augmented_vectors` gives."""
    backbone = load_backbone(options, resnet) if options.size == "paper" else None
    if not backbone and not variants:
        variants = augmented_vectors(videos, options, resnet)
    variants = [_standardise_per_video(vectors) for vectors in variants]
    width = backbone.width if backbone else variants[0].shape[2]
    about = {"options": options.model_dump(), "width": width}

    torch.manual_seed(options.seed)
    network = _network(about, backbone)
    if variants:
        network.scale.fit([vectors[0] for vectors in variants])
    default = SIZES[options.size].recipe
    recipe = replace(
        default,
        epochs=options.epochs or default.epochs,
        batch_size=max(default.batch_size, gpu_count()),
        seed=options.seed,
    )
    curves = fit(network, CarlExamples(videos, options, variants), recipe, resume, "carl")
    return Checkpoint(about | {"curves": curves}, learnt_weights(network), {"carl.image_model": resnet})


class Encoder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        options = Carl(**checkpoint.about["options"])
        self._size = SIZES[options.size]
        self._backbone = load_backbone(options, checkpoint.backbones.get("carl.image_model"))
        self._network = _network(checkpoint.about, self._backbone).eval()
        load_weights(self._network, checkpoint.weights)
        self._network.eye = None  # Pictures go through the backbone a few at a time, before the rest.
        self._network.to(choose_device())

    def __call__(self, video: Timeline) -> np.ndarray:
        """A unit vector for each step."""
        vectors = frame_vectors(self._backbone, video, self._size.pixels) if self._backbone else video.vectors
        return self.in_context(vectors)

    @torch.inference_mode()
    def in_context(self, vectors: np.ndarray) -> np.ndarray:
        """From the vectors of single frames, (step, width), to CARL's."""
        if not (self._backbone and self._backbone.learns):
            vectors = _standardise_per_video(vectors).astype(np.float32)
        device = choose_device()
        features = []
        for chunk in np.array_split(vectors, math.ceil(len(vectors) / self._size.chunk)):
            frames, mask = pad([chunk])
            encoded = self._network.features(frames[0].to(device), mask.to(device))
            features.append(encoded.cpu().numpy())
        return unit(np.concatenate(features))


def load_backbone(options: Carl, resnet: Pretrained | None) -> PooledResNet | None:
    if options.mode != "frames" or resnet is None:
        return None
    from transformers import AutoModel

    model = resnet.load(AutoModel, dtype=torch.float32)
    if model.config.model_type != "resnet":
        raise MomentlabError("carl.image_model must be a ResNet.")
    return PooledResNet(model, learns=options.size == "paper")


def frame_vectors(
    backbone: PooledResNet, video: Timeline, pixels: int, seed: int | None = None
) -> np.ndarray:
    """The backbone's vector for each step. A `seed` augments the frames."""
    vectors = []
    for seconds in np.array_split(video.middles, math.ceil(len(video) / PICTURES_AT_ONCE)):
        frames = prepare_frames(video.frames_at(seconds), pixels, seed)
        vectors.append(run_frozen(backbone, frames))
    return np.concatenate(vectors)


def _standardise_per_video(vectors: np.ndarray) -> np.ndarray:
    """Frozen vectors are mostly the place and its colours, which would drown what happens in it."""
    centred = vectors - vectors.mean(axis=-2, keepdims=True, dtype=np.float32)
    return (centred / (centred.std(axis=(-2, -1), keepdims=True) + 1e-4)).astype(np.float16)


def _network(about: dict, backbone: PooledResNet | None) -> CarlNetwork:
    options = Carl(**about["options"])
    tuned_backbone = backbone if backbone and backbone.learns else None
    return CarlNetwork(about["width"], SIZES[options.size].steps, options, tuned_backbone)
