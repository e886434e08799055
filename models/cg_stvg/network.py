"""CG-STVG's network (Gu et al., CVPR 2024): context-guided spatio-temporal video grounding.

Tensors hold the real frames of all the batch's videos end to end. Boxes are centres and sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.training.blocks import (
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
from momentlab.models.training.recipe import Batch

INPUTS = ("appearance", "motion", "words", "sentence")  # Only a network that points has the last.
# A box gives context if its GIoU with the truth, or outside training its predicted IoU, is above this.
CONTEXT_MIN_IOU = 0.6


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
        """The states of appearance, and those of motion."""
        counts = [grid[..., 0].numel() for grid in self.grids]
        return list(self.states[:, : sum(counts)].split(counts, dim=1))


@dataclass(frozen=True)
class Context:
    """The instance context: the appearance, and then the motion, inside each frame's box."""

    tokens: Tensor  # (video, 2 * frames, width)
    mask: Tensor


@dataclass(frozen=True)
class Predictions:
    """What each layer of the decoders says of each frame. All but `heat` are (layer, frame, ...)."""

    ends: Tensor  # Logits for being the start and the end.
    inside: Tensor  # A logit for lying in the span.
    boxes: Tensor
    iou_logits: Tensor  # Two logits for the box's IoU, from appearance and from motion.
    heat: Tensor | None  # If the network points: a logit for each cell of appearance.


class AcrossFrames(nn.Module):
    """Self-attention among the queries of one video."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention = Attention(shape.width, shape.heads)
        self.residual = Residual(shape.width)

    def forward(self, queries: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        content = scatter(queries, mask)
        placed = scatter(queries + positions, mask)
        return self.residual(content, self.attention(placed, placed, mask, content))[mask]


class AddAndFeedForward(nn.Module):
    """Adds what attention attended, and then a feed-forward block."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.block = feed_forward(shape.width, shape.hidden)
        self.after_attention = Residual(shape.width)
        self.after_block = Residual(shape.width)

    def forward(self, queries: Tensor, attended: Tensor) -> Tensor:
        queries = self.after_attention(queries, attended)
        return self.after_block(queries, self.block(queries))


class TemporalLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.across = AcrossFrames(shape)
        self.attention = Attention(shape.width, shape.heads)
        self.digest = AddAndFeedForward(shape)

    def forward(self, queries: Tensor, memory: Memory) -> Tensor:
        queries = self.across(queries, memory.times, memory.frame_mask)[:, None]
        attended = self.attention(queries, memory.states + memory.positions, memory.mask, memory.states)
        return self.digest(queries, attended)[:, 0]


class SpatialLayer(nn.Module):
    def __init__(self, shape: Shape, is_first: bool) -> None:
        super().__init__()
        self.across = AcrossFrames(shape)
        self.digest = AddAndFeedForward(shape)
        self.attention = AnchoredAttention(shape.width, shape.heads, is_first)
        if not is_first:
            self.context_attention = Attention(shape.width, shape.heads)
            self.context_digest = AddAndFeedForward(shape)

    def forward(
        self,
        queries: Tensor,
        position: Tensor,
        anchor: Tensor,
        memory: Memory,
        context: Context | None,
    ) -> Tensor:
        queries = self.across(queries, position + memory.times, memory.frame_mask)
        if context:
            queries = self._attend_to_context(queries, context, memory.frame_mask)
        queries = queries[:, None]
        attended = self.attention(
            queries, position[:, None], anchor[:, None], memory.states, memory.positions, memory.mask
        )
        return self.digest(queries, attended)[:, 0]

    def _attend_to_context(self, queries: Tensor, context: Context, frame_mask: Tensor) -> Tensor:
        """The queries of a video that has no context stay as they are."""
        padded = scatter(queries, frame_mask)
        has_context = context.mask.any(1, keepdim=True)
        attended = self.context_attention(padded, context.tokens, context.mask | ~has_context)
        guided = self.context_digest(padded, attended)
        return torch.where(has_context[..., None], guided, padded)[frame_mask]


