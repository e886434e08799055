"""Subtitles as lines of speech, with neither their styling nor what nobody says."""

import html
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from momentlab.errors import MomentlabError
from momentlab.formats.text import read_text

EXTENSIONS = frozenset({".srt", ".vtt", ".ass", ".ssa"})
LABELS_ENDING = ".labels.vtt"  # Of our own exports. Not NAME.vtt, which may be the video's real subtitles.
LABELS_HEADER = "WEBVTT - momentlab's labels"  # It tells them under any other name.
MOST_FILE_BYTES = 64 << 20

ROLLING_GAP_SECONDS = 0.05
LEAST_CUE_SECONDS = 0.05  # YouTube puts a flash of a cue between two that roll.
LEAST_READINGS = 4  # So many numbers in a cue are an instrument's, if most cues have them.

_MARKUP = re.compile(r"<\d[\d:.]*>|</?[a-z][^<>]*>", re.IGNORECASE)
_SOUNDS = re.compile(r"\[[^\[\]]*\]|^\([^()]*\)$|[♪♫]|^\s*(?:-|>>)(?!\d)")
# The parser takes these for text: WebVTT's comments and styles, and the name of the next cue.
_VTT_ASIDES = re.compile(r"\n\n(?:(?:NOTE|STYLE|REGION)\b.*(?:\n.+)*|(?!.*-->).+(?=\n.*-->))")


class Line(NamedTuple):
    start_seconds: float
    end_seconds: float
    text: str


def read_subtitles(path: Path) -> list[Line]:
    """Nothing for a file of labels, or of a drone's readings."""
    from pysubs2 import SSAFile
    from pysubs2.exceptions import Pysubs2Error

    if path.stat().st_size > MOST_FILE_BYTES:
        raise MomentlabError(f"{path} is larger than the limit of {MOST_FILE_BYTES >> 20} MiB.")
    text = read_text(path).strip()
    if not text or text.startswith(LABELS_HEADER):
        return []
    is_vtt = text.startswith("WEBVTT")
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of every time of day in a cue.
            events = SSAFile.from_string(_VTT_ASIDES.sub("\n", text) if is_vtt else text)
    except Pysubs2Error, ValueError:
        raise MomentlabError(f"{path} is not SRT, WebVTT or ASS text.") from None
    spoken = (event for event in events if event.is_text)
    return spoken_lines(Line(event.start / 1000, event.end / 1000, event.plaintext) for event in spoken)


def spoken_lines(cues: Iterable[Line]) -> list[Line]:
    """In order of time. A cue's text may have several rows."""
    in_order = sorted(cues, key=lambda cue: cue.start_seconds)
    plain = [cue._replace(text=_without_markup(cue.text)) for cue in in_order]
    return [] if _are_readings(plain) else list(_each_once(plain))


def _without_markup(text: str) -> str:
    return unicodedata.normalize("NFC", html.unescape(_MARKUP.sub("", text)))


def _are_readings(cues: Sequence[Line]) -> bool:
    """Drones and recorders write their position or their clock as subtitles."""
    readings = sum(len(re.findall(r"\d+", cue.text)) >= LEAST_READINGS for cue in cues)
    return 2 * readings > len(cues)


def _each_once(cues: Iterable[Line]) -> Iterator[Line]:
    """Rolling captions show a row again while the next is spoken, and styled ones show it in layers."""
    last_rows: list[str] = []
    last = Line(0, 0, "")
    for cue in cues:
        rows = _spoken_rows(cue.text)
        is_fleeting = cue.end_seconds - cue.start_seconds < LEAST_CUE_SECONDS
        is_layer = cue.start_seconds < last.end_seconds - ROLLING_GAP_SECONDS
        follows = cue.start_seconds <= last.end_seconds + ROLLING_GAP_SECONDS
        shown = _rows_shown_again(last_rows, rows) if follows else 0
        is_said_again = shown == len(rows) == len(last_rows) and not (is_fleeting or is_layer)
        if new_rows := rows if is_said_again else rows[shown:]:
            yield cue._replace(text=" ".join(new_rows))
        last = cue
        last_rows = rows


def _spoken_rows(text: str) -> list[str]:
    rows = (" ".join(_SOUNDS.sub(" ", row.strip()).split()) for row in text.split("\n"))
    return [row for row in rows if re.search(r"\w", row)]


def _rows_shown_again(before: list[str], rows: list[str]) -> int:
    return next((number for number in range(len(rows), 0, -1) if before[-number:] == rows[:number]), 0)
