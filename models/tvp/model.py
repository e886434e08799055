"""TVP as a model of the pipeline: its frames, its staged training and its answers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from tokenizers import Tokenizer
from torch.nn import Parameter
from transformers import AutoImageProcessor, AutoTokenizer, TvpConfig, TvpForVideoGrounding

from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.query import Example, Query, ScoredSpan, one_span_each, suppress_overlaps
from momentlab.models.timeline import Timeline
from momentlab.models.training.blocks import pad
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.frame_cache import PerFrame
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.training.weights import learnt_weights, load_weights
from momentlab.models.training.windows import (
    longest_moment,
    score_by_similarity,
    target_shares,
    to_seconds,
    windows_of,
)
from momentlab.models.tvp.network import TvpNetwork
from momentlab.params import Tvp

# The epochs are those of each of the three stages.
RECIPE = Recipe(
    epochs=3,
    batch_size=16,
    learning_rate=1e-4,
    weight_decay=1e-3,
    max_gradient_norm=5,
    anneal=True,
    adam_beta2=0.98,
)
PAPER_RECIPE = replace(RECIPE, epochs=12, batch_size=48, learning_rate=5e-6, micro_batch_size=1)
BACKBONE = "parts.model.vision_model.backbone."
BACKBONE_RATE = 1e-7
PROMPT_RATE = 0.1
WINDOW_STEPS = 128
MOST_TOKENS = 100


class Inputs:
    def __init__(self, network: TvpNetwork, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.frames = network.parts.config.num_frames
        self._squares = PerFrame(partial(_squares, network.parts.config.max_img_size))

    def pictures(self, window: Timeline) -> np.ndarray:
        """Evenly spaced frames, as RGB bytes: (frame, side, side, 3)."""
        shares = (np.arange(self.frames) + 0.5) / self.frames
        return self._squares(window, window.edges[0] + shares * window.duration_seconds)

    def batch(self, pictures: Sequence[np.ndarray], sentences: Sequence[str]) -> Batch:
        tokens = [np.array(self.tokenizer.encode(sentence).ids) for sentence in sentences]
        text, text_mask = pad(tokens)
        return {"frames": torch.from_numpy(np.stack(pictures)), "text": text, "text_mask": text_mask}


@dataclass(frozen=True)
class TvpExamples:
    examples: Sequence[Example]
    inputs: Inputs

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = [self.examples[index] for index in indices]
        windows = [example.video.around(example.spans[0], WINDOW_STEPS, generator) for example in chosen]
        pictures = [self.inputs.pictures(window) for window in windows]
        batch = self.inputs.batch(pictures, [example.query for example in chosen])
        return batch | {"span": target_shares(chosen, windows)}


class Stage(NamedTuple):
    prompted: bool  # Whether the prompts are shown.
    parameters: list[Parameter]  # Those that learn.
    recipe: Recipe


def train(run: TrainingRun) -> Checkpoint:
    options = run.params.tvp
    base = run.recipe(PAPER_RECIPE if options.size == "paper" else RECIPE)
    torch.manual_seed(base.seed)
    network, tokenizer = starting_point(options, run.pretrained)
    inputs = Inputs(network, tokenizer)
    for number, examples in enumerate(run.phases):
        is_new = number == 0 and not options.checkpoint
        for stage in _stages(network, base, is_new):
            network.prompted = stage.prompted
            network.requires_grad_(False)
            for parameter in stage.parameters:
                parameter.requires_grad_(True)
            run.fit(network, TvpExamples(one_span_each(examples), inputs), stage.recipe)
    about = {
        "config": json.loads(network.parts.config.to_json_string(use_diff=False)),
        "tokenizer": tokenizer.to_str(),
        "network": {
            "options": network.options.model_dump(),
            "pixel_scale": network.pixel_scale,
            "bgr": network.bgr,
        },
        "longest_moment": longest_moment(run.examples),
    }
    return Checkpoint(about, learnt_weights(network.requires_grad_(True)))


def _stages(network: TvpNetwork, base: Recipe, is_new: bool) -> Iterator[Stage]:
    """The body without prompts, then the prompts alone, then the body with them."""
    # The paper's rate for the backbone is all but zero, so the small size saves the time of its gradients.
    frozen = ("prompt",) if network.options.size == "paper" else ("prompt", BACKBONE, "word_embeddings")

    def is_body(name: str) -> bool:
        return not any(part in name for part in frozen)

    body = [weight for name, weight in network.named_parameters() if is_body(name)]
    body_recipe = replace(base, rate_scales={BACKBONE: BACKBONE_RATE / base.learning_rate})
    prompts = network.prompts()
    if is_new or not prompts:  # A model that has been trained with prompts keeps them.
        yield Stage(prompted=False, parameters=body, recipe=body_recipe)
    if prompts:
        yield Stage(prompted=True, parameters=prompts, recipe=replace(base, learning_rate=PROMPT_RATE))
        yield Stage(prompted=True, parameters=body, recipe=body_recipe)


class Model:
    def __init__(self, checkpoint: Checkpoint, encoder: object) -> None:
        about = checkpoint.about
        settings = checkpoint.about["network"]
        parts = TvpForVideoGrounding(TvpConfig.from_dict(about["config"]))
        options = Tvp(**settings["options"])
        self._network = TvpNetwork(parts, options, settings["pixel_scale"], settings["bgr"]).eval()
        load_weights(self._network, checkpoint.weights)
        self._network.to(choose_device())
        self._inputs = Inputs(self._network, Tokenizer.from_str(about["tokenizer"]))
        self._longest = about["longest_moment"]

    @torch.inference_mode()
    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        spans = []
        for window in windows_of(video, WINDOW_STEPS, self._longest):
            batch = self._inputs.batch([self._inputs.pictures(window)], [query.text or ""])
            shares = self._network.locate({name: part.to(choose_device()) for name, part in batch.items()})
            spans.append(to_seconds(shares[0].cpu().numpy(), window))
        return suppress_overlaps(score_by_similarity(spans, video, query), most_overlap)


def starting_point(options: Tvp, models: Mapping[str, Pretrained]) -> tuple[TvpNetwork, Tokenizer]:
    if published := models.get("tvp.checkpoint"):
        processor = published.load(AutoImageProcessor)
        rescale = processor.rescale_factor if processor.do_rescale else 1
        scale = np.array([processor.image_mean, processor.image_std]) / rescale
        parts = published.load(TvpForVideoGrounding, dtype=torch.float32)
        options = options.model_copy(update={"time_code": False})
        network = TvpNetwork(parts, options, scale.tolist(), bool(processor.do_flip_channel_order))
    else:
        network = TvpNetwork.from_backbones(models["tvp.image_model"], models["tvp.text_model"], options)
    tokenizer = (published or models["tvp.text_model"]).load(AutoTokenizer).backend_tokenizer
    tokenizer.enable_truncation(min(MOST_TOKENS, network.parts.config.max_position_embeddings))
    tokenizer.no_padding()
    return network, tokenizer


def _squares(side: int, pictures: Sequence[Image.Image]) -> Iterator[np.ndarray]:
    for picture in pictures:
        yield np.asarray(ImageOps.pad(picture, (side, side), Image.Resampling.BILINEAR, centering=(0, 0)))
