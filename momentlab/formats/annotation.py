"""One query, with whatever people marked for it."""

from dataclasses import dataclass, field

import numpy as np

from momentlab import limits

CLIP_SECONDS = 2  # QVHighlights and TVSum rate a video in clips of this length.


@dataclass(frozen=True)
class Annotation:
    qid: int | str
    video: str
    query: str
    spans: tuple[tuple[float, float], ...] = ()
    duration_seconds: float | None = None
    ratings: np.ndarray | None = field(
        default=None, compare=False
    )  # A row for each clip, a column for each rater.
    category: str | None = (
        None  # Only TVSum has these. Its ratings run from 1 to 5, and QVHighlights' from 0 to 4.
    )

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
