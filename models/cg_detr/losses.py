"""CG-DETR's losses, and the clip-word correlation learner, which exists only in training."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.cg_detr.network import HEADS, CgDetrNetwork, Clips, Encoding, Text, init_xavier, prepend
from momentlab.models.training.blocks import Encoder, corners, generalised_iou
from momentlab.models.training.recipe import Batch

LEVELS = 12  # Saliency labels run from 0 to this.
MASKED = -1e4  # A logit that a softmax ignores.
L1_WEIGHT = 10
CLASS_WEIGHT = 4
BACKGROUND_WEIGHT = 0.1
MARGIN = 0.2
RANK_TEMPERATURE = 0.5


class CgDetrTraining(nn.Module):
    def __init__(self, network: CgDetrNetwork) -> None:
        super().__init__()
        self.network = network
        self.options = network.options
        self.learner = CorrelationLearner(self.options.width) if self.options.correlation_learner else None

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network = self.network
        mask = batch["video_mask"]
        negative_mask = mask & batch["is_mismatch"][:, None]
        inside = batch["levels"] > 0
        weight = self.options.saliency_weight

        clips = network.clips(batch["video"], mask)
        text = network.text(batch["text"], batch["text_mask"])
        positive = network.encode(clips, text, batch.get("match"))
        # It needs no decoding.
        negative = network.encode(clips, text[batch["mismatch"]], batch.get("negative_match"))
        spans, logits = network.decoder(positive.memory, clips)

        def ranking_loss(scores: Tensor, negative_scores: Tensor) -> Tensor:
            margin = margin_loss(scores, batch["pairs"])
            return margin + rank_loss(scores, negative_scores, batch["levels"], mask, negative_mask)

        saliency = ranking_loss(positive.saliency, negative.saliency)
        # For a logit y, -log(1 - sigmoid(y)) is softplus(y), whose gradient never vanishes.
        saliency = saliency + (functional.softplus(negative.saliency) * negative_mask).sum(1).mean()
        dummies = text.states[:, : text.dummies]
        losses = {
            "moments": moment_loss(spans, logits, batch["spans"], batch["span_mask"]),
            "saliency": weight * saliency,
            "orthogonality": orthogonality_loss(dummies) + orthogonality_loss(network.pool[None]),
        }
        if text.dummies:
            ranking = ranking_loss(positive.relevance, negative.relevance)
            rejection = rejection_loss(negative.relevance, negative_mask)
            relevance = relevance_loss(positive.relevance, inside, mask)
            losses["attention"] = weight * (ranking + rejection + relevance)
        if self.learner:
            losses |= self.learner(clips, text, positive, inside)
        return losses


class CorrelationLearner(nn.Module):
    """Aligns moments with sentences, then teaches the cross-attention which clips and words are alike."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.visual = Encoder(width, HEADS, 1)
        self.textual = Encoder(width, HEADS, 1)
        init_xavier(self)
        self.tokens = nn.Parameter(torch.randn(2, 1, width))  # The moment token, then the sentence token.
        self.token_positions = nn.Parameter(torch.randn(2, 1, width))

    def forward(self, clips: Clips, text: Text, encoding: Encoding, inside: Tensor) -> dict[str, Tensor]:
        """`inside` says which clips belong to the moment."""
        states = prepend(self.tokens[0], clips.states)
        positions = prepend(self.token_positions[0], clips.positions)
        outside = clips.mask & ~inside
        moment, moment_clips = _split_token(self.visual(states, _with_token(inside), positions))
        rest, rest_clips = _split_token(self.visual(states, _with_token(outside), positions))
        sentence, words = self._encode_text(text, slice(text.dummies, None))
        dummy_sentence, dummies = self._encode_text(text, slice(text.dummies))

        encoded_clips = torch.where(inside[..., None], moment_clips, rest_clips)
        clip_logits = (encoded_clips * moment[:, None]).sum(-1)
        clip_loss = functional.binary_cross_entropy_with_logits(
            clip_logits[clips.mask], inside[clips.mask].float()
        )
        similarity = (moment_clips @ torch.cat([dummies, words], dim=1).mT).float().detach()
        alignment = alignment_loss(moment, rest, sentence, dummy_sentence if text.dummies else None)
        return {
            "alignment": alignment + clip_loss,
            "distillation": distillation_loss(similarity, encoding.attention, inside, text.mask),
        }

    def _encode_text(self, text: Text, part: slice) -> tuple[Tensor, Tensor]:
        """The sentence token's state, and the states of this part of the text."""
        states = text.states[:, part]
        mask = _with_token(text.mask[:, part])
        positions = functional.pad(self.token_positions[1], (0, 0, 0, states.shape[1]))
        return _split_token(self.textual(prepend(self.tokens[1], states), mask, positions))


