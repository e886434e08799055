"""Decoding one video into the store. This runs in a child process, which is expendable."""

import errno
import faulthandler
import io
import os
import signal
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from momentlab import limits
from momentlab.console import say
from momentlab.params import Frames
from momentlab.storage.hashes import signature
from momentlab.storage.processes import Process, exit_with
from momentlab.storage.store import Slot, postponed
from momentlab.storage.tables import Row
from momentlab.tasks.frames.recording_times import note_stated_time
from momentlab.video.dates import recorded_at
from momentlab.video.decord_reader import DistrustError, decord_frames
from momentlab.video.opening import SystemReadError, UnreadableError, reading_errors
from momentlab.video.reader import DecodedFrame, open_video
from momentlab.video.sampling import WrongHeaderError, checked_against_header, sample, sampling_rate

JPEG_QUALITY = 90
ROWS_IN_GROUP = 128
RETRY_PAUSE_SECONDS = 1


@dataclass(frozen=True)
class Request:
    path: Path
    signature: list[int]
    slot: Slot
    params: Frames
    threads: int = 0  # For the decoder. 0 leaves it to FFmpeg.


class FileChangedError(Exception):
    """What was decoded is not what the scan hashed, so it must not be stored under that hash."""


def prepare_process(parent: Process) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what a Ctrl-C stops.
    exit_with(parent)


def decode(request: Request) -> bool:
    """Fill the slot with frames or with the reason for none. Return False if the file has changed."""
    try:
        with suppress(SystemReadError, MemoryError):
            return _attempt(request)
        time.sleep(RETRY_PAUSE_SECONDS)
        return _attempt(request)
    except (SystemReadError, MemoryError) as error:
        return postpone(request, error)
    finally:
        faulthandler.cancel_dump_traceback_later()


def skip(request: Request, reason: str) -> bool:
    """Note a fault of the file, which stands for as long as its content does."""
    try:
        if not _unchanged(request):
            return False
    except OSError as error:
        return postpone(request, error)
    _note(request, {"status": "skipped", "reason": reason})
    return True


def postpone(request: Request, error: OSError | MemoryError) -> bool:
    """Note a fault of the system, which stands only until the next run."""
    with suppress(OSError):  # The same fault may hide the file's signature.
        if not _unchanged(request):
            return False
    cause = (error.strerror or str(error)) if isinstance(error, OSError) else os.strerror(errno.ENOMEM)
    _note(request, postponed(cause))
    return True


def _note(request: Request, notes: dict[str, Any]) -> None:
    with request.slot.writer() as writer:
        writer.note(notes)


def _attempt(request: Request) -> bool:
    try:
        if request.params.reader == "decord":
            try:
                return _store(request, "decord")
            except DistrustError as reason:
                say(f"frames: {request.path.name} is read by PyAV, as {reason}")
        return _store(request, "pyav")
    except UnreadableError as reason:
        return skip(request, str(reason))
    except FileChangedError:
        return False


def _store(request: Request, reader: str, per_second: float | None = None) -> bool:
    """With no rate of sampling given, take it from the header, and start again if that proves wrong."""
    _extend_deadline()
    notes: dict[str, Any] = {}
    try:
        with request.slot.writer() as writer, closing(_read(request, reader, per_second, notes)) as rows:
            while group := list(islice(rows, ROWS_IN_GROUP)):
                writer.add_rows(group)
            began = notes.pop("recorded_at", None)
            writer.note(notes)
            with reading_errors():
                is_unchanged = _unchanged(request)
            if not is_unchanged:
                raise FileChangedError
            if began:
                note_stated_time(request.slot, began)
    except WrongHeaderError as error:
        return _store(request, reader, error.per_second)
    return True


def _read(
    request: Request, reader: str, per_second: float | None, notes: dict[str, Any]
) -> Generator[Row, None, None]:
    """Yield the rows and then fill in `notes`. As a generator, it never sees the errors of writing."""
    params = request.params
    with reading_errors(), open_video(request.path, params.long_side, _extend_deadline) as video:
        header_seconds = video.recording.header_seconds
        began = recorded_at(video.recording.stream.metadata | video.recording.container.metadata)
        rate = per_second or sampling_rate(params.per_second, header_seconds)
        if reader == "decord":
            frames = decord_frames(video, params.long_side)
        else:
            frames = video.frames(rate, request.threads)
        frames = _watched(frames)
        if per_second is None:
            frames = checked_against_header(frames, video, header_seconds, params.per_second)
        for row in _rows(frames, rate, request.slot.video_id):
            yield row
        notes.update(
            status="partial" if video.problem else "ok",
            reason=video.problem,
            duration_seconds=row["end_seconds"],
            width=video.size[0],
            height=video.size[1],
            frames=row["frame"] + 1,
            reader=reader,
            recorded_at=began,
        )


def _rows(frames: Iterable[DecodedFrame], per_second: float, video_id: str) -> Iterator[Row]:
    encoded_frame = None
    jpeg = b""
    for number, taken in enumerate(sample(frames, per_second)):
        if taken.frame is not encoded_frame:
            encoded_frame = taken.frame
            jpeg = _jpeg(taken.frame)
        yield {
            "video_id": video_id,
            "frame": number,
            "time_seconds": round(taken.frame.start_seconds, 6),
            "start_seconds": taken.start_seconds,
            "end_seconds": taken.end_seconds,
            "picture": jpeg,
        }


def _jpeg(frame: DecodedFrame) -> bytes:
    buffer = io.BytesIO()
    frame.picture().save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()


def _watched(frames: Iterable[DecodedFrame]) -> Iterator[DecodedFrame]:
    extended_at = time.monotonic()
    for frame in frames:
        if time.monotonic() - extended_at > 1:
            _extend_deadline()
            extended_at = time.monotonic()
        yield frame


def _extend_deadline() -> None:
    # A decoder stuck in native code holds the GIL and ignores signals. This watchdog needs neither.
    faulthandler.dump_traceback_later(limits.DECODER_STALL_SECONDS, exit=True, file=_nowhere())


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


def _unchanged(request: Request) -> bool:
    return request.path.exists() and signature(request.path) == request.signature
