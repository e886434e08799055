"""CG-STVG's losses. Each is summed over the decoders' layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.blocks import corners, generalised_iou, overlaps, scatter
from momentlab.models.cg_stvg_network import CgStvgNetwork, Tubes, centres_of, coverage
from momentlab.models.recipe import Batch
from momentlab.params import CgStvg

BOX_WEIGHT, INSIDE_WEIGHT, HEAT_WEIGHT = 5, 2, 20
OUTSIDE_SHARE = 0.3


class CgStvgTraining(nn.Module):
    def __init__(self, senses: nn.Module, network: CgStvgNetwork, options: CgStvg, deviation: float) -> None:
        super().__init__()
        self.senses, self.network, self.options, self.deviation = senses, network, options, deviation

    def tubes(self, batch: Batch) -> Tubes:
        return self.network(self.senses(batch))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        found, inside = self.tubes(batch), batch["inside"]
        boxes, truth = found.boxes[:, inside], batch["boxes"][inside]
        losses = {
            "box": BOX_WEIGHT * box_loss(boxes, truth),
            "giou": self.options.giou_weight * giou_loss(boxes, truth),
            "time": self.options.time_weight
            * time_loss(found.ends, batch["ends"], batch["frame_mask"], self.deviation),
            "inside": INSIDE_WEIGHT * inside_loss(found.inside, inside),
            "sureness": sureness_loss(found.sureness[:, inside], boxes[-len(found.sureness) :], truth),
        }
        if found.heat is not None:
            covered = coverage(centres_of(batch["appearance"]), batch["boxes"]) * inside[:, None]
            losses["heat"] = HEAT_WEIGHT * functional.binary_cross_entropy_with_logits(found.heat, covered)
        return losses


def box_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    return (boxes - truth).abs().sum(-1).mean(1).sum()


def giou_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    return (1 - generalised_iou(corners(boxes), corners(truth))).mean(1).sum()


def time_loss(logits: Tensor, ends: Tensor, mask: Tensor, deviation: float) -> Tensor:
    """KL from the predicted start and end to bell curves about the true frames, over the number of frames."""
    frames, real = torch.arange(mask.shape[1], device=mask.device)[:, None], mask[..., None]
    target = ((-((frames - ends[:, None]) ** 2) / (2 * deviation**2)).exp() + 1e-6) * real
    log_target = (target / target.sum(1, keepdim=True)).clamp(min=1e-30).log()
    log_chances = scatter(logits.transpose(0, 1), mask).masked_fill(~real[..., None], -1e4).log_softmax(1)
    divergence = (log_chances.exp() * (log_chances - log_target[:, :, None])).sum((1, 2, 3))
    return (divergence / mask.sum(1)).mean()


def inside_loss(logits: Tensor, inside: Tensor) -> Tensor:
    errors = functional.softplus(torch.where(inside, -logits, logits))
    return (errors * torch.where(inside, 1, OUTSIDE_SHARE)).mean(1).sum()


def sureness_loss(logits: Tensor, boxes: Tensor, truth: Tensor) -> Tensor:
    """Each of the two logits guesses the box's IoU. This loss does not move the boxes."""
    shared, union, _ = overlaps(corners(boxes.detach()), corners(truth))
    target = (shared / union)[..., None].expand_as(logits)
    return functional.binary_cross_entropy_with_logits(logits, target, reduction="none").mean((1, 2)).sum()
