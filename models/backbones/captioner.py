"""A video-language model that says in a sentence what a picture shows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from momentlab.models.backbones.device import choose_device, precision_here
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import DEFINITIONS_VERSION, compile_network, converted, load_network
from momentlab.models.backbones.user_cache import cached
from momentlab.storage.files import hash_values, read_json

# Asked for "one short sentence", SmolVLM2 runs on, and invents most in its last clauses.
QUESTION = "What is happening? Answer in at most ten words."
MOST_TOKENS = 28
BATCH = 32  # Each word reads all the weights once, for the whole batch. One alone takes ten times as long.


class Captioner(Protocol):
    def caption(self, pictures: Iterable[Image.Image]) -> Iterator[str]:
        """The answer for each picture, in order. It may run on past its first sentence, or be cut short."""


@cache
def load_captioner(model: Pretrained) -> Captioner:
    if choose_device() == "cpu":
        name = f"converted/{model.revision}-prompt-{hash_values(QUESTION)}-{DEFINITIONS_VERSION}"
        folder = cached(name, lambda folder: _networks().describe_captioner(model, folder))
        if read_json(folder / "inputs.json")["is_convertible"]:
            return ConvertedCaptioner(model, folder, precision_here("int8"))
    return _networks().WholeCaptioner(model, choose_device())


class ConvertedCaptioner:
    """SmolVLM and its kin on a CPU. Every prompt has the same length, so a batch needs no padding."""

    def __init__(self, model: Pretrained, folder: Path, precision: str) -> None:
        inputs = read_json(folder / "inputs.json")
        side = inputs["side"]
        self._size = (side, side)
        self._prompt = np.array(inputs["prompt"])
        self._is_picture = self._prompt == inputs["picture_token"]
        self._last_tokens = inputs["last_tokens"]
        self._words = np.load(folder / "words.npy", mmap_mode="r")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._reader = load_network(
            model,
            "picture reader",
            lambda: _networks().define_picture_reader(model, side),
            precision,
        )
        writer = converted(model, "sentence writer", "int8", lambda: _networks().convert_writer(model))
        self._writer = compile_network(writer, "LATENCY").create_infer_request()

    def caption(self, pictures: Iterable[Image.Image]) -> Iterator[str]:
        arrays = (np.asarray(picture.resize(self._size, Image.Resampling.LANCZOS)) for picture in pictures)
        while batch := list(self._reader(islice(arrays, BATCH))):
            yield from self._tokenizer.decode_batch(self._write(batch))

    def _write(self, pictures: Sequence[np.ndarray]) -> list[list[int]]:
        words = np.tile(self._words[self._prompt].astype(np.float32), (len(pictures), 1, 1))
        words[:, self._is_picture] = pictures
        written: list[list[int]] = [[] for _ in pictures]
        unfinished = written
        rows = np.arange(len(pictures))
        length = 0
        self._writer.reset_state()
        while unfinished and len(unfinished[0]) < MOST_TOKENS:
            tokens = self._next_tokens(words, length, rows)
            for sentence, token in zip(unfinished, tokens.tolist(), strict=True):
                sentence.append(token)
            length += words.shape[1]
            rows = np.flatnonzero([not self._ends_sentence(token) for token in tokens])
            unfinished = [unfinished[row] for row in rows]
            words = self._words[tokens[rows], None].astype(np.float32)
        return written

    def _next_tokens(self, words: np.ndarray, length: int, rows: np.ndarray) -> np.ndarray:
        places = length + np.arange(words.shape[1])
        is_ahead = np.arange(places[-1] + 1) > places[:, None]
        mask = np.where(is_ahead, np.float32("-inf"), np.float32(0))
        # In bfloat16, OpenVINO applies a mask that is shared by the batch to its first row alone.
        masks = np.tile(mask, (len(words), 1, 1, 1))
        return self._writer.infer([words, places[None], masks, rows.astype(np.int32)])[0]

    def _ends_sentence(self, token: int) -> bool:
        return token in self._last_tokens or self._tokenizer.id_to_token(token) == "."


def _networks() -> ModuleType:
    from momentlab.models.backbones import caption_networks  # It imports PyTorch.

    return caption_networks
