"""CG-DETR as a model of the pipeline: its batches and its answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from momentlab.metrics.spans import iou
from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.cg_detr.losses import CgDetrTraining
from momentlab.models.cg_detr.network import CgDetrNetwork
from momentlab.models.match import match_curves
from momentlab.models.query import Example, Query, ScoredSpan, draws_per_epoch, suppress_overlaps
from momentlab.models.timeline import Timeline
from momentlab.models.training.blocks import pad
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.training.weights import learnt_weights, load_weights
from momentlab.models.training.windows import longest_moment, subsample, to_seconds, to_shares, windows_of
from momentlab.models.vectors import softmax
from momentlab.params import CgDetr

RECIPE = Recipe(
    epochs=20, batch_size=32, learning_rate=4e-4, weight_decay=1e-4, max_gradient_norm=0.1, anneal=True
)
MOST_STEPS = 150
MOST_SPANS = 5


class LabelledWindow(NamedTuple):
    vectors: np.ndarray  # (step, width)
    spans: np.ndarray  # (span, 2): centres and widths, as shares of the window.
    levels: np.ndarray  # Each step's saliency label.


@dataclass(frozen=True)
class CgDetrExamples:
    examples: Sequence[Example]
    tokens: Mapping[str, np.ndarray]
    sentences: Mapping[str, np.ndarray] = field(default_factory=dict)  # Only for the match curve.

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def lengths(self) -> np.ndarray:
        usual = self._at(np.arange(len(self)) + 0.5)
        return np.array([min(len(example.video), MOST_STEPS) for example in usual])

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum(draws_per_epoch(self.examples))

    def _at(self, places: np.ndarray) -> list[Example]:
        """The examples lie end to end, each as long as its number of draws."""
        return [self.examples[number] for number in np.searchsorted(self._ends[:-1], places, side="right")]

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = self._at(indices + generator.random(len(indices)))
        windows = [_draw_window(example, generator) for example in chosen]
        video, video_mask = pad([window.vectors for window in windows])
        spans, span_mask = pad([window.spans for window in windows])
        levels, _ = pad([window.levels for window in windows])
        text, text_mask = pad([self.tokens[example.query] for example in chosen])
        pairs = [_saliency_pairs(window.levels, generator) for window in windows]
        # Each video is also read with the next example's text, unless that may be true of it too.
        following = [*chosen[1:], chosen[0]]
        is_mismatch = [
            example.video is not other.video and example.query != other.query
            for example, other in zip(chosen, following, strict=True)
        ]
        batch = {
            "video": video,
            "video_mask": video_mask,
            "text": text.float(),
            "text_mask": text_mask,
            "spans": spans,
            "span_mask": span_mask,
            "levels": levels,
            "pairs": torch.tensor(pairs),
            "mismatch": torch.arange(len(chosen)).roll(-1),
            "is_mismatch": torch.tensor(is_mismatch),
        }
        if self.sentences:
            batch["match"] = self._match(windows, chosen)
            batch["negative_match"] = self._match(windows, following)
        return batch

    def _match(self, windows: Sequence[LabelledWindow], examples: Sequence[Example]) -> Tensor:
        pairs = zip(windows, examples, strict=True)
        curves, _ = pad([match_curves(window.vectors, self.sentences[one.query]) for window, one in pairs])
        return curves


def train(run: TrainingRun) -> Checkpoint:
    to_match = run.sentences_to_match()
    sentences = sorted({example.query for example in run.examples})
    states = run.encoder.remembered_token_states(sentences)
    tokens = {sentence: rows.astype(np.float16) for sentence, rows in zip(sentences, states, strict=True)}
    about = {
        "widths": [run.examples[0].video.vectors.shape[1], states[0].shape[1]],
        "options": run.params.cg_detr.model_dump(),
        "match_curve": bool(to_match),
        "longest_moment": longest_moment(run.examples),
    }
    recipe = run.recipe(RECIPE)
    torch.manual_seed(recipe.seed)
    model = CgDetrTraining(_network(about))
    model.network.video_scale.fit([example.video.vectors for example in run.examples])
    model.network.text_scale.fit(states)
    for examples in run.phases:
        run.fit(model, CgDetrExamples(examples, tokens, to_match), recipe)
    return Checkpoint(about, learnt_weights(model.network))


@dataclass(frozen=True)
class Answer:
    found: list[ScoredSpan]
    saliency: np.ndarray  # For each step.
    attention: np.ndarray  # From each step to each of the query's tokens.


class Model:
    def __init__(self, checkpoint: Checkpoint, encoder: ImageText) -> None:
        self._network = _network(checkpoint.about).eval()
        self._longest = checkpoint.about["longest_moment"]
        load_weights(self._network, checkpoint.weights)
        self._network.to(choose_device())
        self._tokens = lru_cache(maxsize=4096)(lambda text: next(encoder.token_states([text])))
        self.answer = lru_cache(maxsize=2)(self._answer)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[ScoredSpan]:
        return suppress_overlaps(self.answer(video, query).found, most_overlap)

    @torch.inference_mode()
    def _answer(self, video: Timeline, query: Query) -> Answer:
        network = self._network
        text = network.text(*_batch_of_one(self._tokens(query.text)))
        word_count = text.mask.shape[1] - text.dummies
        found = []
        totals = np.zeros((len(video), 1 + word_count))  # Saliency, then the attention to each word.
        visits = np.zeros(len(video))
        for window in windows_of(video, MOST_STEPS, self._longest):
            vectors = window.vectors[subsample(len(window), MOST_STEPS)]
            clips = network.clips(*_batch_of_one(vectors))
            match = None
            if network.match_projection:
                match, _ = _batch_of_one(match_curves(vectors, query.matched_vector))
            encoding = network.encode(clips, text, match)
            spans, logits = network.decoder(encoding.memory, clips)
            found += self._moments(
                window, spans[-1, 0].cpu(), logits[-1, 0].cpu(), encoding.saliency[0].cpu()
            )
            if len(window) <= MOST_STEPS:
                steps = video.steps_of(window.edges[0], window.edges[-1])
                word_attention = encoding.attention[0, :, text.dummies :]
                totals[steps] += torch.cat([encoding.saliency.T, word_attention], dim=1).cpu().numpy()
                visits[steps] += 1
        means = totals / visits[:, None]
        return Answer(found, saliency=means[:, 0], attention=means[:, 1:])

    def _moments(
        self, window: Timeline, shapes: Tensor, logits: Tensor, saliency: Tensor
    ) -> list[ScoredSpan]:
        spans = [_snap_to_steps(centre, width, window) for centre, width in shapes.tolist()]
        confidences = logits.softmax(1)[:, 0].numpy()
        if self._network.match_projection:
            confidences = _rescored(spans, confidences, window, saliency.numpy())
        # The decoder has only seen windows that hold the moment. Saliency says whether this one does.
        confidences = confidences * saliency.max().sigmoid().item()
        return list(map(ScoredSpan, spans, confidences.tolist()))


def _rescored(
    spans: Sequence[tuple[float, float]], foreground: np.ndarray, window: Timeline, saliency: np.ndarray
) -> np.ndarray:
    """With the match curve, saliency is better than the foreground head. Moments vote for their like."""
    by_step = np.interp(window.middles, window.middles[subsample(len(window), MOST_STEPS)], saliency)
    inside = np.array([by_step[window.steps_of(*span)].mean() for span in spans])
    return iou(spans, spans) ** 2 @ softmax(np.log(foreground + 1e-9) + inside)


def _network(about: Mapping) -> CgDetrNetwork:
    video_width, text_width = about["widths"]
    return CgDetrNetwork(video_width, text_width, CgDetr(**about["options"]), about.get("match_curve", False))


def _batch_of_one(sequence: np.ndarray) -> tuple[Tensor, Tensor]:
    steps, mask = pad([sequence])
    return steps.to(choose_device()), mask.to(choose_device())


def _snap_to_steps(centre: float, width: float, window: Timeline) -> tuple[float, float]:
    """From shares of the window to seconds, at the edges of steps."""
    shares = np.array([centre - width / 2, centre + width / 2])
    steps = window.steps_of(*to_seconds(shares, window))
    return float(window.edges[steps.start]), float(window.edges[steps.stop])


def _draw_window(example: Example, generator: np.random.Generator) -> LabelledWindow:
    """A window about one of the example's spans, or anywhere if it has none."""
    video = example.video
    spans = generator.permutation(np.reshape(example.spans, (-1, 2)))
    anywhere = generator.uniform(0, video.duration_seconds)
    target = tuple(spans[0]) if len(spans) else (anywhere, anywhere)
    window = video.around(target, MOST_STEPS, generator)
    shares = to_shares(spans, window)
    in_window = shares[:, 1] > shares[:, 0]
    if example.saliency is None:
        levels = np.zeros(len(window), np.float32)
        for span in spans[in_window]:
            levels[window.steps_of(*span)] = 1
    else:
        steps = video.steps_of(window.edges[0], window.edges[-1])
        levels = example.saliency[steps].astype(np.float32)
    shares = shares[in_window][:MOST_SPANS]
    centres = shares.mean(axis=1)
    widths = shares[:, 1] - shares[:, 0]
    kept = subsample(len(window), MOST_STEPS)
    return LabelledWindow(window.vectors[kept], np.c_[centres, widths], levels[kept])


def _saliency_pairs(levels: np.ndarray, generator: np.random.Generator) -> list[list[int]]:
    """Two pairs of a clip and a less salient one. A clip paired with itself stands for no pair."""
    inside = np.flatnonzero(levels > 0)
    outside = np.flatnonzero(levels == 0)
    drawn = [[0, 0], [0, 0]]
    if len(inside) and len(outside):
        drawn = np.c_[generator.choice(inside, 2), generator.choice(outside, 2)].tolist()
    if len(inside) and np.ptp(levels[inside]):
        highest = inside[levels[inside].argmax()]
        lowest = inside[levels[inside].argmin()]
        drawn[0] = [int(highest), int(lowest)]
    return drawn
