import math

import numpy as np
import pytest
import torch
from scenes import (
    MATCHING_ENCODER,
    WIDTH,
    concept,
    labels_and_unseen,
    mean_iou,
    one_video_three_ways,
    timeline,
    training_run_of,
    unnamed_things_found,
)

from momentlab.models.psvl import model as psvl
from momentlab.models.psvl import network as psvl_network
from momentlab.models.psvl.network import PsvlNetwork, guide_loss, regression_loss
from momentlab.models.query import Query
from momentlab.models.training.blocks import pad


def test_regression_loss_by_hand():
    loss = regression_loss(torch.tensor([[0.2, 0.5], [0.0, 3.0]]), torch.tensor([[0.0, 0.9], [0.0, 1.0]]))
    assert loss.item() == pytest.approx((0.02 + 0.08 + 1.5) / 2)


def test_guide_loss_by_hand_stops_at_the_last_real_step():
    attention = torch.tensor([[0.1, 0.2, 0.7, 0, 0]])
    mask = torch.tensor([[True, True, True, False, False]])
    loss = guide_loss(attention, torch.tensor([[0.5, 1.0]]), mask)
    assert loss.item() == pytest.approx(-(math.log(0.2) + math.log(0.7)) / 2)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("lengths", [(9, 4), (9, 9)])
def test_padding_and_batch_order_change_nothing(training, lengths):
    torch.manual_seed(0)
    network = PsvlNetwork(WIDTH, 10).eval()
    for module in network.modules():
        module.training = training and isinstance(module, torch.nn.BatchNorm1d)
    video, video_mask = pad([timeline([(0, steps)], 1).vectors for steps in lengths])
    query, query_mask = pad([np.array([2, 5, 3]), np.array([2, 6, 7, 8, 3])])
    batch = {"video": video, "video_mask": video_mask, "query": query, "query_mask": query_mask}
    longer = {name: torch.cat([part, torch.zeros_like(part)], dim=1).flip(0) for name, part in batch.items()}
    longer["video"][~longer["video_mask"]] = 9
    torch.testing.assert_close(network.locate(longer)[0].flip(0), network.locate(batch)[0], atol=1e-4, rtol=0)


def test_a_narrow_network_learns_to_read_the_query_and_works_on_long_videos(tmp_path, monkeypatch):
    monkeypatch.setattr(psvl_network, "WIDTH", 32)
    monkeypatch.setattr(psvl_network, "WORD_WIDTH", 32)
    labels, unseen = labels_and_unseen(128)
    course = training_run_of(labels, tmp_path, train={"epochs": 30, "batch_size": 16, "learning_rate": 3e-3})
    model = psvl.Model(psvl.train(course), None)
    assert mean_iou(model, unseen) > mean_iou(model, unseen, "the door") + 0.15

    long_video = timeline([(1, 900), (0, 100)])
    start, end = next(model.locate(long_video, Query("door", concept(0)), 0)).span
    assert 832 <= start < end <= 1000


@pytest.mark.slow
def test_the_full_network_learns_to_read_the_query(tmp_path):
    labels, unseen = labels_and_unseen(128)
    course = training_run_of(labels, tmp_path, train={"epochs": 25, "batch_size": 16})
    model = psvl.Model(psvl.train(course), None)
    assert mean_iou(model, unseen, "the door") < 0.45
    assert mean_iou(model, unseen) > 0.6


@pytest.mark.slow
def test_the_full_network_overfits_one_video_in_which_only_the_query_tells_the_spans_apart(tmp_path):
    labels = one_video_three_ways()
    model = psvl.Model(psvl.train(training_run_of(labels * 2, tmp_path, train={"epochs": 150})), None)
    assert mean_iou(model, labels) > 0.85


def test_with_the_match_curve_it_finds_things_that_no_label_named(tmp_path, monkeypatch):
    monkeypatch.setattr(psvl_network, "WIDTH", 32)
    monkeypatch.setattr(psvl_network, "WORD_WIDTH", 32)
    labels, _ = labels_and_unseen(128)
    settings = {"epochs": 12, "batch_size": 16, "learning_rate": 3e-3, "match_curve": True}
    course = training_run_of(labels, tmp_path, MATCHING_ENCODER, train=settings)
    assert unnamed_things_found(psvl.Model(psvl.train(course), None)) > 0.5
