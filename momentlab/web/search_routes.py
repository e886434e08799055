"""The JSON API of search: asking, marking the results, and handing them on."""

import shutil
import tempfile
from bisect import bisect
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from momentlab.api.captions import is_weak
from momentlab.api.media import Moments
from momentlab.errors import MomentlabError
from momentlab.formats.phrase_files import phrases_in
from momentlab.params_file import load_params
from momentlab.search.moments import Match, Moment
from momentlab.storage.marks import marks_on
from momentlab.storage.sql import select
from momentlab.web import search_schemas as schemas
from momentlab.web.schemas import Seconds
from momentlab.web.site import TheSite

router = APIRouter(prefix="/api")

Texts = Annotated[list[str] | None, Query()]
MATCH_COUNTS = "select query, count(*) as matches from matches group by query"


@router.get("/search", response_model=list[schemas.Result])
def search(site: TheSite, question: Annotated[schemas.Question, Query()]) -> Any:
    """The moments that each sentence describes: the best first, or with `all` every one in order of time."""
    options = question.model_dump(exclude={"q"}, exclude_none=True)
    with site.models:
        found = site.workspace.search_many(question.q, **options)
    return [vars(match) | {"weak": is_weak(match)} for match in found]


@router.get("/relevance", response_model=list[schemas.Step], response_model_exclude_none=True)
def relevance(site: TheSite, q: str, video: str, words: bool = False, without: Texts = None) -> Any:
    """A score for each sampled step of a video. `words` adds CG-DETR's attention to each word."""
    with site.models:
        return site.workspace.relevance(q, video, words, without or ())


@router.get("/boxes", response_model=list[schemas.TrackedBox], response_model_exclude_none=True)
def boxes(site: TheSite, q: str, video: str, start_seconds: Seconds, end_seconds: Seconds) -> Any:
    """Where a result is, in shares of the picture, in each sampled frame that shows it."""
    with site.models:
        found = site.workspace.boxes(q, Moment(video, start_seconds, end_seconds, 0))
    edges = site.timeline(video).edges.round(3).tolist()
    for box in found:
        step = bisect(edges, box["time_seconds"], 1, len(edges) - 1)
        box.update(start_seconds=edges[step - 1], end_seconds=edges[step])
    return found


@router.get("/marks", response_model=list[schemas.Mark])
def marks(site: TheSite, q: Texts = None) -> Any:
    """The marks that stand: all of them, or those on each `q`, worded as it is."""
    every = site.workspace.marks()
    if q is None:
        return every
    return [mark | {"query": sentence} for sentence in q for mark in marks_on([sentence], every)]


@router.post("/marks", response_model=schemas.Mark)
def save_mark(site: TheSite, mark: schemas.Mark) -> Any:
    """Say that a result is right or wrong. "unmarked" takes that back, and the last word counts."""
    return site.workspace.mark(**mark.model_dump())


@router.get("/standing", response_model=list[schemas.Standing])
def standing(site: TheSite) -> Any:
    """The sentences of `matches.sentences`, and how many matches the last run found for each."""
    layout = site.workspace.layout
    results = site.workspace.results()
    params = load_params(layout.params).matches
    rows = select(results, layout, MATCH_COUNTS) if results.has("matches") else []
    counts = {row["query"]: row["matches"] for row in rows}
    options = {"min_probability": params.min_probability, "found_in": params.found_in}
    return [
        {"query": sentence, "matches": counts.get(sentence, 0), **options}
        for sentence in phrases_in("matches.sentences", params.sentences, layout.resolve)
    ]


@router.post("/download", response_class=FileResponse)
def download(site: TheSite, wanted: schemas.Download) -> Response:
    """Results of a search as a table, as a timeline for an editor, or as one MP4 reel."""
    media = site.workspace.media()
    for result in wanted.results:
        duration = media.about(result.video)["duration_seconds"]
        if not 0 <= result.start_seconds < min(result.end_seconds, duration):
            raise MomentlabError(
                f"{result.video} has no span from {result.start_seconds:g} to {result.end_seconds:g} s."
            )
    moments = Moments((Match(**result.model_dump()) for result in wanted.results), site.workspace.media)
    folder = tempfile.mkdtemp(prefix="momentlab-")
    path = Path(folder, f"results.{wanted.format}")
    try:
        if wanted.format == "mp4":
            with site.encoder:
                moments.save_reel(path, wanted.padding_seconds)
        else:
            moments.save(path, wanted.padding_seconds)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(path, filename=path.name, background=BackgroundTask(shutil.rmtree, folder))
