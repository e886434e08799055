import av
import numpy as np
import pytest
from clips import number_of, write_numbered
from driving import search
from PIL import Image

from momentlab import MomentlabError, Workspace
from momentlab.video.clips import Source, plays_in_browsers, write_clip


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
