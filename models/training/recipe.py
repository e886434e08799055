"""What the training loop is given: examples, and a recipe for learning from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from torch import Tensor

Batch = dict[str, Tensor]
Curves = list[dict[str, float]]  # For each epoch, its number and the mean of each loss.


class Examples(Protocol):
    """With an array `lengths` as well, examples of like length share a batch, which saves padding."""

    def __len__(self) -> int: ...

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch: ...


@dataclass(frozen=True)
class Recipe:
    """The settings of one run of training.

    `micro_batch_size` saves memory by accumulating gradients. The update is the whole batch's if each loss
    is a mean over examples. Batch norm, and losses that compare examples, see one micro-batch at a time.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    weight_decay: float = 0.0
    max_gradient_norm: float = math.inf  # The gradient is clipped to this norm.
    adam_beta2: float = 0.999
    rate_scales: Mapping[str, float] = field(default_factory=dict)  # By the start of a parameter's name.
    anneal: bool = False  # Warm up, then fall linearly to zero.
    min_examples_per_process: int = 4  # Fewer of a batch are not worth a process of their own.
    is_worth_sharing: bool = True  # Among several processes.
    ema_decay: float = 0.0  # If set, the weights kept are an exponential moving average.
    mixed_precision_on_cpu: bool = True  # On a GPU it is always used.
    micro_batch_size: int | None = None  # The most examples in one backward pass.

    def __post_init__(self) -> None:
        if self.micro_batch_size is not None and self.micro_batch_size < 1:
            raise ValueError(f"micro_batch_size must be at least 1, or None, not {self.micro_batch_size}.")
