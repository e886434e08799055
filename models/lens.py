"""A lens that magnifies the part of each picture that moves, and squeezes the rest into the margins.

An image-text model sees 224 pixels a side, of which the action often fills few. A crop would give
it more, but would hide everything else from search. This costs no second pass and hides nothing.
"""

from itertools import product

import numpy as np
from PIL import Image

GRID = 48
NOISE, ENOUGH = 12, 40  # Changes of colour, out of 255: below one is noise, above the other no more telling.
MEMORY = 0.25  # How much of the earlier movement still counts, which steadies the lens.
TRIMMED = 0.1  # The share of the movement left outside on each side, before the margin is added.
MARGIN = 1.2
SMALLEST = 0.5  # The lens covers at least this much of the shorter side.
SQUEEZE = 0.25  # The scale outside the lens, against the scale inside.

Box = tuple[tuple[float, float], tuple[float, float]]  # Left and right; top and bottom.


class Lens:
    """Follows the movement in one video."""

    def __init__(self) -> None:
        self._movement = self._behind = np.zeros((GRID, GRID), np.float32)

    def watch(self, grid: np.ndarray, following: np.ndarray | None) -> None:
        ahead = np.zeros_like(self._behind) if following is None else difference(grid, following)
        if (self._behind + ahead).sum() > ENOUGH:
            self._movement = MEMORY * self._movement + self._behind + ahead
        self._behind = ahead

    def magnify(self, picture: Image.Image, size: tuple[int, int]) -> Image.Image:
        """The picture last watched, at `size`. Until something moves it is passed on as it is."""
        return (
            _warp(picture, _around(self._movement, picture.size), size) if self._movement.any() else picture
        )


def grid_of(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((GRID, GRID), Image.Resampling.BOX), np.float32)


def difference(before: np.ndarray, after: np.ndarray, ignore_exposure: bool = True) -> np.ndarray:
    change = np.abs(after - before)
    if ignore_exposure:  # Taking off the median leaves out what changed everywhere.
        change = np.abs(change - np.median(change, axis=(0, 1)))
    return (change.max(axis=2) - NOISE).clip(0, ENOUGH)


def _around(movement: np.ndarray, size: tuple[int, int]) -> Box:
    """A square about the movement, as far as the picture has room for one."""
    extents = []
    for axis, full in enumerate(size):
        share = np.cumsum(movement.sum(axis)) / movement.sum()
        extents.append((np.searchsorted(share, [TRIMMED, 1 - TRIMMED]) + np.array([0, 1])) * full / GRID)
    side = max(SMALLEST * min(size), *(MARGIN * (high - low) for low, high in extents))
    lows = [
        max(0, min(extent.mean() - side / 2, full - side)) for extent, full in zip(extents, size, strict=True)
    ]
    return (lows[0], min(lows[0] + side, size[0])), (lows[1], min(lows[1] + side, size[1]))


def _warp(picture: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
    bands = []
    for (low, high), full, target in zip(box, picture.size, size, strict=True):
        source = np.array([0, low, high, full])
        shown = np.r_[0, np.cumsum(np.diff(source) * [SQUEEZE, 1, SQUEEZE])]
        cuts = np.round(shown / shown[-1] * target).astype(int).tolist()
        bands.append([(*source[i : i + 2], *cuts[i : i + 2]) for i in range(3) if cuts[i] < cuts[i + 1]])
    warped = Image.new("RGB", size)
    for (left, right, x0, x1), (top, bottom, y0, y1) in product(*bands):
        warped.paste(
            picture.resize((x1 - x0, y1 - y0), Image.Resampling.BILINEAR, (left, top, right, bottom)),
            (x0, y0),
        )
    return warped
