"""CARL's encoder and loss (Chen et al., CVPR 2022): frame features by sequence contrastive learning."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.training.blocks import (
    Attention,
    Dropout,
    Standardise,
    feed_forward,
    imagenet,
    scatter,
    sine,
)
from momentlab.models.training.recipe import Batch
from momentlab.params import Carl

FRAME_WIDTH = 512  # Of the layers that read each frame alone.
WIDTH = 256
HEADS = 8
FEATURES = 128
TEMPERATURE = 0.1


class View(NamedTuple):
    vectors: Tensor  # Of unit length, (video, step, feature).
    times: Tensor  # Each step's number in its video.
    mask: Tensor


class PooledResNet(nn.Module):
    """A ResNet's last feature map, max-pooled to a vector. At most its last stage learns."""

    def __init__(self, resnet: Any, learns: bool) -> None:
        super().__init__()
        self.resnet = resnet.requires_grad_(False)
        self.learns = learns
        self.width: int = resnet.config.hidden_sizes[-1]
        resnet.encoder.stages[-1].requires_grad_(learns)
        self.train(False)

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self.resnet.encoder.stages[-1].train(mode and self.learns)
        return self

    def forward(self, pictures: Tensor) -> Tensor:
        return self.resnet(imagenet(pictures)).last_hidden_state.amax((2, 3))


class PreNormLayer(nn.Module):
    """Unlike `EncoderLayer`, it normalises before each branch."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = Attention(WIDTH, HEADS)
        self.dropout = Dropout(0.1)
        self.block = nn.Sequential(nn.LayerNorm(WIDTH), feed_forward(WIDTH), Dropout(0.1))

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        normalised = self.norm(steps)
        steps = steps + self.dropout(self.attention(normalised, normalised, mask))
        return steps + self.block(steps)


class CarlNetwork(nn.Module):
    def __init__(
        self, input_width: int, view_steps: int, options: Carl, backbone: PooledResNet | None = None
    ) -> None:
        super().__init__()
        self.view_steps = view_steps
        self.options = options
        self.eye = backbone  # Checkpoints hold its weights under this name.
        self.scale = Standardise(input_width)
        self.frame = nn.Sequential(
            Dropout(0.1),
            *_normalised_layer(input_width, FRAME_WIDTH),
            Dropout(0.1),
            *_normalised_layer(FRAME_WIDTH, FRAME_WIDTH),
            nn.Linear(FRAME_WIDTH, WIDTH),
        )
        self.dropout = Dropout(0.1)
        self.layers = nn.ModuleList(PreNormLayer() for _ in range(3))
        self.output = nn.Linear(WIDTH, FEATURES)
        self.head = nn.Sequential(*_normalised_layer(FEATURES, FEATURES), nn.Linear(FEATURES, FEATURES))

    def features(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` holds the real steps alone, as vectors or pictures, and `mask` says where they go."""
        vectors = self.eye(frames) if self.eye else frames
        steps = scatter(self.frame(self.scale(vectors)), mask)
        # A sequence of any length gets positions spread over those of a view.
        shares = (mask.cumsum(1) - 1) / (mask.sum(1, keepdim=True) - 1).clamp(min=1)
        positions = sine(shares * (self.view_steps - 1) / (2 * torch.pi), WIDTH)
        steps = self.dropout(steps + positions)
        for layer in self.layers:
            steps = layer(steps, mask)
        return self.output(steps)[mask]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The two views of a video follow each other in the batch."""
        mask = batch["mask"]
        times = batch["times"]
        projected = self.head(self.features(batch["frames"], mask))
        vectors = scatter(functional.normalize(projected.float()), mask)
        first = View(vectors[0::2], times[0::2], mask[0::2])
        second = View(vectors[1::2], times[1::2], mask[1::2])
        with torch.autocast(mask.device.type, enabled=False):
            return {"contrast": self._loss(first, second)}

    def _loss(self, first: View, second: View) -> Tensor:
        if self.options.loss == "plain":
            both_real = first.mask[:, :, None] & second.mask[:, None]
            same_frame = (first.times[:, :, None] == second.times[:, None]) & both_real
            return plain_loss(first.vectors[same_frame.any(2)], second.vectors[same_frame.any(1)])
        variance = self.options.variance
        return sequence_loss(first, second, variance) + sequence_loss(second, first, variance)


def sequence_loss(view: View, other: View, variance: float) -> Tensor:
    """Similarity to the other view's frames should follow a Gaussian about each frame's own time."""
    padding = ~other.mask[:, None]
    gaps = view.times[:, :, None] - other.times[:, None]
    target = (-(gaps**2) / (2 * variance)).masked_fill(padding, -1e30).softmax(2)
    logits = (view.vectors @ other.vectors.mT / TEMPERATURE).masked_fill(padding, -1e4)
    return -(target * logits.log_softmax(2)).sum(2)[view.mask].mean()


def plain_loss(first: Tensor, second: Tensor) -> Tensor:
    """For comparison: a frame should match itself in the other view, and no other frame of the batch."""
    logits = first @ second.T / TEMPERATURE
    return -(logits.log_softmax(0) + logits.log_softmax(1)).diagonal().sum() / max(len(first), 1)


def _normalised_layer(inputs: int, outputs: int) -> tuple[nn.Module, ...]:
    return nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()
