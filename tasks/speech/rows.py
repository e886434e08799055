"""One video's rows of `transcripts`."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import numpy as np

from momentlab.formats.sentences import plain_words
from momentlab.formats.subtitles import Line
from momentlab.models.speech.lines import lines_of
from momentlab.storage.tables import Row
from momentlab.tasks.speech.listening import Subtitles, Window

if TYPE_CHECKING:
    from momentlab.models.speech.whisper import Heard

WHISPER = "whisper"
LEAST_SHARED = 0.7  # Of a line's letters, for it to be one that another microphone has heard too.


def rows_of(
    subtitles: Sequence[Subtitles], transcribed: Iterable[tuple[Window, Heard]], duration_seconds: float
) -> Iterator[Row]:
    """Track by track, and in order of time within each."""
    rows = [
        _row(line, track, one.language, one.source)
        for track, one in enumerate(subtitles)
        for line in one.lines
    ]
    rows += _each_once(
        _row(line, window.track, heard.language, WHISPER)
        for window, heard in transcribed
        for line in lines_of(heard.words, window.hops)
    )
    inside = (_clipped(row, duration_seconds) for row in rows)
    spoken = (row for row in inside if row["start_seconds"] < row["end_seconds"] and plain_words(row["text"]))
    return (row | {"line": number} for number, row in enumerate(spoken))


def _row(line: Line, track: int, language: str | None, source: str) -> Row:
    return line._asdict() | {"track": track, "language": language, "source": source}


def _clipped(row: Row, duration_seconds: float) -> Row:
    start = max(row["start_seconds"], 0)
    end = min(row["end_seconds"], duration_seconds)
    return row | {"start_seconds": round(start, 3), "end_seconds": round(end, 3)}


def _each_once(heard: Iterable[Row]) -> Iterator[Row]:
    """Cameras record one voice on several tracks."""
    rows = list(heard)
    starts, ends, tracks = (np.array([row[name] for row in rows]) for name in (*Line._fields[:2], "track"))
    for row in rows:
        meanwhile = (tracks < row["track"]) & (starts < row["end_seconds"]) & (ends > row["start_seconds"])
        earlier = plain_words(" ".join(rows[number]["text"] for number in np.flatnonzero(meanwhile)))
        words = plain_words(row["text"])
        blocks = SequenceMatcher(None, words, earlier, autojunk=False).get_matching_blocks()
        if sum(block.size for block in blocks if block.size > 2) < LEAST_SHARED * len(words):
            yield row
