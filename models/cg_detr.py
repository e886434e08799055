"""CG-DETR as a model of the pipeline: its batches and its answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from momentlab.models.blocks import pad
from momentlab.models.cg_detr_losses import CgDetrTraining
from momentlab.models.cg_detr_network import CgDetrNetwork
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.course import Course
from momentlab.models.device import choose_device
from momentlab.models.image_text import ImageText
from momentlab.models.query import Example, Found, Query
from momentlab.models.recipe import Batch, Recipe
from momentlab.models.timeline import Timeline
from momentlab.models.weights import learnt_weights, load_weights
from momentlab.models.windows import best_apart, longest_moment, spread, to_seconds, to_shares, windows_of
from momentlab.params import CgDetr

RECIPE = Recipe(epochs=20, batch_size=32, learning_rate=2e-4, weight_decay=1e-4, max_gradient_norm=0.1)
MOST_STEPS = 150
MOST_SPANS = 5


@dataclass(frozen=True)
class CgDetrExamples:
    examples: Sequence[Example]
    tokens: Mapping[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def lengths(self) -> np.ndarray:
        return np.array([min(len(example.video), MOST_STEPS) for example in self.examples])

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = [self.examples[index] for index in indices]
        vectors, spans, levels = zip(*(_cut(example, generator) for example in chosen), strict=True)
        (video, video_mask), (spans, span_mask) = pad(vectors), pad(spans)
        text, text_mask = pad([self.tokens[example.query] for example in chosen])
        # Each video is also read with the next example's text, unless that may be true of it too.
        pairs = zip(chosen, [*chosen[1:], chosen[0]], strict=True)
        return {
            **{"video": video, "video_mask": video_mask, "text": text.float(), "text_mask": text_mask},
            **{"spans": spans, "span_mask": span_mask, "levels": pad(levels)[0]},
            "pairs": torch.tensor([_pairs(row, generator) for row in levels]),
            "mismatch": torch.arange(len(chosen)).roll(-1),
            "is_mismatch": torch.tensor([a.video is not b.video and a.query != b.query for a, b in pairs]),
        }


def train(course: Course) -> Checkpoint:
    sentences = sorted({example.query for example in course.examples})
    states = course.encoder.remembered_token_states(sentences)
    tokens = {sentence: rows.astype(np.float16) for sentence, rows in zip(sentences, states, strict=True)}
    about = {
        "widths": [course.examples[0].video.vectors.shape[1], states[0].shape[1]],
        "options": course.params.cg_detr.model_dump(),
        "longest_moment": longest_moment(course.examples),
    }
    recipe = course.recipe(RECIPE)
    torch.manual_seed(recipe.seed)
    model = CgDetrTraining(_network(about))
    model.network.video_scale.fit([example.video.vectors for example in course.examples])
    model.network.text_scale.fit(states)
    for examples in course.phases:
        course.fit(model, CgDetrExamples(examples, tokens), recipe)
    return Checkpoint(about, learnt_weights(model.network))


@dataclass(frozen=True)
class Answer:
    found: list[Found]
    saliency: np.ndarray  # For each step.
    attention: np.ndarray  # From each step to each of the query's tokens.


class Model:
    def __init__(self, checkpoint: Checkpoint, encoder: ImageText) -> None:
        self._network, self._longest = _network(checkpoint.about).eval(), checkpoint.about["longest_moment"]
        load_weights(self._network, checkpoint.weights)
        self._network.to(choose_device())
        self._tokens = lru_cache(maxsize=4096)(lambda text: next(encoder.token_states([text])))
        self.answer = lru_cache(maxsize=2)(self._answer)

    def locate(self, video: Timeline, query: Query, most_overlap: float) -> Iterator[Found]:
        return best_apart(self.answer(video, query).found, most_overlap)

    @torch.inference_mode()
    def _answer(self, video: Timeline, query: Query) -> Answer:
        network, device = self._network, choose_device()
        text = network.text(*(part.to(device) for part in pad([self._tokens(query.text)])))
        found, totals, weights = (
            [],
            np.zeros((len(video), 1 + text.mask.shape[1] - text.dummies)),
            np.zeros(len(video)),
        )
        for window in windows_of(video, MOST_STEPS, self._longest):
            clips = network.clips(*(part.to(device) for part in pad([window.vectors[_thinned(window)]])))
            reading = network.read(clips, text)
            spans, logits = (output[-1, 0].cpu() for output in network.decoder(reading.memory, clips))
            # The decoder has only seen windows that hold the moment. Saliency says whether this one does.
            chances = logits.softmax(1)[:, 0] * reading.saliency.max().sigmoid().item()
            for (centre, width), chance in zip(spans.tolist(), chances.tolist(), strict=True):
                steps = window.steps_of(*to_seconds(centre + width * np.array([-0.5, 0.5]), window))
                found.append(
                    Found((float(window.edges[steps.start]), float(window.edges[steps.stop])), chance)
                )
            if len(window) <= MOST_STEPS:
                steps, rows = (
                    video.steps_of(*window.edges[[0, -1]]),
                    [reading.saliency.T, reading.attention[0, :, text.dummies :]],
                )
                totals[steps] += torch.cat(rows, dim=1).cpu().numpy()
                weights[steps] += 1
        means = totals / weights[:, None]
        return Answer(found, means[:, 0], means[:, 1:])


def _network(about: Mapping) -> CgDetrNetwork:
    return CgDetrNetwork(about["widths"][0], about["widths"][1], CgDetr(**about["options"]))


def _thinned(window: Timeline) -> np.ndarray:
    return spread(len(window), min(len(window), MOST_STEPS))


def _cut(example: Example, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A window's features, the centres and widths of the spans in it, and each step's saliency label."""
    video, spans = example.video, generator.permutation(np.reshape(example.spans, (-1, 2)))
    anywhere = np.repeat(generator.uniform(0, video.duration_seconds), 2)
    window = video.around(tuple(spans[0] if len(spans) else anywhere), MOST_STEPS, generator)
    shares = to_shares(spans, window)
    inside = shares[:, 1] > shares[:, 0]
    if example.saliency is None:
        levels = np.zeros(len(window), np.float32)
        for span in spans[inside]:
            levels[window.steps_of(*span)] = 1
    else:
        levels = example.saliency[video.steps_of(*window.edges[[0, -1]])].astype(np.float32)
    shares, kept = shares[inside][:MOST_SPANS], _thinned(window)
    return window.vectors[kept], np.c_[shares.mean(axis=1), shares[:, 1] - shares[:, 0]], levels[kept]


def _pairs(levels: np.ndarray, generator: np.random.Generator) -> list[list[int]]:
    """Two pairs of a clip and a less salient one. A clip paired with itself stands for no pair."""
    inside, outside = np.flatnonzero(levels > 0), np.flatnonzero(levels == 0)
    drawn = [[0, 0], [0, 0]]
    if len(inside) and len(outside):
        drawn = np.c_[generator.choice(inside, 2), generator.choice(outside, 2)].tolist()
    if len(inside) and np.ptp(levels[inside]):
        drawn[0] = [int(inside[levels[inside].argmax()]), int(inside[levels[inside].argmin()])]
    return drawn
