"""CG-STVG as a model of the pipeline: its sizes, its batches and its tubes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import torch
from PIL import Image

from momentlab.errors import MomentlabError
from momentlab.metrics.tubes import boxes_at
from momentlab.models.blocks import corners
from momentlab.models.cg_stvg_losses import CgStvgTraining
from momentlab.models.cg_stvg_network import CgStvgNetwork, Shape
from momentlab.models.cg_stvg_senses import FrozenSenses, LearningSenses, frozen_senses, gather
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.course import Course
from momentlab.models.device import choose_device
from momentlab.models.distributed import gpu_count
from momentlab.models.image_text import ImageText
from momentlab.models.pretrained import Pretrained
from momentlab.models.query import Example, Found, Query
from momentlab.models.recipe import Batch, Recipe
from momentlab.models.timeline import Timeline
from momentlab.models.weights import learnt_weights, load_weights
from momentlab.models.windows import best_apart, longest_moment, spread, windows_of
from momentlab.params import CgStvg

Senses = FrozenSenses | LearningSenses


@dataclass(frozen=True)
class Size:
    frames: int  # In one pass. A window has twice as many steps.
    pixels: tuple[int, int]
    deviation: float  # Of the bell curves about the true start and end, in frames.
    shape: Shape
    recipe: Recipe


_RATES = {"senses.appearance.backbone": 2e-5 / 3e-4, "senses.text": 5e-5 / 3e-4, "network.temporal": 1 / 3}
_RECIPE = Recipe(
    90, 1, 3e-4, weight_decay=1e-4, max_gradient_norm=0.1, anneal=True, min_examples_per_process=1
)
SIZES = {
    "small": Size(
        16,
        (320, 256),
        0.7,
        Shape(64, 2, 128, 2, True),
        replace(_RECIPE, epochs=8, batch_size=8, learning_rate=2e-3),
    ),
    "paper": Size(
        64,
        (720, 420),
        2,
        Shape(256, 8, 2048, 6, False),
        replace(_RECIPE, rate_scales=_RATES, ema_decay=0.9998),
    ),
}
ENOUGH_EXAMPLES, MOST_EPOCHS = 5000, 30  # Few labels get more epochs, until about so many have been seen.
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


@dataclass(frozen=True)
class CgStvgExamples:
    examples: Sequence[Example]
    senses: Senses
    size: Size

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        frames, words, boxes, inside = zip(
            *(self._draw(self.examples[i], generator) for i in indices), strict=True
        )
        low, high = np.hsplit(np.concatenate(boxes), 2)
        return gather(frames, words) | {
            "boxes": torch.from_numpy(np.c_[(low + high) / 2, high - low]).float(),
            "inside": torch.from_numpy(np.concatenate(inside)),
            "ends": torch.from_numpy(np.array([np.flatnonzero(own)[[0, -1]] for own in inside])),
        }

    def _draw(self, example: Example, generator: np.random.Generator) -> tuple[Any, ...]:
        span, sentence = example.spans[0], example.query
        window = example.video.around(span, 2 * self.size.frames, generator)
        if generator.random() < 0.5:  # A crop in time that keeps the span.
            held = window.steps_of(*span)
            window = window.part(
                int(generator.integers(held.start + 1)), int(generator.integers(held.stop, len(window) + 1))
            )
        steps = spread(len(window), min(len(window), self.size.frames), generator.random())
        times, held = window.middles[steps], window.steps_of(*span)
        inside = (held.start <= steps) & (steps < held.stop)
        inside[np.abs(times - np.mean(span)).argmin()] = True
        frames, boxes = (
            self.senses.frames(window, steps, sentence),
            boxes_at(np.asarray(example.track), times),
        )
        if "pictures" in frames:
            frames["pictures"], boxes, sentence = augment(frames["pictures"], boxes, sentence, generator)
        return frames, self.senses.words(sentence), boxes, inside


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
    mirrored = re.sub(r"\b(?:(left)|right)\b", lambda word: "right" if word[1] else "left", sentence.lower())
    return pictures[:, :, ::-1], np.c_[1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]], mirrored


def train(course: Course) -> Checkpoint:
    if any(example.track is None for example in course.examples):
        raise MomentlabError(
            "cg_stvg learns from boxes. Give train.annotations in HC-STVG's form, or in VidSTG's with "
            "VidOR's files in a folder `vidor` beside it."
        )
    options = course.params.cg_stvg
    size = SIZES[options.size]
    epochs = max(size.recipe.epochs, min(MOST_EPOCHS, ENOUGH_EXAMPLES // len(course.examples)))
    recipe = course.recipe(
        replace(size.recipe, epochs=epochs, batch_size=max(size.recipe.batch_size, gpu_count()))
    )
    torch.manual_seed(recipe.seed)
    senses, model = _build(options, course.pretrained, course.encoder)
    if isinstance(senses, LearningSenses):
        _start_from_detr(model.network, senses)
    else:
        some = course.examples[:: 1 + len(course.examples) // 64]
        grids = (senses.frames(example.video, np.array([0]), example.query)["appearance"] for example in some)
        model.network.scales[0].fit([grid.reshape(-1, grid.shape[-1]) for grid in grids])  # type: ignore[operator]
        model.network.scales[2].fit([senses.words(example.query) for example in some])  # type: ignore[operator]
        model.network.scales[3].fit([senses.meaning(example.query)[None] for example in some])  # type: ignore[operator]
    for examples in course.phases:
        course.fit(model, CgStvgExamples(examples, senses, size), recipe)
    about = {"options": options.model_dump(), "longest_moment": longest_moment(course.examples)}
    return Checkpoint(about, learnt_weights(model), course.pretrained)


class Model:
    def __init__(self, checkpoint: Checkpoint, encoder: ImageText) -> None:
        options, self._longest = CgStvg(**checkpoint.about["options"]), checkpoint.about["longest_moment"]
        self._size, (self._senses, self._model) = (
            SIZES[options.size],
            _build(options, checkpoint.backbones, encoder),
        )
        load_weights(self._model, checkpoint.weights)
        self._model.eval().to(choose_device())
        self._tubes = lru_cache(maxsize=256)(self._find_tubes)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[Found]:
        return best_apart((found for found, _ in self._tubes(video, query.text)), most_overlap)

    def follow(self, video: Timeline, query: Query, span: tuple[float, float]) -> np.ndarray:
        """The track that goes with one of the spans that `locate` gave."""
        tubes = self._tubes(video, query.text)
        return min(
            tubes, key=lambda tube: (np.abs(np.subtract(tube[0].span, span)).sum(), -tube[0].confidence)
        )[1]

    @torch.inference_mode()
    def _find_tubes(self, video: Timeline, sentence: str) -> list[tuple[Found, np.ndarray]]:
        tubes, most = [], 2 * self._size.frames
        for window in windows_of(video, most, self._longest):
            every = spread(len(window), min(len(window), most))
            passes = [every[::2], every[1::2]] if len(every) > self._size.frames else [every]
            frames = [self._senses.frames(window, steps, sentence) for steps in passes]
            batch = gather(frames, [self._senses.words(sentence)] * len(passes))
            found = self._model.tubes({name: part.to(choose_device()) for name, part in batch.items()})
            logits = found.ends[-1].cpu().split([*map(len, passes)])
            ends = np.concatenate(
                [steps[[*best_ends(own)]] for steps, own in zip(passes, logits, strict=True)]
            )
            steps = np.concatenate(passes)
            held = torch.from_numpy((ends.min() <= steps) & (steps <= ends.max()))
            span = (float(window.edges[ends.min()]), float(window.edges[ends.max() + 1]))
            track = np.c_[window.middles[steps], corners(found.boxes[-1]).clamp(0, 1).cpu().numpy()]
            tubes.append(
                (Found(span, found.inside[-1].cpu()[held].sigmoid().mean().item()), track[steps.argsort()])
            )
        return tubes


def best_ends(logits: torch.Tensor) -> tuple[int, int]:
    """The likeliest start and end with the start no later."""
    pairs = logits[:, :1] + logits[:, 1] + torch.full((len(logits),) * 2, -torch.inf).tril(-1)
    return divmod(int(pairs.argmax()), len(logits))


def _build(
    options: CgStvg, models: Mapping[str, Pretrained], encoder: ImageText
) -> tuple[Senses, CgStvgTraining]:
    size, senses = SIZES[options.size], None
    if options.size == "paper":
        senses = LearningSenses(models, size.pixels)
    with torch.random.fork_rng([]):  # Loading draws random numbers, and happens only the first time.
        chosen = senses or frozen_senses(
            models["cg_stvg.image_model"], models["cg_stvg.text_model"], encoder, size.pixels
        )
    network = CgStvgNetwork(chosen.widths, size.shape, options.context)
    return chosen, CgStvgTraining(senses or torch.nn.Identity(), network, options, size.deviation)


def _start_from_detr(network: CgStvgNetwork, senses: LearningSenses) -> None:
    """As MDETR's weights do for the authors, DETR's start the encoder, if they are of its shape."""
    ours, given = network.encoder.state_dict(), senses.appearance.encoder.layers.state_dict()
    renamed = {
        reduce(lambda key, pair: key.replace(*pair), DETR_TO_OURS.items(), key): given[key] for key in given
    }
    if all(key in ours and ours[key].shape == value.shape for key, value in renamed.items()):
        slopes = {key: torch.tensor(0.0) for key in ours if key.endswith("slope")}
        network.encoder.load_state_dict(renamed | slopes, strict=False)
        network.projections[0].load_state_dict(
            {"weight": torch.eye(network.shape.width), "bias": torch.zeros(network.shape.width)}
        )
