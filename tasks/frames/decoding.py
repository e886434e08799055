"""Decoding one video into the store. This runs in a child process, which is expendable."""

import errno
import io
import os
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from PIL import Image

from momentlab.console import say
from momentlab.params import Frames
from momentlab.storage.hashes import signature
from momentlab.storage.store import Slot, postponed
from momentlab.storage.tables import Row
from momentlab.tasks.frames.recording_times import note_stated_time
from momentlab.tasks.shared.watchdog import Watchdog, call_off
from momentlab.video.dates import recorded_at
from momentlab.video.decord_reader import decord_frames
from momentlab.video.opening import DistrustError, SystemReadError, UnreadableError, reading_errors
from momentlab.video.reader import DecodedFrame, Frame, open_video
from momentlab.video.sampling import Sample, WrongHeaderError, checked_against_header, sample, sampling_rate
from momentlab.video.sparse import decode_samples

JPEG_QUALITY = 90
ROWS_IN_GROUP = 128
RETRY_PAUSE_SECONDS = 1

SPARSE = "sparse"  # PyAV, decoding no more than the samples need.


@dataclass(frozen=True)
class Request:
    path: Path
    signature: list[int]
    slot: Slot
    params: Frames
    threads: int = 1


class FileChangedError(Exception):
    """What was decoded is not what the scan hashed, so it must not be stored under that hash."""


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
        call_off()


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
        with suppress(DistrustError):
            return _store(request, SPARSE)
        return _store(request, "pyav")
    except UnreadableError as reason:
        return skip(request, str(reason))
    except FileChangedError:
        return False


def _store(request: Request, reader: str, per_second: float | None = None) -> bool:
    """With no rate of sampling given, take it from the header, and start again if that proves wrong."""
    notes: dict[str, Any] = {}
    try:
        with request.slot.writer() as writer, closing(_read(request, reader, per_second, notes)) as rows:
            for group in batched(rows, ROWS_IN_GROUP, strict=False):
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


def _read(request: Request, reader: str, per_second: float | None, notes: dict[str, Any]) -> Generator[Row]:
    """Yield the rows and then fill in `notes`. As a generator, it never sees the errors of writing."""
    params = request.params
    watchdog = Watchdog()
    with reading_errors(), open_video(request.path, params.long_side, watchdog.feed) as video:
        header_seconds = video.recording.header_seconds
        began = recorded_at(video.recording.stream.metadata | video.recording.container.metadata)
        rate = per_second or sampling_rate(params.per_second, header_seconds)

        def sampled[AnyFrame: Frame](frames: Iterable[AnyFrame]) -> Iterator[Sample[AnyFrame]]:
            frames = watchdog.watch(frames)
            if per_second is None:
                frames = checked_against_header(frames, video, header_seconds, params.per_second)
            return sample(frames, rate)

        pictures: Generator[tuple[Sample, bytes]]
        if reader == SPARSE:
            pictures = decode_samples(video, sampled(video.coded_frames()), _jpeg, request.threads)
        elif reader == "decord":
            pictures = _encoded(sampled(decord_frames(video, params.long_side)))
        else:
            pictures = _encoded(sampled(video.frames(request.threads)))
        with closing(pictures):
            for number, (taken, jpeg) in enumerate(pictures):
                yield _row(request.slot.video_id, number, taken, jpeg)
        notes.update(
            status="partial" if video.problem else "ok",
            reason=video.problem,
            duration_seconds=taken.end_seconds,
            width=video.size[0],
            height=video.size[1],
            frames=number + 1,
            reader="pyav" if reader == SPARSE else reader,
            recorded_at=began,
        )


def _encoded(samples: Iterable[Sample[DecodedFrame]]) -> Generator[tuple[Sample, bytes]]:
    encoded_frame = None
    jpeg = b""
    for taken in samples:
        if taken.frame is not encoded_frame:
            encoded_frame = taken.frame
            jpeg = _jpeg(taken.frame.picture())
        yield taken, jpeg


def _row(video_id: str, number: int, taken: Sample, jpeg: bytes) -> Row:
    return {
        "video_id": video_id,
        "frame": number,
        "time_seconds": round(taken.frame.start_seconds, 6),
        "start_seconds": taken.start_seconds,
        "end_seconds": taken.end_seconds,
        "picture": jpeg,
    }


def _jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()


def _unchanged(request: Request) -> bool:
    return request.path.exists() and signature(request.path) == request.signature
