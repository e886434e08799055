"""Reading a video front to back with PyAV: each picture upright, at the time when a player shows it."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
from PIL import Image

from momentlab import limits
from momentlab.video.coded import Coded, Group, groups_of
from momentlab.video.colour import to_rgb
from momentlab.video.containers import PICTURE_DEMUXERS
from momentlab.video.geometry import QUARTER_TURNS, Geometry, GeometryTracker, check_size, fit
from momentlab.video.opening import ByteRange, Demuxer, DistrustError, UnreadableError, open_file
from momentlab.video.recording import CLOCK_JUMP_SECONDS, Recording
from momentlab.video.tracks import STILL_REASON
from momentlab.video.transport_stream import recording_ranges

CLOCK_SETBACK_SECONDS = 0.5  # A clock that goes back by more has restarted.
REMEMBERED_FILES = 64

# Splitting a transport stream reads all of it, which is too slow to repeat for each clip.
_known_ranges: dict[tuple[Path, int, int], list[tuple[int, int]]] = {}


@dataclass(frozen=True)
class Frame:
    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class DecodedFrame(Frame):
    """Making a picture of a frame costs time, so that is left until one is wanted."""

    picture: Callable[[], Image.Image]


@dataclass(frozen=True)
class CodedFrame(Frame):
    """One that has not been decoded. The nearer it is to its key frame, the less that takes."""

    coded: Coded
    group: Group
    since_key_seconds: float
    key_interval_seconds: float


# A frame's time on the file's clock, how long it is on screen, and what makes it from its start and end.
type Stamped[AnyFrame: Frame] = tuple[float | None, float, Callable[[float, float], AnyFrame]]


@dataclass(frozen=True)
class Segment:
    """A stretch over which the file's clock runs on. A stamp less `origin_seconds` is a time in the video."""

    content: ByteRange
    start_seconds: float
    origin_seconds: float


class Video:
    """Call `frames` or `coded_frames` once. It fills in `segments` as it goes, and `problem` at the end."""

    def __init__(self, content: ByteRange, long_side: int, on_progress: Callable[[], None]) -> None:
        self.problem: str | None = None  # Why some of the video could not be read.
        self.segments: list[Segment] = []
        self.on_progress = on_progress
        self._long_side = long_side
        self._is_damaged = False
        self._has_sought = False
        self._is_joined = False
        self._recordings = self._open_recordings(content, on_progress)
        self.recording = next(self._recordings)  # The first. Most files have no other.
        # As displayed, once a picture has been made.
        self.size = (self.recording.stream.cctx.width, self.recording.stream.cctx.height)
        _check_duration(self.recording.declared_seconds)

    def close(self) -> None:
        self._recordings.close()

    def seek(self, seconds: float) -> bool:
        """Go to a key frame about then, if the file has the times for it. Call this before `frames`."""
        origin = self.recording.first_stamp_seconds
        if origin is not None and not self._is_joined:
            self._has_sought = self.recording.demuxer.seek(origin + seconds)
        return self._has_sought

    def frames(self, threads: int = 0) -> Iterator[DecodedFrame]:
        """Every frame. 0 leaves the number of threads to FFmpeg."""
        return self._read(partial(self._decoded, threads=threads))

    def coded_frames(self) -> Iterator[CodedFrame]:
        """Every frame, from the packets alone. It may raise DistrustError at any point."""
        if self._is_joined:
            raise DistrustError("it is several recordings joined")
        return self._read(_coded)

    def picture_of(self, frame: av.VideoFrame, geometry: Geometry) -> Image.Image:
        check_size(frame.width, frame.height)
        size = (round(frame.width * geometry.sample_aspect_ratio), frame.height)
        picture = to_rgb(frame, *fit(size, self._long_side))
        self.size = size[::-1] if geometry.transpose in QUARTER_TURNS else size
        return picture if geometry.transpose is None else picture.transpose(geometry.transpose)

    def _read[AnyFrame: Frame](
        self, stamped: Callable[[Recording], Iterator[Stamped[AnyFrame]]]
    ) -> Iterator[AnyFrame]:
        count = 0
        last: AnyFrame | None = None
        recording: Recording | None = self.recording
        declared_seconds = self.recording.declared_seconds
        while recording:
            for frame in self._timed(recording, stamped(recording), last):
                count += 1
                last = frame
                yield frame
            self._is_damaged |= recording.demuxer.is_damaged
            recording = next(self._recordings, None) if self._is_joined else None
        if last is None:
            raise UnreadableError("no frame could be decoded; the file is damaged or cut short")
        if count == 1 and self.recording.demuxer.name in PICTURE_DEMUXERS and not self._has_sought:
            raise UnreadableError(STILL_REASON)
        if max(self.all_tracks_seconds, last.end_seconds) < declared_seconds - 1:
            self.problem = f"the file is cut short: {last.end_seconds:.1f} s of {declared_seconds:.1f} s"
        elif self._is_damaged:
            self.problem = "the file is damaged or cut short, and some frames could not be decoded"

    @property
    def all_tracks_seconds(self) -> float:
        """How far any track of the first recording has been read, counted as headers count it."""
        origin = self.segments[-1].origin_seconds if self.segments else 0
        return self.recording.last_stamp_seconds - min(origin, 0)

    def _open_recordings(self, content: ByteRange, on_progress: Callable[[], None]) -> Generator[Recording]:
        """Each is closed when the next is asked for."""
        with closing(Demuxer(content)) as demuxer:
            ranges = _ranges(content, on_progress) if demuxer.name == "mpegts" else []
            self._is_joined = len(ranges) > 1
            if not self._is_joined:
                yield Recording(demuxer)
                return
        reasons = []
        for start, end in ranges:
            try:
                with closing(Demuxer(content.part(start, end))) as demuxer:
                    yield Recording(demuxer)
            except UnreadableError as reason:
                reasons.append(reason)
                self._is_damaged = True
        if len(reasons) == len(ranges):
            raise reasons[0]

    def _decoded(self, recording: Recording, threads: int) -> Iterator[Stamped[DecodedFrame]]:
        geometry = GeometryTracker(recording.stream)
        for frame, stamp in recording.frames(threads):
            picture = partial(self.picture_of, frame, geometry.follow(frame, recording.decoder))
            yield stamp, recording.seconds_on_screen(frame.duration), partial(DecodedFrame, picture=picture)

    def _timed[AnyFrame: Frame](
        self, recording: Recording, frames: Iterator[Stamped[AnyFrame]], last: Frame | None
    ) -> Iterator[AnyFrame]:
        """The frames of one recording, on a clock that goes on from `last` and never turns back."""
        may_leap = recording.clock_may_jump and not self._has_sought
        origin = None if last else recording.first_stamp_seconds
        segment = None
        for stamp, seconds_on_screen, make in frames:
            earliest = last.start_seconds if last else 0.0
            expected = last.end_seconds if last else 0.0
            start = expected
            if stamp is not None:
                if origin is None:
                    origin = stamp - expected
                start = max(stamp - origin, 0.0)
                has_leapt = may_leap and abs(start - expected) > CLOCK_JUMP_SECONDS
                if has_leapt or start < earliest - CLOCK_SETBACK_SECONDS:
                    origin = stamp - expected
                    start = expected
                if segment is None or segment.origin_seconds != origin:
                    segment = Segment(recording.demuxer.content, start, origin)
                    self.segments.append(segment)
            _check_duration(start)
            start = max(start, earliest)
            last = frame = make(start, start + seconds_on_screen)
            yield frame


