import pickle
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scenes import training_run_of

from momentlab.metrics.tracks import tube_overlaps
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.cg_stvg import losses
from momentlab.models.cg_stvg import model as cg_stvg
from momentlab.models.cg_stvg import network as cg_stvg_network
from momentlab.models.cg_stvg.encoders import collate
from momentlab.models.cg_stvg.network import CgStvgNetwork, Shape, centres_of, pool
from momentlab.models.query import Example, Query
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import Checkpoint

THINGS = {"the fire": "red", "the water": "blue", "the grass": "lime"}


@pytest.fixture
def backbones(tiny, monkeypatch):
    for name, size in cg_stvg.SIZES.items():
        shape = replace(size.shape, width=32, hidden=32, layers=2 if name == "paper" else 1)
        monkeypatch.setitem(cg_stvg.SIZES, name, replace(size, pixels=(48, 32), shape=shape))
    names = {"cg_stvg.image_model": "calm-detr", "cg_stvg.text_model": "roberta"}
    return {key: Pretrained(str(tiny / name), "") for key, name in names.items()}


@pytest.fixture
def encoder(tiny):
    return ImageText(Pretrained(str(tiny / "siglip"), "test-siglip"))


def test_box_losses_by_hand():
    boxes = torch.tensor([[[0.25, 0.25, 0.5, 0.5]]] * 2, requires_grad=True)  # Two layers, one frame.
    truth = torch.tensor([[0.5, 0.5, 0.5, 0.5]])
    assert losses.box_loss(boxes, truth).item() == pytest.approx(2 * 0.5)
    assert losses.giou_loss(boxes, truth).item() == pytest.approx(2 * (1 - 1 / 7 + 2 / 9))
    logits = torch.full((2, 1, 2), np.log(3), requires_grad=True)
    iou_loss = losses.iou_prediction_loss(logits, boxes, truth)
    assert iou_loss.item() == pytest.approx(2 * -(np.log(3 / 4) / 7 + np.log(1 / 4) * 6 / 7))
    iou_loss.backward()
    assert boxes.grad is None


def test_time_losses_by_hand():
    near = 1 / (1 + np.exp(-0.5))
    divergence = -np.log(2) - (np.log(near) + np.log(1 - near)) / 2
    mask = torch.tensor([[True, True, False]])
    found = losses.time_loss(torch.zeros(1, 2, 2), torch.tensor([[0, 1]]), mask, deviation=1)
    assert found.item() == pytest.approx(2 * divergence / 2, abs=1e-5)
    inside = losses.inside_loss(torch.full((1, 2), np.log(3)), torch.tensor([True, False]))
    assert inside.item() == pytest.approx((np.log(4 / 3) + 0.3 * np.log(4)) / 2)


def test_context_is_the_mean_of_the_cells_inside_the_box():
    grid = torch.tensor([[[[1.0], [2.0]], [[3.0], [4.0]]]])
    boxes = {(0.75, 0.5, 0.5, 1.0): 3, (0.2, 0.8, 0.01, 0.01): 3, (0.5, 0.25, 1.0, 0.5): 1.5}
    for box, mean in boxes.items():
        pooled = pool(grid.flatten(1, 2), centres_of(grid), torch.tensor([box]))
        assert pooled.item() == pytest.approx(mean, abs=1e-3)


def test_the_start_is_never_after_the_end():
    assert cg_stvg.best_ends(torch.tensor([[1.0, 5], [0, 0], [4, 1]])) == (0, 0)


@pytest.mark.parametrize("context", ["none", "generation", "refinement"])
@pytest.mark.parametrize("points", [False, True])
def test_padding_and_batch_order_change_nothing_and_no_label_is_needed(context, points, monkeypatch):
    torch.manual_seed(0)
    widths = [4, 5, 6, 7] if points else [4, 5, 6]
    network = CgStvgNetwork(widths, Shape(16, 2, 16, 2, points), context).eval()
    draw = partial(np.random.default_rng(0).random, dtype=np.float32)
    frames = [
        {"appearance": draw((n, 2, 3, 4)), "motion": draw((n, 1, 2, 5)), "sentence": draw((n, 7))}
        for n in (4, 2)
    ]
    words = [draw((n, 6)) for n in (5, 3)]
    # Untrained, it would be sure of no frame. This makes one of the second video's two give context.
    monkeypatch.setattr(cg_stvg_network, "CONTEXT_MIN_IOU", 0)
    network.inside[-1].bias.data -= network(collate(frames[1:], words[1:])).inside[-1].mean()

    alone = network(collate(frames[1:], words[1:]))
    last = network(collate(frames, words))
    first = network(collate(frames[::-1], words[::-1]))
    for name in ("ends", "inside", "boxes"):
        torch.testing.assert_close(getattr(last, name)[:, 4:], getattr(alone, name))
        torch.testing.assert_close(getattr(first, name)[:, :2], getattr(alone, name))


