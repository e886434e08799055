"""A real workspace of features that `WordEncoder` understands."""

from unittest import mock

import numpy as np
from driving import update
from word_encoder import LIKENESS, WIDTH, WordEncoder

from momentlab import Workspace

ENCODER = mock.patch("momentlab.library.stored.load_image_text", lambda *_: WordEncoder())


def frames_of(scenes):
    """`scenes` lists what is seen, for how many seconds, and optionally how plainly."""
    rows = []
    for seen, seconds, *plainness in scenes:
        row = LIKENESS * np.prod(plainness) * WordEncoder().embed_texts([seen])[0]
        row[WIDTH - 1] = np.sqrt(1 - row @ row)  # What no word says.
        rows += [row] * seconds
    return np.array(rows)


def add_videos(folder, videos):
    for name, scenes in videos.items():
        path = folder / "features" / f"{name}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, frames_of(scenes))


def word_library(folder, model, videos):
    add_videos(folder, videos)
    params = {"features.match_embed_model": True, "embed.model": model}
    params |= {"captions.model": None, "nouns.detector": None}
    update(folder, "embed", features=folder / "features", params=params)
    return Workspace(folder)
