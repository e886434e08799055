"""Which frames are worth a caption: a few that stand for the rest, unless the library has their like."""

import math
from collections.abc import Iterator

import numpy as np

from momentlab.models.timeline import Timeline

IN_WINDOW = 5  # A window is as long as this many captions allow. They go wherever in it they are needed.
MOST_STEPS = 300  # Of a window that are compared, which bounds the cost at a high frame rate.
MOST_REMEMBERED = 20_000


def key_frames(video: Timeline, usable: np.ndarray, every_seconds: float, same_look: float) -> Iterator[int]:
    """In order of time, among the steps that `usable` marks."""
    window_of = (video.middles // (IN_WINDOW * every_seconds)).astype(int)
    seconds = np.diff(video.edges)
    for steps in np.split(np.flatnonzero(usable), np.flatnonzero(np.diff(window_of[usable])) + 1):
        most = math.ceil(seconds[steps].sum() / every_seconds)
        steps = steps[:: len(steps) // MOST_STEPS + 1]
        yield from sorted(steps[_representatives(video.vectors[steps], most, same_look)].tolist())


def _representatives(vectors: np.ndarray, most: int, same_look: float) -> list[int]:
    """Each next one looks new, and brings the others nearest to a chosen one."""
    alike = vectors @ vectors.T
    np.fill_diagonal(alike, 1)
    covered = np.full(len(vectors), -1.0)
    chosen: list[int] = []
    while len(chosen) < most and covered.min() < same_look:
        nearness = np.maximum(alike, covered).sum(axis=1)
        best = int(np.where(covered < same_look, nearness, -np.inf).argmax())
        chosen.append(best)
        covered = np.maximum(covered, alike[best])
    return chosen


class Looks:
    """The embeddings of the latest frames to be captioned, numbered from the first."""

    def __init__(self) -> None:
        self._vectors = np.zeros((0, 0), np.float32)
        self._count = 0

    def add(self, vector: np.ndarray) -> int:
        if not self._count:
            self._vectors = np.zeros((MOST_REMEMBERED, len(vector)), np.float32)
        self._vectors[self._count % MOST_REMEMBERED] = vector
        self._count += 1
        return self._count - 1

    def find(self, vector: np.ndarray, same_look: float) -> int | None:
        if not self._count:
            return None
        cosines = self._vectors[: self._count] @ vector
        place = int(cosines.argmax())
        age = (self._count - 1 - place) % MOST_REMEMBERED
        return self._count - 1 - age if cosines[place] >= same_look else None
