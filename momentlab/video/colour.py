"""Decoded frames as ordinary RGB pictures: BT.709 primaries and standard dynamic range.

swscale can map HDR itself, but takes seconds to set up. A lookup table on the scaled picture does not.
"""

from functools import cache

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from PIL import Image, ImageFilter

# Code points of ITU-T H.273. The first three serve for both primaries and matrices.
BT709 = 1
UNSPECIFIED = 2
BT2020 = 9
BT2020_CONSTANT_LUMINANCE = 10
DISPLAY_P3 = 12
PQ = 16
HLG = 18
SWSCALE_MATRICES = frozenset({0, BT709, UNSPECIFIED, 4, 5, 6, 7, BT2020})

# The x and y of red, green and blue.
CHROMATICITIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
D65 = (0.3127, 0.3290)

# Reference white, from ITU-R BT.2408.
HLG_WHITE_SIGNAL = 0.75
PQ_WHITE_NITS = 203
DISPLAY_GAMMA = 2.4  # ITU-R BT.1886.
KNEE = 0.7  # Light above this share of white is compressed, to leave room for highlights.
TABLE_SIDE = 52  # Every fifth of the 256 levels.


def to_rgb(frame: av.VideoFrame, width: int, height: int) -> Image.Image:
    frame.colorspace = _usable_matrix(frame)
    if not _needs_mapping(frame):
        return Image.fromarray(
            frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
        )
    # swscale's own rounding to 8 bits is biased, and the table would magnify that.
    deep = frame.to_ndarray(width=width, height=height, format="rgb48le", interpolation="AREA")
    picture = Image.fromarray(np.rint(deep / np.float32(257)).astype(np.uint8))
    primaries = frame.color_primaries if frame.color_primaries in CHROMATICITIES else BT2020
    return picture.filter(_lookup_table(frame.color_trc, primaries))


def has_plain_colours(tagged: av.VideoFrame | VideoCodecContext) -> bool:
    """Whether a reader that does no more than swscale would show the same colours."""
    return tagged.colorspace in SWSCALE_MATRICES and not _needs_mapping(tagged)


def _needs_mapping(tagged: av.VideoFrame | VideoCodecContext) -> bool:
    return tagged.color_trc in (PQ, HLG) or tagged.color_primaries == BT2020


def _usable_matrix(frame: av.VideoFrame) -> int:
    """swscale refuses the rare matrices, which are mostly wrong tags. The primaries suggest another."""
    if frame.colorspace in SWSCALE_MATRICES - {UNSPECIFIED}:
        return frame.colorspace
    if frame.colorspace == BT2020_CONSTANT_LUMINANCE or _needs_mapping(frame):
        return BT709 if frame.color_primaries == BT709 else BT2020
    if frame.colorspace != UNSPECIFIED and frame.color_primaries == BT709:
        return BT709
    return UNSPECIFIED


@cache
def _lookup_table(transfer: int, primaries: int) -> ImageFilter.Color3DLUT:
    levels = np.linspace(0, 1, TABLE_SIDE)
    if transfer == HLG:
        linear = _hlg_scene_light(levels) / _hlg_scene_light(np.array(HLG_WHITE_SIGNAL))
    elif transfer == PQ:
        linear = _pq_nits(levels) / PQ_WHITE_NITS
    else:
        linear = levels**DISPLAY_GAMMA
    blue, green, red = np.meshgrid(linear, linear, linear, indexing="ij")
    to_bt709 = np.linalg.solve(_rgb_to_xyz(BT709), _rgb_to_xyz(primaries))
    light = np.maximum(np.stack([red, green, blue], axis=-1) @ to_bt709.T, 0)
    light = _compress_highlights(light) if transfer in (PQ, HLG) else np.minimum(light, 1)
    # HLG holds the scene's light, which a camera would encode. The others hold the display's.
    signal = _bt709_signal(light) if transfer == HLG else light ** (1 / DISPLAY_GAMMA)
    return ImageFilter.Color3DLUT(TABLE_SIDE, signal.astype(np.float32))


def _hlg_scene_light(signal: np.ndarray) -> np.ndarray:
    """The inverse OETF of ITU-R BT.2100."""
    logarithmic = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, logarithmic)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    """The EOTF of ITU-R BT.2100."""
    power = signal ** (1 / 78.84375)
    ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _bt709_signal(light: np.ndarray) -> np.ndarray:
    return np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)


def _compress_highlights(light: np.ndarray) -> np.ndarray:
    """The largest channel sets the scale, which keeps the hue."""
    largest = np.maximum(light.max(axis=-1, keepdims=True), KNEE)
    excess = (largest - KNEE) / (1 - KNEE)
    compressed = KNEE + (1 - KNEE) * excess / (1 + excess)
    scale = compressed / largest
    # Pale highlights fade towards white as they are dimmed, or a bright sky would look tinted.
    whiteness = (1 - scale) * light.min(axis=-1, keepdims=True) / largest
    return (1 - whiteness) * light * scale + whiteness * compressed


def _rgb_to_xyz(primaries: int) -> np.ndarray:
    x, y = np.transpose([*CHROMATICITIES[primaries], D65])
    xyz = np.stack([x, y, 1 - x - y]) / y
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])
