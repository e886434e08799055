"""Everyday nouns, and how well frames match them."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from momentlab.models.backbones.image_text import ImageText

# CLIP and SigLIP both learn to multiply cosines by about this before comparing them.
LOGIT_SCALE = 100

# COCO's names for things that the vocabulary knows by another. Both would split the same evidence.
SYNONYMS = {
    "cell phone": "phone",
    "dining table": "table",
    "hair drier": "hair dryer",
    "potted plant": "houseplant",
    "remote": "remote control",
    "sports ball": "ball",
    "tv": "television",
}


def starter_nouns() -> list[str]:
    lines = (files(__package__) / "starter_nouns.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def embed_nouns(encoder: ImageText, nouns: Sequence[str]) -> np.ndarray:
    return encoder.embed_phrases([f"a photo of a {noun}" for noun in nouns])
