"""HDR and rare colour tags, in frames and in clips."""

from pathlib import Path

import av
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from clips import write_numbered
from decoded import decoded

from momentlab.video.clips import Source, plays_in_browsers, write_clip

BT709 = 1
PQ = 16
HLG = 18
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def signal(colour: tuple[int, ...], transfer: int, gain: float) -> np.ndarray:
    """An ordinary colour in BT.2020, by the conversions of ITU-R BT.2408 and BT.2087."""
    levels = np.array(colour) / 255
    if transfer == HLG:
        scene = np.where(levels < 0.081, levels / 4.5, ((levels + 0.099) / 1.099) ** (1 / 0.45))
        light = TO_BT2020 @ scene * 0.265 * gain
        logarithmic = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
        return np.where(light < 1 / 12, np.sqrt(3 * light), logarithmic)
    light = TO_BT2020 @ levels**2.4 * gain
    if transfer == PQ:
        power = (light * 203 / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return light ** (1 / 2.4)


def write_wide(path: Path, colour: tuple[int, ...], transfer: int, gain=1.0, pix_fmt="yuv420p10le") -> Path:
    pixels = np.full((64, 64, 3), np.round(signal(colour, transfer, gain) * 65535), np.uint16)
    frame = av.VideoFrame.from_ndarray(pixels, "rgb48le")
    frame = frame.reformat(format=pix_fmt, dst_colorspace="BT2020", dst_color_range="MPEG")
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 1, {"crf": "4"}, width=64, height=64, pix_fmt=pix_fmt)
        stream.cctx.colorspace = stream.cctx.color_primaries = 9
        stream.cctx.color_trc = transfer
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize("transfer", [HLG, PQ, BT709])
@pytest.mark.parametrize("colour", [(208, 24, 24), (40, 160, 60), (128, 128, 128)])
def test_hdr_and_wide_colours_come_back(tmp_path, transfer, colour):
    path = write_wide(tmp_path / "a.mp4", colour, transfer)
    assert decoded(path).pictures[0].getpixel((9, 9)) == pytest.approx(colour, abs=10)
    write_clip(Source(path, 1), 0, 1, tmp_path / "clip.mp4")
    assert decoded(tmp_path / "clip.mp4").pictures[0].getpixel((9, 9)) == pytest.approx(colour, abs=12)
    assert plays_in_browsers(tmp_path / "clip.mp4")


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_highlights_stay_apart(tmp_path, transfer):
    paths = [write_wide(tmp_path / f"{gain}.mp4", (255, 255, 255), transfer, gain) for gain in (1, 1.5, 3.5)]
    white, brighter, brightest = (decoded(path).pictures[0].getpixel((9, 9))[1] for path in paths)
    assert 230 <= white < brighter < brightest


def test_browsers_are_not_given_hdr_even_in_eight_bits(tmp_path):
    assert not plays_in_browsers(write_wide(tmp_path / "a.mp4", (208, 24, 24), HLG, pix_fmt="yuv420p"))


@pytest.mark.parametrize("matrix", [3, 8, *range(10, 18), 99])
def test_a_rare_matrix_tag_gives_sensible_colours(tmp_path, matrix):
    with av.open(write_numbered(tmp_path / "a.ts", 20)) as plain, av.open(tmp_path / "b.ts", "w") as retagged:
        stream = retagged.add_stream_from_template(plain.streams.video[0])
        retag = BitStreamFilterContext(f"h264_metadata=matrix_coefficients={matrix}", plain.streams.video[0])
        for packet in plain.demux():
            for changed in retag.filter(packet if packet.size else None):
                changed.stream = stream
                retagged.mux(changed)
    result = decoded(tmp_path / "b.ts")
    assert result.notes["status"] == "ok"
    assert result.pictures[0].getpixel((50, 80)) == pytest.approx((200, 30, 30), abs=15)
