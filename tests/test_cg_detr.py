import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scenes import THINGS, WIDTH, concept, course_of, mean_iou, three_things, timeline
from torch import tensor

from momentlab.metrics.spans import iou
from momentlab.models import cg_detr
from momentlab.models import cg_detr_losses as losses
from momentlab.models.blocks import generalised_iou
from momentlab.models.cg_detr_network import CgDetrNetwork
from momentlab.models.query import Example, Query
from momentlab.params import CgDetr

WORDS = ["the", *THINGS, "big"]
YES, NO = True, False


def states(texts):
    return [np.stack([concept(WORDS.index(word)) for word in text.split()]) for text in texts]


ENCODER = SimpleNamespace(remembered_token_states=states, token_states=lambda texts: iter(states(texts)))


def test_moment_loss_by_hand():
    spans, logits = tensor([[[[0.8, 0.2], [0.3, 0.2]]]]), tensor([[[[0, 0], [math.log(3), 0]]]])
    loss = losses.moment_loss(spans, logits, tensor([[[0.4, 0.4], [9, 9]]]), tensor([[YES, NO]]))
    # The second query, 0.2 to 0.4, is matched to 0.2 to 0.6. The first is background.
    assert loss.item() == pytest.approx(10 * 0.15 + 0.5 + 4 * (0.1 * math.log(2) - math.log(0.75)) / 2)
    assert generalised_iou(tensor([0, 1.0]), tensor([3, 4.0])).item() == -0.5


def test_margin_loss_by_hand():
    pairs = tensor([[[0, 1], [0, 2], [0, 0]]])
    assert losses.margin_loss(tensor([[1, 0.9, 0]]), pairs).item() == pytest.approx(2 * 0.1 / 3)


def test_rank_loss_by_hand():
    scores, mask = tensor([[math.log(4) / 2, math.log(2) / 2, 9]]), tensor([[YES, YES, NO]])
    loss = losses.rank_loss(scores, torch.zeros(1, 3), tensor([[2, 1, 0]]), mask, mask)
    assert loss.item() == pytest.approx((-(math.log(4 / 8) + math.log(2 / 8)) / 2 - math.log(4 / 8)) / 12)


def test_relevance_and_rejection_losses_by_hand():
    mask = tensor([[YES, YES, NO]])
    loss = losses.relevance_loss(tensor([[0.8, 0.4, 1]]), tensor([[YES, NO, NO]]), mask)
    assert loss.item() == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)
    assert losses.rejection_loss(tensor([[0.5, 0.75, 1]]), mask).item() == pytest.approx(math.log(8))
    assert losses.rejection_loss(tensor([[1.0]]), tensor([[YES]])).isfinite()


def test_orthogonality_loss_by_hand():
    assert losses.orthogonality_loss(tensor([[[2.0, 0], [-3, 4]]])).item() == pytest.approx(2 * 0.6 / 4)


def test_alignment_loss_by_hand():
    x, y, z = torch.eye(3)
    loss = losses.alignment_loss(
        torch.stack([x, y]), torch.stack([z, z]), torch.stack([x, y]), torch.stack([x, z])
    )
    own = math.e / (math.e + 3)  # Of four logits, one is 1 and three are 0.
    fillers = [math.e / (math.e + 2 + math.e), 1 / (3 + math.e)]
    assert loss.item() == pytest.approx(-math.log(own) - np.log(1 - np.array(fillers)).mean())


def test_distillation_loss_by_hand():
    attention = tensor([[[0.25, 0.75, 0], [1, 0, 0]]])
    loss = losses.distillation_loss(
        tensor([[[0, 0, 9.0], [0, 0, 0]]]), attention, tensor([[YES, NO]]), tensor([[YES, YES, NO]])
    )
    assert loss.item() == pytest.approx((0.5 * math.log(2) + 0.5 * math.log(2 / 3)) / 2)


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ({}, set()),
        ({"dummies": 0}, {"attention"}),
        ({"correlation_learner": False}, {"alignment", "distillation"}),
        ({"saliency_token": False}, set()),
    ],
)
def test_padding_and_batch_order_change_no_loss_whatever_is_switched_off(options, absent):
    torch.manual_seed(0)
    model = losses.CgDetrTraining(CgDetrNetwork(WIDTH, WIDTH, CgDetr(width=32, **options))).eval()
    examples = [
        Example(timeline([(0, 9)], 1), ((1, 3), (5, 8)), "the big dog"),
        Example(timeline([(0, 4)], 1), ((0, 4),), "cup"),
    ]
    tokens = {example.query: states([example.query])[0] for example in examples}
    batch = cg_detr.CgDetrExamples(examples, tokens).batch(np.arange(2), np.random.default_rng(0))
    other = {name: part.flip(0) for name, part in batch.items()} | {"mismatch": batch["mismatch"]}
    for name in ("video", "video_mask", "text", "text_mask", "spans", "span_mask", "levels"):
        other[name] = torch.cat([other[name], torch.zeros_like(other[name])], dim=1)
    for name in ("video", "text"):
        other[name][~other[f"{name}_mask"]] = torch.randn(WIDTH)
    every = {"moments", "saliency", "attention", "orthogonality", "alignment", "distillation"}
    assert model(batch).keys() == every - absent
    torch.testing.assert_close(model(other), model(batch), atol=1e-4, rtol=1e-4)


def test_it_learns_to_read_the_query_and_works_past_150_seconds(tmp_path):
    generator = np.random.default_rng(0)
    labels, unseen = ([three_things(generator) for _ in range(count)] for count in (256, 30))
    settings = {"train": {"epochs": 40, "learning_rate": 1e-3}, "cg_detr": {"width": 64, "dummies": 4}}
    model = cg_detr.Model(cg_detr.train(course_of(labels, tmp_path, ENCODER, **settings)), ENCODER)
    assert (
        mean_iou(model, unseen, lambda _: "the door")
        < 0.5
        < 0.8
        < mean_iou(model, unseen, lambda case: case.query)
    )

    answer = model.answer(timeline([(1, 900), (0, 50), (2, 250)]), Query("the door", None))
    assert 900 <= answer.saliency.argmax() < 950
    assert answer.attention.shape == (1200, 2)
    assert answer.attention[900:950].sum(axis=1).mean() > 2 * answer.attention[:900].sum(axis=1).mean()
    assert iou(max(answer.found, key=lambda found: found.confidence).span, (900, 950)).item() > 0.3
