"""What a search gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Moment:
    video: str
    start_seconds: float
    end_seconds: float
    score: float


@dataclass(frozen=True)
class BoxedMoment(Moment):
    boxes: list[dict[str, float]]  # For each sampled frame, `time_seconds` and the corners as shares.