@contextmanager
def open_video(path: Path, long_side: int, on_progress: Callable[[], None] = lambda: None) -> Iterator[Video]:
    """Pictures are scaled down, if need be, so that their longer side is `long_side`.

    Opening a transport stream takes a pass over the file, during which `on_progress` is called.
    """
    with open_file(path) as content, closing(Video(content, long_side, on_progress)) as video:
        yield video


@contextmanager
def open_segments(path: Path, on_progress: Callable[[], None]) -> Iterator[list[Segment]]:
    """The clock of a video's pictures, for reading its other tracks. Few files need decoding for it."""
    with open_file(path) as content:
        try:
            segments = _segments(content, on_progress, Video.coded_frames)
        except DistrustError:
            segments = _segments(content, on_progress, Video.frames)
        yield segments


def _segments(
    content: ByteRange, on_progress: Callable[[], None], read: Callable[[Video], Iterator[Frame]]
) -> list[Segment]:
    with closing(Video(content, 1, on_progress)) as video:
        origin = video.recording.first_stamp_seconds
        if origin is not None and not video.recording.clock_may_jump:
            return [Segment(content, 0, origin)]
        for _ in read(video):
            on_progress()
        return video.segments or [Segment(content, 0, origin or 0)]


def _coded(recording: Recording) -> Iterator[Stamped[CodedFrame]]:
    seconds, ticks = recording.time_base.as_integer_ratio()
    for group in groups_of(recording):
        for coded in group.shown:
            make = partial(
                CodedFrame,
                coded=coded,
                group=group,
                since_key_seconds=(coded.pts - group.coded[0].pts) * seconds / ticks,
                key_interval_seconds=group.key_interval * seconds / ticks,
            )
            yield coded.pts * seconds / ticks, coded.duration * seconds / ticks, make


def _ranges(content: ByteRange, on_progress: Callable[[], None]) -> list[tuple[int, int]]:
    key = (content.path, content.size, content.path.stat().st_ctime_ns)
    ranges = _known_ranges.get(key) or recording_ranges(content, on_progress)
    if len(_known_ranges) >= REMEMBERED_FILES:
        _known_ranges.clear()
    _known_ranges[key] = ranges
    return ranges


def _check_duration(seconds: float) -> None:
    if seconds > limits.VIDEO_SECONDS:
        raise UnreadableError(f"the video is longer than the limit of {limits.VIDEO_SECONDS // 3600} hours")
