"""Narrowing a search to some of the videos, and to parts of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from momentlab import limits
from momentlab.errors import MomentlabError, suggest
from momentlab.formats.names import plain_name
from momentlab.formats.times import When, first_instant, last_instant
from momentlab.library.catalogue import Catalogue
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results

Parts = dict[str, tuple[float, float] | None]  # For each video, the seconds that count, or None for all.


@dataclass(frozen=True)
class Selection:
    """A video must pass each of these that is given."""

    videos: Sequence[str] = ()
    folder: str | None = None
    since: When | None = None
    until: When | None = None
    where: str | None = None


def select(selection: Selection, catalogue: Catalogue, results: Results, layout: Layout) -> Parts | None:
    """None stands for the whole library."""
    if selection == Selection():
        return None
    videos = [catalogue.require(name) for name in selection.videos] or list(catalogue.ids)
    if selection.folder is not None:
        in_folder = _in_folder(selection.folder, catalogue, layout)
        videos = [video for video in videos if video in in_folder]
    if selection.where is not None:
        meeting = _meeting(selection.where, results, layout)
        videos = [video for video in videos if video in meeting]
    if selection.since is None and selection.until is None:
        return dict.fromkeys(videos)
    return _in_period(videos, selection, catalogue)


def _in_folder(given: str, catalogue: Catalogue, layout: Layout) -> set[str]:
    """`given` starts from the videos folder, or else from here, as a shell completes it."""
    folders = {video: PurePosixPath(plain_name(video)).parents for video in catalogue.ids}
    readings = [PurePosixPath(plain_name(given))]
    top = layout.setting_path("videos") or layout.setting_path("features")
    if top and (path := Path(given).expanduser().resolve()).is_relative_to(top.resolve()):
        readings.append(PurePosixPath(plain_name(str(path.relative_to(top.resolve())))))
    for folder in readings:
        if inside := {video for video, parents in folders.items() if folder in parents}:
            return inside
    known = sorted({str(folder) for parents in folders.values() for folder in parents})
    raise MomentlabError(f"No readable video is in a folder {given!r}. {suggest(given, known)}")


def _meeting(condition: str, results: Results, layout: Layout) -> set[str]:
    """The condition may come from the web page, so it can only read the tables, and not for long."""
    import duckdb

    from momentlab.storage.reading_sql import check_only_reads
    from momentlab.storage.sql import confine, connect, plain_errors

    if not condition.strip():
        raise MomentlabError("The condition is empty.")
    needs = f"from videos where {condition}"
    with plain_errors(), connect({"main": results}, layout, needs) as connection:
        check_only_reads(needs)
        confine(connection, results, needs)
        deadline = threading.Timer(limits.CONSOLE_SECONDS, connection.interrupt)
        deadline.start()
        try:
            rows = connection.view("videos").filter(condition).select("video").fetchall()
        except duckdb.InterruptException:
            raise MomentlabError(f"The condition was stopped after {limits.CONSOLE_SECONDS} s.") from None
        finally:
            deadline.cancel()
    return {video for (video,) in rows}


def _in_period(videos: Sequence[str], selection: Selection, catalogue: Catalogue) -> Parts:
    """Of a recording that runs over the period's edge, only what lies inside counts."""
    since = None if selection.since is None else first_instant(selection.since)
    until = None if selection.until is None else last_instant(selection.until)
    if since and until and since >= until:
        raise MomentlabError(
            f"The period starts at {since:%F %T}, which is not before its end, {until:%F %T}."
        )
    if not any(catalogue.recorded_at.values()):
        raise MomentlabError("The times of recording are not known. `momentlab run` finds them for videos.")
    parts: Parts = {}
    for video in videos:
        if began := catalogue.recorded_at[video]:
            duration = catalogue.durations[video]
            start = max(0, _seconds_after(began, since, 0))
            end = min(duration, _seconds_after(began, until, duration))
            if start < end:
                parts[video] = None if end - start == duration else (start, end)
    return parts


def _seconds_after(began: datetime, time: datetime | None, otherwise: float) -> float:
    return (time - began).total_seconds() if time else otherwise
