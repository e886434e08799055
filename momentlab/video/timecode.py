"""SMPTE timecode: the frame rates that have it, and the frame that a file's timecode stands for.

OpenTimelineIO reads it only at those rates, which many cameras do not use.
"""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

DROP_FRAME_RATES = (Fraction(30000, 1001), Fraction(60000, 1001))
STANDARD_RATES = (Fraction(24000, 1001), *DROP_FRAME_RATES, *map(Fraction, (24, 25, 30, 48, 50, 60)))
LABEL = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.])(\d+)")


@dataclass(frozen=True)
class Timecode:
    label_seconds: Fraction = Fraction(0)  # What it reads. At 29.97 frames a second, that is not a time.
    drops_frames: bool = False

    def frame(self, rate: Fraction, drops_frames: bool) -> int:
        """The number of the frame that has this label in timecode of the given kind."""
        labels_per_second = math.ceil(rate)
        number = round(self.label_seconds * labels_per_second)
        if not drops_frames:
            return number
        minutes = self.label_seconds // 60
        skipped_per_minute = labels_per_second // 15  # In all but every tenth minute.
        return number - skipped_per_minute * (minutes - minutes // 10)


def parse_timecode(text: str, rate: Fraction) -> Timecode:
    """Anything else than a timecode gives 00:00:00:00, where editors start a file that has none."""
    match = LABEL.fullmatch(text)
    if not match:
        return Timecode()
    hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
    label_seconds = 3600 * hours + 60 * minutes + seconds + Fraction(frames, math.ceil(rate))
    return Timecode(label_seconds, drops_frames=match[4] != ":" and rate in DROP_FRAME_RATES)


def standard_rate(rate: Fraction) -> Fraction:
    """The one that shows such frames most evenly, and of those the nearest: 25 for 12.5, 60 for 120."""

    def misfit(standard: Fraction) -> tuple[Fraction, Fraction]:
        ratio = max(standard / rate, rate / standard)
        return abs(1 - round(ratio) / ratio), ratio

    return min(STANDARD_RATES, key=misfit)
