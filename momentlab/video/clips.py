"""Parts of videos as MP4 files that any player opens. They are encoded anew, so they start on any frame."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from momentlab.console import progress
from momentlab.video.colour import has_plain_colours
from momentlab.video.cuts import Cut, prevailing
from momentlab.video.encoding import TimedPicture, encoding
from momentlab.video.errors import naming_errors
from momentlab.video.opening import UnreadableError
from momentlab.video.reader import DecodedFrame, open_video
from momentlab.video.recording import CLOCK_JUMP_SECONDS
from momentlab.video.sound import sound_between

FULL_SIZE = 8192
SIDE_BY_SIDE_HEIGHT = 480
CLIP_OPTIONS = {"preset": "veryfast", "crf": "18"}
PREVIEW_OPTIONS = {"preset": "ultrafast", "crf": "23", "g": "30"}

BROWSER_EXTENSIONS = (".mp4", ".m4v", ".webm")
BROWSER_VIDEO_CODECS = ("h264", "vp8", "vp9", "av1")
BROWSER_AUDIO_CODECS = ("aac", "mp3", "opus", "vorbis")


@dataclass(frozen=True)
class Source:
    path: Path
    duration_seconds: float


def write_clip(source: Source, start: float, end: float, out: Path, preview_side: int | None = None) -> None:
    """Every frame that is on screen between the two times, and the sound between them."""
    with closing(_Reader(source, start, preview_side or FULL_SIZE)) as reader:
        options = PREVIEW_OPTIONS if preview_side else CLIP_OPTIONS
        _write(out, reader.pictures(end), end - start, reader.sound(end), options)


def write_reel(cuts: Sequence[Cut], out: Path) -> None:
    """The cuts in turn, at the size that most of them have. Black bars make up for another shape."""
    size = prevailing(cuts, lambda footage: footage.size)
    has_sound = any(cut.footage.sound_channels for cut in cuts)
    with encoding(out, size, CLIP_OPTIONS) as encoder:
        for cut in progress(cuts, "reel", len(cuts), "clip"):
            source = Source(cut.footage.path, cut.footage.duration_seconds)
            with closing(_Reader(source, cut.start_seconds, max(size), size)) as reader:
                encoder.add_pictures(reader.pictures(cut.end_seconds), cut.seconds)
                encoder.add_sound(reader.sound(cut.end_seconds))
            if has_sound:
                encoder.fill_with_silence()


def write_side_by_side(first: Source, second: Source, pairs: np.ndarray, out: Path) -> None:
    """The first as it is, and the second re-timed to keep pace. `pairs` holds matching seconds."""
    knots = np.vstack([(0, 0), pairs, (first.duration_seconds, second.duration_seconds)])
    with (
        closing(_Reader(first, 0, 2 * SIDE_BY_SIDE_HEIGHT)) as left,
        closing(_Reader(second, 0, 2 * SIDE_BY_SIDE_HEIGHT)) as right,
    ):
        _write(out, _side_by_side(left, right, knots), first.duration_seconds, (), CLIP_OPTIONS)


def plays_in_browsers(path: Path) -> bool:
    """Whether a browser would show the file itself as the stored frames show it."""
    if path.suffix.lower() not in BROWSER_EXTENSIONS:
        return False
    with naming_errors(path), suppress(UnreadableError), open_video(path, FULL_SIZE) as video:
        container = video.recording.container
        codec = video.recording.stream.cctx
        return (
            video.recording.demuxer.name in ("mov", "matroska")
            and codec.codec.canonical_name in BROWSER_VIDEO_CODECS
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
            and has_plain_colours(codec)
            and len(container.streams.video) == 1
            and abs(container.start_time or 0) < av.time_base / 20
            and all(
                sound.cctx and sound.cctx.codec.canonical_name in BROWSER_AUDIO_CODECS
                for sound in container.streams.audio
            )
        )
    return False


class _Reader:
    """A source from the frame on screen at `start`, on the clock that the tables use."""

    def __init__(
        self, source: Source, start: float, long_side: int, size: tuple[int, int] | None = None
    ) -> None:
        self._source = source
        self._start = start
        self._long_side = long_side
        self._size = size
        self._seek_seconds: float | None = None
        self._open_videos = ExitStack()
        self.frames = self._frames()

    def close(self) -> None:
        self.frames.close()
        self._open_videos.close()

    def picture(self, frame: DecodedFrame) -> Image.Image:
        """At the given size, or else that of the first one, with black bars if its shape is another."""
        with naming_errors(self._source.path):
            picture = frame.picture()
        self._size = self._size or picture.size
        return picture if picture.size == self._size else ImageOps.pad(picture, self._size)

    def pictures(self, end: float) -> Iterator[TimedPicture]:
        """With their times from the start."""
        for frame in _until(self.frames, end):
            yield max(frame.start_seconds - self._start, 0), self.picture(frame)

    def sound(self, end: float) -> Iterator[np.ndarray]:
        """Read this after the frames, which show where the file's clock jumps."""
        with naming_errors(self._source.path):
            yield from sound_between(self._video.segments, self._start, end, self._seek_seconds)

    def _frames(self) -> Generator[DecodedFrame]:
        with naming_errors(self._source.path):
            frames = self._frames_from_key_frame()
            current = next(frames)
            for following in frames:
                if following.start_seconds > self._start + 1e-6:
                    yield current
                current = following
            yield current

    def _frames_from_key_frame(self) -> Iterator[DecodedFrame]:
        self._open()
        # Where the header's duration is not the one measured, the clock jumps or the index is broken.
        header_is_right = abs(self._video.recording.header_seconds - self._source.duration_seconds) <= 1
        if self._start < CLOCK_JUMP_SECONDS or not header_is_right:
            return self._video.frames()
        seek_seconds = self._start - CLOCK_JUMP_SECONDS / 2
        if self._video.seek(seek_seconds):
            frames = self._video.frames()
            with suppress(UnreadableError):
                first = next(frames)
                if first.start_seconds <= self._start:
                    self._seek_seconds = seek_seconds
                    return chain([first], frames)
        self._open()  # The index was wrong, or the key frames are far apart.
        return self._video.frames()

    def _open(self) -> None:
        self._video = self._open_videos.enter_context(open_video(self._source.path, self._long_side))


def _until(frames: Iterable[DecodedFrame], end: float) -> Iterator[DecodedFrame]:
    for number, frame in enumerate(frames):
        if number and frame.start_seconds >= end - 1e-6:
            return
        yield frame


def _side_by_side(left: _Reader, right: _Reader, knots: np.ndarray) -> Iterator[TimedPicture]:
    other = next(right.frames)
    for frame in left.frames:
        matching_seconds = np.interp(frame.start_seconds, *knots.T)
        while other.end_seconds <= matching_seconds:
            following = next(right.frames, None)
            if following is None:
                break
            other = following
        pictures = (left.picture(frame), right.picture(other))
        sides = [ImageOps.contain(picture, (FULL_SIZE, SIDE_BY_SIDE_HEIGHT)) for picture in pictures]
        yield frame.start_seconds, Image.fromarray(np.hstack([np.asarray(side) for side in sides]))


def _write(
    out: Path,
    pictures: Iterator[TimedPicture],
    seconds: float,
    sound: Iterable[np.ndarray],
    options: dict[str, str],
) -> None:
    """At the size of the first picture."""
    time, first = next(pictures)
    with encoding(out, first.size, options) as encoder:
        encoder.add_pictures(chain([(time, first)], pictures), seconds)
        encoder.add_sound(sound)
