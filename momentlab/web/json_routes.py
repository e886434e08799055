"""The JSON API of the library, its labels and its runs."""

from itertools import pairwise
from typing import Any

from fastapi import APIRouter

from momentlab.api.reviewing import find_labels
from momentlab.library.stored import read_grouped
from momentlab.models.query_check import warning_about
from momentlab.models.registry import SIMILARITY, model_spec
from momentlab.models.training.checkpoints import read_about
from momentlab.params_file import load_params
from momentlab.stages import STAGES, TABLES
from momentlab.storage.layout import LABEL_VIEWS, Layout
from momentlab.storage.so_far import notice_of
from momentlab.storage.sql import select
from momentlab.storage.tables import Row, read_rows
from momentlab.web import schemas, sql_console
from momentlab.web.schemas import Count, Place, Seconds
from momentlab.web.site import TheSite

router = APIRouter(prefix="/api")

SUGGESTIONS = "select query from pseudo_labels group by query order by max(confidence) desc, query limit 5"
VERDICTS = """
select verdict, count(distinct label_id) as labels from (from labels union all by name from corrections)
group by verdict
"""


@router.get("/library", response_model=schemas.Library)
def library(site: TheSite) -> Any:
    """What the workspace holds."""
    layout = site.workspace.layout
    results = site.workspace.results()
    searchable = site.workspace.searchable()
    rows = site.workspace.media().videos.values() if searchable.has("videos") else []
    lengths = [row["duration_seconds"] for row in rows if row["status"] != "skipped"]
    labelled = results.has("pseudo_labels")
    views = [*LABEL_VIEWS * labelled, *["marks"] * results.has("videos")]
    return {
        "name": layout.root.name,
        "videos": len(lengths),
        "seconds": sum(lengths),
        "is_searchable": searchable.has("embeddings"),
        "unfinished": notice_of(searchable, layout),
        "tables": sorted([*filter(results.has, TABLES), *views, *results.user_tables]),
        "suggestions": [row["query"] for row in select(results, layout, SUGGESTIONS)] if labelled else [],
    }


@router.get("/videos", response_model=schemas.Videos)
def videos(site: TheSite, containing: str = "", offset: Place = 0, most: Count = 48) -> Any:
    """A page of the library's files."""
    rows = site.workspace.media().videos.values() if site.workspace.searchable().has("videos") else []
    found = [row for row in rows if containing.strip().casefold() in row["video"].casefold()]
    return {"total": len(found), "videos": found[offset : offset + most]}


@router.get("/video", response_model=schemas.Inspection)
def video(site: TheSite, video: str, seconds: Seconds = 0) -> Any:
    """The events of the window around `seconds`, with their words, detections, candidates and labels."""
    media = site.workspace.media()
    about = media.about(video)
    results = media.results

    def grouped(table: str, column: str) -> dict[int, list[Row]]:
        path = media.part(table, video)
        return read_grouped(path, column) if path else {}

    windows = grouped("events", "window_id")
    said = {table: grouped(table, "event_id") for table in ("nouns", "verbs", "candidates")}
    captions = [row for rows in grouped("captions", "frame").values() for row in rows]
    borders = [min(event["start_seconds"] for event in events) for events in windows.values()][1:]
    edges = [0, *borders, about["duration_seconds"]]
    window = sum(border <= seconds for border in borders)
    model = read_about(results.file("model"))["model"] if results.has("model") else SIMILARITY.name
    labels = site.workspace.labels(video) if results.has("pseudo_labels") else []
    return {
        "about": about,
        "windows": [{"start_seconds": start, "end_seconds": end} for start, end in pairwise(edges)],
        "window": window,
        "events": [
            event | {name: table.get(event["event_id"], []) for name, table in said.items()}
            for event in windows.get(window, [])
        ],
        "captions": [row for row in captions if edges[window] <= row["start_seconds"] < edges[window + 1]],
        "labels": [
            one
            for one in labels
            if one["start_seconds"] < edges[window + 1] and one["end_seconds"] > edges[window]
        ],
        "has_word_map": model_spec(model).gives_word_attention,
    }


@router.get("/transcript", response_model=list[schemas.Line])
def transcript(site: TheSite, video: str) -> Any:
    """What is said in a video, track by track."""
    path = site.workspace.media().part("transcripts", video)
    return read_rows(path) if path else []


@router.get("/review", response_model=schemas.Queue)
def review(
    site: TheSite,
    video: str | None = None,
    label_id: str | None = None,
    only_new: bool = True,
    most: Count = 100,
    sample: bool = False,
) -> Any:
    """Labels to review, the least sure first or as a random `sample`, and how many have each verdict."""
    results = site.workspace.results()
    if not results.has("pseudo_labels"):
        return {"labels": [], "counts": {}}
    counts = {row["verdict"]: row["labels"] for row in select(results, site.workspace.layout, VERDICTS)}
    return {
        "labels": find_labels(results, site.workspace.layout, video, label_id, only_new, most, sample),
        "counts": counts,
    }


@router.post(
    "/corrections", response_model=schemas.Label, responses={409: {"description": "Changed elsewhere"}}
)
def correct(site: TheSite, correction: schemas.Correction) -> Any:
    """Save a verdict. `revision` is the label's as it was read, and "unreviewed" undoes."""
    return site.workspace.correct(**correction.model_dump())


@router.post("/labels", response_model=schemas.Label)
def add_label(site: TheSite, label: schemas.NewLabel) -> Any:
    """Save a label where there was none."""
    return site.workspace.add_label(**label.model_dump())


@router.get("/precision", response_model=list[schemas.Precision])
def precision(site: TheSite) -> Any:
    """How many of the labels are true, by confidence, from the verdicts on the random sample."""
    results = site.workspace.results()
    return (
        select(results, site.workspace.layout, "from label_precision") if results.has("pseudo_labels") else []
    )


@router.post("/sql", response_model=schemas.Rows)
def sql(site: TheSite, statement: schemas.Statement) -> Any:
    """Run one SELECT or PIVOT over the tables, or EXPLAIN one."""

    def search(question: dict[str, Any]) -> list[dict[str, Any]]:
        with site.models:
            return [vars(match) for match in site.workspace.search(**question)]

    with site.console:
        return sql_console.run(site.workspace.layout, statement.query, search)


@router.get("/runs", response_model=schemas.Runs)
def runs(site: TheSite, wait: bool = True) -> Any:
    """What is stale, what was skipped, the training curves and the scores.

    DVC takes seconds over a large library. Unless you `wait`, ask again while it `is_checking`.
    """
    results = site.workspace.results()
    status = site.workspace.status() if wait else site.status.if_ready()
    trained = [read_about(results.file(name)) for name in ("model", "carl") if results.has(name)]
    return {
        "is_checking": status is None,
        "running": status and status.progress,
        "stages": _stages(status.stale, site.workspace.layout) if status else {},
        "troubled": status.troubled if status else [],
        "model_warning": warning_about(trained[0]) if results.has("model") else None,
        "curves": {about.get("model", "carl"): about["curves"] for about in trained if about.get("curves")},
        "metrics": read_rows(results.file("metrics")) if results.has("metrics") else [],
    }


def _stages(stale: dict[str, list[str]], layout: Layout) -> dict[str, list[str] | None]:
    params = load_params(layout.params)
    return {name: stale.get(name, []) if stage.is_on(params) else None for name, stage in STAGES.items()}
