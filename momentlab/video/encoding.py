"""Writing pictures and sound as an MP4 file that any player opens: H.264 and AAC."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image

from momentlab.storage.files import replacing
from momentlab.video.sound import SAMPLE_RATE

TICKS_PER_SECOND = 90_000
BT601 = 6  # The matrix with which FFmpeg converts pictures from RGB.

TimedPicture = tuple[float, Image.Image]


class Encoder:
    """Each picture keeps its own time, so videos of any frame rates can follow one another."""

    def __init__(self, file: OutputContainer, size: tuple[int, int], options: dict[str, str]) -> None:
        width, height = size
        self._file = file
        self._video = file.add_stream("h264", options=options | {"bf": "0"})
        self._video.cctx.width = width + width % 2
        self._video.cctx.height = height + height % 2
        self._video.cctx.time_base = Fraction(1, TICKS_PER_SECOND)
        self._video.cctx.colorspace = BT601
        # The muxer drops this track if it stays empty.
        self._audio = file.add_stream("aac", SAMPLE_RATE, layout="stereo")
        self._durations: dict[int | None, int] = {}  # Of the frames that the codec still holds.
        self._last_tick = -1
        self._samples_written = 0
        self._end_seconds = 0.0

    def add_pictures(self, pictures: Iterator[TimedPicture], seconds: float) -> None:
        """Makes the video `seconds` longer. The pictures' times count from where it ended before."""
        offset = self._end_seconds
        _, first = next(pictures)
        for (start, picture), (end, _) in pairwise(chain([(0.0, first)], pictures, [(seconds, first)])):
            self._add_picture(picture, offset + start, offset + end)
        self._end_seconds += seconds

    def add_sound(self, sound: Iterable[np.ndarray]) -> None:
        for samples in sound:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
            frame.sample_rate = SAMPLE_RATE
            frame.pts = self._samples_written
            self._samples_written += frame.samples
            self._file.mux(self._audio.encode(frame))

    def fill_with_silence(self) -> None:
        """Up to the end of the pictures, so that the sound that follows starts with its own."""
        while (missing := round(self._end_seconds * SAMPLE_RATE) - self._samples_written) > 0:
            self.add_sound([np.zeros((2, min(missing, SAMPLE_RATE)), np.float32)])

    def finish(self) -> None:
        self._mux_pictures(self._video.encode())
        if self._samples_written:
            self._file.mux(self._audio.encode())

    def _add_picture(self, picture: Image.Image, start: float, end: float) -> None:
        tick = max(round(start * TICKS_PER_SECOND), self._last_tick + 1)
        self._last_tick = tick
        self._durations[tick] = max(round(end * TICKS_PER_SECOND) - tick, 1)
        frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
        frame.pts = tick
        frame.time_base = Fraction(1, TICKS_PER_SECOND)
        self._mux_pictures(self._video.encode(frame))

    def _mux_pictures(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts)  # Or the last frame would get a usual length.
            self._file.mux(packet)


@contextmanager
def encoding(out: Path, size: tuple[int, int], options: dict[str, str]) -> Iterator[Encoder]:
    """`out` is replaced only if the block ends well. `options` are x264's."""
    with replacing(out) as scratch, av.open(f"file:{scratch}", "w", "mp4", {"movflags": "faststart"}) as file:
        encoder = Encoder(file, size, options)
        yield encoder
        encoder.finish()
