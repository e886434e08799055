"""Finding a sentence in what is said: by its exact words, by its words in any form, and by its meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix

import numkong
import numpy as np
import pyarrow as pa

from momentlab.metrics.sense import sense_of, stem_of
from momentlab.search.relevance import Scale

MEANING = Scale(0.56, 12)
UNKNOWN_COSINE = 0.35  # With no sentence encoder, a passage needs every word to be likely.
# These are in log odds.
SHARED_WORDS = 2.0  # For having all of the sentence's words, and less for some.
EVERY_WORD = 1.5
EXACT = 4.0  # No other match is so sure.
MOST_INEXACT = 3.9


@dataclass(frozen=True)
class Sought:
    words: str  # As `plain_words` gives them.
    vector: np.ndarray | None
    exactly: bool = False  # Whether nothing but those very words will do.


@dataclass(frozen=True)
class Said:
    video_id: str
    start_seconds: float
    end_seconds: float
    odds: float
    quote: str


class Passages:
    """Of any number of videos, as `joined` gives them. No video's answer depends on the others."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self._batch = batch
        self._starts = batch["start_seconds"].to_numpy()
        self._ends = batch["end_seconds"].to_numpy()
        lines = batch["line"].to_numpy()
        self._lasts = np.arange(len(batch)) + batch["last_line"].to_numpy() - lines
        self._borders = np.r_[np.flatnonzero(lines == 0), len(batch)]  # Of the videos.
        _, offsets, text = batch["words"].buffers()
        self._offsets = np.frombuffer(offsets, np.int64, len(batch) + 1)
        self._text = memoryview(text)[: self._offsets[-1]]

    @cached_property
    def video_ids(self) -> list[str]:
        return self._batch["video_id"].take(self._borders[:-1]).to_pylist()

    def find(self, sought: Sought, least_odds: float, wanted: np.ndarray | None = None) -> Iterator[Said]:
        """The best first, and none that repeats another. `wanted` says for each video whether it counts."""
        odds, lasts = self._weigh(sought)
        is_possible = (odds >= least_odds) & np.isfinite(odds)
        if wanted is not None:
            is_possible &= np.repeat(wanted, np.diff(self._borders))
        possible = np.flatnonzero(is_possible)
        is_given = np.zeros(len(odds), bool)
        for first in possible[np.argsort(-odds[possible], kind="stable")]:
            rows = slice(first, lasts[first] + 1)
            if is_given[rows].any():
                continue
            video = self._borders.searchsorted(first, "right") - 1
            start = float(self._starts[first])
            end = float(self._ends[rows].max())
            # Subtitles in other languages say the same at the same time.
            own = slice(*self._borders[video : video + 2])
            middles = (self._starts[own] + self._ends[own]) / 2
            is_given[own] |= (start < middles) & (middles < end)
            quote = " ".join(self._batch["text"][rows].to_pylist())
            yield Said(self.video_ids[video], start, end, float(odds[first]), quote)

    def _weigh(self, sought: Sought) -> tuple[np.ndarray, np.ndarray]:
        """For each line, the odds of what starts there, and the last line of that."""
        cosines = self._cosines(sought.vector)
        odds = np.full(len(cosines), -np.inf)
        lasts = self._lasts.copy()
        if not sought.exactly:
            in_line, in_passage = self._shares_of_words(sought.words)
            share = np.where(in_line > 0, in_passage, 0)  # Or each line before the words would match too.
            lasts[in_line == 1] = np.flatnonzero(in_line == 1)
            odds = MEANING.odds(cosines) + SHARED_WORDS * share + EVERY_WORD * (share == 1)
            odds = -np.logaddexp(-odds, -MOST_INEXACT)
            if sought.vector is None:
                odds[share == 0] = -np.inf
        for match in (
            re.finditer(_whole(re.escape(sought.words.encode())), self._text) if sought.words else ()
        ):
            first, last = self._lines_at([match.start(), match.end() - 1])
            odds[first] = EXACT + max(cosines[first], 0)
            lasts[first] = last
        return odds, lasts

    def _cosines(self, vector: np.ndarray | None) -> np.ndarray:
        if vector is None:
            return np.full(len(self._batch), UNKNOWN_COSINE)
        rows = self._batch["embedding"].values.to_numpy().reshape(len(self._batch), -1)
        return np.asarray(numkong.dot(rows, vector.astype(np.float16), out_dtype="float32")).reshape(-1)

    def _shares_of_words(self, words: str) -> np.ndarray:
        """Of those that carry the sense: in each line, and in the passage that starts there."""
        telling = {word for word in words.split() if sense_of(word)}
        firsts = np.arange(len(self._batch))
        held = np.zeros((2, len(firsts)))
        for word in telling:
            lines = self._lines_with(word)
            held += lines.searchsorted([firsts, self._lasts], "right") > lines.searchsorted(firsts)
        return held / max(len(telling), 1)

    def _lines_with(self, word: str) -> np.ndarray:
        """In any of its English forms."""
        stem = stem_of(word)
        beginning = re.escape(commonprefix([word, stem]).encode())  # noqa: RUF071
        matches = re.finditer(_whole(beginning, rb"[^ \n]*"), self._text)
        return self._lines_at(
            [match.start() for match in matches if stem_of(bytes(match[0]).decode()) == stem]
        )

    def _lines_at(self, places: list[int]) -> np.ndarray:
        return self._offsets.searchsorted(places, "right") - 1


def _whole(beginning: bytes, rest: bytes = b"") -> bytes:
    """A pattern for whole words. It starts with a letter, as looking for every space would be slow."""
    return rb"%s(?<= %s)%s(?=[ \n])" % (beginning, beginning, rest)
