import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scenes import (
    MATCHING_ENCODER,
    THINGS,
    WIDTH,
    concept,
    labels_and_unseen,
    mean_iou,
    one_video_three_ways,
    timeline,
    training_run_of,
)
from torch import tensor

from momentlab.metrics.spans import iou
from momentlab.models.cg_detr import losses
from momentlab.models.cg_detr import model as cg_detr
from momentlab.models.cg_detr import network as cg_detr_network
from momentlab.models.cg_detr.network import CgDetrNetwork
from momentlab.models.query import Example, Query, draws_per_epoch
from momentlab.models.training.blocks import generalised_iou
from momentlab.params import CgDetr

WORDS = ["the", *THINGS, "big"]
YES = True
NO = False


def states(texts):
    return [np.stack([concept(WORDS.index(word)) for word in text.split()]) for text in texts]


ENCODER = SimpleNamespace(remembered_token_states=states, token_states=lambda texts: iter(states(texts)))


def test_moment_loss_by_hand():
    spans = tensor([[[[0.8, 0.2], [0.3, 0.2]]]])
    logits = tensor([[[[0, 0], [math.log(3), 0]]]])
    loss = losses.moment_loss(spans, logits, tensor([[[0.4, 0.4], [9, 9]]]), tensor([[YES, NO]]))
    # The second query, 0.2 to 0.4, is matched to 0.2 to 0.6. The first is background.
    assert loss.item() == pytest.approx(10 * 0.15 + 0.5 + 4 * (0.1 * math.log(2) - math.log(0.75)) / 2)
    assert generalised_iou(tensor([0, 1.0]), tensor([3, 4.0])).item() == -0.5


def test_margin_loss_by_hand():
    pairs = tensor([[[0, 1], [0, 2], [0, 0]]])
    assert losses.margin_loss(tensor([[1, 0.9, 0]]), pairs).item() == pytest.approx(2 * 0.1 / 3)


def test_rank_loss_by_hand():
    scores = tensor([[math.log(4) / 2, math.log(2) / 2, 9]])
    mask = tensor([[YES, YES, NO]])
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


def test_drafts_are_drawn_by_their_length_and_other_labels_once_an_epoch():
    video = timeline([(0, 20)])
    spans = {"short": (0, 2), "checked": (0, 1), "long": (0, 6)}
    examples = [Example(video, (span,), name, is_draft=name != "checked") for name, span in spans.items()]
    tokens = {name: np.full((1, WIDTH), number) for number, name in enumerate(spans)}
    drawn = cg_detr.CgDetrExamples(examples, tokens)
    batch = drawn.batch(np.tile(np.arange(3), 400), np.random.default_rng(0))
    assert np.bincount(batch["text"][:, 0, 0].int()) / 400 == pytest.approx([0.5, 1, 1.5], abs=0.1)
    assert draws_per_epoch(examples[1:2]).tolist() == [1]


def door_in_a_long_video(model):
    """The door is in view from 900 to 950 seconds."""
    answer = model.answer(timeline([(1, 900), (0, 50), (2, 250)]), Query("the door", None))
    assert answer.saliency.shape == (1200,)
    assert answer.attention.shape == (1200, 2)
    relevance = answer.attention.sum(axis=1)
    assert relevance[900:950].mean() > 2 * relevance[:900].mean()
    return answer


def test_a_shallow_network_learns_which_clips_the_query_means(tmp_path, monkeypatch):
    for layers in ("DUMMY_LAYERS", "CROSS_LAYERS", "ENCODER_LAYERS", "DECODER_LAYERS"):
        monkeypatch.setattr(cg_detr_network, layers, 1)
    labels, unseen = labels_and_unseen(256)
    settings = {"train": {"epochs": 14, "learning_rate": 5e-3}, "cg_detr": {"width": 32, "dummies": 4}}
    course = training_run_of(labels, tmp_path, ENCODER, **settings)
    model = cg_detr.Model(cg_detr.train(course), ENCODER)
    assert course.curves[-1]["moments"] < 0.8 * course.curves[0]["moments"]
    hits = []
    for case in unseen:
        [(start, end)] = case.spans
        relevance = model.answer(case.video, Query(case.query, None)).attention.sum(axis=1)
        hits.append(start <= relevance.argmax() < end)
    assert np.mean(hits) > 0.7  # A third by chance.

    answer = door_in_a_long_video(model)
    assert max(found.span[1] for found in answer.found) > 1050  # The last window gives spans too.


@pytest.mark.slow
def test_the_full_depth_learns_spans_and_works_past_150_seconds(tmp_path):
    labels, unseen = labels_and_unseen(256)
    settings = {"train": {"epochs": 40, "learning_rate": 1e-3}, "cg_detr": {"width": 64, "dummies": 4}}
    model = cg_detr.Model(cg_detr.train(training_run_of(labels, tmp_path, ENCODER, **settings)), ENCODER)
    assert mean_iou(model, unseen, "the door") < 0.5
    assert mean_iou(model, unseen) > 0.8

    answer = door_in_a_long_video(model)
    assert 900 <= answer.saliency.argmax() < 950
    best = max(answer.found, key=lambda found: found.confidence)
    assert iou(best.span, (900, 950)).item() > 0.3


@pytest.mark.slow
def test_the_full_network_overfits_one_video_in_which_only_the_query_tells_the_spans_apart(tmp_path):
    labels = one_video_three_ways()
    course = training_run_of(labels * 2, tmp_path, ENCODER, train={"epochs": 200})
    assert mean_iou(cg_detr.Model(cg_detr.train(course), ENCODER), labels) > 0.85


def test_with_the_match_curve_it_sees_things_that_no_label_named(tmp_path, monkeypatch):
    for layers in ("DUMMY_LAYERS", "CROSS_LAYERS", "ENCODER_LAYERS", "DECODER_LAYERS"):
        monkeypatch.setattr(cg_detr_network, layers, 1)
    labels, _ = labels_and_unseen(128)
    encoder = SimpleNamespace(**vars(ENCODER), **vars(MATCHING_ENCODER))
    settings = {"epochs": 8, "learning_rate": 3e-3, "match_curve": True}
    course = training_run_of(labels, tmp_path, encoder, train=settings, cg_detr={"width": 32, "dummies": 4})
    model = cg_detr.Model(cg_detr.train(course), encoder)
    video = timeline([(7, 3), (8, 3), (9, 3)])
    peaks = [model.answer(video, Query("the big", concept(thing))).saliency.argmax() for thing in (7, 8, 9)]
    assert [peak // 3 for peak in peaks] == [0, 1, 2]


def test_rescoring_prefers_the_salient_moment_that_others_agree_with():
    spans = [(0, 3), (5, 9), (6, 9), (5, 8)]
    saliency = np.where(np.arange(10) < 5, 0.0, 1.0)
    scores = cg_detr._rescored(spans, np.array([0.6, 0.3, 0.3, 0.3]), timeline([(0, 10)]), saliency)
    assert scores.argsort()[[-1, 0]].tolist() == [1, 0]
