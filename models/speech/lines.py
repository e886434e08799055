"""From the words of a window to lines on the video's own clock."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from momentlab.formats.subtitles import Line
from momentlab.models.speech.voice import HOP_SECONDS

WORD_SECONDS = 0.3
PAUSE_SECONDS = 1.0
LONG_SECONDS = 6  # A longer line ends at a comma,
LONGEST_SECONDS = 12  # and one of this length anywhere.

SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bMrs)(?<!\b[A-Z])[.!?…。！？؟।][\"'”’)」]*$")  # noqa: RUF001
_CLAUSE_END = re.compile(r"[,;:，、；،]$")  # noqa: RUF001


def lines_of(words: Sequence[Line], hops: np.ndarray) -> Iterator[Line]:
    """`words` are timed within a window that is made of those hops, and have their own leading spaces."""
    line = None
    for word in _on_video_clock(words, hops):
        if line and _ends_before(line, word):
            yield _tidied(line)
            line = None
        line = Line(line.start_seconds, word.end_seconds, line.text + word.text) if line else word
    if line:
        yield _tidied(line)


def _on_video_clock(words: Sequence[Line], hops: np.ndarray) -> Iterator[Line]:
    """A word takes up the pause before it, so its end tells on which side of a cut it lies."""
    firsts = np.r_[0, np.flatnonzero(np.diff(hops) > 1) + 1]
    starts = firsts * HOP_SECONDS
    ends = np.r_[firsts[1:], len(hops)] * HOP_SECONDS
    shifts = (hops[firsts] - firsts) * HOP_SECONDS
    for word in words:
        surely_from = max(word.start_seconds, word.end_seconds - WORD_SECONDS)
        piece = (np.minimum(ends, word.end_seconds) - np.maximum(starts, surely_from)).argmax()
        start, end = np.clip(word[:2], starts[piece], ends[piece]) + shifts[piece]
        yield Line(float(start), float(end), word.text)


def _ends_before(line: Line, word: Line) -> bool:
    seconds = line.end_seconds - line.start_seconds
    if word.start_seconds - line.end_seconds >= PAUSE_SECONDS or seconds >= LONGEST_SECONDS:
        return True
    return bool(SENTENCE_END.search(line.text) or (seconds >= LONG_SECONDS and _CLAUSE_END.search(line.text)))


def _tidied(line: Line) -> Line:
    end = max(line.end_seconds, line.start_seconds + HOP_SECONDS)
    return Line(line.start_seconds, end, " ".join(line.text.split()))
