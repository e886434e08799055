"""CG-DETR's network (Moon et al., 2023): correlation-guided moment retrieval and highlight detection."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.match import MATCH_CURVES
from momentlab.models.training.blocks import (
    AnchoredAttention,
    Attention,
    Dropout,
    Encoder,
    Residual,
    Standardise,
    feed_forward,
    merge_heads,
    mlp,
    sine,
    split_heads,
)
from momentlab.params import CgDetr

HEADS = 8
DUMMY_LAYERS = 2
CROSS_LAYERS = 2
ENCODER_LAYERS = 3
DECODER_LAYERS = 3
MOMENTS = 10
POOL_SIZE = 10
POOL_PICKS = 2


@dataclass(frozen=True)
class Clips:
    states: Tensor  # (batch, clip, width)
    mask: Tensor
    positions: Tensor


@dataclass(frozen=True)
class Text:
    """The dummy tokens, then the words."""

    states: Tensor
    mask: Tensor
    dummies: int

    def __getitem__(self, examples: Tensor) -> "Text":
        return Text(self.states[examples], self.mask[examples], self.dummies)


@dataclass(frozen=True)
class Encoding:
    """What the encoder makes of a video and a text."""

    memory: Tensor  # (batch, clip, width)
    saliency: Tensor  # A logit for each clip.
    attention: Tensor  # From each clip to each dummy and word.
    relevance: Tensor  # Each clip's attention to the words together.


class Projection(nn.Module):
    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(input_width),
            Dropout(0.5),
            nn.Linear(input_width, width),
            nn.ReLU(),
            nn.LayerNorm(width),
            Dropout(0.5),
            nn.Linear(width, width),
        )
        self.kind = nn.Parameter(0.02 * torch.randn(width))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features) + self.kind


class AdaptiveCrossLayer(nn.Module):
    """Dummies take attention but give nothing, so a clip absorbs the text only as far as it is relevant."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.output = nn.Linear(width, width)
        self.after_attention = Residual(width, normalise=False)
        self.block = nn.Sequential(nn.LayerNorm(width), feed_forward(width))
        self.after_block = Residual(width)

    def forward(self, states: Tensor, positions: Tensor, text: Text) -> tuple[Tensor, Tensor]:
        """The clips' new states, and their attention to each token, averaged over the heads."""
        query = split_heads(states + positions, HEADS)
        key = split_heads(text.states, HEADS)
        logits = (query @ key.mT).float() / query.shape[-1] ** 0.5
        weights = logits.masked_fill(~text.mask[:, None, None], -torch.inf).softmax(-1)
        attended = merge_heads(weights[..., text.dummies :] @ key[:, :, text.dummies :])
        states = self.after_attention(states, self.output(attended))
        return self.apply_feed_forward(states), weights.mean(1)

    def apply_feed_forward(self, states: Tensor) -> Tensor:
        return self.after_block(states, self.block(states))


class DecoderLayer(nn.Module):
    def __init__(self, width: int, is_first: bool) -> None:
        super().__init__()
        self.placements = nn.ModuleList(nn.Linear(width, width) for _ in ("query", "key"))
        self.attention = Attention(width, HEADS)
        self.cross = AnchoredAttention(width, HEADS, is_first)
        self.block = feed_forward(width)
        self.residuals = nn.ModuleList(Residual(width) for _ in range(3))

    def forward(
        self, content: Tensor, position: Tensor, anchor_code: Tensor, memory: Tensor, clips: Clips
    ) -> Tensor:
        no_padding = content.new_ones(content.shape[:2], dtype=torch.bool)
        queries = content + self.placements[0](position)
        keys = content + self.placements[1](position)
        content = self.residuals[0](content, self.attention(queries, keys, no_padding, content))
        attended = self.cross(content, position, anchor_code, memory, clips.positions, clips.mask)
        content = self.residuals[1](content, attended)
        return self.residuals[2](content, self.block(content))


