"""A label as `guided` learns from it: a choice among the spans of the stretch of video around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from momentlab.metrics.spans import iou
from momentlab.models.guided.measures import Candidates
from momentlab.models.guided.model import SpanModel
from momentlab.models.query import Example, Query, make_queries
from momentlab.models.timeline import SCENE_STEPS, Timeline
from momentlab.models.training.recipe import Batch
from momentlab.models.training.run import TrainingRun
from momentlab.models.vectors import softmax

SHARPNESS = 20  # How strongly the target prefers spans with a higher IoU with the label.


@dataclass(frozen=True)
class Case:
    example: Example
    window: Timeline
    query: Query
    found: Candidates
    logits: np.ndarray  # Of the model that is to be improved.
    overlaps: np.ndarray  # Each span's IoU with the label.

    @property
    def target(self) -> np.ndarray:
        return softmax(SHARPNESS * self.overlaps)


def cases_of(run: TrainingRun, model: SpanModel, examples: Sequence[Example]) -> Iterator[Case]:
    generator = np.random.default_rng(run.params.train.seed)
    queries = make_queries([example.query for example in examples], run.encoder.embed_phrases)
    for example, query in zip(examples, queries, strict=True):
        window = example.video.around(example.spans[0], SCENE_STEPS, generator)
        found, logits = model.weigh(window, query)
        yield Case(example, window, query, found, logits, iou(example.spans, found.spans)[0])


def span_loss(logits: Tensor, batch: Batch) -> Tensor:
    log_chances = logits.masked_fill(~batch["is_span"], -1e4).log_softmax(1)
    return -(batch["target"] * log_chances).sum(1).mean()
