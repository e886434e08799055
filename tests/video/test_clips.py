from fractions import Fraction

import av
import numpy as np
import pytest
from clips import number_of, numbered, write_numbered
from clips import write_clip as write_video
from driving import search
from PIL import Image

from momentlab import MomentlabError, Workspace
from momentlab.video.clips import Source, plays_in_browsers, write_clip, write_reel
from momentlab.video.cuts import Cut
from momentlab.video.footage import read_footage


@pytest.mark.parametrize(
    ("name", "codec", "plays"),
    [("a.mp4", "libx264", True), ("a.mkv", "libx264", False), ("a.ts", "libx264", False),
     ("a.avi", "mpeg4", False), ("hevc.mp4", "libx265", False), ("a.webm", "libvpx-vp9", True)],
)  # fmt: skip
@pytest.mark.parametrize("first", [13, 187])
def test_a_clip_has_exactly_its_frames(tmp_path, name, codec, plays, first):
    path = write_numbered(tmp_path / name, 250, codec=codec)
    write_clip(Source(path, 25), first / 10, first / 10 + 1.5, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as clip:
        assert [number_of(frame.to_image()) for frame in clip.decode(video=0)] == [*range(first, first + 15)]
        assert clip.duration / av.time_base == pytest.approx(1.5, abs=0.01)
    assert (plays_in_browsers(path), plays_in_browsers(tmp_path / "clip.mp4")) == (plays, True)


@pytest.mark.parametrize("start", [2.0, 16.0])
def test_a_clip_keeps_its_sound_in_time(tmp_path, start):
    samples = np.zeros((1, 8000 * 20), np.float32)
    samples[0, int(8000 * (start + 0.5)) :][:2000] = np.sin(np.arange(2000))
    path = write_numbered(tmp_path / "a.mp4", 200, sound_seconds=20, samples=samples)
    write_clip(Source(path, 20), start, start + 2, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as clip:
        sound = np.hstack([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    assert np.flatnonzero(np.abs(sound) > 0.3)[[0, -1]] / 48000 == pytest.approx([0.5, 0.75], abs=0.02)
    assert len(sound) / 48000 == pytest.approx(2, abs=0.03)


def test_a_reel_joins_unlike_videos_and_keeps_their_sound_in_time(tmp_path):
    samples = np.zeros((1, 8000 * 2), np.float32)
    samples[0, 12000:14000] = np.sin(np.arange(2000))
    loud = write_numbered(
        tmp_path / "loud.mp4", 30, sound_seconds=2, samples=samples
    )  # Its sound ends early.
    large = (numbered(number).repeat(2, 0).repeat(2, 1) for number in range(60))
    silent = write_video(tmp_path / "silent.mp4", large, rate=Fraction(30000, 1001))
    upright = write_numbered(
        tmp_path / "upright.mov", 30, prepare=lambda _, one: one.set_display_rotation(90)
    )
    parts = [(silent, 1.001, 2.002), (loud, 1, 3), (upright, 0.5, 1), (loud, 1.3, 2)]
    write_reel(
        [Cut(read_footage(path, 3), start, end, ()) for path, start, end in parts], tmp_path / "reel.mp4"
    )

    with av.open(tmp_path / "reel.mp4") as reel:
        times, pictures = zip(
            *((frame.time, frame.to_image()) for frame in reel.decode(video=0)), strict=True
        )
    with av.open(tmp_path / "reel.mp4") as reel:
        sound = np.hstack([frame.to_ndarray()[0] for frame in reel.decode(audio=0)])
    assert {picture.size for picture in pictures} == {(192, 96)}
    turned_back = [picture.crop((72, 0, 120, 96)).rotate(-90, expand=True) for picture in pictures[50:55]]
    numbers = list(map(number_of, [*pictures[:50], *turned_back, *pictures[55:]]))
    assert numbers == [*range(30, 60), *range(10, 30), *range(5, 10), *range(13, 20)]
    assert np.asarray(pictures[50])[:, :64].max() < 10
    assert [times[frame] for frame in (0, 30, 50, 55)] == pytest.approx([0, 1.001, 3.001, 3.501], abs=1e-3)
    loud_seconds = np.flatnonzero(np.abs(sound) > 0.3) / 48000
    for beep, start in [(loud_seconds[loud_seconds < 3], 1.501), (loud_seconds[loud_seconds > 3], 3.701)]:
        assert beep[[0, -1]] == pytest.approx([start, start + 0.25], abs=0.02)
    assert len(sound) / 48000 == pytest.approx(4.201, abs=0.03)
    assert plays_in_browsers(tmp_path / "reel.mp4")


def test_search_cuts_clips_and_a_sheet_and_shows_itself_in_a_notebook(workspace):
    found = search(workspace, "a dog", "--closest", "--top", "2", "--clips", "cuts", "--sheet", "sheet.png")
    for moment, path in zip(found, sorted((workspace / "cuts").iterdir()), strict=True):
        with av.open(path) as clip:
            numbers = [number_of(frame.to_image()) for frame in clip.decode(video=0)]
        assert numbers == [*range(round(5 * moment["start_seconds"]), round(5 * moment["end_seconds"]))]
    assert Image.open(workspace / "sheet.png").height == 2 * 196 + 8

    moments = Workspace(workspace).search("a dog", closest=True, top=2)
    assert moments._repr_html_().count("<img") == 10
    (workspace / "videos" / moments[0].video).write_bytes(b"another file")
    with pytest.raises(MomentlabError, match="moved or changed"):
        moments.save_clips(workspace / "more")
