"""Any Whisper model, in eight bits through CTranslate2: the words in windows of sound, with their times."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import batched, chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2
import numpy as np
from scipy import fft
from tokenizers import Tokenizer

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.formats.sentences import UNSPACED
from momentlab.formats.subtitles import Line
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.user_cache import cached
from momentlab.models.speech.voice import SAMPLE_RATE
from momentlab.storage.processes import usable_cores

BATCH = 6  # Each token reads all the weights once, for the whole batch.
CORES_FOR_WORKER = 4
MOST_WORKERS = 4  # Each holds a batch, which takes about 1 GB with whisper-small.
LANGUAGE_STATES = 500  # Ten seconds tell the language.

WHOLE_SECONDS = 30
# Whisper was trained on whole windows. With less padding it mostly says the same, and far sooner.
SHORTER_SECONDS = (18, 24)
LEAST_PADDING_SECONDS = 3
WINDOW_SAMPLES = WHOLE_SECONDS * SAMPLE_RATE
FOURIER_SAMPLES = 400
STEP_SAMPLES = 160
ALIGNED_SECONDS = 0.02
MOST_LENGTH = 880  # CTranslate2 writes up to half of this. Whisper has room for 448 tokens.

# Whisper's authors' own tests of a window.
NO_SPEECH = 0.6
DOUBTFUL = -1.0  # The mean log probability of its tokens.
LOOPING = 2.4  # How far its text can be compressed.


class Heard(NamedTuple):
    language: str
    words: list[Line]  # Each with the space before it, if it has one.


class Whisper:
    def __init__(self, model: Pretrained) -> None:
        folder = converted_whisper(model)
        self._source = model.source
        self._workers = min(max(usable_cores() // CORES_FOR_WORKER, 1), MOST_WORKERS)
        self._network = ctranslate2.models.Whisper(
            str(folder),
            compute_type="int8",
            inter_threads=self._workers,
            intra_threads=usable_cores() // self._workers,
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._mel_filters = np.load(folder / "mel_filters.npy")
        self._end = self._tokenizer.token_to_id("<|endoftext|>")

    def transcribe(self, windows: Iterable[np.ndarray], language: str | None = None) -> Iterator[Heard]:
        """For each window of up to 30 seconds, in order. With no language, each window's is detected."""
        if language and not self._knows(language):
            raise MomentlabError(f"{self._source} knows no language {language!r}. Give a code such as en.")
        hear = partial(self._hear, language=language)
        with ThreadPoolExecutor(self._workers) as pool:
            batches = pool.map(hear, self._batches(iter(windows)), buffersize=self._workers + 1)
            yield from chain.from_iterable(batches)

    def _batches(self, windows: Iterator[np.ndarray]) -> Iterator[Sequence[np.ndarray]]:
        """The last few windows are shared out evenly."""
        for group in batched(windows, BATCH * self._workers):
            yield from batched(group, -(-len(group) // self._workers))

    def _knows(self, language: str) -> bool:
        if not self._network.is_multilingual:
            return language == "en"
        return len(language) <= 3 and self._tokenizer.token_to_id(f"<|{language}|>") is not None

    def _hear(self, windows: Sequence[np.ndarray], language: str | None) -> list[Heard]:
        lengths = [_padded_seconds(window) for window in windows]
        heard = {
            seconds: self._hear_alike(list(compress(windows, np.equal(lengths, seconds))), seconds, language)
            for seconds in set(lengths)
        }
        return [next(heard[seconds]) for seconds in lengths]

    def _hear_alike(self, windows: list[np.ndarray], seconds: int, language: str | None) -> Iterator[Heard]:
        # One at a time, the encoder is as quick and needs less memory.
        states = np.concatenate([self._encode(window, seconds) for window in windows])
        languages = [language] * len(windows) if language else self._languages(states)
        results = self._generate(states, languages)
        for window, own, spoken, result in zip(windows, states[:, None], languages, results, strict=True):
            has_looped = self._has_looped(result)
            if seconds < WHOLE_SECONDS and (has_looped or result.scores[0] < DOUBTFUL):
                yield from self._hear_alike([window], WHOLE_SECONDS, language)
                continue
            if has_looped:
                [result] = self._generate(own, [spoken], no_repeat_ngram_size=6)
            is_invented = (has_looped or result.no_speech_prob > NO_SPEECH) and result.scores[0] < DOUBTFUL
            tokens = [] if is_invented else [token for token in result.sequences_ids[0] if token < self._end]
            yield Heard(spoken, self._words(tokens, own, spoken, len(window)))

    def _encode(self, window: np.ndarray, seconds: int) -> np.ndarray:
        spectrogram = log_mel(window, self._mel_filters)[:, : seconds * SAMPLE_RATE // STEP_SAMPLES]
        return np.array(self._network.encode(_view(spectrogram[None])))

    def _languages(self, states: np.ndarray) -> list[str]:
        if not self._network.is_multilingual:
            return ["en"] * len(states)
        rankings = self._network.detect_language(_view(states[:, :LANGUAGE_STATES]))
        return [ranked[0][0].strip("<|>") for ranked in rankings]

    def _generate(self, states: np.ndarray, languages: Sequence[str], **options: Any) -> list[Any]:
        untimed = self._tokenizer.token_to_id("<|notimestamps|>")
        return self._network.generate(
            _view(states),
            [[*self._prompt(language), untimed] for language in languages],
            max_length=MOST_LENGTH,
            return_scores=True,
            return_no_speech_prob=True,
            **{"beam_size": 1} | options,
        )

    def _prompt(self, language: str) -> list[Any]:
        task = [language, "transcribe"] if self._network.is_multilingual else []
        return [self._tokenizer.token_to_id(f"<|{name}|>") for name in ("startoftranscript", *task)]

    def _has_looped(self, result: Any) -> bool:
        text = self._tokenizer.decode(result.sequences_ids[0]).encode()
        return len(text) > LOOPING * len(zlib.compress(text))

    def _words(self, tokens: list[int], states: np.ndarray, language: str, samples: int) -> list[Line]:
        """Their times come from where the decoder attends."""
        if not tokens:
            return []
        [path] = self._network.align(_view(states), self._prompt(language), [tokens], samples // STEP_SAMPLES)
        places, steps = np.array(path.alignments).T
        firsts = np.searchsorted(places, np.arange(len(tokens) + 1)).clip(max=len(steps) - 1)
        seconds = (steps[firsts] * ALIGNED_SECONDS).tolist()
        words: list[Line] = []
        for first, stop, text in self._pieces(tokens):
            is_spoken = bool(re.search(r"\w", text))
            if not words or text[0] == " " or (is_spoken and UNSPACED.match(text)):
                words.append(Line(seconds[first], seconds[stop], text))
            else:  # Punctuation takes up the pause that follows it.
                end = seconds[stop] if is_spoken else words[-1].end_seconds
                words[-1] = Line(words[-1].start_seconds, end, words[-1].text + text)
        return words

    def _pieces(self, tokens: list[int]) -> Iterator[tuple[int, int, str]]:
        """A token may be only part of a character."""
        first = 0
        for stop in range(1, len(tokens) + 1):
            text = self._tokenizer.decode(tokens[first:stop])
            if text and not text.endswith("\ufffd"):
                yield first, stop, text
                first = stop


@cache
def load_whisper(model: Pretrained) -> Whisper:
    return Whisper(model)


def converted_whisper(model: Pretrained) -> Path:
    return cached(f"converted/{model.revision}-whisper-int8", partial(_convert, model))


def log_mel(window: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """As transformers' feature extractor gives it, which takes seconds to import."""
    padded = np.pad(np.pad(window, (0, WINDOW_SAMPLES - len(window))), FOURIER_SAMPLES // 2, "reflect")
    steps = np.lib.stride_tricks.sliding_window_view(padded, FOURIER_SAMPLES)[:-1:STEP_SAMPLES]
    taper = np.hanning(FOURIER_SAMPLES + 1)[:-1].astype(np.float32)
    power = np.abs(fft.rfft(steps * taper)) ** 2
    levels = np.log10(np.einsum("fm,tf->mt", filters, power).clip(min=1e-10))
    return (levels.clip(min=levels.max() - 8) + 4) / 4


def _padded_seconds(window: np.ndarray) -> int:
    needed = len(window) / SAMPLE_RATE + LEAST_PADDING_SECONDS
    return next((seconds for seconds in SHORTER_SECONDS if seconds >= needed), WHOLE_SECONDS)


def _view(array: np.ndarray) -> Any:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(array))


def _convert(model: Pretrained, folder: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoFeatureExtractor, AutoTokenizer

    if model.load(AutoConfig).model_type != "whisper":
        raise MomentlabError(f"{model.source} is not a Whisper model.")

    class Converter(ctranslate2.converters.TransformersConverter):
        def load_model(self, kind: Any, *_: Any, **__: Any) -> Any:
            return model.load(kind, dtype=torch.float32)

    say(f"Converting {model.source} for this CPU. This happens once.")
    revision = None if Path(model.source).is_absolute() else model.revision
    Converter(model.source, revision=revision).convert(str(folder), quantization="int8")
    model.load(AutoTokenizer).backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    np.save(folder / "mel_filters.npy", model.load(AutoFeatureExtractor).mel_filters.astype(np.float32))
