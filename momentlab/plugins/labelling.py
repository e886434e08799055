"""The user's own events, nouns and verbs."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from momentlab.formats.annotation import check_query
from momentlab.models.timeline import Timeline
from momentlab.plugins.plugin import Plugin
from momentlab.plugins.types import Video

SOURCE = "plugin"  # In the `source` column.
OVERRUN_SECONDS = 1  # Up to this is rounding, and is clipped. More is a mistake, such as counting frames.


class Word(NamedTuple):
    word: str
    score: float
    phrase: str | None


def propose_spans(plugin: Plugin, video: Timeline) -> list[tuple[float, float]]:
    when = f"on {video.name}"
    result = plugin.call(when, plugin.target, Video.of(video))
    spans = plugin.checked(result, when, "(start, end) in seconds", partial(read_span, video))
    return sorted(set(spans))


def name_words(
    plugin: Plugin, video: Timeline, span: tuple[float, float], *more: Sequence[str]
) -> list[Word]:
    """An event's nouns, or given those its verbs. The best comes first."""
    when = f"on {video.name}, {span[0]:g} to {span[1]:g} s"
    result = plugin.call(when, plugin.target, Video.of(video), *span, *more)
    words = plugin.checked(result, when, "words, or of (word, score) with a score from 0 to 1", _read_word)
    return sorted(words, key=lambda word: -word.score)


def read_span(video: Timeline, pair: Any) -> tuple[float, float]:
    start, end = map(float, pair)
    first, last = video.edges[[0, -1]].tolist()
    if not start < end:
        raise ValueError("a span must run forwards")
    if not (first - OVERRUN_SECONDS <= start < last and first < end <= last + OVERRUN_SECONDS):
        raise ValueError(f"the video runs from {first:g} to {last:g} s")
    return round(max(start, first), 6), round(min(end, last), 6)


def _read_word(item: Any) -> Word:
    word, score, *phrase = (item, 1) if isinstance(item, str) else item
    texts = [word, *phrase]
    if len(phrase) > 1 or not all(isinstance(text, str) for text in texts):
        raise TypeError("a word must be text")
    for text in texts:
        check_query(text)
    if not 0 <= float(score) <= 1:
        raise ValueError("the score is out of range")
    return Word(" ".join(word.split()), float(score), " ".join(phrase[0].split()) if phrase else None)
