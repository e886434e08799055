"""Remembering what was made of a frame, as training meets each of them in every epoch."""

from collections.abc import Callable, Iterable
from operator import attrgetter

import numpy as np
from cachetools import LRUCache
from PIL import Image

from momentlab.models.timeline import Timeline

KEPT_BYTES = 1 << 30


class PerFrame:
    def __init__(self, make: Callable[[list[Image.Image]], Iterable[np.ndarray]]) -> None:
        self._make = make
        self._kept: LRUCache[tuple, np.ndarray] = LRUCache(KEPT_BYTES, attrgetter("nbytes"))

    def __call__(self, video: Timeline, seconds: np.ndarray) -> np.ndarray:
        """An array for the frame on screen at each of `seconds`."""
        times = seconds.tolist()
        found = {time: self._kept.get((video.pictures, time)) for time in times}
        missing = [time for time, array in found.items() if array is None]
        if missing:
            arrays = self._make(video.frames_at(missing))
            for time, array in zip(missing, arrays, strict=True):
                found[time] = array
                self._kept[video.pictures, time] = array
        return np.stack([found[time] for time in times])  # type: ignore[misc]
