"""Training `guided`: learning from a library's labels how much each of the span model's measures counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from momentlab.metrics.spans import iou
from momentlab.models.blocks import pad
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.query import Example, make_queries
from momentlab.models.span_model import START_WEIGHTS, candidates
from momentlab.models.training import Batch, Recipe, fit
from momentlab.models.vectors import softmax

RECIPE = Recipe(epochs=10, batch_size=32, learning_rate=0.05, anneal=True, mixed_precision_on_cpu=False)
CONTEXT_STEPS = 48
SHARPNESS = 20  # How strongly the target prefers spans with a higher IoU with the label.
TRUST = 50  # The starting weights count for about this many labels.


class Weights(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(len(START_WEIGHTS)))
        self.pull = TRUST / labels

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = (batch["start"] + (batch["measures"] * self.shift).sum(2)).masked_fill(~batch["mask"], -1e4)
        return {
            "spans": -(batch["target"] * logits.log_softmax(1)).sum(1).mean(),
            "drift": self.pull * self.shift.square().sum(),
        }


@dataclass(frozen=True)
class Measured:
    """For each example, a row for each candidate: its starting logit, its target, then its measures."""

    tables: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.tables)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        rows, mask = pad([self.tables[index].astype(np.float32) for index in indices])
        return {"start": rows[..., 0], "target": rows[..., 1], "measures": rows[..., 2:], "mask": mask}


def train(
    examples: Sequence[Example], recipe: Recipe, resume: Path, embed: Callable[[Sequence[str]], np.ndarray]
) -> Checkpoint:
    start, generator = np.array([*START_WEIGHTS.values()]), np.random.default_rng(recipe.seed)
    # A label counts by its length, so that each second of video has the same say.
    weights = np.array([example.span[1] - example.span[0] for example in examples])
    queries, tables = make_queries([example.query for example in examples], embed), []
    for example, query, weight in zip(examples, queries, weights / weights.mean(), strict=True):
        found = candidates(example.video.around(example.span, CONTEXT_STEPS, generator), query)
        target = weight * softmax(SHARPNESS * iou(example.span, found.spans)[0])
        tables.append(np.c_[found.prior + found.measures @ start, target, found.measures].astype(np.float16))
    model = Weights(len(examples))
    curves = fit(model, Measured(tables), recipe, resume, "train")
    learnt = start + model.shift.detach().numpy()
    return Checkpoint({"curves": curves}, {name: np.array(learnt[i]) for i, name in enumerate(START_WEIGHTS)})
