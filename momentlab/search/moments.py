"""What a search gives."""

from dataclasses import dataclass, field

WEAK = 0.5  # A result with a lower probability is more likely wrong than right, and is shown so.
LEAST_PROBABILITY = 0.025  # Below this a ranked search is sure enough to leave a moment out.

PICTURES = "pictures"
SPEECH = "speech"
BOTH = "both"


@dataclass(frozen=True)
class Moment:
    video: str
    start_seconds: float
    end_seconds: float
    score: float


@dataclass(frozen=True)
class Match(Moment):
    """A moment that answers a question."""

    probability: float | None = None  # Of being right. None if no text encoder matches the features.
    query: str | None = None  # None for a picture.
    happened_at: str | None = None  # When it starts by the clock, in ISO 8601 with an offset.
    mark: str | None = None  # "right" or "wrong", if a person has said so.
    found_in: str = PICTURES
    quote: str | None = None  # What is said, unless it was found in the pictures alone.


@dataclass(frozen=True)
class BoxedMatch(Match):
    # For each sampled frame that shows the thing, `time_seconds` and the corners as shares.
    boxes: list[dict[str, float]] = field(default_factory=list)
