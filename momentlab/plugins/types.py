"""What a plug-in is given. These are public, as `momentlab.Video` and so on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from momentlab.models.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Video:
    """A video's sampled frames. Frame i stands for the stretch from `edges[i]` to `edges[i + 1]` seconds."""

    name: str  # Its path under the videos folder.
    edges: np.ndarray
    embeddings: np.ndarray  # A unit vector for each frame.
    pictures: Sequence[Image] = ()  # Read as they are used. Empty for features that came without videos.

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        pictures = _StoredPictures(timeline) if timeline.pictures else ()
        return cls(timeline.name, _read_only(timeline.edges), _read_only(timeline.vectors), pictures)

    @property
    def times(self) -> np.ndarray:
        """The middle of each frame's stretch, in seconds."""
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def duration_seconds(self) -> float:
        return float(self.edges[-1] - self.edges[0])

    def frames_between(self, start_seconds: float, end_seconds: float) -> slice:
        """The frames of a span, or else the nearest one. It indexes `times`, `embeddings` and `pictures`."""
        return Timeline(self.embeddings, self.edges).steps_of(start_seconds, end_seconds)


@dataclass(frozen=True, eq=False)
class Sentence:
    text: str
    embedding: np.ndarray | None = None  # None if no text encoder matches the videos' features.


@dataclass(frozen=True, eq=False)
class Example:
    """One label to learn from."""

    video: Video
    sentence: Sentence
    start_seconds: float
    end_seconds: float


class _StoredPictures(Sequence[Image]):
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def __len__(self) -> int:
        return len(self._timeline)

    def __getitem__(self, index: Any) -> Any:
        seconds = self._timeline.middles[index]
        pictures = self._timeline.frames_at(np.atleast_1d(seconds))
        return pictures if np.ndim(seconds) else pictures[0]

    def __iter__(self) -> Iterator[Image]:
        return self._timeline.stream(self._timeline.middles)


def _read_only(array: np.ndarray) -> np.ndarray:
    """The same array serves the next event and the next query."""
    view = array.view()
    view.flags.writeable = False
    return view
