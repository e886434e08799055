"""Training `guided`: learning from a library's labels how much each of the span model's measures counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from momentlab.metrics.spans import iou
from momentlab.models.guided.model import START_WEIGHTS, candidates
from momentlab.models.query import Example, make_queries, one_span_each
from momentlab.models.training.blocks import pad
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.vectors import softmax

RECIPE = Recipe(
    epochs=10,
    batch_size=32,
    learning_rate=0.05,
    anneal=True,
    mixed_precision_on_cpu=False,
    is_worth_sharing=False,
)
START = np.array(list(START_WEIGHTS.values()))
CONTEXT_STEPS = 48
SHARPNESS = 20  # How strongly the target prefers spans with a higher IoU with the label.
PRIOR_STRENGTH = 50  # The starting weights count for about this many labels.


class GuidedWeights(nn.Module):
    anchor: Tensor  # Where the phase began, and what it is pulled back to.

    def __init__(self) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(len(START_WEIGHTS)))
        self.register_buffer("anchor", torch.zeros(len(START_WEIGHTS)))
        self.pull = 0.0

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        correction = (batch["measures"] * self.shift).sum(2)
        logits = (batch["start"] + correction).masked_fill(~batch["mask"], -1e4)
        return {
            "spans": -(batch["target"] * logits.log_softmax(1)).sum(1).mean(),
            "drift": self.pull * (self.shift - self.anchor).square().sum(),
        }


@dataclass(frozen=True)
class GuidedExamples:
    """For each example, a row for each candidate: its starting logit, its target, then its measures."""

    tables: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.tables)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        rows, mask = pad([self.tables[index].astype(np.float32) for index in indices])
        return {"start": rows[..., 0], "target": rows[..., 1], "measures": rows[..., 2:], "mask": mask}


def train(run: TrainingRun) -> Checkpoint:
    recipe = run.recipe(RECIPE)
    model = GuidedWeights()
    for phase in run.phases:
        examples = one_span_each(phase)
        model.pull = PRIOR_STRENGTH / len(examples)
        model.anchor.copy_(model.shift.detach())
        run.fit(model, _measure(examples, run.encoder.embed_phrases, recipe.seed), recipe)
    learnt = START + model.shift.detach().numpy()
    weights = {name: np.array(weight) for name, weight in zip(START_WEIGHTS, learnt, strict=True)}
    return Checkpoint({}, weights)


def _measure(
    examples: Sequence[Example], embed: Callable[[Sequence[str]], np.ndarray], seed: int
) -> GuidedExamples:
    generator = np.random.default_rng(seed)
    queries = make_queries([example.query for example in examples], embed)
    # A label counts by its length, so that each second of video has the same say.
    lengths = np.array([np.ptp(example.spans) for example in examples])
    tables = []
    for example, query, weight in zip(examples, queries, lengths / lengths.mean(), strict=True):
        window = example.video.around(example.spans[0], CONTEXT_STEPS, generator)
        found = candidates(window, query)
        start_logits = found.prior + found.measures @ START
        target = weight * softmax(SHARPNESS * iou(example.spans, found.spans)[0])
        tables.append(np.c_[start_logits, target, found.measures].astype(np.float16))
    return GuidedExamples(tables)