def moment_loss(spans: Tensor, logits: Tensor, targets: Tensor, target_mask: Tensor) -> Tensor:
    """Summed over the decoder's layers, each matched afresh.

    `spans` and `logits` are (layer, batch, query, 2), and `targets` is (batch, target, 2). Spans are
    centres and widths.
    """
    distances = (spans[..., None, :] - targets[:, None]).abs().sum(-1)
    overlaps = generalised_iou(corners(spans)[..., None, :], corners(targets)[:, None])
    foreground = logits.softmax(-1)[..., :1]
    target_counts = target_mask.sum(1).tolist()
    matched = _hungarian_match(L1_WEIGHT * distances - overlaps - CLASS_WEIGHT * foreground, target_counts)

    span_errors = L1_WEIGHT * distances / 2 + 1 - overlaps
    span_loss = (span_errors * matched).sum() / max(sum(target_counts), 1)
    log_probs = logits.log_softmax(-1)
    class_errors = -torch.where(matched.any(-1), log_probs[..., 0], BACKGROUND_WEIGHT * log_probs[..., 1])
    has_spans = target_mask.any(1)  # TVSum has no spans to learn from.
    return span_loss + CLASS_WEIGHT * class_errors.mean(2)[:, has_spans].sum() / has_spans.sum().clamp(min=1)


def _hungarian_match(costs: Tensor, target_counts: list[int]) -> Tensor:
    """Whether each query is assigned to each target. Both tensors are (layer, batch, query, target)."""
    table = np.nan_to_num(costs.detach().cpu().numpy())
    matched = np.zeros(table.shape, bool)
    for layer, example in np.ndindex(table.shape[:2]):
        queries, targets = linear_sum_assignment(table[layer, example, :, : target_counts[example]])
        matched[layer, example, queries, targets] = True
    return torch.from_numpy(matched).to(costs.device)


def margin_loss(scores: Tensor, pairs: Tensor) -> Tensor:
    """`pairs` holds, for each example, pairs of a clip and one that should score lower."""
    high = scores.gather(1, pairs[..., 0])
    low = scores.gather(1, pairs[..., 1])
    is_pair = pairs[..., 0] != pairs[..., 1]
    return 2 * ((MARGIN + low - high).relu() * is_pair).mean()


def rank_loss(
    scores: Tensor, negative_scores: Tensor, levels: Tensor, mask: Tensor, negative_mask: Tensor
) -> Tensor:
    """At each level of saliency, the clips that reach it are contrasted with all clips of both pairs."""
    scores = scores.masked_fill(~mask, MASKED)
    negative_scores = negative_scores.masked_fill(~negative_mask, MASKED)
    logits = torch.cat([scores, negative_scores], dim=1) / RANK_TEMPERATURE
    log_probs = logits.log_softmax(1)[:, : scores.shape[1]]
    reaches = levels >= torch.arange(1, LEVELS, device=levels.device)[:, None, None]  # Level, batch, clip.
    errors = -(reaches * log_probs).sum(2) / reaches.sum(2).clamp(min=1)
    return errors.mean(1).sum() / LEVELS


def rejection_loss(negative_relevance: Tensor, mask: Tensor) -> Tensor:
    return -(_log(1 - negative_relevance) * mask).sum(1).mean()


def relevance_loss(relevance: Tensor, inside: Tensor, mask: Tensor) -> Tensor:
    return -_log(torch.where(inside, relevance, 1 - relevance))[mask].mean()


def orthogonality_loss(vectors: Tensor) -> Tensor:
    directions = functional.normalize(vectors.float(), dim=-1)
    cosines = directions @ directions.detach().mT
    off_diagonal = 1 - torch.eye(vectors.shape[1], device=vectors.device)
    return (cosines.abs() * off_diagonal).sum() / max(cosines.numel(), 1)


def alignment_loss(moments: Tensor, rests: Tensor, sentences: Tensor, dummies: Tensor | None) -> Tensor:
    """Each moment should be nearest to its own sentence, and not to its dummies."""
    visual = functional.normalize(torch.stack([moments, rests], dim=1).float(), dim=-1)

    def own_share(texts: Tensor) -> Tensor:
        logits = (visual @ functional.normalize(texts.float(), dim=-1).T).float()
        return logits.flatten(1).softmax(1).diagonal()

    loss = -_log(own_share(sentences)).mean()
    if dummies is not None:
        loss = loss - _log(1 - own_share(dummies)).mean()
    return loss


def distillation_loss(similarity: Tensor, attention: Tensor, inside: Tensor, key_mask: Tensor) -> Tensor:
    guide = similarity.masked_fill(~key_mask[:, None], -torch.inf).softmax(-1)
    divergence = (guide * (_log(guide) - _log(attention))).sum(-1) / key_mask.sum(1, keepdim=True)
    return (divergence * inside).sum() / inside.sum().clamp(min=1)


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-7).log()


def _with_token(mask: Tensor) -> Tensor:
    return functional.pad(mask, (1, 0), value=True)


def _split_token(encoded: Tensor) -> tuple[Tensor, Tensor]:
    return encoded[:, 0].float(), encoded[:, 1:]
