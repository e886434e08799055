"""The library's passages in a few large tables, as opening a file for each video would take seconds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentlab.models.speech.meaning import PAUSE_SECONDS
from momentlab.storage.files import hash_values, remove, replacing
from momentlab.storage.layout import HEADER, Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import read_table

VERSION = 1  # Raise it when `joined` changes.
UNGATHERED_VIDEOS = 200  # So many are quick enough to read one by one.


def joined(parts: Sequence[Path]) -> pa.RecordBatch:
    """Its `words` are a running text: each has a space before it, and a line feed after it at a pause."""
    table = pa.concat_tables(map(read_table, parts))
    goes_on = np.diff(table["line"]) == 1
    goes_on &= np.diff(table["track"]) == 0
    goes_on &= table["start_seconds"].to_numpy()[1:] - table["end_seconds"].to_numpy()[:-1] < PAUSE_SECONDS
    endings = pa.array(np.where(np.r_[goes_on, False], "", "\n"))
    words = pc.binary_join_element_wise(" ", table["words"], endings, "").cast(pa.large_string())
    return table.drop_columns("words").append_column("words", words).combine_chunks().to_batches()[0]


def open_passages(results: Results, layout: Layout) -> list[pa.RecordBatch]:
    """Those that no run here has gathered, as after `dvc pull`, are gathered now."""
    parts = _parts(results)
    if len(parts) <= UNGATHERED_VIDEOS:
        return [joined(list(parts.values()))] if parts else []
    return [_mapped(path, own) for path, own in _groups(parts, layout)]


def gather_passages(results: Results, layout: Layout) -> None:
    parts = _parts(results)
    groups = dict(_groups(parts, layout)) if len(parts) > UNGATHERED_VIDEOS else {}
    for path in set(_folder(layout).glob("*")) - groups.keys():
        remove(path)
    for path, own in groups.items():
        _mapped(path, own)


def _mapped(path: Path, parts: Sequence[Path]) -> pa.RecordBatch:
    with suppress(FileNotFoundError, pa.ArrowInvalid):  # A power cut may have left it empty.
        return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
    batch = joined(parts)
    # A reader may have no right to write.
    with suppress(OSError), replacing(path) as scratch, pa.ipc.new_file(str(scratch), batch.schema) as file:
        file.write_batch(batch)
    return batch


def _groups(parts: dict[str, Path], layout: Layout) -> Iterator[tuple[Path, list[Path]]]:
    """By the first digit of a video's id, so that a new video changes one of sixteen."""
    for _, group in groupby(parts, key=lambda name: name[0]):
        names = list(group)
        yield _folder(layout) / f"{hash_values(VERSION, names)}.arrow", [parts[name] for name in names]


def _parts(results: Results) -> dict[str, Path]:
    """By name, which covers the model and the content."""
    files = results.folder("passages") if results.has("passages") else {}
    return {name: files[name] for name in sorted(files) if name != HEADER}


def _folder(layout: Layout) -> Path:
    return layout.local / "passages"
