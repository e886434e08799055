"""Decoding only what the samples need gives the pictures that decoding everything would."""

from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import av
import numpy as np
import pytest
from clips import HEIGHT, WIDTH, numbered, tagged, write_clip, write_numbered
from decoded import decoded
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from momentlab.video import coded, sparse
from momentlab.video.opening import DistrustError
from momentlab.video.reader import CodedFrame, open_video
from momentlab.video.sampling import sample

ENCODINGS = {
    "closed groups": ("libx264", "mp4", {"x264-params": "scenecut=0"}),
    "open groups": ("libx264", "mkv", {"x264-params": "scenecut=0:open-gop=1:b-adapt=0", "bf": "3"}),
    "interlaced": ("libx264", "ts", {"x264-params": "scenecut=0:tff=1"}),
    "open hevc": ("libx265", "mov", {"x265-params": "log-level=none:scenecut=0:open-gop=1"}),
    "vp9": ("libvpx-vp9", "webm", {}),
    "av1": ("libsvtav1", "mp4", {}),
    "mpeg-2": ("mpeg2video", "ts", {"bf": "2", "sc_threshold": "1000000000"}),
}


def write_keyed(path, frames_between_keys, frames=180, **options):
    encoding = {"g": str(frames_between_keys), "x264-params": "scenecut=0"}
    return write_numbered(path, frames, rate=30, encoding=encoding, **options)


def sampled(path, per_second=1, threads=2):
    """Each sample's time and pixels."""
    with open_video(path, 480) as video:
        samples = sample(video.coded_frames(), per_second)
        with closing(sparse.decode_samples(video, samples, Image.Image.tobytes, threads)) as pictures:
            return [(taken.frame.start_seconds, pixels) for taken, pixels in pictures]


def every_frame(path):
    with open_video(path, 480) as video:
        return {frame.start_seconds: frame.picture().tobytes() for frame in video.frames()}


@pytest.mark.parametrize("frames_between_keys", [14, 100])
@pytest.mark.parametrize("name", ENCODINGS)
def test_every_picture_is_exactly_that_of_its_time(tmp_path, name, frames_between_keys):
    codec, extension, encoding = ENCODINGS[name]
    encoding = encoding | {"g": str(frames_between_keys)}
    path = write_numbered(tmp_path / f"a.{extension}", 150, codec=codec, rate=30, encoding=encoding)
    truth = every_frame(path)
    for per_second in (0.3, 1, 7, 30):
        found = sampled(path, per_second)
        assert len(found) == pytest.approx(5 * per_second, abs=0.5)
        assert [seconds for seconds, pixels in found if pixels != truth[seconds]] == []


@pytest.mark.parametrize(
    ("frames_between_keys", "numbers", "ends", "most_decoded"),
    [
        (30, [0, 30, 60, 90, 120, 150], [0.5, 1.5, 2.5, 3.5, 4.5, 6], 6),
        (10, [10, 40, 70, 100, 130, 160], [0.9, 1.9, 2.9, 3.9, 4.9, 6], 6),
        (60, [0, 30, 60, 90, 120, 150], [0.5, 1.5, 2.5, 3.5, 4.5, 6], 3 * 33),
        (90, [15, 45, 75, 105, 135, 165], [1, 2, 3, 4, 5, 6], 2 * 78),
    ],
)
def test_frequent_key_frames_are_taken_with_their_true_times(
    tmp_path, monkeypatch, frames_between_keys, numbers, ends, most_decoded
):
    frames = []
    counted = lambda *asked, decode=sparse._frames: (frames.append(one) or one for one in decode(*asked))  # noqa: E731
    monkeypatch.setattr(sparse, "_frames", counted)
    found = decoded(write_keyed(tmp_path / "a.mp4", frames_between_keys))
    assert found.numbers == numbers
    assert [row["time_seconds"] for row in found.rows] == pytest.approx(np.divide(numbers, 30), abs=1e-5)
    assert [row["end_seconds"] for row in found.rows] == pytest.approx(ends)
    assert (found.notes["status"], found.notes["reader"]) == ("ok", "pyav")
    assert 6 <= len(frames) <= most_decoded


