"""CG-STVG as a model of the pipeline: its sizes, its batches and its tubes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from momentlab.errors import MomentlabError
from momentlab.metrics.tracks import boxes_at
from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.cg_stvg.encoders import FrozenBackbones, TunedBackbones, collate, frozen_backbones
from momentlab.models.cg_stvg.losses import CgStvgTraining
from momentlab.models.cg_stvg.network import CgStvgNetwork, Shape
from momentlab.models.query import Example, Query, ScoredSpan, suppress_overlaps
from momentlab.models.timeline import Timeline
from momentlab.models.training.blocks import corners
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.distributed import gpu_count
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.training.weights import learnt_weights, load_weights, rename_keys
from momentlab.models.training.windows import longest_moment, subsample, windows_of
from momentlab.params import CgStvg

Backbones = FrozenBackbones | TunedBackbones


@dataclass(frozen=True)
class Size:
    frames: int  # In one pass. A window has twice as many steps.
    pixels: tuple[int, int]
    deviation: float  # Of the Gaussians about the true start and end, in frames.
    shape: Shape
    recipe: Recipe


_RATES = {"senses.appearance.backbone": 2e-5 / 3e-4, "senses.text": 5e-5 / 3e-4, "network.temporal": 1 / 3}
_RECIPE = Recipe(
    epochs=90,
    batch_size=1,
    learning_rate=3e-4,
    weight_decay=1e-4,
    max_gradient_norm=0.1,
    anneal=True,
    min_examples_per_process=1,
)
SIZES = {
    "small": Size(
        frames=16,
        pixels=(320, 256),
        deviation=0.7,
        shape=Shape(width=64, heads=2, hidden=128, layers=2, points=True),
        recipe=replace(_RECIPE, epochs=8, batch_size=8, learning_rate=2e-3),
    ),
    "paper": Size(
        frames=64,
        pixels=(720, 420),
        deviation=2,
        shape=Shape(width=256, heads=8, hidden=2048, layers=6, points=False),
        recipe=replace(_RECIPE, rate_scales=_RATES, ema_decay=0.9998, micro_batch_size=1),
    ),
}
# Few labels get more epochs, until about so many have been seen.
ENOUGH_EXAMPLES = 5000
MOST_EPOCHS = 30
DETR_TO_OURS = {
    "self_attn_layer_norm": "after_attention.norm",
    "final_layer_norm": "after_block.norm",
    "self_attn.q_proj": "attention.query",
    "self_attn.k_proj": "attention.key",
    "self_attn.v_proj": "attention.value",
    "self_attn.o_proj": "attention.output",
    "mlp.fc1": "block.0",
    "mlp.fc2": "block.3",
}


class LabelledClip(NamedTuple):
    frames: dict[str, np.ndarray]
    words: np.ndarray
    boxes: np.ndarray  # The corners of each frame's true box.
    inside: np.ndarray  # Whether each frame is in the true span.


class FoundTube(NamedTuple):
    found: ScoredSpan
    track: np.ndarray  # For the whole window, and not only the span.


@dataclass(frozen=True)
class CgStvgExamples:
    examples: Sequence[Example]
    backbones: Backbones
    size: Size

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        clips = [self._draw_clip(self.examples[index], generator) for index in indices]
        batch = collate([clip.frames for clip in clips], [clip.words for clip in clips])
        low, high = np.hsplit(np.concatenate([clip.boxes for clip in clips]), 2)
        inside = np.concatenate([clip.inside for clip in clips])
        ends = np.array([np.flatnonzero(clip.inside)[[0, -1]] for clip in clips])
        return batch | {
            "boxes": torch.from_numpy(np.c_[(low + high) / 2, high - low]).float(),
            "inside": torch.from_numpy(inside),
            "ends": torch.from_numpy(ends),
        }

    def _draw_clip(self, example: Example, generator: np.random.Generator) -> LabelledClip:
        span = example.spans[0]
        sentence = example.query
        window = example.video.around(span, 2 * self.size.frames, generator)
        if generator.random() < 0.5:
            window = _crop_in_time(window, span, generator)
        steps = subsample(len(window), self.size.frames, generator.random())
        seconds = window.middles[steps]
        moment = window.steps_of(*span)
        inside = (moment.start <= steps) & (steps < moment.stop)
        inside[np.abs(seconds - np.mean(span)).argmin()] = True  # A short span may fall between frames.
        frames = self.backbones.frames(window, steps, sentence)
        boxes = boxes_at(np.asarray(example.track), seconds)
        if "pictures" in frames:
            frames["pictures"], boxes, sentence = augment(frames["pictures"], boxes, sentence, generator)
        return LabelledClip(frames, self.backbones.words(sentence), boxes, inside)


def _crop_in_time(window: Timeline, span: tuple[float, float], generator: np.random.Generator) -> Timeline:
    """A random part of the window that keeps the span."""
    moment = window.steps_of(*span)
    first = int(generator.integers(moment.start + 1))
    stop = int(generator.integers(moment.stop, len(window) + 1))
    return window.part(first, stop)


def augment(
    pictures: np.ndarray, boxes: np.ndarray, sentence: str, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, str]:
    """A crop that keeps every box, scaled back up; and half the time a mirror, for the words too."""
    low = generator.uniform(0, boxes[:, :2].min(axis=0).clip(0, 0.25))
    high = generator.uniform(boxes[:, 2:].max(axis=0).clip(0.75, 1), 1)
    size = (pictures.shape[2], pictures.shape[1])
    crop = (*low * size, *high * size)
    pictures = np.stack([np.asarray(Image.fromarray(picture).resize(size, box=crop)) for picture in pictures])
    boxes = (boxes - np.tile(low, 2)) / np.tile(high - low, 2)
    if generator.random() < 0.5:
        return pictures, boxes, sentence
    left, top, right, bottom = boxes.T
    mirrored_boxes = np.c_[1 - right, top, 1 - left, bottom]
    opposite = {"left": "right", "right": "left"}
    mirrored_sentence = re.sub(r"\b(?:left|right)\b", lambda match: opposite[match[0]], sentence.lower())
    return pictures[:, :, ::-1], mirrored_boxes, mirrored_sentence


def train(run: TrainingRun) -> Checkpoint:
    if any(example.track is None for example in run.examples):
        raise MomentlabError(
            "cg_stvg learns from boxes. Give train.annotations in HC-STVG's form, or in VidSTG's with "
            "VidOR's files in a folder `vidor` beside it."
        )
    options = run.params.cg_stvg
    size = SIZES[options.size]
    epochs = max(size.recipe.epochs, min(MOST_EPOCHS, ENOUGH_EXAMPLES // len(run.examples)))
    batch_size = max(size.recipe.batch_size, gpu_count())
    recipe = run.recipe(replace(size.recipe, epochs=epochs, batch_size=batch_size))
    torch.manual_seed(recipe.seed)
    backbones, model = _build(options, run.pretrained, run.encoder)
    if isinstance(backbones, TunedBackbones):
        _start_from_detr(model.network, backbones)
    else:
        backbones = backbones.knowing({example.query for example in run.examples})
        _fit_scales(model.network, backbones, run.examples)
    for examples in run.phases:
        run.fit(model, CgStvgExamples(examples, backbones, size), recipe)
    about = {"options": options.model_dump(), "longest_moment": longest_moment(run.examples)}
    return Checkpoint(about, learnt_weights(model), run.pretrained)


class Model:
    def __init__(self, checkpoint: Checkpoint, encoder: ImageText) -> None:
        options = CgStvg(**checkpoint.about["options"])
        self._longest = checkpoint.about["longest_moment"]
        self._size = SIZES[options.size]
        self._backbones, self._model = _build(options, checkpoint.backbones, encoder)
        load_weights(self._model, checkpoint.weights)
        self._model.eval().to(choose_device())
        self._tubes = lru_cache(maxsize=256)(self._find_tubes)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        return suppress_overlaps((tube.found for tube in self._tubes(video, query.text)), most_overlap)

    def follow(self, video: Timeline, query: Query, span: tuple[float, float]) -> np.ndarray:
        """The track that goes with one of the spans that `locate` gave."""

        def nearest_then_best(tube: FoundTube) -> tuple[float, float]:
            return np.abs(np.subtract(tube.found.span, span)).sum(), -tube.found.confidence

        return min(self._tubes(video, query.text), key=nearest_then_best).track

    def _find_tubes(self, video: Timeline, sentence: str) -> list[FoundTube]:
        windows = windows_of(video, 2 * self._size.frames, self._longest)
        return [self._find_tube(window, sentence) for window in windows]

    @torch.inference_mode()
    def _find_tube(self, window: Timeline, sentence: str) -> FoundTube:
        """A long window is read in two passes, over its even and its odd frames. Their spans are joined."""
        sampled = subsample(len(window), 2 * self._size.frames)
        passes = [sampled[::2], sampled[1::2]] if len(sampled) > self._size.frames else [sampled]
        frames = [self._backbones.frames(window, steps, sentence) for steps in passes]
        batch = collate(frames, [self._backbones.words(sentence)] * len(passes))
        predicted = self._model.predict({name: part.to(choose_device()) for name, part in batch.items()})

        end_logits = predicted.ends[-1].cpu().split([len(steps) for steps in passes])
        ends = []
        for steps, logits in zip(passes, end_logits, strict=True):
            start, end = best_ends(logits)
            ends += [steps[start], steps[end]]
        first = min(ends)
        last = max(ends)
        span = (float(window.edges[first]), float(window.edges[last + 1]))

        steps = np.concatenate(passes)
        in_span = torch.from_numpy((first <= steps) & (steps <= last))
        confidence = predicted.inside[-1].cpu()[in_span].sigmoid().mean().item()
        boxes = corners(predicted.boxes[-1]).clamp(0, 1).cpu().numpy()
        track = np.c_[window.middles[steps], boxes]
        return FoundTube(ScoredSpan(span, confidence), track[steps.argsort()])


def best_ends(logits: torch.Tensor) -> tuple[int, int]:
    """From (frame, 2) logits, the likeliest start and end with the start no later."""
    frames = len(logits)
    backwards = torch.full((frames, frames), -torch.inf).tril(-1)
    scores = logits[:, :1] + logits[:, 1] + backwards  # By start, then by end.
    return divmod(int(scores.argmax()), frames)


def _build(
    options: CgStvg, models: Mapping[str, Pretrained], encoder: ImageText
) -> tuple[Backbones, CgStvgTraining]:
    size = SIZES[options.size]
    backbones: Backbones
    if options.size == "paper":
        backbones = TunedBackbones(models, size.pixels)
    else:
        image_model = models["cg_stvg.image_model"]
        text_model = models["cg_stvg.text_model"]
        with torch.random.fork_rng([]):  # Loading draws random numbers, and happens only the first time.
            backbones = frozen_backbones(image_model, text_model, encoder, size.pixels)
    network = CgStvgNetwork(backbones.widths, size.shape, options.context)
    tuned = backbones if isinstance(backbones, TunedBackbones) else torch.nn.Identity()
    return backbones, CgStvgTraining(tuned, network, options, size.deviation)


def _fit_scales(network: CgStvgNetwork, backbones: FrozenBackbones, examples: Sequence[Example]) -> None:
    sampled = examples[:: 1 + len(examples) // 64]
    first_frames = [backbones.frames(example.video, np.array([0]), example.query) for example in sampled]
    grids = [frame["appearance"] for frame in first_frames]
    network.fit_scale("appearance", [grid.reshape(-1, grid.shape[-1]) for grid in grids])
    network.fit_scale("words", [backbones.words(example.query) for example in sampled])
    network.fit_scale("sentence", [frame["sentence"] for frame in first_frames])


def _start_from_detr(network: CgStvgNetwork, backbones: TunedBackbones) -> None:
    """As MDETR's weights do for the authors, DETR's start the encoder, if they are of its shape."""
    ours = network.encoder.state_dict()
    detr = rename_keys(backbones.appearance.encoder.layers.state_dict(), DETR_TO_OURS)
    if not all(key in ours and ours[key].shape == weight.shape for key, weight in detr.items()):
        return
    relu_slopes = {key: torch.tensor(0.0) for key in ours if key.endswith("slope")}
    network.encoder.load_state_dict(detr | relu_slopes, strict=False)
    width = network.shape.width
    network.projections[0].load_state_dict({"weight": torch.eye(width), "bias": torch.zeros(width)})
