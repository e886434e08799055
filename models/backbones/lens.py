"""A lens that magnifies the part of each picture that moves, and squeezes the rest into the margins.

An image-text model sees 224 pixels a side, of which the action often fills few. A crop would give
it more, but would hide everything else from search. This costs no second pass and hides nothing.
"""

from itertools import product

import numpy as np
from PIL import Image

GRID = 48
NOISE = 12  # A change of colour, out of 255, that is smaller than this is noise.
MAX_CHANGE = 40  # One that is larger than this is no more telling.
MEMORY = 0.25  # How much of the earlier movement still counts, which steadies the lens.
TRIMMED = 0.1  # The share of the movement left outside on each side, before the margin is added.
MARGIN = 1.2
SMALLEST = 0.5  # The lens covers at least this much of the shorter side.
SQUEEZE = 0.25  # The scale outside the lens, against the scale inside.

Box = tuple[tuple[float, float], tuple[float, float]]  # Left and right; top and bottom.


class Lens:
    """Follows the movement in one video."""

    def __init__(self) -> None:
        self._movement = np.zeros((GRID, GRID), np.float32)
        self._behind = np.zeros((GRID, GRID), np.float32)  # The change that led to the picture watched.

    def watch(self, grid: np.ndarray, following: np.ndarray | None) -> None:
        ahead = np.zeros_like(self._behind) if following is None else difference(grid, following)
        if (self._behind + ahead).sum() > MAX_CHANGE:
            self._movement = MEMORY * self._movement + self._behind + ahead
        self._behind = ahead

    def magnify(self, picture: Image.Image, size: tuple[int, int]) -> Image.Image:
        """The picture last watched, at `size`. Until something moves it is passed on as it is."""
        if not self._movement.any():
            return picture
        return _warp(picture, _around(self._movement, picture.size), size)


def grid_of(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((GRID, GRID), Image.Resampling.BOX), np.float32)


def difference(before: np.ndarray, after: np.ndarray, ignore_exposure: bool = True) -> np.ndarray:
    change = np.abs(after - before)
    if ignore_exposure:  # Taking off the median leaves out what changed everywhere.
        change = np.abs(change - np.median(change, axis=(0, 1)))
    return (change.max(axis=2) - NOISE).clip(0, MAX_CHANGE)


def _around(movement: np.ndarray, size: tuple[int, int]) -> Box:
    """A square about the movement, in pixels, as far as the picture has room for one."""
    width, height = size
    across = _extent(movement, 0, width)
    down = _extent(movement, 1, height)
    side = max(SMALLEST * min(size), MARGIN * np.ptp(across), MARGIN * np.ptp(down))
    return _place(side, across.mean(), width), _place(side, down.mean(), height)


def _extent(movement: np.ndarray, axis: int, pixels: int) -> np.ndarray:
    """The two pixels between which most of the movement lies, once it is summed over `axis`."""
    share = np.cumsum(movement.sum(axis)) / movement.sum()
    first, last = np.searchsorted(share, [TRIMMED, 1 - TRIMMED])
    return np.array([first, last + 1]) * pixels / GRID


def _place(side: float, centre: float, pixels: int) -> tuple[float, float]:
    low = max(0, min(centre - side / 2, pixels - side))
    return low, min(low + side, pixels)


def _warp(picture: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
    """Resizes the box and each of the eight tiles around it to a scale of its own."""
    columns = _bands(box[0], picture.width, size[0])
    rows = _bands(box[1], picture.height, size[1])
    warped = Image.new("RGB", size)
    for (left, right, x0, x1), (top, bottom, y0, y1) in product(columns, rows):
        tile = picture.resize((x1 - x0, y1 - y0), Image.Resampling.BILINEAR, (left, top, right, bottom))
        warped.paste(tile, (x0, y0))
    return warped


def _bands(
    lens: tuple[float, float], source_pixels: int, target_pixels: int
) -> list[tuple[float, float, int, int]]:
    """Along one axis: the ends in the source, and in the target, of the lens and the margin on each side."""
    source = np.array([0, *lens, source_pixels])
    squeezed = np.r_[0, np.cumsum(np.diff(source) * [SQUEEZE, 1, SQUEEZE])]
    target = np.round(squeezed / squeezed[-1] * target_pixels).astype(int).tolist()
    return [
        (source[i], source[i + 1], target[i], target[i + 1]) for i in range(3) if target[i] < target[i + 1]
    ]
