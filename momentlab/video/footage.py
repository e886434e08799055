"""What an editor needs to know of a video file: its frame rate, size, sound and timecode."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from momentlab.video.errors import naming_errors
from momentlab.video.geometry import as_fraction
from momentlab.video.reader import open_video
from momentlab.video.timecode import STANDARD_RATES, Timecode, parse_timecode

PROBE_SIDE = 16  # Of the one picture that is made, to learn which way up it is.
STEADY_WITHIN = 0.02  # A phone's average rate strays so far from the one it was set to.
ROUNDED_WITHIN = 1e-4  # Some files write 30000/1001 as 29.97, or count in milliseconds.


@dataclass(frozen=True)
class Footage:
    path: Path
    duration_seconds: float
    first_frame_seconds: float  # Later than 0 if the sound starts first.
    rate: Fraction  # Frames a second. The average, if it varies.
    size: tuple[int, int]  # As displayed.
    sound_channels: int
    timecode: Timecode  # Of the first frame.


def read_footage(path: Path, duration_seconds: float) -> Footage:
    """The duration is the one that decoding found, as a header's may be far out."""
    with naming_errors(path), open_video(path, PROBE_SIDE) as video:
        first = next(video.frames())
        first.picture()
        container = video.recording.container
        rate = _rate_of(video.recording.stream)
        channels = [sound.cctx.channels for sound in container.streams.audio if sound.cctx]
        return Footage(
            path=path,
            duration_seconds=duration_seconds,
            first_frame_seconds=first.start_seconds,
            rate=rate,
            size=video.size,
            sound_channels=channels[0] if channels else 0,
            timecode=parse_timecode(_timecode_tag(container), rate),
        )


def _rate_of(stream: av.VideoStream) -> Fraction:
    nominal = as_fraction(stream.guessed_rate or stream.average_rate) or Fraction(25)
    average = as_fraction(stream.average_rate) or nominal
    rate = nominal if math.isclose(nominal, average, rel_tol=STEADY_WITHIN) else average
    return next((one for one in STANDARD_RATES if math.isclose(one, rate, rel_tol=ROUNDED_WITHIN)), rate)


def _timecode_tag(container: InputContainer) -> str:
    """QuickTime has it on a track, and MXF on the whole file. Matroska writes its tags in capitals."""
    tags = [*(stream.metadata for stream in container.streams), container.metadata]
    return next((value for tag in tags for name, value in tag.items() if name.lower() == "timecode"), "")
