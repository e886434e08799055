"""One query, with whatever people marked for it."""

from dataclasses import dataclass, field, replace

import numpy as np

from momentlab import limits

UNNUMBERED = -1  # The qid of a query that is to get its position in the file.
CLIP_SECONDS = 2  # QVHighlights and TVSum rate a video in clips of this length.


@dataclass(frozen=True, eq=False)
class TrueTube:
    """Boxes in consecutive frames. The files count frames, so their times need the video's duration."""

    first: int
    boxes: np.ndarray
    frames_in_video: float
    kind: str | None = None  # VidSTG's "statements" or "questions".

    def track(self, duration_seconds: float) -> np.ndarray:
        middles = self.first + np.arange(len(self.boxes)) + 0.5
        return np.c_[middles * duration_seconds / self.frames_in_video, self.boxes]


@dataclass(frozen=True)
class Annotation:
    qid: int | str
    video: str
    query: str
    spans: tuple[tuple[float, float], ...] = ()
    duration_seconds: float | None = None
    ratings: np.ndarray | None = field(default=None, compare=False)  # By clip and rater.
    category: str | None = None  # Only in TVSum, whose ratings run from 1 to 5. QVHighlights' start at 0.
    tube: TrueTube | None = None
    within: tuple[float, float] | None = None  # The part of the video that a model may see.

    def timed(self, duration_seconds: float | None) -> Annotation:
        """With the span of its tube, if the file gave frames alone."""
        if self.tube is None or self.spans or duration_seconds is None:
            return self
        frame_seconds = duration_seconds / self.tube.frames_in_video
        first = self.tube.first
        span = (first * frame_seconds, (first + len(self.tube.boxes)) * frame_seconds)
        return replace(self, spans=(tuple(np.round(span, 6).tolist()),), duration_seconds=duration_seconds)

    def __post_init__(self) -> None:
        object.__setattr__(self, "query", " ".join(self.query.split()))  # Also tabs and no-break spaces.
        check_query(self.query)
        if not self.video:
            raise ValueError("the video's name is empty")


def check_query(query: str) -> None:
    if not query.strip():
        raise ValueError("the sentence is empty")
    if len(query) > limits.QUERY_CHARACTERS:
        raise ValueError(f"the sentence is longer than the limit of {limits.QUERY_CHARACTERS:,} characters")
    try:
        query.encode()
    except UnicodeEncodeError as error:  # Stray bytes in a command line, or half of a pair of JSON escapes.
        raise ValueError(f"the sentence is not valid UTF-8, at character {error.start + 1}") from None
