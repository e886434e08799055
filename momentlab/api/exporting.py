"""`momentlab export`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from momentlab.api.output_guard import OutputGuard
from momentlab.console import count, say
from momentlab.errors import MomentlabError, suggest
from momentlab.formats.label_writers import WRITERS, by_video
from momentlab.formats.names import VideoNames
from momentlab.formats.subtitles import LABELS_ENDING
from momentlab.library.originals import Originals
from momentlab.storage.files import STANDARD_OUTPUT, hash_file, read_memo, write_json
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.sql import select
from momentlab.storage.tables import Row, read_rows

FORMATS = (*WRITERS, "lighthouse")


def export(results: Results, layout: Layout, form: str, out: Path, least_confidence: float) -> int:
    """Write the corrected labels to the file `out`, or for WebVTT and lighthouse into that folder."""
    if form not in FORMATS:
        raise MomentlabError(f"There is no format {form!r}. {suggest(form, FORMATS)}")
    durations = {row["video"]: row["duration_seconds"] for row in read_rows(results.file("videos"))}
    names = VideoNames(durations)
    rows = select(results, layout, "from labels order by video, start_seconds, end_seconds, label_id")
    replaced = Originals(results, layout).leave_out_replaced(row["video"] for row in rows)
    labels = [
        row | {"name": names.shortest(row["video"]), "duration_seconds": durations[row["video"]]}
        for row in rows
        if row["confidence"] >= least_confidence and row["video"] not in replaced
    ]
    is_one_video = len({label["video"] for label in labels}) == 1
    if form == "lighthouse":
        from momentlab.api.lighthouse import write_lighthouse

        write_lighthouse(results, layout, out, labels)
    elif form == "webvtt" and not (out == STANDARD_OUTPUT and is_one_video):
        _write_subtitles(layout, out, labels, map(names.shortest, durations))
    else:
        OutputGuard(layout).write_text(out, WRITERS[form](labels))
    return len(labels)


def _write_subtitles(layout: Layout, folder: Path, labels: Sequence[Row], every_name: Iterable[str]) -> None:
    guard = OutputGuard(layout)
    guard.check_folder(folder, "WebVTT, which has a file for each video")
    folder = folder.resolve()
    files = {folder / f"{name}{LABELS_ENDING}": rows for name, rows in by_video(labels, "name").items()}
    for path in files:
        guard.check(path)
    for path, rows in files.items():
        guard.write_text(path, WRITERS["webvtt"](rows))

    # A video that has left the library is known only from the last export's record.
    record_path = layout.local / "subtitles.json"
    record = read_memo(record_path)
    earlier = {folder / f"{name}{LABELS_ENDING}" for name in every_name}
    for name, digest in record.get(str(folder), {}).items():
        if Path(name).is_file() and hash_file(Path(name)) == digest:
            earlier.add(Path(name))
    outdated = [path for path in earlier - files.keys() if path.is_file()]
    for path in outdated:
        path.unlink()
    if outdated:
        say(f"Removed {count(len(outdated), 'earlier file')} of videos that now have no label.")
    record[str(folder)] = {str(path): hash_file(path) for path in files if path.is_file()}
    with suppress(OSError):  # A reader may have no right to write.
        layout.make_local()
        write_json(record_path, record)
