"""Converted models give what transformers gives."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from skimage import data

from momentlab import MomentlabError
from momentlab.models.backbones import definitions as frozen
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


def test_eight_bits_stay_close_without_vnni_or_bfloat16(tiny):
    script = f"""
import numpy as np
from PIL import Image
from skimage import data
from momentlab.models.backbones import runtime
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import Pretrained
import openvino

def core(make=openvino.Core):  # OpenVINO would still see this CPU's bfloat16.
    (made := make()).set_property("CPU", {{"INFERENCE_PRECISION_HINT": "f32"}})
    return made

runtime._has_vnni, openvino.Core = lambda: False, core
model, pictures = Pretrained({str(tiny / "siglip")!r}, "test-avx2"), [Image.fromarray(data.retina())]
print(np.dot(*(next(ImageText(model, precision).embed_pictures(pictures)) for precision in ("int8", "full"))))
"""
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "MOMENTLAB_DEVICE": "cpu"}
    cosine = subprocess.check_output([sys.executable, "-c", script], env=limited)
    assert 0.98 < float(cosine) < 1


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
