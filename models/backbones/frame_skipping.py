"""Not embedding frames that have hardly changed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
from PIL import Image

from momentlab.models.backbones.lens import MAX_CHANGE, Lens, difference, grid_of
from momentlab.models.vectors import unit

# Shares of the picture that have changed since the last frame that was embedded.
STILL = 0.0002  # Up to this nothing has happened: it is half a cell of the grid.
SLIGHT = 0.03  # Up to this one frame may be left out, but never two, so a 2-second event is always seen.
MOST_LEFT_OUT = 15  # A slow or faint change passes for noise from frame to frame, and is caught here.


def embed_videos(
    videos: Iterable[Iterable[Image.Image]],
    embed: Callable[[Iterable[Image.Image]], Iterator[np.ndarray]],
    lens_size: tuple[int, int] | None,
    skip: bool,
) -> Iterator[np.ndarray]:
    """A vector for every picture. One stream through all the videos keeps every core busy."""
    gaps: deque[list[float]] = deque()

    def chosen() -> Iterator[Image.Image]:
        for pictures in videos:
            for picture, shares in _choose(pictures, lens_size, skip):
                gaps.append(shares)
                yield picture

    last = None
    for vector in embed(chosen()):
        yield from (unit((1 - share) * last + share * vector) for share in gaps.popleft())  # type: ignore[operator]
        yield vector
        last = vector


def _choose(
    pictures: Iterable[Image.Image], lens_size: tuple[int, int] | None, skip: bool
) -> Iterator[tuple[Image.Image, list[float]]]:
    """Each picture to embed, with its share in each of those that were left out before it."""
    lens = Lens()
    seen = None
    left_out: list[tuple[np.ndarray, float]] = []
    frames = ((picture, grid_of(picture)) for picture in pictures)
    for frame, following in pairwise(chain(frames, [None])):
        assert frame
        picture, grid = frame
        lens.watch(grid, following[1] if following else None)
        if skip and following and seen is not None and len(left_out) < MOST_LEFT_OUT:
            change = changed_share(seen, grid)
            if change <= STILL or (change < SLIGHT and not left_out):
                left_out.append((grid, change))
                continue
        shares = [(before + 1e-6) / (before + changed_share(own, grid) + 2e-6) for own, before in left_out]
        yield lens.magnify(picture, lens_size) if lens_size else picture, shares
        seen = grid
        left_out = []


def changed_share(before: np.ndarray, after: np.ndarray) -> float:
    # Unlike for the lens, what changes everywhere counts: a light is switched on.
    return float(difference(before, after, ignore_exposure=False).mean()) / MAX_CHANGE