class Decoder(nn.Module):
    """Each of ten queries refines an anchor, a centre and a width, over three layers, as in DAB-DETR."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.anchors = nn.Parameter(torch.randn(MOMENTS, 2))
        self.layers = nn.ModuleList(
            DecoderLayer(width, is_first=number == 0) for number in range(DECODER_LAYERS)
        )
        self.position = mlp(width, width, width)
        self.scale = mlp(width, width, width)
        self.reach = mlp(width, width, 1)
        self.refine = mlp(width, width, width, 2)
        self.span = mlp(width, width, width, 2)
        self.norm = nn.LayerNorm(width)
        self.foreground = nn.Linear(width, 2)
        for parameter in self.refine[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, memory: Tensor, clips: Clips) -> tuple[Tensor, Tensor]:
        """For each layer: each query's centre and width, and its logits for foreground and background."""
        anchors = self.anchors.expand(len(memory), -1, -1)
        references = anchors
        content = memory.new_zeros(len(memory), MOMENTS, self.width)
        spans = []
        logits = []
        for number, layer in enumerate(self.layers):
            code = sine(anchors.sigmoid(), self.width // 2).flatten(-2)
            modulation = self.reach(content).sigmoid() / anchors[..., 1:].sigmoid().clamp(min=1e-3)
            anchor_code = code * modulation * (self.scale(content) if number else 1)
            content = layer(content, self.position(code), anchor_code, memory, clips)
            normalised = self.norm(content)
            spans.append((references + self.span(normalised)).sigmoid())
            logits.append(self.foreground(normalised).float())
            # The next layer's span trains this refinement. Its attention does not.
            references = anchors + self.refine(content)
            anchors = references.detach()
        return torch.stack(spans), torch.stack(logits)


class CgDetrNetwork(nn.Module):
    def __init__(self, video_width: int, text_width: int, options: CgDetr, match_curve: bool = False) -> None:
        super().__init__()
        self.options = options
        width = options.width
        self.video_projection = Projection(video_width + 2, width)
        self.text_projection = Projection(text_width, width)
        self.video_scale = Standardise(video_width)
        self.text_scale = Standardise(text_width)
        self.dummies = nn.Parameter(torch.randn(options.dummies, width))
        self.dummy_positions = nn.Parameter(torch.randn(options.dummies, width))
        self.dummy_encoder = Encoder(width, HEADS, DUMMY_LAYERS if options.dummies else 0)
        self.cross_layers = nn.ModuleList(AdaptiveCrossLayer(width) for _ in range(CROSS_LAYERS))
        self.pool = nn.Parameter(torch.randn(POOL_SIZE if options.saliency_token else 1, width))
        self.token_position = nn.Parameter(torch.randn(width))
        self.encoder = Encoder(width, HEADS, ENCODER_LAYERS)
        self.decoder = Decoder(width)
        self.clip_saliency = nn.Linear(width, width)
        self.token_saliency = nn.Linear(width, width)
        self.match_projection = nn.Linear(MATCH_CURVES, width) if match_curve else None
        for part in (self.dummy_encoder, self.cross_layers, self.encoder, self.decoder.layers):
            init_xavier(part)

    def clips(self, video: Tensor, mask: Tensor) -> Clips:
        lengths = mask.sum(1, keepdim=True)
        ends = mask.cumsum(1) / lengths
        endpoints = torch.stack([ends - 1 / lengths, ends], dim=-1)  # As shares of the video.
        features = torch.cat([self.video_scale(video), endpoints], dim=-1)
        return Clips(self.video_projection(features), mask, sine(ends, self.options.width))

    def text(self, tokens: Tensor, mask: Tensor) -> Text:
        words = self.text_projection(self.text_scale(tokens))
        count = self.options.dummies
        if not count:
            return Text(words, mask, 0)
        mask = functional.pad(mask, (count, 0), value=True)
        positions = functional.pad(self.dummy_positions, (0, 0, 0, words.shape[1]))
        dummies = self.dummy_encoder(prepend(self.dummies, words), mask, positions, first=count)
        return Text(torch.cat([dummies, words], dim=1), mask, count)

    def encode(self, clips: Clips, text: Text, match: Tensor | None = None) -> Encoding:
        states = clips.states + self.match_projection(match) if self.match_projection else clips.states
        weights = []
        for layer in self.cross_layers:
            states, layer_weights = layer(states, clips.positions, text)
            weights.append(layer_weights)
        attention = torch.stack(weights).mean(0)
        relevance = attention[..., text.dummies :].sum(-1) * clips.mask

        token = self._saliency_token(clips, relevance.detach())[:, None]
        for layer in self.cross_layers:
            token = layer.apply_feed_forward(token)  # type: ignore[operator]
        states = torch.cat([token, states], dim=1)
        mask = functional.pad(clips.mask, (1, 0), value=True)
        positions = prepend(self.token_position[None], clips.positions)
        encoded = self.encoder(states, mask, positions)

        summary = encoded[:, :1]
        memory = encoded[:, 1:] + encoded[:, :1]
        products = self.clip_saliency(memory).float() * self.token_saliency(summary)
        saliency = products.sum(-1) / self.options.width**0.5
        return Encoding(memory, saliency, attention, relevance)

    def _saliency_token(self, clips: Clips, relevance: Tensor) -> Tensor:
        """The video's mean, plus the vectors of the pool that its relevant clips are most like."""
        if not self.options.saliency_token:
            return self.pool.expand(len(relevance), -1)
        total = (clips.states * clips.mask[..., None]).sum(1)
        context = (total / clips.mask.sum(1, keepdim=True)).detach()
        centred = functional.normalize(clips.states - context[:, None], dim=-1)
        similarity = centred @ functional.normalize(self.pool).T
        votes = (relevance[..., None] * similarity.float().softmax(-1)).sum(1)
        votes = votes / (relevance.sum(1, keepdim=True) + 1e-8)
        shares, picks = votes.topk(POOL_PICKS)
        return context + (shares[..., None] * self.pool[picks]).sum(1)


def prepend(tokens: Tensor, sequences: Tensor) -> Tensor:
    return torch.cat([tokens.expand(len(sequences), -1, -1), sequences], dim=1)


def init_xavier(module: nn.Module) -> None:
    for parameter in module.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
