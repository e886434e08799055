"""A list of phrases, one on each line."""

from collections.abc import Callable, Sequence
from pathlib import Path

from momentlab import limits
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import check_query
from momentlab.formats.text import parse_lines, read_text


def phrases_in(parameter: str, value: str | Sequence[str], resolve: Callable[[str], Path]) -> list[str]:
    """Each once, from a parameter that holds them or names their file."""
    phrases = list(dict.fromkeys(read_phrases(resolve(value)) if isinstance(value, str) else value))
    if len(phrases) > limits.PHRASES:
        raise MomentlabError(
            f"{parameter} has {len(phrases):,} phrases, and the limit is {limits.PHRASES:,}."
        )
    return phrases


def read_phrases(path: Path) -> list[str]:
    """Lines that start with # are comments."""
    phrases = [phrase for phrase in parse_lines(path, read_text(path), _phrase) if not phrase.startswith("#")]
    if not phrases:
        raise MomentlabError(f"{path} holds no phrases.")
    return phrases


def _phrase(line: str) -> str:
    check_query(line)
    return " ".join(line.split())
