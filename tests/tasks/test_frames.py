"""The scan and frames stages on a messy folder."""

import multiprocessing.resource_tracker
import os
import threading
import time
from importlib.util import find_spec

import numpy as np
import pytest
from clips import number_of, tagged, write_numbered
from driving import run_here

from momentlab import MomentlabError, Workspace
from momentlab.errors import TransientError
from momentlab.library.stored import read_pictures
from momentlab.storage.results import WorkingCopy
from momentlab.storage.tables import read_rows

# Stands in for a fault in FFmpeg: a crash, and a native loop that holds the GIL.
FAULTY_DECODER = """
import ctypes, os, av
from momentlab import limits
limits.DECODER_STALL_SECONDS = 2
def faulty(file, *arguments, opener=av.open, **options):
    if "crash" in file.path.name: os.kill(os.getpid(), 9)
    if "hang" in file.path.name: ctypes.PyDLL(None).sleep(600)
    return opener(file, *arguments, **options)
av.open = faulty
"""


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos").mkdir()
    Workspace(tmp_path).init(tmp_path / "videos")
    return tmp_path / "videos"


def decode(videos):
    run_here(videos.parent, "scan", "frames")
    results = WorkingCopy(Workspace(videos.parent).layout)
    table = {row["video"]: row for row in read_rows(results.file("videos"))}
    for row in table.values():
        if part := results.parts("frames").get(row["video_id"]):
            row["numbers"] = [number_of(picture) for picture in read_pictures(part)]
    return table


def test_every_file_becomes_a_row_whatever_its_name(videos):
    names = [
        "a.mp4",
        "a.mkv",
        "LOUD.MP4",
        "deep/er/a.mp4",
        "영상 [1] 100%d 'x'.mp4",
        "-rf.mp4",
        "concat:a|b.mp4",
        "a\nb.mp4",
    ]
    for number, name in enumerate(names):
        write_numbered(videos / name, 50 + 10 * number)
    os.link(videos / "a.mp4", os.fsencode(videos) + b"/caf\xe9.mp4")
    (videos / "._a.mp4").write_bytes(b"\0\5\x16\7")
    (videos / "notes.txt").write_text("not a video")
    (videos / "empty.mp4").touch()
    (videos / "broken.mp4").symlink_to("nowhere")
    (videos / "deep" / "loop").symlink_to(videos)
    os.mkfifo(videos / "pipe.mp4")

    table = decode(videos)
    assert {name: row["frames"] for name, row in table.items() if row["status"] == "ok"} == {
        **{name: 5 + number for number, name in enumerate(names)},
        "caf\\xe9.mp4": 5,
    }
    assert {name: row["reason"] for name, row in table.items() if row["status"] != "ok"} == {
        "empty.mp4": "the file is empty",
        "broken.mp4": "not a regular file, or a broken link",
        "pipe.mp4": "not a regular file, or a broken link",
    }


def test_a_half_second_clip_gets_several_frames(videos):
    write_numbered(videos / "blink.mp4", 15, rate=30)
    row = decode(videos)["blink.mp4"]
    assert (row["duration_seconds"], row["numbers"]) == (pytest.approx(0.5), [1, 5, 9, 13])


def test_a_decoder_that_hangs_or_crashes_costs_one_file(videos, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_DECODER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    for number, name in enumerate(["a", "crash", "hang", "z"]):
        write_numbered(videos / f"{name}.mp4", 50 + number)
    table = decode(videos)
    assert [row["status"] for row in table.values()] == ["ok", "skipped", "skipped", "ok"]
    assert "crashed, or hung" in table["hang.mp4"]["reason"]


def test_a_decoder_that_cannot_start_marks_no_file_as_damaged(videos, tmp_path, monkeypatch):
    write_numbered(videos / "a.mp4")
    (tmp_path / "sitecustomize.py").write_text("import os; os._exit(1)")
    with monkeypatch.context() as patch:
        multiprocessing.resource_tracker.ensure_running()
        patch.setenv("PYTHONPATH", str(tmp_path))
        with pytest.raises(TransientError, match="cannot start"):
            decode(videos)
    assert decode(videos)["a.mp4"]["status"] == "ok"


def test_a_file_still_being_copied_waits_for_the_next_run(videos, tmp_path):
    write_numbered(videos / "done.mp4")
    content = write_numbered(tmp_path / "source.mkv", 80).read_bytes()
    finish = threading.Event()

    def copy():
        with (videos / "arriving.mkv").open("wb", buffering=0) as file:
            while not finish.wait(0.1):
                file.write(content[file.tell() :][:1])
            file.write(content[file.tell() :])

    copier = threading.Thread(target=copy)
    copier.start()
    time.sleep(0.3)
    try:
        assert "still being written" in decode(videos)["arriving.mkv"]["reason"]
    finally:
        finish.set()
        copier.join()
    assert decode(videos)["arriving.mkv"]["frames"] == 8


def test_a_file_replaced_after_the_scan_is_not_stored_under_its_old_hash(videos):
    original = write_numbered(videos / "a.mp4", 50).read_bytes()
    run_here(videos.parent, "scan")
    write_numbered(videos / "a.mp4", 90)
    with pytest.raises(TransientError, match=r"a\.mp4 changed"):
        run_here(videos.parent, "frames")
    (videos / "a.mp4").write_bytes(original)
    assert decode(videos)["a.mp4"]["frames"] == 5


def test_a_folder_with_nothing_readable_is_an_error(videos):
    with pytest.raises(MomentlabError, match="holds no videos"):
        decode(videos)
    (videos / "a.mp4").touch()
    with pytest.raises(MomentlabError, match="None of the videos could be read"):
        decode(videos)


@pytest.mark.skipif(not find_spec("decord"), reason="decord has no build for this machine")
def test_decord_agrees_with_pyav_and_hands_over_what_it_gets_wrong(videos, capfd):
    write_numbered(videos / "plain.mp4")
    write_numbered(videos / "hevc.mkv", codec="libx265")
    write_numbered(videos / "vp9.webm", codec="libvpx-vp9")
    write_numbered(videos / "varying.mp4", 44, times=[*np.arange(40) / 20, 2, 3, 4, 5])
    write_numbered(videos / "stream.ts")
    write_numbered(videos / "av1.mp4", codec="libsvtav1")
    write_numbered(videos / "trimmed.mp4", times=[*(np.arange(60) / 10 - 1.3)])
    write_numbered(
        videos / "turned.mov", prepare=lambda _, stream: stream.set_display_rotation(0, hflip=True)
    )
    write_numbered(videos / "hlg.mp4", prepare=tagged(color_trc=18, color_primaries=9, colorspace=9))
    by_pyav = decode(videos)
    Workspace(videos.parent).init(params={"frames.reader": "decord"})
    by_decord = decode(videos)

    readers = {name: row.pop("reader") for name, row in by_decord.items()}
    assert {name for name in readers if readers[name] == "decord"} == {
        "plain.mp4",
        "hevc.mkv",
        "vp9.webm",
        "varying.mp4",
    }
    assert by_decord == {
        name: {key: row[key] for key in row if key != "reader"} for name, row in by_pyav.items()
    }
    assert "trimmed.mp4 is read by PyAV, as it is trimmed by an edit list" in capfd.readouterr().err
