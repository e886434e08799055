"""Progress and notices. All of it goes to standard error, which leaves standard output to results."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WHOLE_RUN_BAR = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}, {rate_fmt}{whole_run}]"

_forecasts: dict[str, Callable[[float], float]] = {}  # By a bar's label.


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def roughly(seconds: float) -> str:
    """Such as "about 3 hours". A forecast deserves no more."""
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    unit = next((unit for unit, length in units.items() if seconds >= 2 * length), "minute")
    return f"about {count(max(1, round(seconds / units[unit])), unit)}"


@contextmanager
def forecasting(label: str, whole_run: Callable[[float], float]) -> Iterator[None]:
    """Bars with that label show `whole_run` of their own seconds left."""
    _forecasts[label] = whole_run
    try:
        yield
    finally:
        _forecasts.pop(label, None)


def progress(items: Iterable[Any] | None, label: str, total: int | None, unit: str, done: int = 0) -> Any:
    """A bar with the time left, shown once work has gone on for a while. Log files get few updates."""
    live = sys.stderr.isatty()
    pause_seconds = 0.5 if live else 15
    return _bar_class()(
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
        smoothing=0,  # Videos end in bursts, and the mean pace so far is steadier.
        bar_format=_WHOLE_RUN_BAR if total and label in _forecasts else None,
    )


@cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        first_seen: tuple[float, float] | None = None  # The seconds and the count when work first showed.

        def seconds_left(self, elapsed: float) -> float | None:
            """By the pace since the first result, which had to wait for a model to load."""
            if not self.total or not self.initial < self.n < self.total:
                return None
            self.first_seen = self.first_seen or (elapsed, self.n)
            since, done_then = self.first_seen
            if self.n <= done_then:
                return None
            return (elapsed - since) * (self.total - self.n) / (self.n - done_then)

        @property
        def format_dict(self) -> Any:
            figures = super().format_dict
            left = ""
            whole_run = _forecasts.get(self.desc)
            if whole_run and (own_seconds := self.seconds_left(figures["elapsed"])) is not None:
                left = f", {roughly(whole_run(own_seconds))} left in the run"
            # Shares of a video add up to a fraction, which may pass the total by a rounding error.
            done = min(round(self.n), self.total or self.n)
            return {**figures, "n": done, "whole_run": left}

    return Bar
