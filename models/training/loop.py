"""The one training loop: seeded, resumable, in mixed precision, on every GPU there is.

Accelerate does the autocasting, the loss scaling and the sharing of gradients between processes.
"""

import math
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from momentlab.console import progress, say
from momentlab.errors import MomentlabError
from momentlab.models.backbones.device import choose_device, to_device
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.distributed import launch, make_accelerator, wanted_processes
from momentlab.models.training.recipe import Batch, Curves, Examples, Recipe
from momentlab.models.training.weights import learnt_weights, load_weights

SAVE_EVERY_SECONDS = 2  # After each epoch, unless they are quicker than this.
WARM_UP_SHARE = 0.05
AVERAGE_PREFIX = "average/"
OPTIMIZER_PREFIX = "optimizer/"


def fit(model: nn.Module, examples: Examples, recipe: Recipe, resume: Path, label: str) -> Curves:
    """Train `model`, whose `forward(batch)` gives named losses to be summed, and return their curves.

    Progress is kept in the file `resume`, and a second call carries on from it to the same weights
    that an unbroken call would reach. The weights kept are the last: nothing picks among epochs.
    """
    smallest_batch = len(examples) // math.ceil(len(examples) / recipe.batch_size)
    processes = min(wanted_processes(), smallest_batch // recipe.min_examples_per_process)
    work = partial(_train, model, examples, recipe, resume, label)
    if processes > 1 and recipe.is_worth_sharing:
        launch(work, processes, resume.parent)
    else:
        work()
    saved = Checkpoint.load(resume)
    averages = _under(AVERAGE_PREFIX, saved.weights)
    load_weights(model.cpu().eval(), saved.weights | averages)
    return saved.about["curves"]


def _train(model: nn.Module, examples: Examples, recipe: Recipe, resume: Path, label: str) -> None:
    _Trainer(model, examples, recipe, resume, label).run()


class _Trainer:
    def __init__(
        self, model: nn.Module, examples: Examples, recipe: Recipe, resume: Path, label: str
    ) -> None:
        self.examples = examples
        self.recipe = recipe
        self.resume = resume
        self.label = label
        self.steps_per_epoch = math.ceil(len(examples) / recipe.batch_size)
        self.total_steps = recipe.epochs * self.steps_per_epoch
        self.curves: Curves = []

        self.device = choose_device()
        self.model = model.to(self.device).train()
        self.trainable = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.averages: dict[str, Tensor] = {}
        if recipe.ema_decay:
            self.averages = {name: weight.detach().clone() for name, weight in self.trainable.items()}

        self.accelerator = make_accelerator(self.device == "cuda" or recipe.mixed_precision_on_cpu)
        # Accelerate alters the module that it prepares, and ours may be trained again in a later stage.
        wrapper = nn.Sequential(self.model)
        optimizer = _make_optimizer(self.trainable, recipe)
        self.prepared_model, self.optimizer = self.accelerator.prepare(wrapper, optimizer)

    def run(self) -> None:
        if self.resume.exists():
            self._restore()
        epochs_done = len(self.curves)
        bar = progress(None, self.label, self.total_steps, "batch", epochs_done * self.steps_per_epoch)
        bar.disable = not self.accelerator.is_main_process
        saved_at = time.monotonic()
        with bar:
            for epoch in range(epochs_done, self.recipe.epochs):
                generator = self._reseed(epoch)
                totals: Counter[str] = Counter()
                for step, indices in enumerate(self._batches(epoch), start=epoch * self.steps_per_epoch):
                    totals.update(self._step(step, indices, generator))
                    bar.update()
                self._record(epoch, totals)
                is_last = epoch + 1 == self.recipe.epochs
                is_due = time.monotonic() - saved_at > SAVE_EVERY_SECONDS
                if (is_last or is_due) and self.accelerator.is_main_process:
                    self._save()
                    saved_at = time.monotonic()

    def _reseed(self, epoch: int) -> np.random.Generator:
        """Randomness restarts from the epoch's number, so that resuming needs none of its state."""
        generator = np.random.default_rng([self.recipe.seed, epoch, self.accelerator.process_index + 1])
        torch.manual_seed(generator.integers(2**62))
        return generator

    def _batches(self, epoch: int) -> list[np.ndarray]:
        """The indices of each batch, the same in every process.

        Unlike a DataLoader's they are of equal size: a short last one would upset batch norm, and
        dropping it would waste examples.
        """
        generator = np.random.default_rng([self.recipe.seed, epoch])
        lengths = getattr(self.examples, "lengths", None)
        if lengths is None:
            return np.array_split(generator.permutation(len(self.examples)), self.steps_per_epoch)
        jittered = lengths * generator.uniform(0.85, 1.15, len(lengths))
        batches = np.array_split(np.argsort(jittered), self.steps_per_epoch)
        return [batches[number] for number in generator.permutation(self.steps_per_epoch)]

    def _step(self, step: int, indices: np.ndarray, generator: np.random.Generator) -> Counter[str]:
        """One update, from this process's share of a batch. Returns the losses."""
        processes = self.accelerator.num_processes
        own_indices = indices[self.accelerator.process_index :: processes]
        self.optimizer.zero_grad()
        # The processes' gradients are averaged, and their shares of a batch may differ.
        weight = len(own_indices) * processes / len(indices)
        losses = self._accumulate_gradients(own_indices, weight, generator)
        if self.recipe.max_gradient_norm < math.inf:
            self.accelerator.clip_grad_norm_(self.trainable.values(), self.recipe.max_gradient_norm)
        self._set_learning_rates(step)
        self.optimizer.step()
        self._update_averages(step)
        return losses

    def _accumulate_gradients(
        self, indices: np.ndarray, weight: float, generator: np.random.Generator
    ) -> Counter[str]:
        # Accelerate's `accumulate` weighs a fixed number of passes alike. Ours vary in number and size.
        passes = math.ceil(len(indices) / (self.recipe.micro_batch_size or len(indices)))
        totals: Counter[str] = Counter()
        for number, part in enumerate(np.array_split(indices, passes), start=1):
            share = len(part) / len(indices)
            with nullcontext() if number == passes else self.accelerator.no_sync(self.prepared_model):
                losses = self.prepared_model(self._load(part, generator))
                loss = torch.stack(list(losses.values())).sum()
                self.accelerator.backward(weight * share * loss)
            totals.update({name: share * value.detach() for name, value in {"loss": loss, **losses}.items()})
        return totals

    def _load(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        batch = self.examples.batch(indices, generator)
        return {name: to_device(tensor, self.device) for name, tensor in batch.items()}

    def _set_learning_rates(self, step: int) -> None:
        factor = 1.0
        if self.recipe.anneal:
            done = (step + 0.5) / self.total_steps
            factor = min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate * group["scale"] * factor

    @torch.no_grad()
    def _update_averages(self, step: int) -> None:
        decay = min(self.recipe.ema_decay, (1 + step) / (10 + step))  # The first weights must fade quickly.
        for name, average in self.averages.items():
            average.lerp_(self.trainable[name], 1 - decay)

    def _record(self, epoch: int, totals: Counter[str]) -> None:
        means = {name: round(float(total) / self.steps_per_epoch, 6) for name, total in totals.items()}
        if not math.isfinite(means["loss"]):
            raise MomentlabError(f"Training diverged in epoch {epoch + 1}. Try a lower learning rate.")
        self.curves.append({"epoch": epoch + 1} | means)

    def _save(self) -> None:
        # Accelerate's `save_state` writes a folder with pickles. This is one safetensors file, which
        # is replaced atomically and leaves out frozen weights.
        arrays = learnt_weights(self.model)
        for index, state in self.optimizer.state_dict()["state"].items():
            for name, tensor in state.items():
                arrays[f"{OPTIMIZER_PREFIX}{index}/{name}"] = tensor.cpu().numpy()
        for name, average in self.averages.items():
            arrays[AVERAGE_PREFIX + name] = average.cpu().numpy()
        scaler = self.accelerator.scaler
        about = {"curves": self.curves, "scaler": scaler.state_dict() if scaler else {}}
        Checkpoint(about, arrays).save(self.resume)

    def _restore(self) -> None:
        saved = Checkpoint.load(self.resume)
        load_weights(self.model, saved.weights)
        for name, average in self.averages.items():
            average.copy_(torch.from_numpy(saved.weights[AVERAGE_PREFIX + name]))
        optimizer_state = self.optimizer.state_dict()
        for key, array in _under(OPTIMIZER_PREFIX, saved.weights).items():
            index, name = key.split("/")
            optimizer_state["state"].setdefault(int(index), {})[name] = torch.from_numpy(array)
        self.optimizer.load_state_dict(optimizer_state)
        if self.accelerator.scaler and saved.about["scaler"]:
            self.accelerator.scaler.load_state_dict(saved.about["scaler"])
        self.curves = saved.about["curves"]
        if self.accelerator.is_main_process:
            say(f"{self.label}: resuming after epoch {len(self.curves)} of {self.recipe.epochs}")


def _make_optimizer(parameters: dict[str, nn.Parameter], recipe: Recipe) -> torch.optim.AdamW:
    """With a group of parameters for each scale of the learning rate."""
    by_scale = defaultdict(list)
    for name, parameter in parameters.items():
        scales = (scale for prefix, scale in recipe.rate_scales.items() if name.startswith(prefix))
        by_scale[next(scales, 1.0)].append(parameter)
    groups = [{"params": members, "scale": scale} for scale, members in by_scale.items()]
    return torch.optim.AdamW(
        groups, betas=(0.9, recipe.adam_beta2), weight_decay=recipe.weight_decay, fused=True
    )


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
