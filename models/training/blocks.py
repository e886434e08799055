"""Pieces that several networks share. Masks are true where a step is real and false on padding."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

IMAGENET = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))  # Mean and deviation of RGB bytes.


def pad(sequences: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Stack sequences, padded with zeros to the longest of them, and give their (batch, step) mask."""
    tensors = [torch.tensor(sequence) for sequence in sequences]
    lengths = torch.tensor([len(tensor) for tensor in tensors])
    padded = nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    mask = torch.arange(padded.shape[1]) < lengths[:, None]
    return padded, mask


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
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width) if project_output else nn.Identity()

    def forward(
        self, queries: Tensor, keys: Tensor, key_mask: Tensor, values: Tensor | None = None
    ) -> Tensor:
        """Each is (batch, step, width). Without `values`, the keys serve as values too."""
        query = self.query(queries)
        key = self.key(keys)
        value = self.value(keys if values is None else values)
        return self.output(attend(query, key, value, key_mask, self.heads))


class AnchoredAttention(nn.Module):
    """Cross-attention that compares, in each head, content with content and an anchor with positions."""

    def __init__(self, width: int, heads: int, is_first: bool) -> None:
        super().__init__()
        self.heads = heads
        self.is_first = is_first
        names = ["query", "key", "value", "key_position", "anchor", "output"]
        if is_first:
            names.append("query_position")
        self.linear = nn.ModuleDict({name: nn.Linear(width, width) for name in names})

    def forward(
        self,
        content: Tensor,
        position: Tensor,
        anchor: Tensor,
        memory: Tensor,
        memory_positions: Tensor,
        mask: Tensor,
    ) -> Tensor:
        query = self.linear["query"](content)
        key = self.linear["key"](memory)
        key_position = self.linear["key_position"](memory_positions)
        if self.is_first:  # The content is still zero, and would have nothing to ask.
            query = query + self.linear["query_position"](position)
            key = key + key_position
        anchor = self.linear["anchor"](anchor)
        key_position = key_position.expand_as(key)
        query = self._join_per_head(query, anchor)
        key = self._join_per_head(key, key_position)
        value = self.linear["value"](memory)
        return self.linear["output"](attend(query, key, value, mask, self.heads))

    def _join_per_head(self, content: Tensor, position: Tensor) -> Tensor:
        halves = [half.unflatten(-1, (self.heads, -1)) for half in (content, position)]
        return torch.cat(halves, dim=-1).flatten(-2)


def split_heads(steps: Tensor, heads: int) -> Tensor:
    """From (batch, step, width) to (batch, head, step, width / heads)."""
    return steps.unflatten(-1, (heads, -1)).transpose(1, 2)


def merge_heads(steps: Tensor) -> Tensor:
    return steps.transpose(1, 2).flatten(2)


def attend(query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor, heads: int) -> Tensor:
    query = split_heads(query, heads)
    key = split_heads(key, heads)
    value = split_heads(value, heads)
    mask = key_mask[:, None, None]
    if query.is_cuda:
        return merge_heads(functional.scaled_dot_product_attention(query, key, value, mask))
    # On a CPU, and at these lengths, the fused kernel's backward pass is several times slower.
    logits = (query * query.shape[-1] ** -0.5) @ key.mT
    weights = logits.masked_fill(~mask, -torch.inf).softmax(-1)
    return merge_heads(weights @ value)


class Dropout(nn.Module):
    """Draws a byte for each value. On a CPU, PyTorch's own dropout takes longer than the layer it follows."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = round(256 * rate)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        count = values.numel()
        words = torch.empty((count + 7) // 8, dtype=torch.int64, device=values.device)
        words.random_(-(2**63), None)  # All 64 bits.
        noise = words.view(torch.uint8)[:count].view(values.shape)
        kept = (noise >= self.dropped).to(values.dtype)
        return values * (kept * (256 / (256 - self.dropped)))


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
        """From a sample of the training data, whose arrays are (row, width)."""
        sampled = arrays[:: 1 + len(arrays) // 512]
        rows = np.concatenate([array[:: 1 + len(array) // 64] for array in sampled], dtype=np.float32)
        deviations = rows.std(axis=0)
        floor = deviations.mean() / 2 + 1e-6  # Keeps a channel that hardly varies from being blown up.
        self.mean.copy_(torch.from_numpy(rows.mean(axis=0)))
        self.scale.copy_(torch.from_numpy(np.hypot(deviations, floor)))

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
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def sine(shares: Tensor, width: int) -> Tensor:
    """The sinusoidal position encoding of numbers from 0 to 1, on a new last axis."""
    periods = 10_000 ** (torch.arange(0, width, 2, device=shares.device) / width)
    angles = 2 * torch.pi * shares[..., None] / periods
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int | None) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.after_attention = Residual(width)
        self.block = feed_forward(width, hidden)
        self.after_block = Residual(width)

    def forward(self, steps: Tensor, mask: Tensor, positions: Tensor, first: int | None) -> Tensor:
        placed = steps + positions  # Positions go into the queries and keys, and never into the values.
        wanted = steps[:, :first]
        attended = self.attention(placed[:, :first], placed, mask, steps)
        steps = self.after_attention(wanted, attended)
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
    """The sizes of the intersection, the union and the hull of spans or boxes, given by their corners."""
    (low, high) = first.chunk(2, dim=-1)
    (other_low, other_high) = second.chunk(2, dim=-1)

    def size(sides: Tensor) -> Tensor:
        return reduce(torch.mul, sides.clamp(min=0).unbind(-1))

    shared = size(torch.minimum(high, other_high) - torch.maximum(low, other_low))
    hull = size(torch.maximum(high, other_high) - torch.minimum(low, other_low))
    union = size(high - low) + size(other_high - other_low) - shared
    return shared, union.clamp(min=1e-6), hull.clamp(min=1e-6)


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    shared, union, hull = overlaps(first, second)
    return shared / union - (hull - union) / hull
