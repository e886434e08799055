"""Progress and notices. All of it goes to standard error, which leaves standard output to results."""

import re
import sys
from collections.abc import Iterable
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def progress(items: Iterable[Any] | None, label: str, total: int | None, unit: str, done: int = 0) -> Any:
    """A bar with the time left, shown once work has gone on for a while. Log files get few updates."""
    from tqdm import tqdm

    live = sys.stderr.isatty()
    pause_seconds = 0.5 if live else 15
    return tqdm(
        items,
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        unit_scale=unit == "B",
        leave=not live,
        delay=pause_seconds,
        mininterval=pause_seconds,
        maxinterval=60,
        smoothing=0.05,
    )
