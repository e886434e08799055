"""Streams that change midway, as when recordings are joined with `cat`."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from clips import HEIGHT, WIDTH, number_of, numbered, tagged, write_clip, write_numbered
from decoded import decoded

from momentlab.video import clips

SECONDS = 3  # Of each recording.
MIDDLES = list(range(5, 90, 10))
OTHER_PID = {"mpegts_start_pid": "0x200"}


def recording(
    path: Path,
    first: int,
    codec: str = "libx264",
    rate: int = 10,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    sound: tuple[str, int, str] | None = ("aac", 48_000, "stereo"),
    muxing: dict[str, str] | None = None,
    **tags: Any,
) -> bytes:
    """Its numbers count tenths of a second from `first`. It beeps from 1 s to 1.5 s."""
    with av.open(path, "w", options=muxing) as container:
        video: Any = container.add_stream(codec, rate, {"g": "10"}, width=size[0], height=size[1])
        tagged(**tags)(container, video)
        audio: Any = sound and container.add_stream(sound[0], sound[1], layout=sound[2])
        for number in range(SECONDS * rate):
            frame = av.VideoFrame.from_ndarray(numbered(first + number * 10 // rate), "rgb24")
            frame.pts = number
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            times = np.arange(SECONDS * audio.cctx.rate) / audio.cctx.rate
            beep = np.sin(3000 * times) * ((times > 1) & (times < 1.5))
            samples = av.AudioFrame.from_ndarray(beep[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate = audio.cctx.rate
            samples.pts = 0
            container.mux([*audio.encode(samples), *audio.encode()])
    return path.read_bytes()


def joined(path: Path, both: dict[str, Any] | None = None, **middle: Any) -> Path:
    """Three recordings, of which the middle one differs."""
    both = both or {}
    parts = [recording(path, 0, **both), recording(path, 30, **both | middle), recording(path, 60, **both)]
    path.write_bytes(b"".join(parts))
    return path


def beeps(path: Path) -> list[float]:
    with av.open(path) as clip:
        sound = np.hstack([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    loud = np.flatnonzero(np.abs(sound) > 0.3) / 48_000
    return list(loud[np.diff(loud, prepend=-1) > 0.1])


@pytest.mark.parametrize(
    "middle",
    [
        {},
        {"size": (2 * WIDTH, 2 * HEIGHT)},
        {"pix_fmt": "yuv444p"},
        {"rate": 30},
        {"muxing": OTHER_PID},
        {"muxing": {"mpegts_service_id": "7", "mpegts_pmt_start_pid": "0x300"} | OTHER_PID},
        {"codec": "mpeg2video"},
        {"codec": "mpeg2video", "muxing": OTHER_PID},
        {"sound": ("aac", 22_050, "mono")},
        {"sound": ("mp2", 32_000, "mono")},
    ],
    ids=str,
)
@pytest.mark.parametrize("extension", ["ts", "m2ts"])
def test_joined_recordings_are_whole_in_frames_and_clips(tmp_path, extension, middle):
    path = joined(tmp_path / f"a.{extension}", **middle)
    result = decoded(path)
    assert result.notes["status"] == "ok"
    assert result.numbers in (pytest.approx(MIDDLES, abs=1), [*range(0, 90, 10)])  # Or the key frames.
    assert result.numbers == pytest.approx([10 * row["time_seconds"] for row in result.rows], abs=1)

    clips.write_clip(clips.Source(path, 9), 0.5, 8.5, tmp_path / "clip.mp4")
    assert decoded(tmp_path / "clip.mp4").numbers == pytest.approx(range(10, 90, 10), abs=1)
    if extension == "ts":  # FFmpeg cannot name AAC or MP2 in an M2TS file.
        assert beeps(tmp_path / "clip.mp4") == pytest.approx([0.5, 3.5, 6.5], abs=0.06)


def test_sound_that_begins_in_a_later_recording_is_in_the_clip(tmp_path):
    path = joined(tmp_path / "a.ts", {"sound": None}, sound=("aac", 48_000, "stereo"))
    clips.write_clip(clips.Source(path, 9), 0, 9, tmp_path / "clip.mp4")
    assert beeps(tmp_path / "clip.mp4") == pytest.approx([4], abs=0.06)
    clips.write_clip(clips.Source(path, 9), 0, 2, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as clip:
        assert not clip.streams.audio


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_new_shape_is_followed_and_letterboxed_in_clips(tmp_path, codec):
    path = joined(tmp_path / "a.ts", {"codec": codec}, sample_aspect_ratio=Fraction(2, 3))
    assert [picture.width for picture in decoded(path).pictures] == [WIDTH] * 3 + [128] * 3 + [WIDTH] * 3
    clips.write_clip(clips.Source(path, 9), 0, 9, tmp_path / "clip.mp4")
    narrow = decoded(tmp_path / "clip.mp4").pictures[4]
    assert max(narrow.getpixel((20, 80))) < 10
    assert number_of(narrow.crop((32, 0, 160, HEIGHT))) == pytest.approx(45, abs=1)


def test_new_colour_tags_are_followed(tmp_path):
    pictures = decoded(joined(tmp_path / "a.ts", color_primaries=9)).pictures
    assert [picture.getpixel((50, 80))[0] > 225 for picture in pictures] == [False] * 3 + [True] * 3 + [
        False
    ] * 3


def test_a_raw_stream_may_change_its_rate(tmp_path):
    path = joined(tmp_path / "a.h264", {"sound": None}, rate=30)
    assert decoded(path).numbers == pytest.approx(MIDDLES, abs=1)


def test_a_rotation_in_the_bitstream_holds_between_key_frames(tmp_path):
    upright = write_numbered(tmp_path / "upright.h264", 30).read_bytes()
    stored = write_clip(
        tmp_path / "turned.h264", (np.rot90(numbered(number), -1) for number in range(30, 50))
    )
    with av.open(stored) as container:
        stream = container.streams.video[0]
        mark = BitStreamFilterContext("h264_metadata=display_orientation=insert:rotate=90", stream)
        turned = [bytes(new) for packet in container.demux() if packet.size for new in mark.filter(packet)]
    (tmp_path / "a.h264").write_bytes(b"".join([upright, *turned]))
    assert decoded(tmp_path / "a.h264").numbers == MIDDLES[:5]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
@pytest.mark.parametrize("before_key", [4, 0], ids=["within a group", "up to a key frame"])
def test_lost_packets_are_still_damage(tmp_path, codec, before_key):
    path = tmp_path / "a.ts"
    content = recording(path, 0, codec, sound=None)
    with av.open(path) as container:
        packets = list(container.demux())
    end = [number for number, packet in enumerate(packets) if packet.is_keyframe][2] - before_key
    path.write_bytes(content[: packets[end - 2].pos] + content[packets[end].pos :])
    assert decoded(path).notes["status"] == "partial"
