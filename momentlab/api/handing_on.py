"""Results as files for other tools: tables, timelines, clips and a reel.

`form_of` and the checks are quick, so that a command can call them before it searches.
"""

import math
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from momentlab.api.captions import how_sure, is_weak, what_is_said
from momentlab.api.output_guard import OutputGuard
from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.formats.result_tables import as_arrow_file, as_csv
from momentlab.search.moments import Moment
from momentlab.storage.files import STANDARD_OUTPUT

if TYPE_CHECKING:
    from momentlab.api.media import Media
    from momentlab.video.cuts import Cut

TABLES = {"csv": as_csv, "arrow": as_arrow_file}
FORMS = (*TABLES, "otio", "edl", "xml")
REEL_EXTENSIONS = (".mp4", ".m4v", "")  # A pipe has none.
MOST_NAME_LETTERS = 50


def form_of(out: Path, form: str | None = None) -> str:
    """The format that `form` names, or else the extension. Standard output gets CSV."""
    chosen = _named_form(out, form)
    if chosen not in TABLES and not find_spec("opentimelineio"):
        raise MomentlabError(f"Writing {chosen} needs momentlab's `timelines` extra. Install it.")
    return chosen


def _named_form(out: Path, form: str | None) -> str:
    listed = ", ".join(FORMS)
    if form is not None:
        if form.lower() not in FORMS:
            raise MomentlabError(f"Results cannot be written as {form!r}. The formats are {listed}.")
        return form.lower()
    extension = "csv" if out == STANDARD_OUTPUT else out.suffix.lower().removeprefix(".")
    if extension not in FORMS:
        raise MomentlabError(
            f"Cannot tell the format of {out}. Give one of {listed}, as extension or format."
        )
    return extension


def check_padding(padding: float) -> None:
    if not (math.isfinite(padding) and padding >= 0):
        raise MomentlabError(f"Padding must be a number of seconds, 0 or more, not {padding:g}.")


def check_reel_name(out: Path) -> None:
    if out.suffix.lower() not in REEL_EXTENSIONS:
        raise MomentlabError(f"A reel is an MP4 file, so {out} should end in .mp4.")


def save(
    moments: Sequence[Moment], media: Media, guard: OutputGuard, out: Path, padding: float, form: str | None
) -> None:
    form = form_of(out, form)
    check_padding(padding)
    guard.check(out)
    if form in TABLES:
        content = TABLES[form]([vars(moment) for moment in moments])
    else:
        content = _timeline(_cuts(moments, media, padding), form).encode()
    with guard.writing(out) as scratch:
        scratch.write_bytes(content)


def save_reel(moments: Sequence[Moment], media: Media, guard: OutputGuard, out: Path, padding: float) -> None:
    from momentlab.video.clips import write_reel

    check_reel_name(out)
    check_padding(padding)
    if not moments:
        raise MomentlabError(f"There are no results to make a reel of, so {out} was not written.")
    with guard.writing(out) as scratch:
        write_reel(_cuts(moments, media, padding), scratch)


def save_clips(
    moments: Sequence[Moment], media: Media, guard: OutputGuard, folder: Path, padding: float
) -> list[Path]:
    from momentlab.video.clips import write_clip

    check_padding(padding)
    guard.check_folder(folder, "the clips")
    sources = {video: media.source(video) for video in _videos_of(moments)}
    digits = max(len(str(len(moments))), 2)
    paths = []
    for rank, moment in enumerate(progress(moments, "clips", len(moments), "clip"), start=1):
        source = sources[moment.video]
        start, end = _padded(moment, padding, source.duration_seconds)
        name = re.sub(r"[^\w.-]+", "_", PurePosixPath(moment.video).stem)[:MOST_NAME_LETTERS]
        path = folder / f"{rank:0{digits}}_{name}_{start:g}-{end:g}.mp4"
        with guard.writing(path) as scratch:
            write_clip(source, start, end, scratch)
        paths.append(path)
    return paths


def _timeline(cuts: Sequence[Cut], form: str) -> str:
    from momentlab.formats.edl import as_edl
    from momentlab.formats.fcp_xml import as_fcp_xml
    from momentlab.formats.timelines import as_otio

    return {"otio": as_otio, "edl": as_edl, "xml": as_fcp_xml}[form](cuts)


def _cuts(moments: Sequence[Moment], media: Media, padding: float) -> list[Cut]:
    from momentlab.video.cuts import Cut, Note, without_repeats
    from momentlab.video.footage import read_footage

    sources = {video: media.source(video) for video in _videos_of(moments)}
    footage_of = {video: read_footage(one.path, one.duration_seconds) for video, one in sources.items()}
    cuts = []
    for rank, moment in enumerate(moments, start=1):
        footage = footage_of[moment.video]
        query = getattr(moment, "query", None)
        text = f"{rank}. {query}, {how_sure(moment)}" if query else f"{rank}. {how_sure(moment)}"
        note = Note(
            rank, moment.start_seconds, moment.end_seconds, text + what_is_said(moment), is_weak(moment)
        )
        start, end = _padded(moment, padding, footage.duration_seconds)
        cuts.append(Cut(footage, start, end, (note,)))
    return without_repeats(cuts)


def _videos_of(moments: Sequence[Moment]) -> list[str]:
    return list(dict.fromkeys(moment.video for moment in moments))


def _padded(moment: Moment, padding: float, duration_seconds: float) -> tuple[float, float]:
    start = max(moment.start_seconds - padding, 0)
    end = min(moment.end_seconds + padding, duration_seconds)
    return round(start, 6), round(end, 6)  # Or cuts that only touch might seem to overlap.
