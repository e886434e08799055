"""CG-STVG's network (Gu et al., CVPR 2024): context-guided spatio-temporal video grounding.

Tensors hold the real frames of all the batch's videos end to end. Boxes are centres and sizes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.blocks import (
    AnchoredAttention,
    Attention,
    Encoder,
    Residual,
    Standardise,
    corners,
    feed_forward,
    generalised_iou,
    mlp,
    scatter,
    sine,
)
from momentlab.models.recipe import Batch

GOOD_BOX = (
    0.6  # A box gives context if its GIoU with the truth, or outside training its guessed IoU, is above.
)


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    hidden: int
    layers: int
    points: bool  # Whether the first box is chosen among the cells, which learns far sooner.


@dataclass(frozen=True)
class Memory:
    """Each frame's tokens: cells of appearance, cells of motion, then words."""

    states: Tensor
    positions: Tensor
    mask: Tensor
    grids: tuple[Tensor, Tensor]  # The centres of the two kinds of cell, by row and column.
    frame_mask: Tensor
    times: Tensor  # The code of each frame's number.

    def cells(self) -> list[Tensor]:
        counts = [grid[..., 0].numel() for grid in self.grids]
        return [*self.states[:, : sum(counts)].split(counts, dim=1)]


@dataclass(frozen=True)
class Tubes:
    """What each layer of the decoders says of each frame."""

    ends: Tensor  # Logits for being the start and the end.
    inside: Tensor
    boxes: Tensor
    sureness: Tensor  # Two logits for the box's IoU, from appearance and from motion.
    heat: Tensor | None  # If the network points: a logit for each cell of appearance.


class AcrossFrames(nn.Module):
    """Self-attention among the queries of one video."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention, self.residual = Attention(shape.width, shape.heads), Residual(shape.width)

    def forward(self, queries: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        content, placed = scatter(queries, mask), scatter(queries + positions, mask)
        return self.residual(content, self.attention(placed, placed, mask, content))[mask]


class Digest(nn.Module):
    """Adds what attention gathered, and then a feed-forward block."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.block = feed_forward(shape.width, shape.hidden)
        self.after_attention, self.after_block = Residual(shape.width), Residual(shape.width)

    def forward(self, queries: Tensor, gathered: Tensor) -> Tensor:
        queries = self.after_attention(queries, gathered)
        return self.after_block(queries, self.block(queries))


class TemporalLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.across, self.attention = AcrossFrames(shape), Attention(shape.width, shape.heads)
        self.digest = Digest(shape)

    def forward(self, queries: Tensor, memory: Memory) -> Tensor:
        queries = self.across(queries, memory.times, memory.frame_mask)[:, None]
        gathered = self.attention(queries, memory.states + memory.positions, memory.mask, memory.states)
        return self.digest(queries, gathered)[:, 0]


class SpatialLayer(nn.Module):
    def __init__(self, shape: Shape, is_first: bool) -> None:
        super().__init__()
        self.across, self.digest = AcrossFrames(shape), Digest(shape)
        self.attention = AnchoredAttention(shape.width, shape.heads, is_first)
        if not is_first:
            self.context_attention, self.context_digest = Attention(shape.width, shape.heads), Digest(shape)

    def forward(
        self,
        queries: Tensor,
        position: Tensor,
        anchor: Tensor,
        memory: Memory,
        context: tuple[Tensor, Tensor] | None,
    ) -> Tensor:
        mask = memory.frame_mask
        queries = self.across(queries, position + memory.times, mask)
        if context:
            (tokens, kept), asking = context, scatter(queries, mask)
            has_any = kept.any(1, keepdim=True)
            guided = self.context_digest(asking, self.context_attention(asking, tokens, kept | ~has_any))
            queries = torch.where(has_any[..., None], guided, asking)[mask]
        queries, position, anchor = (part[:, None] for part in (queries, position, anchor))
        gathered = self.attention(queries, position, anchor, memory.states, memory.positions, memory.mask)
        return self.digest(queries, gathered)[:, 0]


