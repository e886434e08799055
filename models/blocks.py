"""Pieces that several networks share. Masks are true where a step is real and false on padding."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

IMAGENET = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


def pad(sequences: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Stack sequences, padded with zeros to the longest of them, and give their mask."""
    tensors = [torch.tensor(sequence) for sequence in sequences]
    lengths = torch.tensor([len(tensor) for tensor in tensors])
    padded = nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    return padded, torch.arange(padded.shape[1]) < lengths[:, None]


def scatter(rows: Tensor, mask: Tensor) -> Tensor:
    """The inverse of `padded[mask]`."""
    return rows.new_zeros(*mask.shape, *rows.shape[1:]).index_put((mask,), rows)


def imagenet(pictures: Tensor) -> Tensor:
    """From RGB bytes, (batch, height, width, 3), to what a network trained on ImageNet takes."""
    mean, deviation = torch.tensor(IMAGENET, device=pictures.device)
    pixels = ((pictures - mean) / deviation).permute(0, 3, 1, 2)
    # Channels last is faster, but on a CPU its backward pass corrupts memory in narrow, strided layers.
    return pixels.contiguous() if torch.is_grad_enabled() else pixels


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, project_output: bool = True) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.output = nn.Linear(width, width) if project_output else nn.Identity()

    def forward(
        self, asking: Tensor, asked: Tensor, asked_mask: Tensor, values: Tensor | None = None
    ) -> Tensor:
        projected = self.query(asking), self.key(asked), self.value(asked if values is None else values)
        return self.output(attend(*projected, asked_mask, self.heads))


class AnchoredAttention(nn.Module):
    """Cross-attention that compares, in each head, content with content and an anchor with positions."""

    def __init__(self, width: int, heads: int, is_first: bool) -> None:
        super().__init__()
        self.heads, self.is_first = heads, is_first
        names = ["query", "key", "value", "key_position", "anchor", "output", *["query_position"] * is_first]
        self.linear = nn.ModuleDict({name: nn.Linear(width, width) for name in names})

    def forward(
        self, content: Tensor, position: Tensor, anchor: Tensor, memory: Tensor, places: Tensor, mask: Tensor
    ) -> Tensor:
        linear = self.linear
        query, key, places = linear["query"](content), linear["key"](memory), linear["key_position"](places)
        if self.is_first:  # The content is still zero, and would have nothing to ask.
            query, key = query + linear["query_position"](position), key + places
        query, key = (
            torch.cat([part.unflatten(-1, (self.heads, -1)) for part in pair], dim=-1).flatten(-2)
            for pair in ((query, linear["anchor"](anchor)), (key, places.expand_as(key)))
        )
        return linear["output"](attend(query, key, linear["value"](memory), mask, self.heads))


def attend(query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor, heads: int) -> Tensor:
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    if query.is_cuda:
        answer = functional.scaled_dot_product_attention(query, key, value, key_mask[:, None, None])
    else:  # On a CPU, and at these lengths, the fused kernel's backward pass is several times slower.
        logits = (query * query.shape[-1] ** -0.5) @ key.mT
        answer = logits.masked_fill(~key_mask[:, None, None], -torch.inf).softmax(-1) @ value
    return answer.transpose(1, 2).flatten(2)


class Dropout(nn.Module):
    """Draws a byte for each value. On a CPU, PyTorch's own dropout takes longer than the layer it follows."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = round(256 * rate)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        noise = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device).random_(
            -(2**63), None
        )
        kept = noise.view(torch.uint8)[: values.numel()].view(values.shape) >= self.dropped
        return values * (kept.to(values.dtype) * (256 / (256 - self.dropped)))


class Residual(nn.Module):
    """Adds a branch and normalises. In training, a tenth of the examples lose the whole branch."""

    def __init__(self, width: int, normalise: bool = True) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width) if normalise else nn.Identity()

    def forward(self, steps: Tensor, branch: Tensor) -> Tensor:
        kept = functional.dropout(branch.new_ones(len(branch), 1, 1), 0.1, self.training)
        return self.norm(torch.addcmul(steps, branch, kept))


class Standardise(nn.Module):
    """Takes off what all of a model's embeddings have in common, which is most of each of them."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, arrays: Sequence[np.ndarray]) -> None:
        """From a sample of the rows of the training data."""
        some = arrays[:: 1 + len(arrays) // 512]
        rows = np.concatenate([array[:: 1 + len(array) // 64] for array in some], dtype=np.float32)
        deviations = rows.std(axis=0)
        self.mean.copy_(torch.from_numpy(rows.mean(axis=0)))
        self.scale.copy_(torch.from_numpy(np.hypot(deviations, deviations.mean() / 2 + 1e-6)))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale


class PRelu(nn.Module):
    """The same function as nn.PReLU, whose backward pass is not vectorised on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.tensor(0.25))

    def forward(self, values: Tensor) -> Tensor:
        return values + values.neg().relu_() * (1 - self.slope)


def feed_forward(width: int, hidden: int | None = None) -> nn.Module:
    hidden = hidden or 4 * width
    return nn.Sequential(nn.Linear(width, hidden), PRelu(), Dropout(0.1), nn.Linear(hidden, width))


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def sine(shares: Tensor, width: int) -> Tensor:
    """Encodes numbers from 0 to 1 on a new last axis."""
    angles = (
        2 * torch.pi * shares[..., None] / 10_000 ** (torch.arange(0, width, 2, device=shares.device) / width)
    )
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int | None) -> None:
        super().__init__()
        self.attention, self.after_attention = Attention(width, heads), Residual(width)
        self.block, self.after_block = feed_forward(width, hidden), Residual(width)

    def forward(self, steps: Tensor, mask: Tensor, positions: Tensor, first: int | None) -> Tensor:
        placed = steps + positions  # Positions go into the queries and keys, and never into the values.
        steps = self.after_attention(steps[:, :first], self.attention(placed[:, :first], placed, mask, steps))
        return self.after_block(steps, self.block(steps))


class Encoder(nn.ModuleList):
    def __init__(self, width: int, heads: int, layers: int, hidden: int | None = None) -> None:
        super().__init__(EncoderLayer(width, heads, hidden) for _ in range(layers))

    def forward(self, steps: Tensor, mask: Tensor, positions: Tensor, first: int | None = None) -> Tensor:
        """With `first`, only so many leading steps are wanted, which saves work in the last layer."""
        for number, layer in enumerate(self, start=1):
            steps = layer(steps, mask, positions, first if number == len(self) else None)
        return steps


def corners(shapes: Tensor) -> Tensor:
    """From the centres and sizes of spans or boxes to their low and high ends."""
    centres, sizes = shapes.chunk(2, dim=-1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)


def overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What two spans or boxes share, what either covers, and the least one that covers both."""
    (low, high), (other_low, other_high) = first.chunk(2, dim=-1), second.chunk(2, dim=-1)

    def size(sides: Tensor) -> Tensor:
        return reduce(torch.mul, sides.clamp(min=0).unbind(-1))

    shared = size(torch.minimum(high, other_high) - torch.maximum(low, other_low))
    hull = size(torch.maximum(high, other_high) - torch.minimum(low, other_low))
    union = size(high - low) + size(other_high - other_low) - shared
    return shared, union.clamp(min=1e-6), hull.clamp(min=1e-6)


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    shared, union, hull = overlaps(first, second)
    return shared / union - (hull - union) / hull
