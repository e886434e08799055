"""Which of a search's answers to give."""

from dataclasses import dataclass

from momentlab.errors import MomentlabError, suggest
from momentlab.models.vectors import logit
from momentlab.search.moments import BOTH, LEAST_PROBABILITY, PICTURES, SPEECH, WEAK

SOURCES = (PICTURES, SPEECH, BOTH)


@dataclass(frozen=True)
class Wishes:
    top: int = 10
    all: bool = False
    min_probability: float | None = None  # None for the default.
    found_in: str = BOTH

    def __post_init__(self) -> None:
        if self.top < 1:
            raise MomentlabError(f"top must be at least 1, not {self.top}.")
        if self.min_probability is not None and not 0 <= self.min_probability <= 1:
            raise MomentlabError(f"A probability is from 0 to 1, not {self.min_probability}.")
        if self.found_in not in SOURCES:
            raise MomentlabError(
                f"There is no {self.found_in!r} to search in. {suggest(self.found_in, SOURCES)}"
            )

    @property
    def least_odds(self) -> float:
        default = WEAK if self.all else LEAST_PROBABILITY
        return logit(default if self.min_probability is None else self.min_probability)
