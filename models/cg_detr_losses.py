"""CG-DETR's losses, and the clip-word correlation learner, which exists only in training."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.blocks import Encoder, corners, generalised_iou
from momentlab.models.cg_detr_network import HEADS, CgDetrNetwork, Clips, Reading, Text, prepend, start_evenly
from momentlab.models.recipe import Batch

LEVELS = 12  # Saliency labels run from 0 to this.
FAR = -1e4  # A logit that a softmax ignores.


class CgDetrTraining(nn.Module):
    def __init__(self, network: CgDetrNetwork) -> None:
        super().__init__()
        self.network, self.options = network, network.options
        self.learner = CorrelationLearner(self.options.width) if self.options.correlation_learner else None

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network, levels, mask = self.network, batch["levels"], batch["video_mask"]
        clips, text = network.clips(batch["video"], mask), network.text(batch["text"], batch["text_mask"])
        own = network.read(clips, text)
        mismatched = network.read(clips, text[batch["mismatch"]])  # It needs no decoding.
        spans, logits = network.decoder(own.memory, clips)
        false_mask = mask & batch["is_mismatch"][:, None]

        def ranking(scores: Tensor, false_scores: Tensor) -> Tensor:
            return margin_loss(scores, batch["pairs"]) + rank_loss(
                scores, false_scores, levels, mask, false_mask
            )

        # For a logit y, -log(1 - sigmoid(y)) is softplus(y), whose gradient never vanishes.
        saliency = (
            ranking(own.saliency, mismatched.saliency)
            + (functional.softplus(mismatched.saliency) * false_mask).sum(1).mean()
        )
        weight = self.options.saliency_weight
        losses = {
            "moments": moment_loss(spans, logits, batch["spans"], batch["span_mask"]),
            "saliency": weight * saliency,
            "orthogonality": orthogonality_loss(text.states[:, : text.dummies])
            + orthogonality_loss(network.pool[None]),
        }
        if text.dummies:
            ranked = ranking(own.relevance, mismatched.relevance) + rejection_loss(
                mismatched.relevance, false_mask
            )
            losses["attention"] = weight * (ranked + relevance_loss(own.relevance, levels > 0, mask))
        return losses | (self.learner(clips, text, own, levels > 0) if self.learner else {})


class CorrelationLearner(nn.Module):
    """Aligns moments with sentences, then teaches the cross-attention which clips and words are alike."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.visual, self.textual = Encoder(width, HEADS, 1), Encoder(width, HEADS, 1)
        start_evenly(self)
        self.tokens, self.token_positions = (nn.Parameter(torch.randn(2, 1, width)) for _ in range(2))

    def forward(self, clips: Clips, text: Text, reading: Reading, inside: Tensor) -> dict[str, Tensor]:
        states, positions = (
            prepend(self.tokens[0], clips.states),
            prepend(self.token_positions[0], clips.positions),
        )
        (moment, inner), (rest, outer) = (
            _split(self.visual(states, _with_token(seen), positions))
            for seen in (inside, clips.mask & ~inside)
        )
        sentence, words = self._read_text(text.states[:, text.dummies :], text.mask[:, text.dummies :])
        filler, dummies = self._read_text(text.states[:, : text.dummies], text.mask[:, : text.dummies])
        clip_logits = (torch.where(inside[..., None], inner, outer) * moment[:, None]).sum(-1)
        per_clip = functional.binary_cross_entropy_with_logits(
            clip_logits[clips.mask], inside[clips.mask].float()
        )
        likeness = (inner @ torch.cat([dummies, words], dim=1).mT).float().detach()
        return {
            "alignment": alignment_loss(moment, rest, sentence, filler if text.dummies else None) + per_clip,
            "distillation": distillation_loss(likeness, reading.attention, inside, text.mask),
        }

    def _read_text(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        positions = functional.pad(self.token_positions[1], (0, 0, 0, states.shape[1]))
        return _split(self.textual(prepend(self.tokens[1], states), _with_token(mask), positions))


def moment_loss(spans: Tensor, logits: Tensor, targets: Tensor, target_mask: Tensor) -> Tensor:
    """Summed over the decoder's layers, each matched afresh. Spans are centres and widths."""
    distances = (spans[..., None, :] - targets[:, None]).abs().sum(-1)
    overlaps = generalised_iou(corners(spans)[..., None, :], corners(targets)[:, None])
    costs = (10 * distances - overlaps - 4 * logits.softmax(-1)[..., :1]).detach().cpu().numpy()
    counts, matched = target_mask.sum(1).tolist(), np.zeros(costs.shape, bool)
    for layer, example in np.ndindex(costs.shape[:2]):
        matched[layer, example][
            linear_sum_assignment(np.nan_to_num(costs[layer, example, :, : counts[example]]))
        ] = True
    match = torch.from_numpy(matched).to(spans.device)
    placement = ((10 * distances / 2 + 1 - overlaps) * match).sum() / max(sum(counts), 1)
    log_chances, timed = logits.log_softmax(-1), target_mask.any(1)  # TVSum has no spans to learn from.
    errors = -torch.where(match.any(-1), log_chances[..., 0], 0.1 * log_chances[..., 1])
    return placement + 4 * errors.mean(2)[:, timed].sum() / timed.sum().clamp(min=1)


def margin_loss(scores: Tensor, pairs: Tensor) -> Tensor:
    """`pairs` holds, for each example, pairs of a clip and one that should score lower."""
    high, low = (scores.gather(1, pairs[..., side]) for side in (0, 1))
    return 2 * ((0.2 + low - high).relu() * (pairs[..., 0] != pairs[..., 1])).mean()


def rank_loss(
    scores: Tensor, false_scores: Tensor, levels: Tensor, mask: Tensor, false_mask: Tensor
) -> Tensor:
    row = torch.cat([scores.masked_fill(~mask, FAR), false_scores.masked_fill(~false_mask, FAR)], dim=1)
    log_chances = (row / 0.5).log_softmax(1)[:, : scores.shape[1]]
    liked = levels >= torch.arange(1, LEVELS, device=levels.device)[:, None, None]
    return (-(liked * log_chances).sum(2) / liked.sum(2).clamp(min=1)).mean(1).sum() / LEVELS


def rejection_loss(false_relevance: Tensor, mask: Tensor) -> Tensor:
    return -(_log(1 - false_relevance) * mask).sum(1).mean()


def relevance_loss(relevance: Tensor, inside: Tensor, mask: Tensor) -> Tensor:
    return -_log(torch.where(inside, relevance, 1 - relevance))[mask].mean()


def orthogonality_loss(vectors: Tensor) -> Tensor:
    directions = functional.normalize(vectors.float(), dim=-1)
    apart = 1 - torch.eye(vectors.shape[1], device=vectors.device)
    return ((directions @ directions.detach().mT).abs() * apart).sum() / max(len(vectors) * apart.numel(), 1)


def alignment_loss(moments: Tensor, rests: Tensor, sentences: Tensor, fillers: Tensor | None) -> Tensor:
    """Each moment should be nearest to its own sentence, and not to its dummies."""
    visual = functional.normalize(torch.stack([moments, rests], dim=1).float(), dim=-1)

    def own_share(texts: Tensor) -> Tensor:
        logits = (visual @ functional.normalize(texts.float(), dim=-1).T).float()
        return logits.flatten(1).softmax(1).diagonal()

    return -_log(own_share(sentences)).mean() - (
        0 if fillers is None else _log(1 - own_share(fillers)).mean()
    )


def distillation_loss(likeness: Tensor, attention: Tensor, inside: Tensor, key_mask: Tensor) -> Tensor:
    guide = likeness.masked_fill(~key_mask[:, None], -torch.inf).softmax(-1)
    divergence = (guide * (_log(guide) - _log(attention))).sum(-1) / key_mask.sum(1, keepdim=True)
    return (divergence * inside).sum() / inside.sum().clamp(min=1)


def _log(chances: Tensor) -> Tensor:
    return chances.clamp(min=1e-7).log()


def _with_token(mask: Tensor) -> Tensor:
    return functional.pad(mask, (1, 0), value=True)


def _split(encoded: Tensor) -> tuple[Tensor, Tensor]:
    return encoded[:, 0].float(), encoded[:, 1:]