@pytest.mark.parametrize(
    ("codec", "extension", "pixels"), [("mjpeg", "avi", "yuvj420p"), ("prores", "mov", "yuv422p10le")]
)
def test_where_every_frame_is_a_key_the_middle_one_is_taken(tmp_path, codec, extension, pixels):
    path = write_numbered(tmp_path / f"a.{extension}", 40, codec=codec, prepare=tagged(pix_fmt=pixels))
    assert [seconds for seconds, _ in sampled(path)] == [0.5, 1.5, 2.5, 3.5]


@pytest.mark.parametrize("frames_between_keys", [25, 30, 45, 60])
@pytest.mark.parametrize("first", [31, 59, 74])
def test_an_event_of_two_seconds_is_always_sampled(tmp_path, frames_between_keys, first):
    numbers = decoded(write_keyed(tmp_path / "a.mp4", frames_between_keys)).numbers
    assert any(first <= number < first + 60 for number in numbers)


def test_every_thread_turns_a_phones_video_upright_and_skips_what_an_edit_list_hides(tmp_path):
    stored = (np.rot90(numbered(number), -1) for number in range(73))
    path = write_clip(
        tmp_path / "a.mov",
        stored,
        times=[*(np.arange(73) / 10 - 1.3)],
        encoding={"g": "10", "x264-params": "scenecut=0"},
        prepare=lambda _, stream: stream.set_display_rotation(90),
    )
    found = decoded(path)
    assert found.numbers == [20, 30, 40, 50, 60, 70]
    assert {picture.size for picture in found.pictures} == {(WIDTH, HEIGHT)}
    assert sampled(path, threads=1) == sampled(path, threads=4)


@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_damage_to_a_frame_that_no_sample_needs_is_reported(tmp_path, filling):
    path = write_keyed(tmp_path / "a.mp4", 30)
    with av.open(path) as file:
        packet = [*file.demux()][50]
    content = bytearray(path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = filling * packet.size
    path.write_bytes(content)
    found = decoded(path)
    assert (found.notes["status"], found.numbers[-1]) == ("partial", 165)


def test_a_file_with_hardly_any_key_frames_is_decoded_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(coded, "MOST_GROUP_FRAMES", 50)
    path = write_keyed(tmp_path / "a.mp4", 999)
    with pytest.raises(DistrustError, match="too far apart"):
        sampled(path)
    assert decoded(path).numbers == [15, 45, 75, 105, 135, 165]


@given(
    st.lists(st.tuples(st.floats(0.01, 1.5), st.booleans()), min_size=1, max_size=40),
    st.sampled_from([0.2, 1, 3]),
)
def test_stretches_tile_the_video_and_frames_keep_to_their_own_steps(lengths_and_keys, per_second):
    edges = np.r_[0, np.cumsum([length for length, _ in lengths_and_keys])]
    frames = []
    key_seconds = 0
    for (start, end), (_, is_key) in zip(pairwise(edges), lengths_and_keys, strict=True):
        key_seconds = start if is_key else key_seconds
        frames.append(CodedFrame(start, end, SimpleNamespace(is_key=is_key), None, start - key_seconds, 0))
    samples = list(sample(frames, per_second))
    assert [taken.start_seconds for taken in samples] == [0, *(taken.end_seconds for taken in samples[:-1])]
    assert samples[-1].end_seconds == pytest.approx(edges[-1], abs=1e-6)
    assert len(samples) == pytest.approx(max(1, edges[-1] * per_second), abs=0.501)
    for step, taken in enumerate(samples):
        assert taken.start_seconds <= taken.frame.end_seconds + 1e-5
        assert taken.frame.start_seconds <= taken.end_seconds > taken.start_seconds
        assert taken.frame.start_seconds * per_second < step + 1
        assert taken.frame.end_seconds * per_second > step
