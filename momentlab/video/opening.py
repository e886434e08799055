"""Handing a file to FFmpeg so that a failure of the system is never taken for damage.

Demuxers report a truncated file as EIO, and some report a real EIO as the end of the file. So
Python does the reading, and remembers what the system said.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from momentlab.errors import MomentlabError
from momentlab.video.containers import AUDIO_DEMUXERS, STILL_DEMUXERS, VIDEO_DEMUXERS

OPTIONS = {
    "format_whitelist": ",".join(sorted(VIDEO_DEMUXERS | AUDIO_DEMUXERS | STILL_DEMUXERS)),
    "protocol_whitelist": "none",  # No demuxer may open anything itself.
}


class UnreadableError(Exception):
    """The fault is in the file. The message is the reason, in plain words."""


class DistrustError(UnreadableError):
    """A quick way of reading is not safe for this file. The message says why."""


class SystemReadError(OSError):
    """The fault is in the disk, the network or the memory, so another try may succeed."""


class ByteRange:
    """Part of an open file, which FFmpeg takes for a whole one. Several may share the file."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self.path = Path(file.name)
        # FFmpeg wants the extension as a hint, but would read a pattern into "%d" or "*" in the stem.
        self.name = f"video{self.path.suffix}"
        self.size = end - start
        self._file = file
        self._start = start
        self._position = 0
        self._failure: BaseException | None = None

    def part(self, start: int, end: int) -> ByteRange:
        return ByteRange(self._file, self._start + start, self._start + end)

    def read_at(self, position: int, size: int) -> bytes:
        if position >= self.size:
            return b""
        self._file.seek(self._start + position)
        return self._file.read(min(size, self.size - position))

    def raise_failure(self) -> None:
        """Raise what `read` kept from FFmpeg, if anything."""
        if self._failure:
            raise self._failure

    def read(self, size: int) -> bytes:
        if self._failure:
            return b""
        try:
            content = self.read_at(self._position, size)
        except (OSError, MemoryError, KeyboardInterrupt) as failure:
            self._failure = failure
            return b""
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}[whence]
        if base + offset < 0:
            return -errno.EINVAL
        self._position = base + offset
        return self._position

    def tell(self) -> int:
        return self._position


@contextmanager
def open_file(path: Path) -> Iterator[ByteRange]:
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if not size:
            raise UnreadableError("the file is empty")
        yield ByteRange(file, 0, size)


class Demuxer:
    """An open container. Its methods raise the system's errors, and only note FFmpeg's."""

    def __init__(self, content: ByteRange) -> None:
        self.content = content.part(0, content.size)  # With a position of its own.
        self.is_damaged = False
        try:
            self.container: InputContainer = av.open(self.content, "r", container_options=OPTIONS)
        except av.FFmpegError as error:
            self._raise_system_error(error)
            raise UnreadableError("not a video, or too damaged or incomplete to open") from None
        self.content.raise_failure()
        self.name = self.container.format.name.split(",")[0]

    def close(self) -> None:
        self.container.close()

    def track_like(self, stream: av.VideoStream) -> av.VideoStream:
        """The same track as that of another demuxer of this file."""
        return next(own for own in self.container.streams.video if own.index == stream.index)

    def seek(self, stamp_seconds: float) -> bool:
        """Go to a key frame at or before that time on the file's own clock."""
        try:
            self.container.seek(int(stamp_seconds * av.time_base))
        except av.FFmpegError as error:
            self._raise_system_error(error)
            return False
        self.content.raise_failure()
        return True

    def packets(self) -> Iterator[av.Packet]:
        """Those of every track, as far as they can be read."""
        try:
            for packet in self.container.demux():
                self.content.raise_failure()
                yield packet
        except (av.FFmpegError, IndexError) as error:  # IndexError: a track that the header did not list.
            self._raise_system_error(error)
            # Multipart JPEG ends with a boundary, which its demuxer takes for a broken part.
            self.is_damaged |= not (self.name == "mpjpeg" and self.content.tell() >= self.content.size)
        self.content.raise_failure()

    def decode(self, decoder: Any, packet: av.Packet | None) -> list:
        """The frames that are ready. No packet drains the decoder."""
        try:
            return decoder.decode(packet)
        except av.FFmpegError as error:
            # A decoder that cannot start its threads fails to open with EAGAIN.
            if error.errno == errno.EAGAIN and not decoder.is_open:
                raise
            self._raise_system_error(error)
            self.is_damaged = True
            return []

    def _raise_system_error(self, error: Exception) -> None:
        self.content.raise_failure()
        if isinstance(error, MemoryError):
            raise error


@contextmanager
def reading_errors() -> Iterator[None]:
    """Turn whatever goes wrong into SystemReadError or UnreadableError. Write nothing inside this."""
    try:
        yield
    except UnreadableError, MomentlabError:
        raise
    except MemoryError as error:
        raise SystemReadError(errno.ENOMEM, os.strerror(errno.ENOMEM)) from error
    except Exception as error:
        # FFmpeg reads nothing itself, so its error numbers describe the content, unless it lacks threads.
        if isinstance(error, OSError) and error.errno:
            is_about_content = isinstance(error, av.FFmpegError) and error.errno != errno.EAGAIN
            if not is_about_content:
                raise SystemReadError(error.errno, error.strerror) from error
        raise UnreadableError(f"decoding failed ({type(error).__name__}: {error})") from error
