"""What speech means: lines grouped into passages, and a sentence encoder's unit vector for any text."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
from tokenizers import Tokenizer

from momentlab.formats.subtitles import Line
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import DEFINITIONS_VERSION, load_network
from momentlab.models.backbones.user_cache import cached
from momentlab.models.speech.lines import SENTENCE_END
from momentlab.models.vectors import unit

# In bytes, which tell how much is said better than letters or words do across languages.
SHORTEST_PASSAGE = 30
LONGEST_PASSAGE = 100
PAUSE_SECONDS = 3


def passage_ends(lines: Sequence[Line]) -> Iterator[int]:
    """A passage starts at each line. This gives its last: where a sentence ends, if that is not far."""
    for first, line in enumerate(lines):
        last = first
        size = len(line.text.encode())
        while last + 1 < len(lines) and not _is_complete(size, lines[last], lines[last + 1]):
            last += 1
            size += len(lines[last].text.encode())
        yield last


def _is_complete(size: int, last: Line, following: Line) -> bool:
    if size >= LONGEST_PASSAGE or following.start_seconds - last.end_seconds >= PAUSE_SECONDS:
        return True
    return size >= SHORTEST_PASSAGE and bool(SENTENCE_END.search(last.text))


class SentenceEncoder:
    def __init__(self, model: Pretrained) -> None:
        def describe(folder: Path) -> None:
            _definitions().describe_sentence_encoder(model, folder)

        folder = cached(f"converted/{model.revision}-sentences-{DEFINITIONS_VERSION}", describe)
        with ThreadPoolExecutor(1) as beside:  # Each of the two takes most of a second to load.
            tokenizer = beside.submit(Tokenizer.from_file, str(folder / "tokenizer.json"))
            self._network = load_network(
                model, "sentence encoder", lambda: _definitions().define_sentence_encoder(model)
            )
        self._tokenizer = tokenizer.result()

    def embed(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        tokens = (np.array(self._tokenizer.encode(text).ids) for text in texts)
        return map(unit, self._network(tokens))


@cache
def load_sentence_encoder(model: Pretrained) -> SentenceEncoder:
    return SentenceEncoder(model)


def _definitions() -> ModuleType:
    from momentlab.models.backbones import definitions  # It imports PyTorch.

    return definitions
