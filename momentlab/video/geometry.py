"""The size and the way up at which a frame is displayed."""

import struct
from dataclasses import dataclass
from fractions import Fraction

import av
from PIL import Image

from momentlab import limits
from momentlab.video.opening import UnreadableError

# Keyed by the signs of a, b, c and d in the display matrix.
TRANSPOSES = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
QUARTER_TURNS = {transpose for signs, transpose in TRANSPOSES.items() if signs[0] == 0}


@dataclass(frozen=True)
class Geometry:
    sample_aspect_ratio: Fraction = Fraction(1)
    transpose: Image.Transpose | None = None


class GeometryTracker:
    """Follows one track's geometry. Give it every frame as soon as it is decoded."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._current = Geometry()
        self._first_coded_ratio: Fraction | None = None

    def follow(self, frame: av.VideoFrame, decoder: av.VideoCodecContext) -> Geometry:
        # The decoder runs ahead of the frames that it returns, but a new ratio begins at a key frame.
        begins_sequence = frame.key_frame or self._first_coded_ratio is None
        ratio = self._ratio(decoder) if begins_sequence else self._current.sample_aspect_ratio
        # An orientation in the bitstream is sent once, and holds until the next key frame.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is not None:
            self._current = Geometry(ratio, _transpose(bytes(matrix)))
        elif begins_sequence:
            self._current = Geometry(ratio)
        return self._current

    def _ratio(self, decoder: av.VideoCodecContext) -> Fraction:
        """The container's word counts for more than the codec's, until the codec changes its own."""
        coded = as_fraction(decoder.sample_aspect_ratio) or Fraction(1)
        self._first_coded_ratio = self._first_coded_ratio or coded
        if coded == self._first_coded_ratio:
            return as_fraction(self._stream.sample_aspect_ratio) or Fraction(1)
        return coded


def fit(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    scale = min(1, long_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def as_fraction(ratio: av.AVRational) -> Fraction:
    """Zero for one that is not set."""
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(0)


def check_size(width: int, height: int) -> None:
    if width * height > limits.PICTURE_PIXELS:
        raise UnreadableError(f"{width}x{height} is past the limit of {limits.PICTURE_PIXELS:,} pixels")


def _transpose(matrix: bytes) -> Image.Transpose | None:
    """How to make the frame upright. `frame.rotation` would miss a front camera's mirroring."""
    a, b, _, c, d = struct.unpack("5i", matrix[:20])
    largest = max(map(abs, (a, b, c, d))) or 1
    return TRANSPOSES.get((round(a / largest), round(b / largest), round(c / largest), round(d / largest)))
