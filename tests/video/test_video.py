"""The right picture at the right time, for videos as people have them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from clips import HEIGHT, WIDTH, number_of, numbered, write_clip, write_numbered, write_sound
from hypothesis import given
from hypothesis import strategies as st

from momentlab import limits
from momentlab.video.opening import UnreadableError
from momentlab.video.reader import DecodedFrame, open_video
from momentlab.video.sampling import sample

MIDDLES = [5, 15, 25, 35, 45, 55]  # At ten frames a second, what is on screen at 0.5 s, 1.5 s and so on.


def read(path, long_side=480):
    with open_video(path, long_side) as video:
        samples = list(sample(video.frames(), 1))
        return [taken.frame.picture() for taken in samples], samples[-1].end_seconds, video.problem


def assert_reads(path, numbers=MIDDLES, seconds=6):
    pictures, duration, problem = read(path)
    assert ([number_of(picture) for picture in pictures], problem) == (numbers, None)
    assert duration == pytest.approx(seconds, abs=0.11)
    assert pictures[0].getpixel((50, 80)) == pytest.approx((200, 30, 30), abs=12)


@pytest.mark.parametrize(
    ("extension", "codec"),
    [
        *((extension, "libx264") for extension in ("mp4", "mov", "mkv", "avi", "ts", "m2ts", "flv")),
        *((extension, "libx265") for extension in ("mp4", "mkv", "ts")),
        *((extension, codec) for extension in ("webm", "mp4") for codec in ("libvpx-vp9", "libsvtav1")),
        ("avi", "mpeg4"),
        ("wmv", "wmv2"),
    ],
)
def test_containers_and_codecs(tmp_path, extension, codec):
    assert_reads(write_numbered(tmp_path / f"clip.{extension}", codec=codec))


@pytest.mark.parametrize("extension", ["mp4", "mkv", "ts"])
def test_variable_frame_rate(tmp_path, extension):
    times = [*np.arange(40) / 20, *(2 + np.arange(4)), *(5.1 + np.arange(9) / 10)]
    assert_reads(
        write_numbered(tmp_path / f"clip.{extension}", len(times), times=times), [10, 30, 40, 41, 42, 48]
    )


@pytest.mark.parametrize("extension", ["mp4", "mkv", "ts"])
def test_clock_that_starts_late(tmp_path, extension):
    assert_reads(write_numbered(tmp_path / f"clip.{extension}", times=[*(100 + np.arange(60) / 10)]))


def test_edit_list_hides_the_frames_before_it(tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", 73, times=[*(np.arange(73) / 10 - 1.3)])
    assert_reads(path, [13 + number for number in MIDDLES])


def test_joined_broadcast_recordings_play_on(tmp_path):
    first = write_numbered(tmp_path / "first.ts", 30, times=[*(500 + np.arange(30) / 10)])
    second = write_clip(tmp_path / "second.ts", map(numbered, range(30, 60)))
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert [number_of(picture) for picture in read(tmp_path / "joined.ts")[0]] == MIDDLES


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_phone_videos_come_upright(tmp_path, quarters, mirrored):
    stored = (np.rot90(numbered(number)[:, :: -1 if mirrored else 1], -quarters) for number in range(60))
    path = write_clip(
        tmp_path / "clip.mov",
        stored,
        prepare=lambda _, stream: stream.set_display_rotation(90 * quarters, hflip=mirrored),
    )
    assert_reads(path)


def test_wide_pixels_are_made_square_and_large_pictures_small(tmp_path):
    def stretch(_, stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)

    [picture, *_], _, _ = read(write_numbered(tmp_path / "clip.mp4", prepare=stretch), long_side=WIDTH)
    assert (picture.size, number_of(picture)) == ((WIDTH, HEIGHT // 2), 5)


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_sound_that_comes_first_and_outlasts_the_picture(tmp_path, extension):
    pictures, duration, problem = read(write_numbered(tmp_path / f"clip.{extension}", sound_seconds=9))
    assert [number_of(picture) for picture in pictures] == pytest.approx(
        MIDDLES, abs=2
    )  # The sound's lead-in.
    assert (duration, problem) == (pytest.approx(6, abs=0.2), None)


def test_the_main_of_two_video_tracks_is_read(tmp_path):
    with av.open(tmp_path / "clip.mkv", "w") as container:
        preview = container.add_stream("libx264", 10, width=32, height=32)
        main = container.add_stream("libx264", 10, width=WIDTH, height=HEIGHT)
        for number in range(60):
            for stream, shown in ((preview, 0), (main, number)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(shown), "rgb24")))
        container.mux([*preview.encode(), *main.encode()])
    assert_reads(tmp_path / "clip.mkv")


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"options": {"movflags": "faststart"}}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_truncated_file_gives_its_start_and_says_so(tmp_path, name, options):
    path = write_numbered(tmp_path / name, 900, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    pictures, duration, problem = read(path)
    assert [number_of(picture) for picture in pictures[:6]] == MIDDLES
    assert duration < 70
    assert "cut short" in problem


def test_damage_in_the_middle_is_reported(tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", 300)
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 1500] = b"\xff" * 1500
    path.write_bytes(content)
    pictures, _, problem = read(path)
    assert "damaged" in problem
    assert number_of(pictures[-1]) == 295


def test_unreadable_files_get_plain_reasons(tmp_path):
    whole = write_numbered(tmp_path / "whole.mp4").read_bytes()
    with av.open(tmp_path / "sound.mp4", "w") as container:
        write_sound(container, container.add_stream("aac", 8000, layout="mono"), 2)
    contents = {"empty.mp4": b"", "text.mp4": b"not a video\n" * 99, "no-index.mp4": whole[: len(whole) // 2]}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    reasons = {
        "empty.mp4": "empty",
        "text.mp4": "not a video",
        "no-index.mp4": "incomplete",
        "sound.mp4": "no picture",
    }
    for name, reason in reasons.items():
        with pytest.raises(UnreadableError, match=reason):
            read(tmp_path / name)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile secret.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:6,\nsecret.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_posing_as_a_video_opens_nothing_else(tmp_path, playlist):
    write_numbered(tmp_path / "secret.ts")
    (tmp_path / "holiday.mp4").write_text(playlist)
    with pytest.raises(UnreadableError, match="not a video"):
        read(tmp_path / "holiday.mp4")


def test_videos_past_the_limits_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UnreadableError, match="48 hours"):
        read(write_numbered(tmp_path / "long.mkv", 2, times=[0, 49 * 3600]))
    monkeypatch.setattr(limits, "PICTURE_PIXELS", WIDTH * HEIGHT - 1)
    with pytest.raises(UnreadableError, match=f"{WIDTH}x{HEIGHT} is past the limit"):
        read(write_numbered(tmp_path / "large.mp4"))


@given(st.lists(st.floats(0.01, 5), min_size=1, max_size=30), st.sampled_from([0.2, 1, 3]))
def test_samples_tile_the_video_and_each_was_on_screen_in_its_stretch(lengths, per_second):
    edges = np.r_[0, np.cumsum(lengths)]
    samples = list(sample(map(DecodedFrame, edges[:-1], edges[1:], lengths, strict=False), per_second))
    assert [taken.start_seconds for taken in samples] == [0, *(taken.end_seconds for taken in samples[:-1])]
    assert samples[-1].end_seconds == pytest.approx(edges[-1], abs=1e-6)
    for taken in samples:
        assert taken.frame.start_seconds < taken.end_seconds
        assert taken.frame.end_seconds > taken.start_seconds
