"""Decoding one video into the store. This runs in a child process, which is expendable."""

import faulthandler
import io
import os
import signal
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from momentlab import limits
from momentlab.console import say
from momentlab.formats.sampling import sample
from momentlab.formats.video import Shown, UnreadableError, open_video
from momentlab.formats.video_decord import DistrustError, decord_frames
from momentlab.params import Frames
from momentlab.storage.hashes import signature
from momentlab.storage.processes import Process, exit_with
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, TableWriter

JPEG_QUALITY = 90
ROWS_IN_GROUP = 128
LEAST_SAMPLES = 4  # One frame of a short clip could not show which way anything moves.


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
    _postpone_deadline()
    try:
        if request.params.reader == "decord":
            try:
                return _store(request, "decord")
            except DistrustError as reason:
                say(f"frames: {request.path.name} is read by PyAV, as {reason}")
        return _store(request, "pyav")
    except UnreadableError as reason:
        return skip(request, str(reason))
    except (FileChangedError, FileNotFoundError):
        return False
    finally:
        faulthandler.cancel_dump_traceback_later()


def skip(request: Request, reason: str) -> bool:
    if unchanged := _unchanged(request):
        with request.slot.writer() as writer:
            writer.note({"status": "skipped", "reason": reason})
    return unchanged


def _store(request: Request, reader: str) -> bool:
    with request.slot.writer() as writer:
        writer.note(_write_frames(request, reader, writer))
        if not _unchanged(request):
            raise FileChangedError
    return True


def _write_frames(request: Request, reader: str, writer: TableWriter) -> dict[str, Any]:
    with open_video(request.path, request.params.long_side) as video:
        per_second = max(request.params.per_second, LEAST_SAMPLES / max(video.rough_seconds or 1e9, 0.1))
        if reader == "decord":
            frames = decord_frames(request.path, request.params.long_side)
        else:
            frames = video.frames(per_second, request.threads)
        rows = _rows(_watched(frames), per_second, request.slot.video_id)
        while group := list(islice(rows, ROWS_IN_GROUP)):
            writer.add_rows(group)
            last = group[-1]
        return {
            "status": "partial" if video.problem else "ok",
            "reason": video.problem,
            "duration_seconds": last["end_seconds"],
            "width": video.size[0],
            "height": video.size[1],
            "frames": last["frame"] + 1,
            "reader": reader,
        }


def _rows(frames: Iterable[Shown], per_second: float, video_id: str) -> Iterator[Row]:
    encoded, picture = None, io.BytesIO()
    for number, taken in enumerate(sample(frames, per_second)):
        if taken.shown is not encoded:
            encoded, picture = taken.shown, io.BytesIO()
            encoded.picture().save(picture, "JPEG", quality=JPEG_QUALITY)
        yield {
            "video_id": video_id,
            "frame": number,
            "time_seconds": round(encoded.start_seconds, 6),
            "start_seconds": taken.start_seconds,
            "end_seconds": taken.end_seconds,
            "picture": picture.getvalue(),
        }


def _watched(frames: Iterable[Shown]) -> Iterator[Shown]:
    postponed_at = time.monotonic()
    for frame in frames:
        if time.monotonic() - postponed_at > 1:
            _postpone_deadline()
            postponed_at = time.monotonic()
        yield frame


def _postpone_deadline() -> None:
    # A decoder stuck in native code holds the GIL and ignores signals. This watchdog needs neither.
    faulthandler.dump_traceback_later(limits.DECODER_STALL_SECONDS, exit=True, file=_nowhere())


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


def _unchanged(request: Request) -> bool:
    return request.path.exists() and signature(request.path) == request.signature
