"""A list of phrases, one on each line."""

from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import check_query
from momentlab.formats.text import parse_lines, read_text


def read_phrases(path: Path) -> list[str]:
    """Lines that start with # are comments."""
    phrases = [phrase for phrase in parse_lines(path, read_text(path), _phrase) if not phrase.startswith("#")]
    if not phrases:
        raise MomentlabError(f"{path} holds no phrases.")
    return phrases


def _phrase(line: str) -> str:
    check_query(line)
    return " ".join(line.split())
