"""Parts of videos as MP4 files that any player opens. They are encoded anew, so they start on any frame."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image, ImageOps

from momentlab.errors import MomentlabError
from momentlab.storage.files import replacing
from momentlab.video.colour import has_plain_colours
from momentlab.video.opening import SystemReadError, UnreadableError, reading_errors
from momentlab.video.reader import DecodedFrame, open_video
from momentlab.video.recording import CLOCK_JUMP_SECONDS
from momentlab.video.sound import SAMPLE_RATE, sound_between

TICKS_PER_SECOND = 90_000
FULL_SIZE = 8192
SIDE_BY_SIDE_HEIGHT = 480
BT601 = 6  # The matrix with which FFmpeg converts pictures from RGB.
CLIP_OPTIONS = {"preset": "veryfast", "crf": "18"}
PREVIEW_OPTIONS = {"preset": "ultrafast", "crf": "23", "g": "30"}

BROWSER_EXTENSIONS = (".mp4", ".m4v", ".webm")
BROWSER_VIDEO_CODECS = ("h264", "vp8", "vp9", "av1")
BROWSER_AUDIO_CODECS = ("aac", "mp3", "opus", "vorbis")

TimedPicture = tuple[float, Image.Image]


@dataclass(frozen=True)
class Source:
    path: Path
    duration_seconds: float


def write_clip(source: Source, start: float, end: float, out: Path, preview_side: int | None = None) -> None:
    """Every frame that is on screen between the two times, and the sound between them."""
    with closing(_Reader(source, start, preview_side or FULL_SIZE)) as reader:
        frames = _until(reader.frames, end)
        pictures = ((max(frame.start_seconds - start, 0), reader.picture(frame)) for frame in frames)
        options = PREVIEW_OPTIONS if preview_side else CLIP_OPTIONS
        _write(out, pictures, end - start, reader.sound(end), options)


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
    with _naming_errors(path), suppress(UnreadableError), open_video(path, FULL_SIZE) as video:
        container = video.recording.container
        codec = video.recording.stream.codec_context
        return (
            video.recording.demuxer.name in ("mov", "matroska")
            and codec.codec.canonical_name in BROWSER_VIDEO_CODECS
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
            and has_plain_colours(codec)
            and len(container.streams.video) == 1
            and abs(container.start_time or 0) < av.time_base / 20
            and all(
                sound.codec_context and sound.codec_context.codec.canonical_name in BROWSER_AUDIO_CODECS
                for sound in container.streams.audio
            )
        )
    return False


class _Reader:
    """A source from the frame on screen at `start`, on the clock that the tables use."""

    def __init__(self, source: Source, start: float, long_side: int) -> None:
        self._source = source
        self._start = start
        self._long_side = long_side
        self._size: tuple[int, int] | None = None
        self._seek_seconds: float | None = None
        self._open_videos = ExitStack()
        self.frames = self._frames()

    def close(self) -> None:
        self.frames.close()
        self._open_videos.close()

    def picture(self, frame: DecodedFrame) -> Image.Image:
        """At the size of the first one, with black bars if the shape has changed."""
        with _naming_errors(self._source.path):
            picture = frame.picture()
        self._size = self._size or picture.size
        return picture if picture.size == self._size else ImageOps.pad(picture, self._size)

    def sound(self, end: float) -> Iterator[np.ndarray]:
        """Read this after the frames, which show where the file's clock jumps."""
        with _naming_errors(self._source.path):
            yield from sound_between(self._video.segments, self._start, end, self._seek_seconds)

    def _frames(self) -> Generator[DecodedFrame, None, None]:
        with _naming_errors(self._source.path):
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


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        with reading_errors():
            yield
    except SystemReadError as error:
        raise MomentlabError(f"Cannot read {path}: {error.strerror}. Try again.") from None
    except UnreadableError as reason:
        raise MomentlabError(f"Cannot read {path}: {reason}.") from None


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
    _, first = next(pictures)
    with replacing(out) as scratch, av.open(f"file:{scratch}", "w", "mp4", {"movflags": "faststart"}) as file:
        video = file.add_stream("h264", options=options | {"bf": "0"})
        video.width = first.width + first.width % 2
        video.height = first.height + first.height % 2
        video.codec_context.time_base = Fraction(1, TICKS_PER_SECOND)
        video.codec_context.colorspace = BT601
        audio = file.add_stream("aac", SAMPLE_RATE, layout="stereo")  # The muxer drops it if it stays empty.
        _write_pictures(file, video, chain([(0.0, first)], pictures, [(seconds, first)]))
        _write_sound(file, audio, sound)


def _write_pictures(file: OutputContainer, stream: av.VideoStream, pictures: Iterable[TimedPicture]) -> None:
    """The last of `pictures` only marks the end."""
    durations: dict[int | None, int] = {}

    def mux(packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            packet.duration = durations.pop(packet.pts)  # Or the last frame would get a usual length.
            file.mux(packet)

    ticks = -1
    for (start, picture), (end, _) in pairwise(pictures):
        ticks = max(round(start * TICKS_PER_SECOND), ticks + 1)
        durations[ticks] = max(round(end * TICKS_PER_SECOND) - ticks, 1)
        frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
        frame.pts = ticks
        frame.time_base = Fraction(1, TICKS_PER_SECOND)
        mux(stream.encode(frame))
    mux(stream.encode())


def _write_sound(file: OutputContainer, stream: av.AudioStream, sound: Iterable[np.ndarray]) -> None:
    written = 0
    for samples in sound:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        frame.sample_rate = SAMPLE_RATE
        frame.pts = written
        written += frame.samples
        file.mux(stream.encode(frame))
    if written:
        file.mux(stream.encode())
