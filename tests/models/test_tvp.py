from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from scenes import mean_iou, training_run_of

from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.query import Example
from momentlab.models.timeline import Timeline
from momentlab.models.tvp import model as tvp
from momentlab.models.tvp import network as tvp_network
from momentlab.models.tvp.network import Size, TvpNetwork, temporal_distance_iou
from momentlab.params import Tvp


@pytest.fixture
def backbones(tiny, monkeypatch):
    monkeypatch.setitem(tvp_network.SIZES, "small", Size(frames=6, pixels=16, ring=2, layers=2))
    return {
        "tvp.image_model": Pretrained(str(tiny / "resnet"), ""),
        "tvp.text_model": Pretrained(str(tiny / "bert"), ""),
    }


def network_of(backbones, **options):
    return TvpNetwork.from_backbones(*backbones.values(), Tvp(**options)).eval()


def batch_of(sentences):
    frames = torch.randint(256, (len(sentences), 6, 16, 16, 3), dtype=torch.uint8)
    return {"frames": frames, "text": torch.tensor(sentences), "text_mask": torch.tensor(sentences) > 0}


def test_loss_by_hand_above_and_below_its_floors():
    spans = torch.tensor([[0.0, 0.1], [0.5, 0.2]], requires_grad=True)  # The second is the wrong way round.
    losses = temporal_distance_iou(spans, torch.tensor([[0.1, 0.9], [0.2, 0.6]]))
    by_hand = {"iou": (1 + 0.25) / 2, "distance": (0.45 + 0.2) / 2, "duration": (0.49 + 0.4) / 2}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(by_hand)
    (losses["distance"] + losses["duration"]).backward()
    assert spans.grad.abs().sum(1).bool().tolist() == [True, False]


def test_it_starts_from_the_pretrained_weights(backbones):
    model = network_of(backbones).parts.model
    bert, resnet = (backbones[name].load(hf.AutoModel) for name in ("tvp.text_model", "tvp.image_model"))
    ids = torch.tensor([[5, 9, 7]])
    pixels = torch.randn(1, 3, 16, 16)
    encoded = model.encoder(model.embeddings(input_ids=ids), return_dict=True).last_hidden_state
    torch.testing.assert_close(model.pooler(encoded), bert(ids).pooler_output)
    torch.testing.assert_close(
        model.vision_model.backbone(pixels).feature_maps[0], resnet(pixels).last_hidden_state
    )


@pytest.mark.parametrize(("mode", "ring_shows_video"), [("replace", False), ("add", True)])
def test_the_prompt_replaces_or_adds_to_the_ring_alone(backbones, mode, ring_shows_video):
    network = network_of(backbones, visual_prompts=mode)
    dark, bright = (network.pixels(torch.full((1, 6, 16, 16, 3), level)) for level in (0, 255))
    assert (dark[..., 2:14, 2:14] < bright[..., 2:14, 2:14]).all()
    ring_differs = dark[..., :2, :] != bright[..., :2, :]
    assert (ring_differs == ring_shows_video).all()
    assert (dark[0, 0, :, :2] != dark[0, 1, :, :2]).all()  # Each frame has its own.


@pytest.mark.parametrize("text_prompts", [0, 20])
def test_padding_and_batch_order_change_nothing(backbones, text_prompts):
    network = network_of(backbones, text_prompts=text_prompts)
    batch = batch_of([[5, 6, 7], [8, 0, 0]])
    alone = {
        "frames": batch["frames"][1:],
        "text": batch["text"][1:, :1],
        "text_mask": batch["text_mask"][1:, :1],
    }
    torch.testing.assert_close(network.locate(alone)[0], network.locate(batch)[1])
    flipped = {name: part.flip(0) for name, part in batch.items()}
    torch.testing.assert_close(network.locate(flipped).flip(0), network.locate(batch))


def test_a_checkpoint_of_transformers_loads_and_gives_its_answers(backbones, tmp_path):
    published = network_of(backbones).parts
    for part in (published, hf.TvpImageProcessor(), backbones["tvp.text_model"].load(hf.AutoTokenizer)):
        part.save_pretrained(tmp_path)
    network, _ = tvp.starting_point(
        Tvp(visual_prompts="add"), {"tvp.checkpoint": Pretrained(str(tmp_path), "")}
    )
    batch = batch_of([[5, 6, 7]])
    processor = hf.TvpImageProcessor(do_resize=False, do_center_crop=False, do_pad=False)
    pixels = processor([list(batch["frames"][0].numpy())], return_tensors="pt")
    theirs = published(batch["text"], pixels["pixel_values"], batch["text_mask"].long()).logits
    torch.testing.assert_close(network.eval().locate(batch), theirs)


def painted(change_seconds, seconds):
    return (Image.new("RGB", (16, 16), "red" if second < change_seconds else "blue") for second in seconds)


def test_its_three_stages_learn_to_read_both_the_query_and_the_frames(backbones, tmp_path):
    """A red scene gives way to a blue one at any time. The words say which, and only the frames say when."""
    generator = np.random.default_rng(0)
    videos = {
        change: Timeline(np.zeros((6, 1)), np.arange(7.0), partial(painted, change)) for change in range(1, 6)
    }

    def example():
        change = generator.integers(1, 6)
        if generator.integers(2):
            return Example(videos[change], ((change, 6),), "the water")
        return Example(videos[change], ((0, change),), "the fire")

    labels = [example() for _ in range(96)]
    unseen = [example() for _ in range(40)]
    settings = {"train": {"epochs": 16, "learning_rate": 3e-3}, "tvp": {"text_prompts": 2}}
    course = training_run_of(labels, tmp_path, pretrained=backbones, **settings)
    model = tvp.Model(tvp.train(course), None)
    assert len(course.curves) == 3 * 16
    wrong_video = [replace(case, video=labels[0].video) for case in unseen]
    assert mean_iou(model, unseen, "the fire") < 0.6
    assert mean_iou(model, wrong_video) < 0.65
    assert mean_iou(model, unseen) > 0.72
