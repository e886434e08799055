"""Reading a video front to back with PyAV: each picture upright, at the time when a player shows it."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from momentlab import limits

# Formats that hold their own pictures. Playlists and scripts, which open other files, are not here.
DEMUXERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv,rm,nut,ivf,h264,hevc,m4v,yuv4mpegpipe"
AUDIO_DEMUXERS = "mp3,wav,aac,flac"  # Opened only to tell the user that there is no picture.

# Broadcast streams restart their clock where two recordings were joined. FFmpeg draws the line here too.
CLOCK_JUMP_SECONDS = 10

# Keyed by the signs of a, b, c and d in the display matrix.
TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
QUARTER_TURNS = {turn for signs, turn in TURNS.items() if signs[0] == 0}


class UnreadableError(Exception):
    """The message is the reason, in plain words."""


@dataclass(frozen=True)
class Shown:
    """A decoded frame. Making a picture of it costs time, so that is left until one is wanted."""

    start_seconds: float
    end_seconds: float
    picture: Callable[[], Image.Image]


class Video:
    def __init__(self, container: InputContainer, long_side: int) -> None:
        self.container = container
        self.stream = _picture_stream(container)
        self.problem: str | None = None  # Set by `frames` if some of the video could not be read.
        self.size = (self.stream.width, self.stream.height)  # As displayed, once a picture has been made.
        self._long_side = long_side
        self._origin_seconds = None if container.start_time is None else container.start_time / av.time_base
        self._read_to_seconds, self._sought = 0.0, False
        _check_size(*self.size)
        _check_duration(self.declared_seconds)

    @property
    def declared_seconds(self) -> float:
        """What the header says, or 0 for a format whose clock may jump, where it means little."""
        if self.container.format.name == "avi":  # FFmpeg shrinks this one's duration to fit a short file.
            return float(self.stream.frames * (self.stream.time_base or 0))
        return 0.0 if self._clock_may_jump else self.rough_seconds

    @property
    def rough_seconds(self) -> float:
        return (self.container.duration or 0) / av.time_base

    @property
    def _clock_may_jump(self) -> bool:
        return av.format.Flags.ts_discont in av.format.Flags(self.container.format.flags)

    def seek(self, seconds: float) -> bool:
        """Go to a key frame about then, if the file has the times for it. Call this before `frames`."""
        if self._origin_seconds is None:
            return False
        with suppress(av.FFmpegError):
            self.container.seek(int((self._origin_seconds + seconds) * av.time_base))
            self._sought = True
        return self._sought

    def frames(self, per_second: float | None = None, threads: int = 0) -> Iterator[Shown]:
        """Every frame. Given the rate of sampling, it may leave out those that no sample needs."""
        self.stream.thread_type, self.stream.thread_count = "AUTO", threads
        usual_seconds = 1 / float(self.stream.guessed_rate or self.stream.average_rate or 25)
        origin, last = self._origin_seconds, None
        for frame, stamp in self._stamped(per_second if self._is_steady else None):
            expected = last.end_seconds if last else 0.0
            start = expected
            if stamp is not None:
                origin = stamp if origin is None else origin
                start = max(stamp - origin, 0.0)
                leapt = (
                    self._clock_may_jump and not self._sought and abs(start - expected) > CLOCK_JUMP_SECONDS
                )
                if leapt or (last and start < last.start_seconds - 0.5):
                    origin, start = stamp - expected, expected
            _check_duration(start)
            start = max(start, last.start_seconds if last else 0.0)
            lasts = float(frame.duration * frame.time_base) if frame.duration and frame.time_base else 0
            last = Shown(start, start + (lasts or usual_seconds), partial(self._picture, frame))
            yield last
        if last is None:
            raise UnreadableError("no frame could be decoded; the file is damaged or cut short")
        reached = max(self._read_to_seconds - min(origin or 0, 0), last.end_seconds)
        if reached < self.declared_seconds - 1:
            self.problem = f"the file is cut short: {last.end_seconds:.1f} s of {self.declared_seconds:.1f} s"

    def _stamped(self, per_second: float | None) -> Iterator[tuple[av.VideoFrame, float | None]]:
        # AVI stores no presentation times. FFmpeg's guesses are out of order when frames are reordered.
        from_decoding_order = self.container.format.name == "avi"
        stamps: list[float | None] = []
        for packet in self._packets():
            if packet and from_decoding_order:
                stamps.append(None if packet.dts is None else float(packet.dts * packet.time_base))
            if per_second:
                self.stream.codec_context.skip_frame = (
                    "DEFAULT" if self._needed(packet, per_second) else "NONREF"
                )
            try:
                decoded = self.stream.decode(packet)
            except av.FFmpegError:
                self._note_damage()
                continue
            for frame in decoded:
                if frame.is_corrupt:
                    self._note_damage()
                frame.time_base = self.stream.time_base
                yield frame, stamps.pop(0) if stamps else frame.time

    @property
    def _is_steady(self) -> bool:
        """Whether a packet alone says when its frame is on screen."""
        stream = self.stream
        return (
            self.container.format.name.startswith("mov")
            and stream.codec_context.name in ("h264", "hevc")
            and self._origin_seconds is not None
            and bool(stream.duration and stream.time_base and stream.base_rate)
            and abs(stream.duration * stream.time_base * stream.base_rate - stream.frames) < 1.5  # type: ignore[operator]
        )

    def _needed(self, packet: av.Packet | None, per_second: float) -> bool:
        """If not, its frame is decoded only if others refer to it. About half do not."""
        if packet is None or packet.pts is None or not packet.duration:
            return True
        start = float(packet.pts * packet.time_base) - (self._origin_seconds or 0)
        lasts = float(packet.duration * packet.time_base)
        from_sample = abs((start + lasts / 2) * per_second % 1 - 0.5) / per_second
        return from_sample < 1.5 * lasts or start > float(self.stream.duration * packet.time_base) - 0.5  # type: ignore[operator]

    def _packets(self) -> Iterator[av.Packet | None]:
        try:
            # Other tracks are read too: a file whose sound outlasts its picture is not cut short.
            for packet in self.container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    self._read_to_seconds = max(self._read_to_seconds, end)
                if packet.size and packet.stream_index == self.stream.index:
                    if packet.is_corrupt:
                        self._note_damage()
                    yield packet
        except (av.FFmpegError, IndexError):  # IndexError: a track that the header did not list.
            self._note_damage()
        yield None  # Drains the decoder.

    def _note_damage(self) -> None:
        self.problem = "the file is damaged or cut short, and some frames could not be decoded"

    def _picture(self, frame: av.VideoFrame) -> Image.Image:
        _check_size(frame.width, frame.height)
        self.size = (round(frame.width * (self.stream.sample_aspect_ratio or 1)), frame.height)
        width, height = fit(self.size, self._long_side)
        picture = Image.fromarray(
            frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
        )
        turn = turn_of(frame)
        if turn in QUARTER_TURNS:
            self.size = self.size[::-1]
        return picture if turn is None else picture.transpose(turn)


@contextmanager
def open_video(path: Path, long_side: int) -> Iterator[Video]:
    """Pictures are scaled down, if need be, so that their longer side is `long_side`."""
    if not path.stat().st_size:
        raise UnreadableError("the file is empty")
    options = {"format_whitelist": f"{DEMUXERS},{AUDIO_DEMUXERS}", "protocol_whitelist": "file"}
    try:
        container = av.open(f"file:{path}", container_options=options, metadata_errors="replace")
    except av.FFmpegError:
        raise UnreadableError("not a video, or too damaged or incomplete to open") from None
    with container:
        yield Video(container, long_side)


def fit(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    scale = min(1, long_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def turn_of(frame: av.VideoFrame) -> Image.Transpose | None:
    """How to make the frame upright. `frame.rotation` would miss a front camera's mirroring."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack("5i", bytes(matrix)[:20])
    largest = max(map(abs, (a, b, c, d))) or 1
    return TURNS.get((round(a / largest), round(b / largest), round(c / largest), round(d / largest)))


def _picture_stream(container: InputContainer) -> av.VideoStream:
    moving = [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]
    if not moving:
        raise UnreadableError(
            "the file has sound but no picture" if container.streams.audio else "no video track"
        )
    decodable = [stream for stream in moving if stream.codec_context is not None]
    if not decodable:
        raise UnreadableError("the video's codec is not supported")
    return max(
        decodable, key=lambda stream: (bool(stream.disposition & _DEFAULT), stream.width * stream.height)
    )


def _check_size(width: int, height: int) -> None:
    if width * height > limits.PICTURE_PIXELS:
        raise UnreadableError(f"{width}x{height} is past the limit of {limits.PICTURE_PIXELS:,} pixels")


def _check_duration(seconds: float) -> None:
    if seconds > limits.VIDEO_SECONDS:
        raise UnreadableError(f"the video is longer than the limit of {limits.VIDEO_SECONDS // 3600} hours")


_COVER_ART = av.stream.Disposition.attached_pic
_DEFAULT = av.stream.Disposition.default
