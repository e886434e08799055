"""The shapes of the JSON API, which /openapi.json publishes."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict

MOST_LISTED = 200

Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Query(ge=1, le=MOST_LISTED)]
Place = Annotated[int, Query(ge=0)]


class Library(BaseModel):
    name: str
    videos: int
    seconds: float
    is_searchable: bool
    unfinished: str | None  # During a first run, how many videos remain.
    tables: list[str]
    suggestions: list[str]


class Video(BaseModel):
    video: str
    video_id: str | None
    status: str
    reason: str | None
    duration_seconds: float | None
    width: int | None
    height: int | None
    recorded_at: datetime | None = None
    recorded_by: str | None = None  # "metadata", or "file" for the time when the file was last changed.


class Videos(BaseModel):
    total: int
    videos: list[Video]


class Span(BaseModel):
    start_seconds: float
    end_seconds: float


class Box(BaseModel):
    time_seconds: float
    x0: float
    y0: float
    x1: float
    y1: float
    score: float | None = None


class Word(BaseModel):
    word: str
    score: float
    source: str
    phrase: str | None = None
    detections: list[Box] = []


class Label(Span):
    label_id: str
    revision: int
    video: str
    duration_seconds: float
    event_id: int | None
    query: str
    confidence: float | None
    verdict: str


class Candidate(Span):
    source: str
    query: str
    fit: float | None
    agreement: float
    confidence: float
    veto: str | None


class Caption(BaseModel):
    time_seconds: float
    caption: str
    source: str


class Line(Span):
    track: int
    text: str
    language: str | None
    source: str


class Event(Span):
    event_id: int
    kind: str
    nouns: list[Word]
    verbs: list[Word]
    candidates: list[Candidate]


class Inspection(BaseModel):
    """One window of a video, with what each stage made of it."""

    about: Video
    windows: list[Span]
    window: int
    events: list[Event]
    captions: list[Caption]
    labels: list[Label]
    has_word_map: bool


class Queue(BaseModel):
    labels: list[Label]
    counts: dict[str, int]


class Precision(BaseModel):
    """The share of true labels in the random sample, in percent, with its 95% interval."""

    confidence: str
    judged: int
    value: float
    low: float
    high: float


class NewLabel(Span):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    video: str
    query: str


class Correction(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    label_id: str
    revision: int
    verdict: Literal["accepted", "edited", "added", "rejected", "unreviewed"]
    start_seconds: float | None = None
    end_seconds: float | None = None
    query: str | None = None


class Statement(BaseModel):
    query: str


class Rows(BaseModel):
    columns: list[str]
    rows: list[list[Any]]
    more: bool
    plan: str | None = None  # What EXPLAIN gives, in place of rows.


class Playback(Span):
    """A file that a browser plays, and the stretch of the video that it holds."""

    url: str
    duration_seconds: float


class Runs(BaseModel):
    is_checking: bool  # If so, the next three are not known yet.
    running: str | None
    stages: dict[str, list[str] | None]  # Why each is stale; null for one that is off.
    troubled: list[dict[str, str | None]]
    model_warning: str | None
    curves: dict[str, list[dict[str, float]]]
    metrics: list[dict[str, Any]]
