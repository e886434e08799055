"""The JSON API."""

from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Query

from momentlab.models.checkpoints import read_about
from momentlab.params import load_params
from momentlab.pipeline import STAGES
from momentlab.reviewing import find_labels
from momentlab.storage.layout import LABEL_VIEWS, TABLES
from momentlab.storage.sql import select
from momentlab.storage.tables import read_rows
from momentlab.tasks.inputs import read_grouped
from momentlab.tasks.moments import Moment
from momentlab.web import console, schemas
from momentlab.web.site import TheSite

router = APIRouter(prefix="/api")

Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Query(ge=1, le=200)]
Place = Annotated[int, Query(ge=0)]
SUGGESTIONS = "select query from pseudo_labels group by query order by max(confidence) desc, query limit 5"
VERDICTS = """
select verdict, count(distinct label_id) as labels from (from labels union all by name from corrections)
group by verdict
"""


@router.get("/library", response_model=schemas.Library)
def library(site: TheSite) -> Any:
    """What the workspace holds."""
    results, layout = site.workspace.results(), site.workspace.layout
    rows = site.workspace.media().videos.values() if results.has("videos") else []
    lengths, labelled = (
        [row["duration_seconds"] for row in rows if row["status"] != "skipped"],
        results.has("pseudo_labels"),
    )
    return {
        "name": layout.root.name,
        "videos": len(lengths),
        "seconds": sum(lengths),
        "tables": sorted([*filter(results.has, TABLES), *LABEL_VIEWS * labelled]),
        "suggestions": [row["query"] for row in select(results, layout, SUGGESTIONS)] if labelled else [],
    }


@router.get("/search", response_model=list[schemas.Result])
def search(site: TheSite, q: str, video: str | None = None, top: Count = 12, closest: bool = False) -> Any:
    """The moments that a sentence describes, best first."""
    with site.models:
        return site.workspace.search(q, video, top, closest)


@router.get("/relevance", response_model=list[schemas.Step], response_model_exclude_none=True)
def relevance(site: TheSite, q: str, video: str, words: bool = False) -> Any:
    """A score for each sampled step of a video. `words` adds CG-DETR's attention to each word."""
    with site.models:
        return site.workspace.relevance(q, video, words)


@router.get("/boxes", response_model=list[schemas.Box], response_model_exclude_none=True)
def boxes(site: TheSite, q: str, video: str, start_seconds: Seconds, end_seconds: Seconds) -> Any:
    """Where a result is in each sampled frame, in shares of the picture."""
    with site.models:
        return site.workspace.boxes(q, Moment(video, start_seconds, end_seconds, 0))


@router.get("/videos", response_model=schemas.Videos)
def videos(site: TheSite, containing: str = "", offset: Place = 0, most: Count = 48) -> Any:
    """A page of the library's files."""
    rows = site.workspace.media().videos.values() if site.workspace.results().has("videos") else []
    found = [row for row in rows if containing.casefold() in row["video"].casefold()]
    return {"total": len(found), "videos": found[offset : offset + most]}


@router.get("/video", response_model=schemas.Inspection)
def video(site: TheSite, video: str, seconds: Seconds = 0) -> Any:
    """The events of the window around `seconds`, with their words, detections and labels."""
    media = site.workspace.media()
    about, results = media.about(video), media.results
    windows, nouns, verbs = (
        read_grouped(path, column) if (path := media.part(table, video)) else {}
        for table, column in (("events", "window_id"), ("nouns", "event_id"), ("verbs", "event_id"))
    )
    ends = [max(event["end_seconds"] for event in events) for events in windows.values()][:-1]
    edges, window = [0, *ends, about["duration_seconds"]], sum(end <= seconds for end in ends)
    labels = site.workspace.labels(video) if results.has("pseudo_labels") else []
    return {
        "about": about,
        "windows": [{"start_seconds": start, "end_seconds": end} for start, end in pairwise(edges)],
        "window": window,
        "events": [
            event | {"nouns": nouns.get(event["event_id"], []), "verbs": verbs.get(event["event_id"], [])}
            for event in windows.get(window, [])
        ],
        "labels": [
            one
            for one in labels
            if one["start_seconds"] < edges[window + 1] and one["end_seconds"] > edges[window]
        ],
        "has_word_map": results.has("model") and read_about(results.file("model"))["model"] == "cg_detr",
    }


@router.get("/review", response_model=schemas.Queue)
def review(
    site: TheSite,
    video: str | None = None,
    label_id: str | None = None,
    only_new: bool = True,
    most: Count = 100,
) -> Any:
    """Labels to review, the least sure first, and how many have each verdict."""
    results = site.workspace.results()
    if not results.has("pseudo_labels"):
        return {"labels": [], "counts": {}}
    counts = {row["verdict"]: row["labels"] for row in select(results, site.workspace.layout, VERDICTS)}
    return {
        "labels": find_labels(results, site.workspace.layout, video, label_id, only_new, most),
        "counts": counts,
    }


@router.post(
    "/corrections", response_model=schemas.Label, responses={409: {"description": "Changed elsewhere"}}
)
def correct(site: TheSite, correction: schemas.Correction) -> Any:
    """Save a verdict. `revision` is the label's as it was read, and "unreviewed" undoes."""
    return site.workspace.correct(**correction.model_dump())


@router.post("/sql", response_model=schemas.Rows)
def sql(site: TheSite, statement: schemas.Statement) -> Any:
    """Run one SELECT over the tables."""
    with site.console:
        return console.run(site.workspace.layout, statement.query)


@router.get("/runs", response_model=schemas.Runs)
def runs(site: TheSite) -> Any:
    """What is stale, what was skipped, the training curves and the scores."""
    results, status = site.workspace.results(), site.workspace.status()
    params = load_params(site.workspace.layout.params)
    trained = [read_about(results.file(name)) for name in ("model", "carl") if results.has(name)]
    return {
        "running": status.running,
        "stages": {
            name: status.stale.get(name, []) if stage.is_on(params) else None
            for name, stage in STAGES.items()
        },
        "troubled": status.troubled,
        "curves": {about.get("model", "carl"): about["curves"] for about in trained if about.get("curves")},
        "metrics": read_rows(results.file("metrics")) if results.has("metrics") else [],
    }
