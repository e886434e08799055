"""The shapes of the search routes."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from momentlab.web.schemas import MOST_LISTED, Box, Span

FoundIn = Literal["pictures", "speech", "both"]


class Question(BaseModel):
    q: list[str] = Field(description="A sentence. Repeat it to ask several.")
    top: int = Field(12, ge=1, le=MOST_LISTED, description="The most results for each sentence.")
    closest: bool = Field(False, description="Give the nearest moments even if nothing matches.")
    all: bool = Field(False, description="Give every occurrence, in order of time, whatever `top` is.")
    min_probability: float | None = Field(None, ge=0, le=1)
    found_in: FoundIn = Field("both", description="Whether to search what is seen, what is said, or both.")
    without: list[str] | None = Field(None, description="A phrase for what must not be seen.")
    video: list[str] | None = None
    folder: str | None = None
    since: str | None = Field(None, examples=["yesterday", "2 days ago", "2027-01-01 08:00"])
    until: str | None = None
    where: str | None = Field(None, description="An SQL condition over the table `videos`.")


class Match(Span):
    model_config = ConfigDict(allow_inf_nan=False)

    video: str
    score: float
    probability: float | None = None
    query: str | None = None
    happened_at: str | None = None
    mark: Literal["right", "wrong"] | None = None
    found_in: FoundIn = "pictures"
    quote: str | None = None


class Result(Match):
    weak: bool = Field(description="More likely wrong than right.")


class Step(Span):
    score: float
    probability: float | None = None
    words: list[tuple[str, float]] | None = None


class TrackedBox(Box, Span):
    """A box, with the stretch of time that its sampled frame stands for."""


class Mark(Span):
    model_config = ConfigDict(allow_inf_nan=False)

    query: str
    video: str
    verdict: Literal["right", "wrong", "unmarked"]


class Standing(BaseModel):
    query: str
    matches: int
    found_in: FoundIn
    min_probability: float


class Download(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    format: Literal["csv", "arrow", "otio", "edl", "xml", "mp4"]
    padding_seconds: float = Field(0, ge=0, description="Footage added on each side, in a timeline or reel.")
    results: list[Match]
