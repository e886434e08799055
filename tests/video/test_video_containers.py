"""Which files are videos, which of their tracks is read, and how far their headers are believed."""

import struct

import av
import numpy as np
import pytest
from clips import HEIGHT, WIDTH, numbered, tagged, write_numbered
from decoded import decoded
from PIL import Image

from momentlab.video.clips import plays_in_browsers
from momentlab.video.containers import VIDEO_DEMUXERS, VIDEO_EXTENSIONS


@pytest.mark.parametrize(
    ("name", "muxer", "codec", "pix_fmt"),
    [
        ("100%d [1]?.gif", "gif", "gif", "rgb8"),
        ("a.apng", "apng", "apng", "rgb24"),
        ("a.mjpeg", "mjpeg", "mjpeg", "yuvj420p"),
        ("a.mjpg", "mpjpeg", "mjpeg", "yuvj420p"),
        ("a.264", "h264", "libx264", "yuv420p"),
        ("a.265", "hevc", "libx265", "yuv420p"),
        ("a.drc", "dirac", "vc2", "yuv420p"),
        ("a.m1v", "mpeg1video", "mpeg1video", "yuv420p"),
        ("a.mod", "vob", "mpeg2video", "yuv420p"),
        ("a.wtv", "wtv", "mpeg2video", "yuv420p"),
        ("a.swf", "swf", "flv", "yuv420p"),
        ("a.insv", "mp4", "libx264", "yuv420p"),
    ],
)
def test_short_videos_in_rarer_containers_get_four_frames(tmp_path, name, muxer, codec, pix_fmt):
    path = write_numbered(
        tmp_path / name, 50, codec=codec, rate=25, format=muxer, prepare=tagged(pix_fmt=pix_fmt)
    )
    result = decoded(path)
    assert path.suffix in VIDEO_EXTENSIONS
    assert result.notes["status"] == "ok"
    has_frequent_keys = muxer == "mp4"
    assert result.numbers == ([0, 12, 25, 37] if has_frequent_keys else pytest.approx([6, 18, 31, 43], abs=1))


def test_nothing_that_opens_other_files_or_draws_text_is_allowed():
    assert not VIDEO_DEMUXERS & {"bin", "concat", "dash", "hls", "image2", "imf", "mlv", "sdp", "tty"}


@pytest.mark.parametrize("kind", ["GIF", "PNG", "JPEG", "AVIF", "WEBP"])
@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.mjpeg"])
def test_a_still_is_refused_whatever_its_name(tmp_path, kind, name):
    Image.fromarray(numbered(1)).save(tmp_path / name, kind)
    assert "still picture" in decoded(tmp_path / name).notes["reason"]


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
@pytest.mark.parametrize("stills", [[0], [0, 1, 2], [0] * 60])
@pytest.mark.parametrize("default", ["still", "moving"])
def test_a_moving_track_wins_over_a_larger_still(tmp_path, extension, stills, default):
    path = tmp_path / f"a.{extension}"
    with av.open(path, "w") as container:
        still = container.add_stream("libx264", 10, width=2 * WIDTH, height=2 * HEIGHT)
        moving = container.add_stream("libx264", 10, width=WIDTH, height=HEIGHT)
        (still if default == "still" else moving).disposition = av.stream.Disposition.default.value
        for stream, numbers in ((still, stills), (moving, range(60))):
            for number in numbers:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(number), "rgb24")))
            container.mux(stream.encode())
    assert decoded(path).numbers == [5, 15, 25, 35, 45, 55]
    assert not plays_in_browsers(path)


@pytest.mark.parametrize(("frames", "count"), [(120, 12), (30, 4)])
def test_a_header_that_claims_a_thirtieth_does_not_raise_the_rate(tmp_path, frames, count):
    path = write_numbered(tmp_path / "a.mp4", frames)
    content = bytearray(path.read_bytes())
    for box in (b"mvhd", b"mdhd"):
        position = content.rindex(box) + 20
        [duration] = struct.unpack_from(">I", content, position)
        struct.pack_into(">I", content, position, duration // 30)
    path.write_bytes(content)
    with av.open(path) as container:
        assert container.duration < av.time_base
    assert decoded(path).numbers == pytest.approx((np.arange(count) + 0.5) * frames / count, abs=1)
