import numpy as np
import pytest
from PIL import Image

from momentlab import MomentlabError
from momentlab.models.backbones import captioner
from momentlab.models.backbones.caption_networks import WholeCaptioner, describe_captioner
from momentlab.models.backbones.pretrained import Pretrained

pytestmark = pytest.mark.xdist_group("captions")

PICTURES = [
    Image.fromarray(noise)
    for noise in np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype="u1")
]


def test_the_converted_networks_write_what_transformers_writes_alone_or_in_a_batch(tiny, tmp_path):
    model = Pretrained(str(tiny / "smolvlm"), "tiny-smolvlm")
    describe_captioner(model, tmp_path)
    converted = captioner.ConvertedCaptioner(model, tmp_path, "full")

    def starts(captions):
        """Random weights have many near ties, and after one is lost to rounding all differs."""
        return [caption.split()[:3] for caption in captions]

    ours = starts(converted.caption(PICTURES))
    theirs = starts(WholeCaptioner(model, "cpu").caption(PICTURES))
    assert len({tuple(start) for start in theirs}) > 4
    assert sum(one == other for one, other in zip(ours, theirs, strict=True)) >= 5
    assert starts(converted.caption(PICTURES[3:4])) == ours[3:4]
    assert len(set(converted.caption(PICTURES[:1] * 4))) == 1


def test_sentences_that_end_early_leave_the_others_in_their_batch_unharmed(tiny, tmp_path, monkeypatch):
    model = Pretrained(str(tiny / "smolvlm"), "tiny-smolvlm")
    describe_captioner(model, tmp_path)
    converted = captioner.ConvertedCaptioner(model, tmp_path, "full")
    whole = list(converted.caption(PICTURES))
    monkeypatch.setattr(converted, "_ends_sentence", lambda token: token % 4 == 0)
    cut = list(converted.caption(PICTURES))
    assert len({len(caption.split()) for caption in cut}) > 2
    assert all(long.startswith(short) for long, short in zip(whole, cut, strict=True))


def test_another_family_runs_through_transformers(tiny):
    other = captioner.load_captioner(Pretrained(str(tiny / "llava"), "tiny-llava"))
    captions = list(other.caption([*PICTURES[:2], PICTURES[2].resize((64, 48))]))
    assert isinstance(other, WholeCaptioner)
    assert len(set(captions)) == 3


def test_a_model_that_cannot_write_is_named(tiny):
    with pytest.raises(MomentlabError, match="not a model that writes about pictures"):
        captioner.load_captioner(Pretrained(str(tiny / "siglip"), "tiny-siglip-as-captioner"))
