"""Converted models give what transformers gives."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from skimage import data

from momentlab import MomentlabError
from momentlab.models.backbones import definitions as frozen
from momentlab.models.backbones import runtime
from momentlab.models.backbones.detectors import load_detector
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import TorchNetwork
from momentlab.models.vectors import unit

PICTURES = [
    Image.fromarray(picture()).resize((200, 120)) for picture in (data.chelsea, data.coffee, data.rocket)
]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def pretrained(folder):
    return Pretrained(str(folder), f"test-{folder.name}")


def retina_in(precision, tiny):
    encoder = ImageText(pretrained(tiny / "siglip"), precision)
    return next(encoder.embed_pictures([Image.fromarray(data.retina())]))


@pytest.mark.parametrize("name", ["siglip", "clip"])
@torch.no_grad()
def test_both_towers_match_the_library(tiny, name):
    model = hf.AutoModel.from_pretrained(tiny / name)
    encoder = ImageText(pretrained(tiny / name))
    pixels = hf.AutoImageProcessor.from_pretrained(tiny / name)(PICTURES, return_tensors="pt")
    expected = unit(model.get_image_features(**pixels).pooler_output.numpy())
    assert np.stack(list(encoder.embed_pictures(PICTURES))) == pytest.approx(expected, abs=0.03)

    texts = ["a cat", "a man opens the door and enters the room"]
    tokens = hf.AutoTokenizer.from_pretrained(tiny / name)(
        texts, padding="max_length", max_length=16, return_tensors="pt"
    )
    mask = tokens["attention_mask"] if name == "clip" else None
    expected = unit(model.get_text_features(tokens["input_ids"], mask).pooler_output.numpy())
    assert encoder.embed_texts(texts) == pytest.approx(expected, abs=0.02)
    assert (encoder.embed_texts(["A CAT!"])[0] == encoder.embed_texts([*texts, "word " * 99])[0]).all()


@pytest.mark.parametrize("device", DEVICES)
def test_half_precision_in_pytorch_matches_the_default_path(tiny, device):
    model = pretrained(tiny / "siglip")
    pictures = [picture.resize((32, 32)) for picture in PICTURES]
    halved = unit(np.stack(list(TorchNetwork(frozen.ImageTower(model), device)(map(np.asarray, pictures)))))
    assert halved == pytest.approx(np.stack(list(ImageText(model).embed_pictures(pictures))), abs=0.02)


def test_eight_bits_stay_close(tiny, monkeypatch):
    least_cosine = 0.98 if runtime._has_vnni() else 0.95  # Without it, some sums overflow.
    monkeypatch.setattr(runtime, "_has_vnni", lambda: True)
    assert least_cosine < np.dot(retina_in("int8", tiny), retina_in("full", tiny)) < 0.999999


@pytest.mark.skipif(torch.cuda.is_available(), reason="Half precision would run on the GPU.")
def test_a_cpu_without_vnni_is_spared_the_error_of_eight_bits(tiny, monkeypatch):
    monkeypatch.setattr(runtime, "_has_vnni", lambda: False)
    assert retina_in("int8", tiny) == pytest.approx(retina_in("half", tiny), abs=1e-6)


@torch.no_grad()
def test_full_precision_is_32_bits_throughout(tiny):
    model = pretrained(tiny / "siglip")
    picture = PICTURES[0].resize((32, 32))
    expected = unit(frozen.ImageTower(model)(torch.tensor(np.array(picture))[None]).numpy()[0])
    assert next(ImageText(model, "full").embed_pictures([picture])) == pytest.approx(expected, abs=1e-5)


def test_the_first_siglips_tokenizer_needs_no_sentencepiece(tiny, tmp_path):
    folder = shutil.copytree(tiny / "siglip", tmp_path / "first-siglip")
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"tokenizer_class": "SiglipTokenizer"}))
    expected = ImageText(pretrained(tiny / "siglip")).embed_texts(["a cat"])
    assert ImageText(pretrained(folder)).embed_texts(["a cat"]) == pytest.approx(expected)


def test_the_detector_takes_any_size_and_never_says_not_applicable(tiny):
    detector = load_detector(pretrained(tiny / "detr"))
    for found in detector.detect([PICTURES[0], PICTURES[1].rotate(90, expand=True)], threshold=0):
        assert [detection.label for detection in found] == ["person", "cup", "chair"] * 4
        assert all(0 <= edge <= 1 for detection in found for edge in detection.box)


def test_a_model_of_the_wrong_kind_is_named(tiny):
    with pytest.raises(MomentlabError, match="not an image-text model"):
        ImageText(pretrained(tiny / "roberta"))
