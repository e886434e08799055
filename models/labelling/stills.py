"""Where a video shows nothing, and where nothing in it moves. Neither holds an event worth cutting up."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL import Image

from momentlab.models.backbones.frame_skipping import STILL, changed_share
from momentlab.models.backbones.lens import GRID, NOISE, grid_of

SAME_VECTOR = 1e-3


@dataclass(frozen=True)
class StillRuns:
    """A video's steps, grouped into runs that show one picture. Where things move, each step is a run."""

    bounds: np.ndarray  # The first step of each run, and then the number of steps.
    is_blank: np.ndarray  # For each run.

    @classmethod
    def of_pictures(cls, pictures: Iterable[Image.Image]) -> "StillRuns":
        firsts: list[int] = []
        is_blank: list[bool] = []
        anchor = None
        steps = 0
        for picture in pictures:
            picture.draft("RGB", (GRID, GRID))  # A JPEG decodes far faster at a fraction of its size.
            grid = grid_of(picture)
            blank = bool(np.abs(grid - np.median(grid, axis=(0, 1))).max() <= NOISE)
            if anchor is None or blank != is_blank[-1] or changed_share(anchor, grid) > STILL:
                anchor = grid
                firsts.append(steps)
                is_blank.append(blank)
            steps += 1
        return cls(np.array([*firsts, steps]), np.array(is_blank))

    @classmethod
    def of_vectors(cls, vectors: np.ndarray) -> "StillRuns":
        """For features that came without their videos. Extractors fill gaps with zeros."""
        moves = np.linalg.norm(np.diff(vectors, axis=0), axis=1) > SAME_VECTOR
        bounds = np.flatnonzero(np.r_[True, moves, True])
        return cls(bounds, np.count_nonzero(vectors[bounds[:-1]], axis=1) == 0)

    @property
    def blank_steps(self) -> np.ndarray:
        return np.repeat(self.is_blank, np.diff(self.bounds))

    def stretches(self, long_still_steps: float) -> Iterator[tuple[int, int]]:
        """The first step and the stop of what lies between blanks. A long still is a stretch of its own."""
        stands_alone = self.is_blank | (np.diff(self.bounds) > long_still_steps)
        is_border = np.r_[True, stands_alone[:-1] | stands_alone[1:], True]
        for first_run, stop_run in pairwise(np.flatnonzero(is_border)):
            if not self.is_blank[first_run]:
                yield int(self.bounds[first_run]), int(self.bounds[stop_run])

    def is_one_still(self, first: int, stop: int) -> bool:
        return np.ptp(np.searchsorted(self.bounds, [first, stop])) == 1

    def nearest_bounds(self, steps: Sequence[float] | np.ndarray) -> np.ndarray:
        places = np.interp(steps, self.bounds, np.arange(len(self.bounds)))
        return self.bounds[places.round().astype(int)]

    def uncut(self, start: float, end: float, edges: np.ndarray) -> tuple[float, float]:
        """A span in seconds, with any end that falls inside a still moved to the still's nearer end."""
        moved = []
        for seconds in (start, end):
            first, stop = self._run_at(seconds, edges)
            nearer = min(edges[first], edges[stop], key=lambda edge: abs(edge - seconds))
            moved.append(nearer if stop - first > 1 else seconds)
        if moved[0] >= moved[1]:  # It lay within one still, or two.
            moved = edges[list(self._run_at((start + end) / 2, edges))].tolist()
        return round(float(moved[0]), 6), round(float(moved[1]), 6)

    def _run_at(self, seconds: float, edges: np.ndarray) -> tuple[int, int]:
        step = np.searchsorted(edges[1:-1], seconds, "right")
        run = np.searchsorted(self.bounds, step, "right") - 1
        return self.bounds[run], self.bounds[run + 1]