class Pointer(nn.Module):
    """Each cell says how well it fits the sentence, and how far its object reaches on each side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell, self.sentence = nn.Linear(width, width + 1), nn.Linear(width, width)
        self.reach, self.mark = mlp(width, 2 * width, 4), nn.Parameter(torch.randn(width))

    def forward(self, cells: Tensor, centres: Tensor, sentence: Tensor) -> tuple[Tensor, Tensor]:
        keys = self.cell(cells).float()
        heat = (
            keys[..., 0] + (keys[..., 1:] * self.sentence(sentence)[:, None]).sum(-1) / cells.shape[-1] ** 0.5
        )
        reach = self.reach(cells).float().sub(1).sigmoid()
        votes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
        low, high = (heat.mul(2).softmax(1)[..., None] * votes).sum(1).clamp(0, 1).chunk(2, dim=1)
        return heat, torch.cat([(low + high) / 2, high - low], dim=1)


class CgStvgNetwork(nn.Module):
    def __init__(self, widths: list[int], shape: Shape, context: str) -> None:
        super().__init__()
        self.shape, self.context, width = shape, context, shape.width
        self.scales = nn.ModuleList(Standardise(given) for given in widths)
        self.projections = nn.ModuleList(nn.Linear(given, width) for given in widths)
        self.kinds = nn.Parameter(0.02 * torch.randn(len(widths), width))
        self.encoder, self.encoder_norm = (
            Encoder(width, shape.heads, shape.layers, shape.hidden),
            nn.LayerNorm(width),
        )

        self.temporal = nn.ModuleList(TemporalLayer(shape) for _ in range(shape.layers))
        self.temporal_norm = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.3))
        self.ends, self.inside = mlp(width, width, 2), mlp(width, width, 1)

        self.pointer = Pointer(width) if shape.points else None
        self.first_box = nn.Sequential(
            nn.LayerNorm(width),
            nn.Dropout(0.1),
            nn.Linear(width, 4),
            nn.ReLU(),
            nn.LayerNorm(4),
            nn.Sigmoid(),
        )
        self.spatial = nn.ModuleList(SpatialLayer(shape, number == 0) for number in range(shape.layers))
        self.position, self.scale = mlp(2 * width, width, width), mlp(width, width, width)
        self.box = mlp(width, width, width, 4)
        self.sureness = nn.ModuleList(mlp(width, width, 1) for _ in range(2))
        self.to_context = nn.ModuleList(mlp(width, width, width) for _ in range(2))

    def forward(self, batch: Batch) -> Tubes:
        """In training the batch has `boxes` and `inside`, which then choose the context."""
        memory, heat, box = self.encode(batch)
        queries, states = memory.states.new_zeros(len(box), self.shape.width), []
        for layer in self.temporal:
            queries = layer(queries, memory)
            states.append(self.temporal_norm(queries))
        ends, inside = (
            self.ends(torch.stack(states)).float(),
            self.inside(torch.stack(states))[..., 0].float(),
        )

        queries, context = torch.zeros_like(queries), None
        boxes, sureness = [box] * self.shape.points, []
        for number, layer in enumerate(self.spatial):
            code = sine(box, self.shape.width // 2).flatten(1)
            anchor = code[:, : self.shape.width] * (self.scale(queries) if number else 1)
            queries = layer(queries, self.position(code), anchor, memory, context)
            logits = self.box(queries).float()
            boxes.append((logits + box.logit(1e-3) if self.shape.points else logits).sigmoid())
            box = boxes[-1].detach()
            pooled = [
                pool(cells, grid, box) for cells, grid in zip(memory.cells(), memory.grids, strict=True)
            ]
            sureness.append(
                torch.cat([head(own) for head, own in zip(self.sureness, pooled, strict=True)], 1).float()
            )
            if self.context != "none":
                kept = self._kept(batch, box, inside[-1], sureness[-1])
                tokens = [
                    scatter(to(own), memory.frame_mask)
                    for to, own in zip(self.to_context, pooled, strict=True)
                ]
                context = torch.cat(tokens, dim=1), scatter(kept, memory.frame_mask).repeat(1, 2)
        return Tubes(ends, inside, torch.stack(boxes), torch.stack(sureness), heat)

    def encode(self, batch: Batch) -> tuple[Memory, Tensor | None, Tensor]:
        """The memory, the pointer's heat, and each frame's first box."""
        frame_mask, width = batch["frame_mask"], self.shape.width
        owners, numbers = frame_mask.nonzero().T
        names = ("appearance", "motion", "words", "meaning")  # Only a network that points has the last.
        appearance, motion, words, *meaning = (
            project(scale(batch[name])) + kind
            for name, scale, project, kind in zip(
                names, self.scales, self.projections, self.kinds, strict=False
            )
        )
        grids, word_mask = (centres_of(appearance), centres_of(motion)), batch["word_mask"][owners]
        centres = torch.cat([grid.flatten(0, 1) for grid in grids])
        positions = functional.pad(sine(centres, width // 2).flatten(1), (0, 0, 0, words.shape[1]))[None]
        mask = functional.pad(word_mask, (len(centres), 0), value=True)
        tokens = torch.cat([appearance.flatten(1, 2), motion.flatten(1, 2), words[owners]], dim=1)
        states = self.encoder_norm(self.encoder(tokens, mask, positions))
        if self.pointer:
            count = appearance.shape[1] * appearance.shape[2]
            heat, box = self.pointer(states[:, :count], centres[:count], meaning[0])
            marks = functional.pad(heat.sigmoid(), (0, states.shape[1] - count))
            states = states + marks[..., None] * self.pointer.mark
        else:
            heat, box = None, self.first_box(_mean(states, mask)).float()
        times = sine(numbers / (2 * torch.pi), width)
        return Memory(states, positions, mask, grids, frame_mask, times), heat, box

    def _kept(self, batch: Batch, box: Tensor, inside: Tensor, sureness: Tensor) -> Tensor:
        """Refinement: the frames that are sure enough in time, and then in space, to give context."""
        if self.context == "generation":
            return torch.ones_like(inside, dtype=torch.bool)
        if self.training:
            good = batch["inside"] & (generalised_iou(corners(box), corners(batch["boxes"])) > GOOD_BOX)
        else:
            good = sureness.sigmoid().mean(1) > GOOD_BOX
        return (inside > 0) & good


def centres_of(grid: Tensor) -> Tensor:
    """The x and y of each cell of a (frame, row, column, channel) grid."""
    rows, columns = ((torch.arange(count, device=grid.device) + 0.5) / count for count in grid.shape[1:3])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)


def coverage(centres: Tensor, boxes: Tensor) -> Tensor:
    """For each box, the share of each cell that it covers."""
    half, edges = centres[0, 0], corners(boxes)[:, None]
    flat = centres.flatten(0, 1)
    shared = torch.minimum(flat + half, edges[..., 2:]) - torch.maximum(flat - half, edges[..., :2])
    return (shared.clamp(min=0) / (2 * half)).prod(-1)


def pool(cells: Tensor, centres: Tensor, boxes: Tensor) -> Tensor:
    """Generation: the mean of each frame's cells inside its box."""
    return _mean(cells, coverage(centres, boxes) + 1e-9)


def _mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (tokens * weights[..., None]).sum(1) / weights.sum(1, keepdim=True)
