"""CG-STVG's losses. Each is summed over the decoders' layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from momentlab.models.cg_stvg.network import CgStvgNetwork, Predictions, centres_of, coverage
from momentlab.models.training.blocks import corners, generalised_iou, overlaps, scatter
from momentlab.models.training.recipe import Batch
from momentlab.params import CgStvg

BOX_WEIGHT = 5
INSIDE_WEIGHT = 2
HEAT_WEIGHT = 20
OUTSIDE_WEIGHT = 0.3


class CgStvgTraining(nn.Module):
    def __init__(
        self, backbones: nn.Module, network: CgStvgNetwork, options: CgStvg, deviation: float
    ) -> None:
        super().__init__()
        self.senses = backbones  # Checkpoints hold their weights under this name.
        self.network = network
        self.options = options
        self.deviation = deviation

    def predict(self, batch: Batch) -> Predictions:
        return self.network(self.senses(batch))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        predicted = self.predict(batch)
        inside = batch["inside"]
        boxes = predicted.boxes[:, inside]
        truth = batch["boxes"][inside]
        box = box_loss(boxes, truth)
        giou = giou_loss(boxes, truth)
        time = time_loss(predicted.ends, batch["ends"], batch["frame_mask"], self.deviation)
        decoded_boxes = boxes[-len(predicted.iou_logits) :]  # Without the pointer's.
        losses = {
            "box": BOX_WEIGHT * box,
            "giou": self.options.giou_weight * giou,
            "time": self.options.time_weight * time,
            "inside": INSIDE_WEIGHT * inside_loss(predicted.inside, inside),
            "sureness": iou_prediction_loss(predicted.iou_logits[:, inside], decoded_boxes, truth),
        }
        if predicted.heat is not None:
            covered = coverage(centres_of(batch["appearance"]), batch["boxes"]) * inside[:, None]
            losses["heat"] = HEAT_WEIGHT * functional.binary_cross_entropy_with_logits(
                predicted.heat, covered
            )
        return losses


def box_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    return (boxes - truth).abs().sum(-1).mean(1).sum()


def giou_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    return (1 - generalised_iou(corners(boxes), corners(truth))).mean(1).sum()


def time_loss(logits: Tensor, ends: Tensor, mask: Tensor, deviation: float) -> Tensor:
    """KL from the predicted start and end to Gaussians about the true frames, over the number of frames.

    `logits` is (layer, frame, 2), with the videos' frames end to end. `ends` is (video, 2).
    """
    frames = torch.arange(mask.shape[1], device=mask.device)[:, None]
    real = mask[..., None]
    gaps = frames - ends[:, None]
    target = ((-(gaps**2) / (2 * deviation**2)).exp() + 1e-6) * real
    log_target = (target / target.sum(1, keepdim=True)).clamp(min=1e-30).log()
    padded = scatter(logits.transpose(0, 1), mask)  # Video, frame, layer, end.
    log_probs = padded.masked_fill(~real[..., None], -1e4).log_softmax(1)
    divergence = (log_probs.exp() * (log_probs - log_target[:, :, None])).sum((1, 2, 3))
    return (divergence / mask.sum(1)).mean()


def inside_loss(logits: Tensor, inside: Tensor) -> Tensor:
    errors = functional.softplus(torch.where(inside, -logits, logits))
    return (errors * torch.where(inside, 1, OUTSIDE_WEIGHT)).mean(1).sum()


def iou_prediction_loss(logits: Tensor, boxes: Tensor, truth: Tensor) -> Tensor:
    """Each of the two logits guesses the box's IoU. This loss does not move the boxes."""
    shared, union, _ = overlaps(corners(boxes.detach()), corners(truth))
    target = (shared / union)[..., None].expand_as(logits)
    return functional.binary_cross_entropy_with_logits(logits, target, reduction="none").mean((1, 2)).sum()
