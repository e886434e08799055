"""A video as the models see it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.models.vectors import lengths, quantile, running_total, standardise

LOOK_AROUND_STEPS = 2
SCENE_STEPS = 48
SKETCH_WIDTH = 48
SKETCH_NOISE = 0.05
CUT_DISTANCE = 0.7  # A cosine of 0.75. Within a shot, one second seldom changes so much.


@dataclass(frozen=True, eq=False)
class Timeline:
    """Step i has the embedding `vectors[i]`, and runs from `edges[i]` to `edges[i + 1]` seconds."""

    vectors: np.ndarray
    edges: np.ndarray
    pictures: Callable[[np.ndarray], Iterator[Any]] | None = None  # The frames on screen at given seconds.
    name: str = ""  # For plug-ins, and for messages about them.

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def duration_seconds(self) -> float:
        return float(self.edges[-1] - self.edges[0])

    @cached_property
    def middles(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def part(self, first: int, stop: int) -> "Timeline":
        return Timeline(self.vectors[first:stop], self.edges[first : stop + 1], self.pictures, self.name)

    def stream(self, seconds: Sequence[float] | np.ndarray) -> Iterator[Any]:
        if self.pictures is None:
            raise MomentlabError("This needs the frames themselves. Give the videos with --videos.")
        return self.pictures(np.asarray(seconds))

    def frames_at(self, seconds: Sequence[float] | np.ndarray) -> list[Any]:
        return list(self.stream(seconds))

    def within(self, span: tuple[float, float] | None) -> "Timeline":
        if span is None:
            return self
        steps = self.steps_of(*span)
        return self.part(steps.start, steps.stop)

    def steps_of(self, start_seconds: float, end_seconds: float) -> slice:
        """The steps whose middles lie in the span, or failing that the nearest one."""
        first, stop = np.searchsorted(self.middles, [start_seconds, end_seconds]).tolist()
        if first >= stop:
            first = int(np.abs(self.middles - (start_seconds + end_seconds) / 2).argmin())
        return slice(first, max(stop, first + 1))

    def around(self, span: tuple[float, float], steps: int, generator: np.random.Generator) -> "Timeline":
        """A stretch of `steps`, or twice the span if that is more, with the span anywhere inside it."""
        inside = self.steps_of(*span)
        steps = max(steps, 2 * (inside.stop - inside.start))
        if len(self) <= steps:
            return self
        drawn = generator.integers(inside.stop - steps, inside.start + 1)
        first = int(np.clip(drawn, 0, len(self) - steps))
        return self.part(first, first + steps)

    @cached_property
    def _jumps(self) -> np.ndarray:
        return lengths(np.diff(self.vectors, axis=0))

    @cached_property
    def jolts(self) -> np.ndarray:
        """How far each step is from the one before, standardised."""
        return standardise(np.r_[0, self._jumps], SKETCH_NOISE).clip(-3, 3)

    @cached_property
    def cuts(self) -> np.ndarray:
        """For each edge, whether one shot ends there and another begins."""
        usual = quantile(self._jumps, 0.25) if len(self._jumps) else 0
        return np.r_[False, self._jumps > max(CUT_DISTANCE, 2 * usual), False]

    def across(self, values: np.ndarray, steps: int) -> np.ndarray:
        """How `values` differ between some steps before and after each step, within its shot."""
        bounds = np.r_[0, np.flatnonzero(self.cuts), len(self)]
        here = np.arange(len(self))
        shot = np.cumsum(self.cuts[:-1])
        before = np.maximum(here - steps, bounds[shot])
        after = np.minimum(here + steps, bounds[shot + 1] - 1)
        return values[after] - values[before]

    @cached_property
    def change(self) -> np.ndarray:
        """How fast the picture changes around each step, standardised. By rank, so that no jolt dominates."""
        # Rounding ties what is only noise.
        distances = lengths(self.across(self.vectors, LOOK_AROUND_STEPS)).round(2)
        ordered = np.sort(distances)
        ranks = np.searchsorted(ordered, distances) + np.searchsorted(ordered, distances, "right")
        return standardise(ranks)

    def off_scene(self, basis: np.ndarray) -> np.ndarray:
        """Each step's difference from the mean of those around it, along the columns of `basis`."""
        projected = self.vectors @ basis
        steps = min(len(self), SCENE_STEPS)
        first = np.clip(np.arange(len(self)) - steps // 2, 0, len(self) - steps)
        totals = running_total(projected)
        return (projected - (totals[first + steps] - totals[first]) / steps).astype(np.float32)

    @cached_property
    def sketch(self) -> np.ndarray:
        """Those differences in a few numbers each, scaled to a usual length of 1."""
        differences = self.off_scene(_random_basis(self.vectors.shape[1]))
        return differences / np.hypot(np.linalg.norm(differences, axis=1).mean(), SKETCH_NOISE)


@cache
def _random_basis(width: int) -> np.ndarray:
    """It keeps distances about as they are. The legacy generator's numbers never change."""
    directions = np.random.RandomState(0).standard_normal((width, SKETCH_WIDTH))
    return (directions / np.sqrt(SKETCH_WIDTH)).astype(np.float32)
