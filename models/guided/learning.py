"""Training `guided`. Pseudo-labels teach how much each measure counts, and people's labels a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from momentlab.models.guided.cases import Case, cases_of, span_loss
from momentlab.models.guided.growing import grow
from momentlab.models.guided.measures import START_WEIGHTS
from momentlab.models.guided.model import SpanModel
from momentlab.models.query import Example, one_span_each
from momentlab.models.training.blocks import pad
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun

RECIPE = Recipe(
    epochs=10,
    batch_size=32,
    learning_rate=0.05,
    anneal=True,
    mixed_precision_on_cpu=False,
    is_worth_sharing=False,
)
PRIOR_STRENGTH = 50  # The starting weights count for about this many labels.
LEAST_LABELS = 50
# Events are proposed where the picture changes, so pseudo-labels follow these measures too well.
CREDIT = {"change": 2 / 3, "contrast": 2 / 3}


class GuidedWeights(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(len(START_WEIGHTS)))
        self.pull = PRIOR_STRENGTH / labels

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = batch["start"] + (batch["measures"] * self.shift).sum(2)
        return {"spans": span_loss(logits, batch), "drift": self.pull * self.shift.square().sum()}


@dataclass(frozen=True)
class GuidedExamples:
    """For each example, a row for each candidate: its starting logit, its target, then its measures."""

    tables: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.tables)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        rows, mask = pad([self.tables[index].astype(np.float32) for index in indices])
        return {"start": rows[..., 0], "target": rows[..., 1], "measures": rows[..., 2:], "is_span": mask}


def train(run: TrainingRun) -> Checkpoint:
    examples = one_span_each(run.examples)
    drafts = [example for example in examples if not example.is_timed_by_person]
    # Corrections are in every phase.
    timed = [example for example in one_span_each(run.phases[-1]) if example.is_timed_by_person]
    weights = _learn_weights(run, drafts) if len(drafts) >= LEAST_LABELS else {}
    committee = grow(run, SpanModel(weights, run.params.train.typical_seconds), timed)
    return Checkpoint({}, weights | (committee.arrays() if committee else {}))


def _learn_weights(run: TrainingRun, examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """With the default prior over lengths, as any other would only be learnt away."""
    # A label counts by its length, so that each second of video has the same say.
    usual_seconds = np.mean([np.ptp(example.spans) for example in examples])
    tables = [_table(case, usual_seconds) for case in cases_of(run, SpanModel(), examples)]
    model = GuidedWeights(len(examples))
    run.fit(model, GuidedExamples(tables), run.recipe(RECIPE))
    shifts = model.shift.detach().tolist()
    return {
        name: np.array((start + shift) * CREDIT.get(name, 1))
        for (name, start), shift in zip(START_WEIGHTS.items(), shifts, strict=True)
    }


def _table(case: Case, usual_seconds: float) -> np.ndarray:
    target = case.target * np.ptp(case.example.spans) / usual_seconds
    return np.c_[case.logits, target, case.found.measures].astype(np.float16)
