"""What every reader of a text file shares: decoding it, numbering its lines and reading times."""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from momentlab import limits
from momentlab.errors import MomentlabError


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.TEXT_FILE_BYTES:
            raise MomentlabError(f"{path} is larger than the limit of {limits.TEXT_FILE_BYTES >> 20:,} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise MomentlabError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MomentlabError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
        ) from None


def parse_lines[T](path: Path, text: str, parse: Callable[[str], T]) -> list[T]:
    """Parse each line that is not blank. Errors name the line."""
    parsed: list[T] = []
    # Not splitlines(), which also breaks at characters that a sentence may hold.
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                parsed.append(parse(line.strip()))
            except ValueError as error:
                raise MomentlabError(f"{path}, line {number}: {error}.") from None
    return parsed


def json_line(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg}, column {error.colno})") from None


def json_document(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MomentlabError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None


def seconds(value: Any, decimal_comma: bool = False) -> float:
    """Read 62.5, "62,5", "1:02.5" or "0:01:02.5"."""
    if type(value) in (float, int) and math.isfinite(value):
        return float(value)
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if grouped := re.fullmatch(r"(\d{1,3}([,. '])\d{3})(?!\2)[.,](\d+)", text):  # As in 1,234.5 and 1.234,5.
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
    if not decimal_comma and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"{text!r} may mean {text.replace(',', '')} or {text.replace(',', '.')}; write one of those"
        )
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        return float(text.replace(",", "."))
    if re.fullmatch(r"\d+(:[0-5]?\d){1,2}([.,]\d+)?", text):
        return sum(
            float(part) * 60**power for power, part in enumerate(text.replace(",", ".").split(":")[::-1])
        )
    raise ValueError(f"{text[:40]!r} is not a time in seconds")


def is_time(text: str) -> bool:
    try:
        seconds(text, decimal_comma=True)
    except ValueError:
        return False
    return True
