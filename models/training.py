"""The one training loop: seeded, resumable, in mixed precision, on every GPU there is."""

import copy
import math
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, distributed, nn

from momentlab.console import progress, say
from momentlab.errors import MomentlabError
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.device import choose_device, to_device
from momentlab.storage.processes import Process, exit_with, identify

Batch = dict[str, Tensor]
Curves = list[dict[str, float]]

SAVE_EVERY_SECONDS = 2  # After each epoch, unless they are quicker than this.


class Examples(Protocol):
    """With an array `lengths` as well, examples of like length share a batch, which saves padding."""

    def __len__(self) -> int: ...

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch: ...


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    weight_decay: float = 0.0
    gradient_limit: float = math.inf
    second_beta: float = 0.999
    rate_scales: Mapping[str, float] = field(default_factory=dict)  # For parameters whose names start so.
    anneal: bool = False  # Warm up over the first 5% of steps, then fall linearly to zero.
    least_share: int = 4  # The fewest examples of a batch that are worth a process of their own.
    averaging: float = 0.0  # If set, the weights kept are a moving average that fades at this rate.
    mixed_precision_on_cpu: bool = True  # On a GPU it is always used.


def fit(model: nn.Module, examples: Examples, recipe: Recipe, resume: Path, label: str) -> Curves:
    """Train `model`, whose `forward(batch)` gives named losses to be summed, and return their curves.

    Progress is kept in the file `resume`, and a second call carries on from it to the same weights
    that an unbroken call would reach. The weights kept are the last: nothing picks among epochs.
    """
    processes = int(os.environ.get("MOMENTLAB_TRAIN_PROCESSES", 0)) or gpus() or 1
    processes = max(1, min(processes, min(len(examples), recipe.batch_size) // recipe.least_share))
    if processes == 1:
        _Trainer(model, examples, recipe, resume, label).run()
    else:
        with tempfile.TemporaryDirectory() as meeting:
            group = _Group(processes, Path(meeting, "meeting").as_uri(), identify(os.getpid()))
            torch.multiprocessing.spawn(_join, (group, model, examples, recipe, resume, label), processes)
    saved = Checkpoint.load(resume)
    averages = {key[8:]: array for key, array in saved.weights.items() if key.startswith("average/")}
    load_weights(model.cpu().eval(), saved.weights | averages)
    return saved.about["curves"]


@torch.inference_mode()
def run_frozen(network: nn.Module, inputs: Tensor) -> np.ndarray:
    device = choose_device()
    with torch.autocast(device, precision := _low_precision(device), enabled=precision is not None):
        return network.eval().to(device)(inputs.to(device)).float().cpu().numpy()


def learnt_weights(model: nn.Module) -> dict[str, np.ndarray]:
    """All that training can change. Frozen parameters come back with the pretrained model."""
    frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
    return {name: tensor.cpu().numpy() for name, tensor in model.state_dict().items() if name not in frozen}


def load_weights(model: nn.Module, weights: dict[str, np.ndarray]) -> None:
    model.load_state_dict(
        {name: torch.from_numpy(weights[name]) for name in learnt_weights(model)}, strict=False
    )


@dataclass(frozen=True)
class _Group:
    size: int
    address: str
    parent: Process


def _join(rank: int, group: _Group, model: nn.Module, *job: object) -> None:
    exit_with(group.parent)
    if gpus():
        torch.cuda.set_device(rank)
    torch.set_num_threads(max(1, torch.get_num_threads() // group.size))
    distributed.init_process_group(
        "nccl" if gpus() else "gloo", group.address, world_size=group.size, rank=rank
    )
    # The model arrives in memory that all the processes share, and each must step a copy of its own.
    _Trainer(copy.deepcopy(model), *job, rank=rank, processes=group.size).run()  # type: ignore[arg-type, misc]
    distributed.destroy_process_group()


def gpus() -> int:
    return torch.cuda.device_count() if choose_device() == "cuda" else 0


class _Trainer:
    def __init__(
        self,
        model: nn.Module,
        examples: Examples,
        recipe: Recipe,
        resume: Path,
        label: str,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self.device = choose_device()
        self.model = model.to(self.device).train()
        self.examples, self.recipe, self.resume, self.label = examples, recipe, resume, label
        self.rank, self.processes = rank, processes
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups = defaultdict(list)
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                scales = (scale for start, scale in recipe.rate_scales.items() if name.startswith(start))
                groups[next(scales, 1.0)].append(parameter)
        self.optimizer = torch.optim.AdamW(
            [{"params": parameters, "scale": scale} for scale, parameters in groups.items()],
            betas=(0.9, recipe.second_beta),
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self.precision = (
            _low_precision(self.device) if self.device == "cuda" or recipe.mixed_precision_on_cpu else None
        )
        self.scaler = torch.amp.GradScaler(self.device, enabled=self.precision is torch.float16)
        self.batches = math.ceil(len(examples) / recipe.batch_size)
        self.curves: Curves = []
        learning = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.averages = {name: learning[name].detach().clone() for name in learning if recipe.averaging}

    def run(self) -> None:
        if self.resume.exists():
            self._restore()
        forward = self.model
        if self.processes > 1:
            forward = nn.parallel.DistributedDataParallel(self.model, find_unused_parameters=True)
        steps = self.recipe.epochs * self.batches
        bar = progress(None, self.label, steps, "batch", len(self.curves) * self.batches)
        bar.disable = self.rank > 0
        saved_at = time.monotonic()
        with bar:
            for epoch in range(len(self.curves), self.recipe.epochs):
                totals: Counter[str] = Counter()
                for number, batch in enumerate(self._epoch(epoch)):
                    totals.update(self._step(forward, batch, (epoch * self.batches + number + 0.5) / steps))
                    self._average(epoch * self.batches + number)
                    bar.update()
                self._record(epoch, {name: float(total) / self.batches for name, total in totals.items()})
                due = epoch + 1 == self.recipe.epochs or time.monotonic() - saved_at > SAVE_EVERY_SECONDS
                if due and self.rank == 0:
                    self._save()
                    saved_at = time.monotonic()

    def _epoch(self, epoch: int) -> Iterator[Batch]:
        # Randomness restarts from the epoch's number, so that resuming needs none of its state.
        generator = np.random.default_rng([self.recipe.seed, epoch, self.rank + 1])
        torch.manual_seed(generator.integers(2**62))
        for indices in self._batches(epoch):
            batch = self.examples.batch(indices[self.rank :: self.processes], generator)
            yield {name: to_device(tensor, self.device) for name, tensor in batch.items()}

    def _batches(self, epoch: int) -> list[np.ndarray]:
        """Of equal size: a short last one would upset batch norm, and dropping it would waste examples."""
        generator = np.random.default_rng([self.recipe.seed, epoch])
        if (lengths := getattr(self.examples, "lengths", None)) is None:
            return np.array_split(generator.permutation(len(self.examples)), self.batches)
        batches = np.array_split(
            np.argsort(lengths * generator.uniform(0.85, 1.15, len(lengths))), self.batches
        )
        return [batches[number] for number in generator.permutation(self.batches)]

    def _step(self, forward: nn.Module, batch: Batch, share_done: float) -> dict[str, Tensor]:
        pace = min(share_done / 0.05, (1 - share_done) / 0.95) if self.recipe.anneal else 1
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate * group["scale"] * pace
        with torch.autocast(self.device, self.precision, enabled=self.precision is not None):
            losses = forward(batch)
        loss = torch.stack([*losses.values()]).sum()
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        if self.recipe.gradient_limit < math.inf:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.parameters, self.recipe.gradient_limit)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return {name: value.detach() for name, value in {"loss": loss, **losses}.items()}

    @torch.no_grad()
    def _average(self, step: int) -> None:
        for average, weight in zip(self.averages.values(), self.parameters, strict=False):
            average.lerp_(weight, 1 - min(self.recipe.averaging, (1 + step) / (10 + step)))

    def _record(self, epoch: int, losses: dict[str, float]) -> None:
        if not math.isfinite(losses["loss"]):
            raise MomentlabError(f"Training diverged in epoch {epoch + 1}. Try a lower learning rate.")
        self.curves.append({"epoch": epoch + 1} | {name: round(value, 6) for name, value in losses.items()})

    def _save(self) -> None:
        moments = {
            f"optimizer/{index}/{name}": tensor.cpu().numpy()
            for index, state in self.optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        moments |= {f"average/{name}": average.cpu().numpy() for name, average in self.averages.items()}
        about = {"curves": self.curves, "scaler": self.scaler.state_dict()}
        Checkpoint(about, learnt_weights(self.model) | moments).save(self.resume)

    def _restore(self) -> None:
        saved = Checkpoint.load(self.resume)
        load_weights(self.model, saved.weights)
        for name, average in self.averages.items():
            average.copy_(torch.from_numpy(saved.weights[f"average/{name}"]))
        state = self.optimizer.state_dict()
        for key, array in saved.weights.items():
            if key.startswith("optimizer/"):
                _, index, name = key.split("/")
                state["state"].setdefault(int(index), {})[name] = torch.from_numpy(array)
        self.optimizer.load_state_dict(state)
        if saved.about["scaler"]:
            self.scaler.load_state_dict(saved.about["scaler"])
        self.curves = saved.about["curves"]
        if self.rank == 0:
            say(f"{self.label}: resuming after epoch {len(self.curves)} of {self.recipe.epochs}")


def _low_precision(device: str) -> torch.dtype | None:
    if device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Without the instructions for it, bfloat16 is far slower than float32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None
