"""The library's frames and files, and a list of results that draws on them to show and save itself."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from PIL import Image

from momentlab.api import handing_on, sheets
from momentlab.api.output_guard import OutputGuard
from momentlab.api.sheets import as_jpeg as as_jpeg
from momentlab.errors import MomentlabError
from momentlab.formats.names import VideoNames
from momentlab.formats.result_tables import as_arrow
from momentlab.library.originals import Originals
from momentlab.library.stored import read_pictures
from momentlab.search.moments import Moment
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import Row, read_notes, read_rows, read_table

if TYPE_CHECKING:
    from momentlab.video.clips import Source

PathLike = str | os.PathLike[str]


class Media:
    def __init__(self, results: Results, layout: Layout) -> None:
        self.results = results
        self.layout = layout
        self._originals = Originals(results, layout)
        self.videos = {row["video"]: row for row in read_rows(results.file("videos"))}

    def about(self, video: str) -> Row:
        if self.videos.get(video, {"status": "skipped"})["status"] == "skipped":
            raise MomentlabError(f"No readable video is called {video!r}.")
        return self.videos[video]

    def part(self, table: str, video: str) -> Path | None:
        """The video's file of a per-video table, if that stage has reached it."""
        video_id = self.about(video)["video_id"]
        return self.results.file_in(table, video_id) if self.results.has(table) else None

    def pictures(self, video: str, seconds: Iterable[float]) -> list[Image.Image]:
        return list(read_pictures(self._frames(video), self.frame_numbers(video, seconds)))

    def frame_numbers(self, video: str, seconds: Iterable[float]) -> list[int]:
        """Which of the sampled frames stands for each time."""
        ends = read_table(self._frames(video), ["end_seconds"])["end_seconds"].to_numpy()
        return np.searchsorted(ends[:-1], [*seconds], "right").tolist()

    def source(self, video: str) -> "Source":
        from momentlab.video.clips import Source

        duration = self.about(video)["duration_seconds"]
        return Source(self._originals.path(video), duration)

    @cached_property
    def names(self) -> VideoNames:
        readable = [video for video, row in self.videos.items() if row["status"] != "skipped"]
        return VideoNames(readable, unreadable=self.videos.keys() - readable)

    def _frames(self, video: str) -> Path:
        frames = self.part("frames", video)
        if not frames or not read_notes(frames)["frames"]:
            raise MomentlabError(f"There are no frames of {video}. Give the videos with --videos.")
        return frames


class Moments(list[Moment]):
    """A list of results that can show and save itself.

    `padding` adds so many seconds of footage on each side of a result. No file replaces one of `inputs`.
    """

    def __init__(self, moments: Iterable[Moment], media: Callable[[], Media]) -> None:
        super().__init__(moments)
        self._media = media  # Most searches never need it.

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def to_arrow(self) -> pa.Table:
        """A row for each result. The columns are always the same, with `boxes` if those were asked for."""
        return as_arrow([vars(moment) for moment in self])

    def save(
        self, path: PathLike, padding: float = 0, form: str | None = None, inputs: Iterable[Path] = ()
    ) -> None:
        """A table (csv, arrow) or a timeline for an editor (otio, edl, xml), by `form` or the extension."""
        media = self._media()
        handing_on.save(self, media, OutputGuard(media.layout, inputs), Path(path), padding, form)

    def save_reel(self, path: PathLike, padding: float = 0, inputs: Iterable[Path] = ()) -> None:
        """One MP4 file of all the moments in turn, with their sound."""
        media = self._media()
        handing_on.save_reel(self, media, OutputGuard(media.layout, inputs), Path(path), padding)

    def save_clips(self, folder: PathLike, padding: float = 0) -> list[Path]:
        """An MP4 file of each moment, with its sound."""
        media = self._media()
        return handing_on.save_clips(self, media, OutputGuard(media.layout), Path(folder), padding)

    def save_sheet(self, path: PathLike, inputs: Iterable[Path] = ()) -> None:
        """A picture with a row of frames for each moment."""
        media = self._media()
        sheets.save_sheet(self, media, OutputGuard(media.layout, inputs), Path(path))

    def _repr_html_(self) -> str | None:
        try:
            return sheets.as_html(self, self._media())
        except MomentlabError:  # With no frames, the notebook shows the plain list.
            return None
