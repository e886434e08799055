"""Frames, similarity matrices and playable video. Only the library's own videos can be named."""

import io
import math
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlencode

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from PIL import Image, ImageOps

from momentlab.api.media import as_jpeg
from momentlab.errors import MomentlabError
from momentlab.models.training.windows import spread
from momentlab.stages import STAGES
from momentlab.video.clips import plays_in_browsers, write_clip
from momentlab.web import schemas
from momentlab.web.schemas import Place, Seconds
from momentlab.web.site import TheSite

router = APIRouter(prefix="/api")

STRETCH_SECONDS = 20
PREVIEW_SIDE = 854
KEPT_PREVIEWS = 50
MATRIX_SIDE = 512


@router.get("/frame", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def frame(site: TheSite, video: str, seconds: Seconds, side: Annotated[int, Query(ge=16)] = 480) -> Response:
    """The sampled frame nearest to a time."""
    [picture] = site.workspace.media().pictures(video, [seconds])
    picture.thumbnail((side, side))
    return Response(as_jpeg(picture), media_type="image/jpeg")


@router.get("/matrix", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def matrix(site: TheSite, video: str, start_seconds: Seconds, end_seconds: Seconds) -> Response:
    """How alike each pair of frames is. Brighter is more alike."""
    vectors = site.timeline(video).within((start_seconds, end_seconds)).vectors
    vectors = vectors[spread(len(vectors), min(len(vectors), MATRIX_SIDE))]
    likeness = vectors @ vectors.T
    contrast = max(1 - likeness.min(), 0.01)
    brightness = 255 * (1 - (1 - likeness) / contrast)
    grey = Image.fromarray(brightness.clip(0, 255).astype(np.uint8))
    encoded = io.BytesIO()
    ImageOps.colorize(grey, "#10142e", "#f4f1de", "#3f7fbf", midpoint=150).save(encoded, "PNG")
    return Response(encoded.getvalue(), media_type="image/png")


@router.get("/playback", response_model=schemas.Playback)
def playback(site: TheSite, video: str, seconds: Seconds = 0, convert: bool = False) -> Any:
    """What to play from a time on: the file itself if browsers take it, or else a converted stretch."""
    source = site.workspace.media().source(video)
    duration = source.duration_seconds
    asked = {"video": video}
    start = 0.0
    end = duration
    if convert or not plays_in_browsers(source.path):
        stretch = min(int(seconds // STRETCH_SECONDS), math.ceil(duration / STRETCH_SECONDS) - 1)
        start, end = _bounds(stretch, duration)
        asked["stretch"] = str(stretch)
    return {
        "url": f"/api/media?{urlencode(asked)}",
        "start_seconds": start,
        "end_seconds": end,
        "duration_seconds": duration,
    }


@router.get("/media", response_class=FileResponse, responses={200: {"content": {"video/mp4": {}}}})
def media(site: TheSite, video: str, stretch: Place | None = None) -> Response:
    """A video of the library, or one stretch of it as H.264."""
    library = site.workspace.media()
    source = library.source(video)
    if stretch is None:
        return FileResponse(
            source.path, media_type="video/webm" if source.path.suffix == ".webm" else "video/mp4"
        )
    start, end = _bounds(stretch, source.duration_seconds)
    if not 0 <= start < end:
        raise MomentlabError(f"{video} has no stretch {stretch}.")
    folder = site.workspace.layout.local / "previews"
    path = folder / f"{library.about(video)['video_id']}-{stretch}-{STAGES['frames'].version}.mp4"
    if not path.exists():
        with site.encoder:
            if not path.exists():
                write_clip(source, start, end, path, PREVIEW_SIDE)
            for old in sorted(folder.glob("*.mp4"), key=lambda one: -one.stat().st_mtime)[KEPT_PREVIEWS:]:
                with suppress(OSError):
                    old.unlink()
    return FileResponse(path, media_type="video/mp4")


def _bounds(stretch: int, duration_seconds: float) -> tuple[float, float]:
    return stretch * STRETCH_SECONDS, min((stretch + 1) * STRETCH_SECONDS, duration_seconds)
