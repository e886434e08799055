"""An image-text model such as SigLIP 2 or CLIP: pictures and sentences as unit vectors in one space."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from itertools import groupby, repeat, tee
from types import ModuleType

import numpy as np
from PIL import Image, ImageOps

from momentlab.console import progress
from momentlab.formats.sentences import plain_text
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import DEFINITIONS_VERSION, Network, load_network
from momentlab.models.backbones.tokens import encode
from momentlab.models.backbones.user_cache import cached, cached_arrays
from momentlab.models.vectors import unit
from momentlab.storage.files import read_json

MOST_TOKENS = 32


class ImageText:
    """Each tower is loaded when it is first used."""

    def __init__(self, model: Pretrained, precision: str = "half") -> None:
        self.model = model
        self._precision = precision
        self._text_precision = "full" if precision == "full" else "half"
        self._cache_name = f"{model.revision}-{DEFINITIONS_VERSION}-{self._text_precision}"
        name = f"converted/{model.revision}-inputs-{DEFINITIONS_VERSION}"
        self._folder = cached(name, lambda folder: _definitions().describe_image_text(model, folder))
        self._inputs = read_json(self._folder / "inputs.json")
        self.size: tuple[int, int] = tuple(self._inputs["size"])

    def embed_pictures(self, pictures: Iterable[Image.Image]) -> Iterator[np.ndarray]:
        """A run of identical pictures, such as a slide or a paused screen, is embedded once."""
        resize = ImageOps.fit if self._inputs["crops"] else Image.Image.resize
        prepared = (resize(picture, self.size, self._inputs["resample"]) for picture in pictures)
        runs, ahead = tee((picture, sum(1 for _ in run)) for picture, run in groupby(prepared))
        vectors = self._image_tower(np.asarray(picture) for picture, _ in ahead)
        for vector, (_, length) in zip(vectors, runs, strict=True):
            yield from repeat(unit(vector), length)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        distinct = list(dict.fromkeys(map(plain_text, texts)))
        with ThreadPoolExecutor(1) as beside:  # The first time, each of the two takes a second to load.
            tower = beside.submit(lambda: self._text_tower)
            tokens = [*map(self._tokens, distinct)]
        outputs = progress(tower.result()(tokens), "sentences", len(distinct), "sentence")
        vectors = dict(zip(distinct, outputs, strict=True))
        return unit(np.stack([vectors[plain_text(text)] for text in texts]))

    def embed_phrases(self, phrases: Sequence[str]) -> np.ndarray:
        """For the pipeline's own words, which recur in every library. Each is embedded once per user."""
        return np.stack(cached_arrays(f"phrases/{self._cache_name}", phrases, self.embed_texts))

    def token_states(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each text, a unit vector for each of its first MOST_TOKENS tokens."""
        tokens = [self._tokens(plain_text(text)) for text in texts]
        states = progress(self._token_tower(tokens), "sentences", len(tokens), "sentence")
        return (unit(rows[ids >= 0][:MOST_TOKENS]) for rows, ids in zip(states, tokens, strict=True))

    def remembered_token_states(self, texts: Sequence[str]) -> list[np.ndarray]:
        return cached_arrays(f"tokens/{self._cache_name}", texts, self.token_states)

    def words_of(self, text: str) -> list[tuple[str, list[int]]]:
        """Each word, with the rows of `token_states` that belong to it."""
        text = plain_text(text)
        ends = [end for _, end in encode(self._folder / "tokenizer.json", text).offsets[:MOST_TOKENS]]
        words = re.finditer(r"\S+", text)
        return [
            (word[0], [row for row, end in enumerate(ends) if word.start() < end <= word.end()])
            for word in words
        ]

    def _tokens(self, text: str) -> np.ndarray:
        ids = encode(self._folder / "tokenizer.json", text).ids
        return np.array(ids + [-1] * (self._inputs["text_length"] - len(ids)))

    @cached_property
    def _image_tower(self) -> Network:
        return load_network(
            self.model,
            "image tower",
            lambda: _definitions().define_image_tower(self.model, *self.size),
            self._precision,
        )

    @cached_property
    def _text_tower(self) -> Network:
        return self._text_network("text tower", "pooler_output")

    @cached_property
    def _token_tower(self) -> Network:
        return self._text_network("token states", "last_hidden_state")

    def _text_network(self, part: str, output: str) -> Network:
        length = self._inputs["text_length"]
        return load_network(
            self.model,
            part,
            lambda: _definitions().define_text_tower(self.model, length, output),
            self._text_precision,
        )


@cache
def load_image_text(model: Pretrained, precision: str = "half") -> ImageText:
    return ImageText(model, precision)


def _definitions() -> ModuleType:
    from momentlab.models.backbones import definitions  # It imports PyTorch.

    return definitions
