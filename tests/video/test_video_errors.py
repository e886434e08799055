"""A fault of the system is tried again, a fault of the file is noted, and neither stops the library."""

import errno
import io
import math
import os
from pathlib import Path

import pytest
from clips import write_numbered
from decoded import decoded, request_for

from momentlab import MomentlabError
from momentlab.storage.tables import TableWriter
from momentlab.tasks.frames import decoding
from momentlab.video import clips
from momentlab.video import reader as video


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(decoding, "RETRY_PAUSE_SECONDS", 0)


class Disk:
    """Counts the reads of one file, and fails those from `first` to `last`."""

    def __init__(self, monkeypatch: pytest.MonkeyPatch, path: Path) -> None:
        self.fail(math.inf, math.inf)
        disk = self
        real_open = Path.open

        class File(io.FileIO):
            def read(self, size: int | None = -1) -> bytes:
                disk.reads += 1
                if disk.first <= disk.reads <= disk.last:
                    raise OSError(errno.EIO, os.strerror(errno.EIO))
                return super().read(size)

        monkeypatch.setattr(
            Path, "open", lambda one, *how, **more: File(one) if one == path else real_open(one, *how, **more)
        )

    def fail(self, first: float, last: float) -> None:
        self.reads = 0
        self.first = first
        self.last = last


def raiser(error: BaseException):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("extension", ["mp4", "mkv", "ts", "avi"])
def test_a_failed_read_is_never_damage(tmp_path, monkeypatch, extension):
    path = write_numbered(tmp_path / f"a.{extension}", 150, codec="mpeg4", sound_seconds=15)
    sound = decoded(path).notes
    disk = Disk(monkeypatch, path)
    decoded(path)
    assert sound["status"] == "ok"
    for read in range(1, disk.reads + 1):
        disk.fail(read, read)
        assert decoded(path).notes == sound
        disk.fail(read, math.inf)
        assert decoded(path).notes == {
            "status": "skipped",
            "reason": f"the file could not be read ({os.strerror(errno.EIO)}); the next run tries again",
            "retry": True,
        }


@pytest.mark.parametrize("start", [1, 12])
def test_a_failed_read_makes_no_short_or_silent_clip(tmp_path, monkeypatch, start):
    source = clips.Source(write_numbered(tmp_path / "a.mp4", 150, codec="mpeg4", sound_seconds=15), 15)
    disk = Disk(monkeypatch, source.path)
    clips.write_clip(source, start, start + 2, tmp_path / "whole.mp4")
    for read in range(1, disk.reads + 1):
        disk.fail(read, read)
        with pytest.raises(MomentlabError, match=rf"a\.mp4: {os.strerror(errno.EIO)}"):
            clips.write_clip(source, start, start + 2, tmp_path / "clip.mp4")
        assert not (tmp_path / "clip.mp4").exists()


def test_a_lack_of_memory_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "to_rgb", raiser(MemoryError()))
    assert decoded(write_numbered(tmp_path / "a.mp4")).notes["retry"]


def test_an_unexpected_error_costs_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "to_rgb", raiser(ValueError("odd planes")))
    notes = decoded(write_numbered(tmp_path / "a.mp4")).notes
    assert notes == {"status": "skipped", "reason": "decoding failed (ValueError: odd planes)"}


def test_a_full_disk_is_not_blamed_on_the_video(tmp_path, monkeypatch):
    request = request_for(write_numbered(tmp_path / "a.mp4"))
    monkeypatch.setattr(TableWriter, "add_rows", raiser(OSError(errno.ENOSPC, "No space")))
    with pytest.raises(OSError, match="No space"):
        decoding.decode(request)
    assert not any(request.slot.folder.iterdir())


def test_a_file_that_vanished_gets_no_note(tmp_path):
    request = request_for(write_numbered(tmp_path / "a.mp4"))
    request.path.unlink()
    assert not decoding.decode(request)
    assert not any(request.slot.folder.iterdir())
