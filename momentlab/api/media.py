"""Showing results: thumbnails and contact sheets from the stored frames, and clips from the videos."""

import io
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from functools import cached_property
from html import escape
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from momentlab.api.output_guard import OutputGuard
from momentlab.console import printable
from momentlab.errors import MomentlabError
from momentlab.formats.names import VideoNames
from momentlab.library.originals import Originals
from momentlab.library.stored import pictures_at
from momentlab.metrics.tracks import boxes_at, from_records
from momentlab.search.moments import Moment
from momentlab.storage.files import STANDARD_OUTPUT
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import Row, read_notes, read_rows

if TYPE_CHECKING:
    from momentlab.video.clips import Source

TILES = 5  # Frames shown of each moment.
TILE = (256, 160)  # This and the next two are in pixels.
GAP = 8
CAPTION = 28
SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
MOST_SHOWN = 200  # In one sheet, or one cell of a notebook.


class Media:
    def __init__(self, results: Results, layout: Layout) -> None:
        self.results = results
        self.layout = layout
        self._originals = Originals(results, layout)
        self.videos = {row["video"]: row for row in read_rows(results.file("videos"))}
        self._parts: dict[str, dict[str, Path]] = {}

    def about(self, video: str) -> Row:
        if self.videos.get(video, {"status": "skipped"})["status"] == "skipped":
            raise MomentlabError(f"No readable video is called {video!r}.")
        return self.videos[video]

    def part(self, table: str, video: str) -> Path | None:
        """The video's file of a per-video table, if that stage has reached it."""
        if table not in self._parts:
            self._parts[table] = self.results.parts(table) if self.results.has(table) else {}
        return self._parts[table].get(self.about(video)["video_id"])

    def pictures(self, video: str, seconds: Iterable[float]) -> list[Image.Image]:
        frames = self.part("frames", video)
        if not frames or not read_notes(frames)["frames"]:
            raise MomentlabError(f"There are no frames of {video}. Give the videos with --videos.")
        return list(pictures_at(frames, np.array([*seconds])))

    def source(self, video: str) -> "Source":
        from momentlab.video.clips import Source

        duration = self.about(video)["duration_seconds"]
        return Source(self._originals.path(video), duration)

    def strip(self, moment: Moment) -> list[Image.Image]:
        """Evenly spaced frames of a moment, with its boxes if it has any."""
        times = np.linspace(moment.start_seconds, moment.end_seconds, 2 * TILES + 1)[1::2]
        tiles = [ImageOps.contain(picture, TILE) for picture in self.pictures(moment.video, times)]
        if boxes := getattr(moment, "boxes", None):
            for tile, box in zip(tiles, boxes_at(from_records(boxes), times), strict=True):
                ImageDraw.Draw(tile).rectangle((box * (tile.size * 2)).tolist(), outline="#ffb020", width=2)
        return tiles

    @cached_property
    def names(self) -> VideoNames:
        readable = [video for video, row in self.videos.items() if row["status"] != "skipped"]
        return VideoNames(readable, unreadable=self.videos.keys() - readable)


class Moments(list[Moment]):
    """A list of results that can show itself."""

    def __init__(self, moments: Iterable[Moment], media: Any) -> None:
        super().__init__(moments)
        self._media = media  # Gives the `Media`, which most searches never need.

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def save_clips(self, folder: str | os.PathLike[str]) -> list[Path]:
        """An MP4 file of each moment, with its sound."""
        from momentlab.video.clips import write_clip

        guard = OutputGuard(self._media().layout)
        guard.check_folder(Path(folder), "the clips")
        sources = [self._media().source(moment.video) for moment in self]
        paths = []
        for rank, (moment, source) in enumerate(zip(self, sources, strict=True), start=1):
            name = re.sub(r"[^\w.-]+", "_", PurePosixPath(moment.video).stem)[:50]
            path = Path(folder, f"{rank:02}_{name}_{moment.start_seconds:g}-{moment.end_seconds:g}.mp4")
            with guard.writing(path) as scratch:
                write_clip(source, moment.start_seconds, moment.end_seconds, scratch)
            paths.append(path)
        return paths

    def save_sheet(self, path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
        """A picture with a row of frames for each moment. It never replaces one of `inputs`."""
        out = Path(path)
        row = TILE[1] + CAPTION + GAP
        form = "PNG" if out == STANDARD_OUTPUT else SHEET_FORMATS.get(out.suffix.lower())
        if form is None or len(self) > MOST_SHOWN:
            raise MomentlabError(f"A sheet is a .png or .jpg file, and holds up to {MOST_SHOWN} moments.")
        sheet = Image.new("RGB", (TILES * (TILE[0] + GAP) + GAP, max(len(self), 1) * row + GAP), "white")
        draw = ImageDraw.Draw(sheet)
        font = ImageFont.load_default(15)
        for number, caption in enumerate(_captions(self) or ["Nothing matches."]):
            draw.text((GAP, number * row + GAP + 4), caption, "black", font)
        for number, moment in enumerate(self):
            for place, tile in enumerate(self._media().strip(moment)):
                sheet.paste(tile, (GAP + place * (TILE[0] + GAP), number * row + GAP + CAPTION))
        with OutputGuard(self._media().layout, inputs).writing(out) as scratch:
            sheet.save(scratch, form, quality=90)

    def _repr_html_(self) -> str | None:
        try:
            strips = [self._media().strip(moment) for moment in self[:MOST_SHOWN]]
        except MomentlabError:  # With no frames, the notebook shows the plain list.
            return None
        figures = (
            f"<p>{escape(caption)}<br>{''.join(map(_inline, strip))}</p>"
            for caption, strip in zip(_captions(self), strips, strict=False)
        )
        return "".join(figures) or "<p>Nothing matches.</p>"


def as_jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _inline(picture: Image.Image) -> str:
    source = f"data:image/jpeg;base64,{b64encode(as_jpeg(picture)).decode()}"
    return f'<img alt="" style="height:96px;margin:0 4px 0 0;display:inline" src="{source}">'


def _captions(moments: Sequence[Moment]) -> list[str]:
    return [
        f"{rank}. {printable(one.video)}, {one.start_seconds:g} to {one.end_seconds:g} s, score {one.score:g}"
        for rank, one in enumerate(moments, start=1)
    ]