def test_augmentation_moves_the_box_and_the_words_with_the_picture():
    picture = np.zeros((1, 100, 100, 3), np.uint8)
    seen = set()
    picture[:, 30:60, 10:40] = 255
    for seed in range(6):
        pictures, [box], sentence = cg_stvg.augment(
            picture, np.array([[0.1, 0.3, 0.4, 0.6]]), "left of the bright light", np.random.default_rng(seed)
        )
        bright = Image.fromarray(pictures[0, ..., 0] > 127)
        assert np.array(bright.getbbox()) / 100 == pytest.approx(box, abs=0.02)
        seen.add((sentence, box[0] > 0.4))
    assert seen == {("left of the bright light", False), ("right of the bright light", True)}


def paint(things, seconds):
    for second in seconds:
        picture = Image.new("RGB", (48, 32))
        for colour, (start, end), box in things:
            if start <= second < end:
                ImageDraw.Draw(picture).rectangle((box * [48, 32, 48, 32]).tolist(), colour)
        yield picture


def three_things(generator):
    """Each comes and goes in a place of its own. Only the sentence says which is meant."""
    starts = generator.integers(0, 4, 3)
    tops = generator.uniform(0, 0.5, 3)
    boxes = [
        np.array([x / 3, top, x / 3 + 0.3, top + 0.5])
        for x, top in zip(generator.permutation(3), tops, strict=True)
    ]
    things = [
        (colour, (start, start + 3), box)
        for colour, start, box in zip(THINGS.values(), starts, boxes, strict=True)
    ]
    video = Timeline(np.zeros((6, 1)), np.arange(7.0), partial(paint, things))
    return [
        Example(video, (span,), sentence, track=np.array([[second + 0.5, *box] for second in range(*span)]))
        for sentence, (_, span, box) in zip(THINGS, things, strict=True)
    ]


def mean_viou(model, cases, sentences):
    def viou(case, query):
        span = next(model.locate(case.video, query, 0)).span
        return tube_overlaps(case.track, 1, span, model.follow(case.video, query, span))[1]

    return np.mean(
        [viou(case, Query(sentence, None)) for case, sentence in zip(cases, sentences, strict=True)]
    )


def test_it_learns_which_thing_and_when(backbones, encoder, tmp_path):
    generator = np.random.default_rng(0)
    labels = [example for _ in range(80) for example in three_things(generator)]
    unseen = [example for _ in range(12) for example in three_things(generator)]
    course = training_run_of(
        labels, tmp_path, encoder, backbones, train={"epochs": 12, "learning_rate": 4e-3}
    )
    model = cg_stvg.Model(cg_stvg.train(course), encoder)
    sentences = [case.query for case in unseen]
    assert mean_viou(model, unseen, np.roll(sentences, 1)) < 0.1
    assert mean_viou(model, unseen, sentences) > 0.5


def test_other_processes_get_the_small_sizes_sentences_and_no_text_tower(backbones, encoder, tmp_path):
    run = training_run_of(three_things(np.random.default_rng(0)), tmp_path, encoder, backbones)
    run.fit = mock.Mock()
    cg_stvg.train(run)
    _, examples, _ = run.fit.call_args.args
    sent = pickle.dumps(examples)
    assert b"ImageText" not in sent
    assert b"TextEncoder" not in sent
    here, there = (one.batch([0, 1, 2], np.random.default_rng(0)) for one in (examples, pickle.loads(sent)))
    assert all(torch.equal(here[name], there[name]) for name in here)


def test_the_papers_size_fine_tunes_its_backbones_and_keeps_their_average(backbones, tmp_path):
    from torchvision.models.video import swin3d_t

    torch.save(swin3d_t().state_dict(), tmp_path / "swin.pth")
    backbones["cg_stvg.motion_weights"] = Pretrained(str(tmp_path / "swin.pth"), "")
    labels = three_things(np.random.default_rng(0))
    course = training_run_of(
        labels, tmp_path, pretrained=backbones, train={"epochs": 1}, cg_stvg={"size": "paper"}
    )
    trained = cg_stvg.train(course)

    pretrained = cg_stvg.TunedBackbones(backbones, (48, 32))
    progress = Checkpoint.load(tmp_path / "from-epoch-0").weights
    for name in ("appearance.projection.weight", "text.model.encoder.layer.0.output.dense.weight"):
        kept = trained.weights[f"senses.{name}"]
        assert (kept != pretrained.state_dict()[name].numpy()).any()
        assert (kept != progress[f"senses.{name}"]).any()
        assert (kept == progress[f"average/senses.{name}"]).all()
    assert not any(name.startswith("senses.motion") and name.endswith("weight") for name in trained.weights)
    # DETR's encoder is the start of ours, which three small steps have hardly moved.
    detr = pretrained.appearance.encoder.layers[0].mlp.fc1.weight
    assert trained.weights["network.encoder.0.block.0.weight"] == pytest.approx(detr.numpy(), abs=0.01)
    track = cg_stvg.Model(trained, None).follow(labels[0].video, Query("the fire", None), (0, 3))
    assert track.shape == (6, 5)
