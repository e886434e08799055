"""CARL's encoder and loss (Chen et al., CVPR 2022): frame features by sequence contrastive learning."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.blocks import Attention, Dropout, Standardise, feed_forward, imagenet, scatter, sine
from momentlab.models.recipe import Batch
from momentlab.params import Carl

WIDTH, HEADS, FEATURES = 256, 8, 128
TEMPERATURE = 0.1


class Eye(nn.Module):
    """A ResNet's strongest response in each channel. At most its last stage learns."""

    def __init__(self, resnet: Any, learns: bool) -> None:
        super().__init__()
        self.resnet, self.learns = resnet.requires_grad_(False), learns
        self.width: int = resnet.config.hidden_sizes[-1]
        resnet.encoder.stages[-1].requires_grad_(learns)
        self.train(False)

    def train(self, mode: bool = True) -> "Eye":
        super().train(False)
        self.resnet.encoder.stages[-1].train(mode and self.learns)
        return self

    def forward(self, pictures: Tensor) -> Tensor:
        return self.resnet(imagenet(pictures)).last_hidden_state.amax((2, 3))


class Layer(nn.Module):
    """Unlike `EncoderLayer`, it normalises before each branch."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.attention, self.dropout = nn.LayerNorm(WIDTH), Attention(WIDTH, HEADS), Dropout(0.1)
        self.block = nn.Sequential(nn.LayerNorm(WIDTH), feed_forward(WIDTH), Dropout(0.1))

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        normalised = self.norm(steps)
        steps = steps + self.dropout(self.attention(normalised, normalised, mask))
        return steps + self.block(steps)


class CarlNetwork(nn.Module):
    def __init__(self, input_width: int, view_steps: int, options: Carl, eye: Eye | None = None) -> None:
        super().__init__()
        self.view_steps, self.options, self.eye = view_steps, options, eye
        self.scale = Standardise(input_width)
        self.frame = nn.Sequential(
            *(Dropout(0.1), *_normalised_layer(input_width, 512)),
            *(Dropout(0.1), *_normalised_layer(512, 512)),
            nn.Linear(512, WIDTH),
        )
        self.dropout, self.layers = Dropout(0.1), nn.ModuleList(Layer() for _ in range(3))
        self.output = nn.Linear(WIDTH, FEATURES)
        self.head = nn.Sequential(*_normalised_layer(FEATURES, FEATURES), nn.Linear(FEATURES, FEATURES))

    def features(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` holds the real steps alone, as vectors or pictures, and `mask` says where they go."""
        steps = scatter(self.frame(self.scale(self.eye(frames) if self.eye else frames)), mask)
        # A sequence of any length gets positions spread over those of a view.
        shares = (mask.cumsum(1) - 1) / (mask.sum(1, keepdim=True) - 1).clamp(min=1)
        steps = self.dropout(steps + sine(shares * (self.view_steps - 1) / (2 * torch.pi), WIDTH))
        for layer in self.layers:
            steps = layer(steps, mask)
        return self.output(steps)[mask]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The two views of a video follow each other in the batch."""
        mask, times = batch["mask"], batch["times"]
        projected = functional.normalize(self.head(self.features(batch["frames"], mask)).float())
        views = scatter(projected, mask)
        with torch.autocast(mask.device.type, enabled=False):
            if self.options.loss == "plain":
                same = (times[::2, :, None] == times[1::2, None]) & mask[::2, :, None] & mask[1::2, None]
                return {"contrast": plain_loss(views[::2][same.any(2)], views[1::2][same.any(1)])}
            first, second = ((views[side::2], times[side::2], mask[side::2]) for side in (0, 1))
            variance = self.options.variance
            return {
                "contrast": sequence_loss(first, second, variance) + sequence_loss(second, first, variance)
            }


View = tuple[Tensor, Tensor, Tensor]  # Unit vectors, their steps in the video, and the mask.


def sequence_loss(view: View, other: View, variance: float) -> Tensor:
    """Likeness to the other view's frames should follow a bell curve about each frame's own time."""
    (vectors, times, mask), (other_vectors, other_times, other_mask) = view, other
    hidden = ~other_mask[:, None]
    target = (-((times[:, :, None] - other_times[:, None]) ** 2) / (2 * variance)).masked_fill(hidden, -1e30)
    likeness = (vectors @ other_vectors.mT / TEMPERATURE).masked_fill(hidden, -1e4)
    return -(target.softmax(2) * likeness.log_softmax(2)).sum(2)[mask].mean()


def plain_loss(first: Tensor, second: Tensor) -> Tensor:
    """For comparison: a frame should match itself in the other view, and no other frame of the batch."""
    likeness = first @ second.T / TEMPERATURE
    return -(likeness.log_softmax(0) + likeness.log_softmax(1)).diagonal().sum() / max(len(first), 1)


def _normalised_layer(inputs: int, outputs: int) -> tuple[nn.Module, ...]:
    return nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()