class Pointer(nn.Module):
    """Each cell says how well it fits the sentence, and how far its object reaches on each side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.Linear(width, width + 1)
        self.sentence = nn.Linear(width, width)
        self.reach = mlp(width, 2 * width, 4)
        self.mark = nn.Parameter(torch.randn(width))

    def forward(self, cells: Tensor, centres: Tensor, sentence: Tensor) -> tuple[Tensor, Tensor]:
        """A logit for each cell, and for each frame the mean of its cells' boxes, weighted by them."""
        keys = self.cell(cells).float()
        bias = keys[..., 0]
        match = (keys[..., 1:] * self.sentence(sentence)[:, None]).sum(-1)
        heat = bias + match / cells.shape[-1] ** 0.5
        reach = (self.reach(cells).float() - 1).sigmoid()
        cell_boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
        weights = (2 * heat).softmax(1)
        low, high = (weights[..., None] * cell_boxes).sum(1).clamp(0, 1).chunk(2, dim=1)
        return heat, torch.cat([(low + high) / 2, high - low], dim=1)


class CgStvgNetwork(nn.Module):
    def __init__(self, widths: list[int], shape: Shape, context: str) -> None:
        super().__init__()
        self.shape = shape
        self.context = context
        width = shape.width
        self.scales = nn.ModuleList(Standardise(given) for given in widths)
        self.projections = nn.ModuleList(nn.Linear(given, width) for given in widths)
        self.kinds = nn.Parameter(0.02 * torch.randn(len(widths), width))
        self.encoder = Encoder(width, shape.heads, shape.layers, shape.hidden)
        self.encoder_norm = nn.LayerNorm(width)

        self.temporal = nn.ModuleList(TemporalLayer(shape) for _ in range(shape.layers))
        self.temporal_norm = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.3))
        self.ends = mlp(width, width, 2)
        self.inside = mlp(width, width, 1)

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
        self.position = mlp(2 * width, width, width)
        self.scale = mlp(width, width, width)
        self.box = mlp(width, width, width, 4)
        # The heads that predict a box's IoU. Checkpoints hold their weights under this name.
        self.sureness = nn.ModuleList(mlp(width, width, 1) for _ in range(2))
        self.to_context = nn.ModuleList(mlp(width, width, width) for _ in range(2))

    def forward(self, batch: Batch) -> Predictions:
        """In training the batch has `boxes` and `inside`, which then choose the context."""
        memory, heat, first_box = self.encode(batch)
        ends, inside = self._decode_time(memory)
        boxes, iou_logits = self._decode_space(batch, memory, first_box, inside[-1])
        return Predictions(ends, inside, boxes, iou_logits, heat)

    def encode(self, batch: Batch) -> tuple[Memory, Tensor | None, Tensor]:
        """The memory, the pointer's heat, and each frame's first box."""
        width = self.shape.width
        frame_mask = batch["frame_mask"]
        video_numbers, frame_numbers = frame_mask.nonzero().T
        appearance = self._project(batch, "appearance")
        motion = self._project(batch, "motion")
        words = self._project(batch, "words")

        grids = (centres_of(appearance), centres_of(motion))
        centres = torch.cat([grid.flatten(0, 1) for grid in grids])
        cell_positions = sine(centres, width // 2).flatten(1)
        positions = functional.pad(cell_positions, (0, 0, 0, words.shape[1]))[None]
        mask = functional.pad(batch["word_mask"][video_numbers], (len(centres), 0), value=True)
        tokens = torch.cat([appearance.flatten(1, 2), motion.flatten(1, 2), words[video_numbers]], dim=1)
        states = self.encoder_norm(self.encoder(tokens, mask, positions))

        if self.pointer:
            count = appearance.shape[1] * appearance.shape[2]
            sentence = self._project(batch, "sentence")
            heat, box = self.pointer(states[:, :count], centres[:count], sentence)
            marks = functional.pad(heat.sigmoid(), (0, states.shape[1] - count))
            states = states + marks[..., None] * self.pointer.mark
        else:
            heat = None
            box = self.first_box(_mean(states, mask)).float()
        times = sine(frame_numbers / (2 * torch.pi), width)
        return Memory(states, positions, mask, grids, frame_mask, times), heat, box

    def fit_scale(self, name: str, arrays: Sequence[np.ndarray]) -> None:
        """Standardise one of the INPUTS by a sample of it."""
        self.scales[INPUTS.index(name)].fit(arrays)  # type: ignore[operator]

    def _project(self, batch: Batch, name: str) -> Tensor:
        number = INPUTS.index(name)
        standardised = self.scales[number](batch[name])
        return self.projections[number](standardised) + self.kinds[number]

    def _decode_time(self, memory: Memory) -> tuple[Tensor, Tensor]:
        queries = memory.states.new_zeros(len(memory.states), self.shape.width)
        states = []
        for layer in self.temporal:
            queries = layer(queries, memory)
            states.append(self.temporal_norm(queries))
        ends = self.ends(torch.stack(states)).float()
        inside = self.inside(torch.stack(states))[..., 0].float()
        return ends, inside

    def _decode_space(
        self, batch: Batch, memory: Memory, box: Tensor, inside: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each layer refines the boxes, and what lies in them is the next layer's context."""
        width = self.shape.width
        queries = memory.states.new_zeros(len(box), width)
        context = None
        boxes = [box] if self.shape.points else []
        iou_logits = []
        for number, layer in enumerate(self.spatial):
            code = sine(box, width // 2).flatten(1)
            anchor = code[:, :width] * (self.scale(queries) if number else 1)
            queries = layer(queries, self.position(code), anchor, memory, context)
            box_logits = self.box(queries).float()
            if self.shape.points:
                box_logits = box_logits + box.logit(1e-3)
            boxes.append(box_logits.sigmoid())
            box = boxes[-1].detach()

            pooled = [
                pool(cells, grid, box) for cells, grid in zip(memory.cells(), memory.grids, strict=True)
            ]
            predicted_ious = [head(features) for head, features in zip(self.sureness, pooled, strict=True)]
            iou_logits.append(torch.cat(predicted_ious, dim=1).float())
            if self.context != "none":
                kept = self._context_frames(batch, box, inside, iou_logits[-1])
                context = self._make_context(pooled, kept, memory.frame_mask)
        return torch.stack(boxes), torch.stack(iou_logits)

    def _make_context(self, pooled: list[Tensor], kept: Tensor, frame_mask: Tensor) -> Context:
        tokens = [
            scatter(project(features), frame_mask)
            for project, features in zip(self.to_context, pooled, strict=True)
        ]
        return Context(torch.cat(tokens, dim=1), scatter(kept, frame_mask).repeat(1, 2))

    def _context_frames(self, batch: Batch, box: Tensor, inside: Tensor, iou_logits: Tensor) -> Tensor:
        """Refinement: the frames that are sure enough in time, and then in space, to give context."""
        if self.context == "generation":
            return torch.ones_like(inside, dtype=torch.bool)
        if self.training:
            overlap = generalised_iou(corners(box), corners(batch["boxes"]))
            good = batch["inside"] & (overlap > CONTEXT_MIN_IOU)
        else:
            good = iou_logits.sigmoid().mean(1) > CONTEXT_MIN_IOU
        return (inside > 0) & good


def centres_of(grid: Tensor) -> Tensor:
    """The x and y of each cell of a (frame, row, column, channel) grid."""
    rows, columns = grid.shape[1:3]
    x = (torch.arange(columns, device=grid.device) + 0.5) / columns
    y = (torch.arange(rows, device=grid.device) + 0.5) / rows
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1)


def coverage(centres: Tensor, boxes: Tensor) -> Tensor:
    """For each box, the share of each cell that it covers."""
    half = centres[0, 0]  # Half of a cell's width and height.
    edges = corners(boxes)[:, None]
    flat = centres.flatten(0, 1)
    shared = torch.minimum(flat + half, edges[..., 2:]) - torch.maximum(flat - half, edges[..., :2])
    return (shared.clamp(min=0) / (2 * half)).prod(-1)


def pool(cells: Tensor, centres: Tensor, boxes: Tensor) -> Tensor:
    """Generation: the mean of each frame's cells inside its box."""
    return _mean(cells, coverage(centres, boxes) + 1e-9)


def _mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (tokens * weights[..., None]).sum(1) / weights.sum(1, keepdim=True)
