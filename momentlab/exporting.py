"""`momentlab export`."""

from pathlib import Path

from momentlab.errors import MomentlabError, suggest
from momentlab.formats.export import WRITERS, by_video
from momentlab.formats.names import VideoNames
from momentlab.storage.files import write_text
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.sql import select
from momentlab.storage.tables import read_rows


def export(results: Results, layout: Layout, form: str, out: Path, least_confidence: float) -> int:
    """Write the corrected labels to the file `out`, or for WebVTT to a file for each video in that folder."""
    if form not in WRITERS:
        raise MomentlabError(f"There is no format {form!r}. {suggest(form, WRITERS)}")
    layout.check_output(out)
    durations = {row["video"]: row["duration_seconds"] for row in read_rows(results.file("videos"))}
    names = VideoNames(durations)
    labels = [
        row | {"name": names.shortest(row["video"]), "duration_seconds": durations[row["video"]]}
        for row in select(results, layout, "from labels order by video, start_seconds, end_seconds, label_id")
        if row["confidence"] >= least_confidence and row["video"] in durations
    ]
    if form == "webvtt":
        # Not NAME.vtt, which may be the video's real subtitles.
        files = {out / f"{name}.labels.vtt": rows for name, rows in by_video(labels, "name").items()}
    elif out.is_dir():
        raise MomentlabError(f"{out} is a folder. Give a file's name.")
    else:
        files = {out: list(labels)}
    for path, rows in files.items():
        write_text(path, WRITERS[form](rows))
    return len(labels)
