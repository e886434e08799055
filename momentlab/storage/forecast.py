"""How long the rest of a run will take, by each stage's pace here or else by its usual one."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from momentlab.stages import STAGES
from momentlab.storage.files import read_memo, write_json
from momentlab.storage.layout import Layout

LEAST_VIDEO_SECONDS = 300  # On less, a stage's time is mostly its start.
YARDSTICK = "embed"  # Its pace tells how fast this machine is.


class Forecast:
    """Stages have processes of their own, so it lives in a file."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        saved = read_memo(_path(layout))
        self._paces: dict[str, float] = saved.get("paces", {})  # In the units of `Stage.pace`.
        self._to_come: list[str] = saved.get("to_come", [])
        self._ends_at: float | None = saved.get("ends_at")
        self.video_seconds: float = saved.get("video_seconds", 0)  # That each per-video stage has to do.

    @property
    def seconds_left(self) -> float | None:
        """As a stage last reckoned it. None if none has, or if that time has passed."""
        return self._ends_at - time.time() if self._ends_at and self._ends_at > time.time() else None

    def begin(self, stages: Iterable[str]) -> None:
        self._to_come = list(stages)
        self._ends_at = None
        self.video_seconds = 0
        self.save()

    def reach(self, stage: str) -> None:
        """That stage and those before it are no longer to come."""
        later = list(STAGES)[list(STAGES).index(stage) + 1 :]
        self._to_come = [name for name in self._to_come if name in later]

    def observe(self, stage: str, seconds: float, video_seconds: float) -> None:
        if not STAGES[stage].per_video:
            self._paces[stage] = seconds
        elif video_seconds >= LEAST_VIDEO_SECONDS:
            self._paces[stage] = seconds / video_seconds

    def whole_run(self, stage_seconds: float) -> float:
        """The seconds left in all, given those left in this stage. Readers are told too."""
        seconds = stage_seconds + sum(map(self._seconds_for, self._to_come))
        self._ends_at = time.time() + seconds
        self.save()
        return seconds

    def save(self) -> None:
        state = {"to_come": self._to_come, "ends_at": self._ends_at, "video_seconds": self.video_seconds}
        with suppress(OSError):  # A full disk is for the stage to report.
            write_json(_path(self._layout), state | {"paces": self._paces})

    def _seconds_for(self, name: str) -> float:
        usual = STAGES[YARDSTICK].pace
        slowness = self._paces.get(YARDSTICK, usual) / usual
        pace = self._paces.get(name, slowness * STAGES[name].pace)
        return pace * self.video_seconds if STAGES[name].per_video else pace


def _path(layout: Layout) -> Path:
    return layout.local / "forecast.json"
