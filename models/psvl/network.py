"""PSVL's localization network and its losses (Nam et al., ICCV 2021).

Padding changes nothing here: it is kept out of batch norm, the convolutions and the attention
target, where the authors' code lets it in. So a batch is only as long as its longest video.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from momentlab.models.match import MATCH_CURVES
from momentlab.models.training.blocks import Attention
from momentlab.models.training.recipe import Batch

WIDTH = 256
WORD_WIDTH = 300
DROPOUT = 0.5


class SequenceEncoder(nn.Module):
    """A bidirectional GRU. The video's encoder also passes its input around the GRU."""

    def __init__(self, input_width: int, keep_input: bool) -> None:
        super().__init__()
        self.keep_input = keep_input
        self.gru = nn.GRU(input_width, WIDTH, batch_first=True, bidirectional=True)
        joined_width = 2 * WIDTH + keep_input * input_width
        self.output = nn.Sequential(nn.Linear(joined_width, WIDTH), nn.ReLU(), nn.Dropout(DROPOUT))

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        states = self._states(steps, mask)
        if self.keep_input:
            states = torch.cat([steps, states], dim=-1)
        return self.output(states)

    def _states(self, steps: Tensor, mask: Tensor) -> Tensor:
        # On a CPU, the backward pass through a packed sequence grows with the square of its length.
        if mask.all():
            return self.gru(steps)[0]
        packed = pack_padded_sequence(steps, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        packed_states, _ = self.gru(packed)
        states, _ = pad_packed_sequence(packed_states, batch_first=True, total_length=steps.shape[1])
        return states


class CrossBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = Attention(WIDTH, heads=1)
        self.convolution = nn.Conv1d(WIDTH, WIDTH, kernel_size=3, padding=1)
        self.norm = nn.BatchNorm1d(WIDTH)

    def forward(self, steps: Tensor, mask: Tensor, other: Tensor, other_mask: Tensor) -> Tensor:
        attended = self.attention(steps, other, other_mask) * mask[..., None]
        convolved = self.convolution(attended.transpose(1, 2)).transpose(1, 2)
        branch = self.norm(convolved[mask]).relu()
        return steps.index_put((mask,), branch.to(steps.dtype), accumulate=True)


class CrossStack(nn.ModuleList):
    def __init__(self) -> None:
        super().__init__(CrossBlock() for _ in range(3))

    def forward(self, steps: Tensor, mask: Tensor, other: Tensor, other_mask: Tensor) -> Tensor:
        for block in self:
            steps = block(steps, mask, other, other_mask)
        return steps


class PsvlNetwork(nn.Module):
    def __init__(self, feature_width: int, vocabulary_size: int, match_curve: bool = False) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary_size, WORD_WIDTH)
        self.video_encoder = SequenceEncoder(feature_width, keep_input=True)
        self.query_encoder = SequenceEncoder(WORD_WIDTH, keep_input=False)
        self.words_aware_video = CrossStack()
        self.video_aware_words = CrossStack()
        self.multi_modal = CrossStack()
        self.non_local = nn.ModuleList(Attention(WIDTH, heads=4, project_output=False) for _ in range(2))
        self.pooling = nn.Sequential(
            nn.Linear(WIDTH, 128, bias=False), nn.Tanh(), nn.Linear(128, 1, bias=False)
        )
        self.pooled = nn.Linear(WIDTH, WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.ends = nn.Linear(WIDTH, 2)  # The authors' ReLU after this can leave an output stuck at zero.
        self.match_projection = nn.Linear(MATCH_CURVES, feature_width) if match_curve else None

    def locate(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each example's start and end as shares of its video, and its attention over the steps."""
        video_mask = batch["video_mask"]
        query_mask = batch["query_mask"]
        features = batch["video"]
        if self.match_projection:
            features = features + self.match_projection(batch["match"])
        video = self.video_encoder(features, video_mask)
        query = self.query_encoder(self.words(batch["query"]), query_mask)
        aware_video = self.words_aware_video(video, video_mask, query, query_mask)
        aware_words = self.video_aware_words(query, query_mask, video, video_mask)
        fused = self.multi_modal(aware_video, video_mask, aware_words, query_mask)
        for block in self.non_local:
            fused = fused + block(fused, fused, video_mask)
        logits = self.pooling(fused)[..., 0].float()
        attention = logits.masked_fill(~video_mask, -torch.inf).softmax(1)
        pooled = (attention[..., None] * fused).sum(1)
        summary = self.head(self.pooled(pooled))
        with torch.autocast(summary.device.type, enabled=False):  # bfloat16 cannot tell 0.900 from 0.902.
            return self.ends(summary.float()), attention

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        spans, attention = self.locate(batch)
        return {
            "regression": regression_loss(spans, batch["span"]),
            "guide": guide_loss(attention, batch["span"], batch["video_mask"]),
        }


def regression_loss(spans: Tensor, targets: Tensor) -> Tensor:
    return functional.huber_loss(spans, targets, reduction="none").sum(1).mean()


def guide_loss(attention: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """Asks for attention on each step from the one that holds the start to the one that holds the end."""
    last_step = mask.sum(1, keepdim=True) - 1
    first, last = (targets * last_step).floor().split(1, dim=1)
    steps = torch.arange(mask.shape[1], device=mask.device)
    inside = (steps >= first) & (steps <= last)
    log_attention = (attention + 1e-8).log()
    return (-(inside * log_attention).sum(1) / inside.sum(1)).mean()
