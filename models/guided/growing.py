"""Growing `guided`'s network from the labels that people have timed.

Each member of a committee is kept from a part of them. How well the members do on their unseen
parts sets how far the committee is trusted, so a few labels, or misleading ones, change little.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.console import count, say
from momentlab.models.guided.cases import Case, cases_of, span_loss
from momentlab.models.guided.model import SpanModel
from momentlab.models.guided.network import REACHES, Codes, Committee, span_logits
from momentlab.models.query import Example
from momentlab.models.timeline import SCENE_STEPS
from momentlab.models.training.blocks import pad
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.training.weights import learnt_weights
from momentlab.models.vectors import softmax

RECIPE = Recipe(
    epochs=6,
    batch_size=32,
    learning_rate=5e-3,
    weight_decay=2,
    anneal=True,
    mixed_precision_on_cpu=False,
    is_worth_sharing=False,
)
MEMBERS = 5
WIDTH = 32
FRAME_COMPONENTS = 48
SENTENCE_COMPONENTS = 24
FRAME_DROPOUT = 0.5
SENTENCE_DROPOUT = 0.3
SAMPLED_LABELS = 2500
SAMPLED_WINDOWS = 500
TRUSTS = np.linspace(0, 1, 11)

Inputs = Mapping[str, np.ndarray]


class Member(nn.Module):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        sentence = inputs["sentence"].shape[1]
        self._add("frames", inputs["frames"].shape[1], WIDTH, has_bias=False)
        self._add("sentence", sentence, WIDTH)
        self._add("content", WIDTH, WIDTH, has_bias=False)
        self._add("curves", inputs["curves"].shape[1], WIDTH)
        for reach in REACHES:
            self._add(f"reach_{reach}", 3 * WIDTH, WIDTH)
        # With these at zero it starts by adding nothing.
        self._add("scale", sentence, WIDTH, gain=0)
        self._add("shift", sentence, WIDTH, gain=0)
        self._add("leaning", sentence, inputs["measures"].shape[1], gain=0)
        self._add("terms", WIDTH, 3, gain=0, has_bias=False)

    def _add(self, name: str, inputs: int, outputs: int, gain: float = 1, has_bias: bool = True) -> None:
        bound = gain / inputs**0.5
        self.register_parameter(name, _uniform(inputs, outputs, bound))
        if has_bias:
            self.register_parameter(f"{name}_bias", _uniform(1, outputs, bound))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        blurred = {
            "frames": functional.dropout(batch["frames"], FRAME_DROPOUT, self.training),
            "sentence": functional.dropout(batch["sentence"], SENTENCE_DROPOUT, self.training),
        }
        logits = batch["start"] + span_logits(torch, dict(self.named_parameters()), batch | blurred)
        return {"spans": span_loss(logits, batch)}


@dataclass(frozen=True)
class MemberExamples:
    examples: Sequence[Inputs]

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(inputs["curves"]) for inputs in self.examples])

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = [self.examples[index] for index in indices]
        padded = {name: pad([inputs[name] for inputs in chosen]) for name in chosen[0]}
        return {name: values for name, (values, _) in padded.items()} | {"is_span": padded["start"][1]}


def grow(run: TrainingRun, model: SpanModel, examples: Sequence[Example]) -> Committee | None:
    """None if no network does better than `model` alone."""
    parts = _parts(examples)
    if len(set(parts)) < MEMBERS:
        return None
    codes = _codes(list(cases_of(run, model, examples[:: 1 + len(examples) // SAMPLED_LABELS])))
    inputs = [_inputs(case, codes) for case in cases_of(run, model, examples)]
    members = []
    unseen_logits = {}
    torch.manual_seed(run.params.train.seed)
    for part in range(MEMBERS):
        member = Member(inputs[0])
        seen = [inputs[number] for number in np.flatnonzero(parts != part)]
        run.fit(member, MemberExamples(seen), run.recipe(RECIPE))
        members.append(learnt_weights(member))
        for number in np.flatnonzero(parts == part).tolist():
            batch = {name: array[None] for name, array in inputs[number].items()}
            unseen_logits[number] = span_logits(np, members[-1], batch)[0]
    trust = _trust(inputs, unseen_logits)
    say(f"train: a network on {count(len(inputs), 'label')} that people timed earns a weight of {trust:.1f}")
    stacked = {name: np.stack([member[name] for member in members]) for name in members[0]}
    return Committee(codes, stacked, trust) if trust else None


def _uniform(rows: int, columns: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, columns).uniform_(-bound, bound))


def _parts(examples: Sequence[Example]) -> np.ndarray:
    """For each example, the member that is kept from it. Those of one scene go together."""
    numbers: dict[tuple[int, int], int] = {}
    scenes = [(id(one.video), one.video.steps_of(*one.spans[0]).start // SCENE_STEPS) for one in examples]
    return np.array([numbers.setdefault(scene, len(numbers)) % MEMBERS for scene in scenes])


def _codes(cases: Sequence[Case]) -> Codes:
    windows = [case.window.vectors for case in cases[:: 1 + len(cases) // SAMPLED_WINDOWS]]
    frames = np.concatenate([vectors - vectors.mean(axis=0) for vectors in windows])
    sentences = np.stack([case.query.matched_vector for case in cases])
    usual = sentences.mean(axis=0)
    return Codes(_basis(frames, FRAME_COMPONENTS), _basis(sentences - usual, SENTENCE_COMPONENTS), usual)


def _basis(rows: np.ndarray, components: int) -> np.ndarray:
    """The principal axes of centred rows, scaled so that the mean variance along them is about 1."""
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    scale = np.sqrt(variances[-components:].mean() + 1e-4)
    return (axes[:, -components:] / scale).astype(np.float32)


def _inputs(case: Case, codes: Codes) -> Inputs:
    wanted = {"start": case.logits.astype(np.float32), "target": case.target.astype(np.float32)}
    return codes.inputs(case.window, case.query, case.found) | wanted


def _trust(inputs: Sequence[Inputs], unseen_logits: Mapping[int, np.ndarray]) -> float:
    """The weight under which the labels are likeliest."""
    likelihoods = np.zeros(len(TRUSTS))
    for number, logits in unseen_logits.items():
        chances = softmax(inputs[number]["start"] + TRUSTS[:, None] * logits)
        likelihoods += np.log(chances @ inputs[number]["target"] + 1e-12)
    return float(TRUSTS[likelihoods.argmax()])
