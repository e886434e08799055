"""The schema of every table, and reading and writing them as Parquet."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from momentlab.errors import MomentlabError
from momentlab.storage.files import replacing
from momentlab.storage.layout import FORMAT_FIELD, FORMAT_VERSION, check_format

Row = dict[str, Any]
NOTES_FIELD = "momentlab_notes"

_TEXT, _INTEGER, _REAL = pa.string(), pa.int64(), pa.float64()
_VIDEO = {"video": _TEXT, "video_id": _TEXT}
_SPAN = {"start_seconds": _REAL, "end_seconds": _REAL}
_FRAME = {"video_id": _TEXT, "frame": _INTEGER, "time_seconds": _REAL, **_SPAN}
_WORD = {"video_id": _TEXT, "event_id": _INTEGER, "rank": _INTEGER, "word": _TEXT, "score": _REAL}
_WORDS = {"nouns": pa.list_(_TEXT), "verbs": pa.list_(_TEXT)}
_BOX = dict.fromkeys(("time_seconds", "x0", "y0", "x1", "y1"), _REAL)
_VECTOR = {"embedding": pa.list_(pa.float16())}
_USE = pa.struct({"verb": _TEXT, "link": _TEXT, "noun": _TEXT})

_COLUMNS = {
    "files": {
        **_VIDEO,
        "path": pa.binary(),
        "size_bytes": _INTEGER,
        "file_hash": _TEXT,
        "features": pa.binary(),
        "reason": _TEXT,
    },
    "videos": {
        **_VIDEO,
        "status": _TEXT,
        "reason": _TEXT,
        "duration_seconds": _REAL,
        "width": _INTEGER,
        "height": _INTEGER,
        "frames": _INTEGER,
        "reader": _TEXT,
    },
    "frames": {**_FRAME, "picture": pa.binary()},
    "embeddings": {**_FRAME, **_VECTOR},
    "carl_features": {**_FRAME, **_VECTOR},
    "events": {"video_id": _TEXT, "event_id": _INTEGER, "window_id": _INTEGER, "kind": _TEXT, **_SPAN},
    "nouns": {**_WORD, "source": _TEXT, "detections": pa.list_(pa.struct(_BOX | {"score": _REAL}))},
    "verbs": {**_WORD, "source": _TEXT, "phrase": _TEXT},
    "tubes": {
        "video_id": _TEXT,
        "tube_id": _INTEGER,
        "label": _TEXT,
        "frame": _INTEGER,
        **_BOX,
        "score": _REAL,
        **_VECTOR,
    },
    "corpus": {"sentence": _TEXT, **_WORDS, "uses": pa.list_(_USE)},
    "pseudo_labels": {**_VIDEO, "event_id": _INTEGER, **_SPAN, **_WORDS, "query": _TEXT, "confidence": _REAL},
    "pseudo_tubes": {
        **_VIDEO,
        "event_id": _INTEGER,
        "tube_id": _INTEGER,
        "label": _TEXT,
        **_SPAN,
        "query": _TEXT,
        "source": _TEXT,
        "boxes": pa.list_(pa.struct(_BOX)),
    },
    "predictions": {"system": _TEXT, "qid": _TEXT, "video": _TEXT, "query": _TEXT, **_SPAN, "iou": _REAL},
    "metrics": {
        "system": _TEXT,
        "metric": _TEXT,
        "value": _REAL,
        "low": _REAL,
        "high": _REAL,
        "truth": _TEXT,
    },
}
SCHEMAS = {
    name: pa.schema(columns, metadata={FORMAT_FIELD: str(FORMAT_VERSION)})
    for name, columns in _COLUMNS.items()
}


class TableWriter:
    """Appends row groups, so that a long video never has to fit in memory."""

    def __init__(self, writer: pq.ParquetWriter) -> None:
        self._writer = writer

    def add_rows(self, rows: Iterable[Row]) -> None:
        self.add(pa.Table.from_pylist(list(rows), self._writer.schema))

    def add(self, table: pa.Table | pa.RecordBatch) -> None:
        if table.num_rows:
            self._writer.write(table.cast(self._writer.schema))

    def note(self, notes: Mapping[str, Any]) -> None:
        """Keep facts about the file as a whole in its footer."""
        self._writer.add_key_value_metadata({NOTES_FIELD: json.dumps(notes, sort_keys=True)})


@contextmanager
def table_writer(path: Path, name: str) -> Iterator[TableWriter]:
    # Dictionaries and statistics of pictures and vectors would only cost time and space.
    plain = [field.name for field in SCHEMAS[name] if field.name not in ("picture", "embedding")]
    with (
        replacing(path) as scratch,
        pq.ParquetWriter(scratch, SCHEMAS[name], use_dictionary=plain, write_statistics=plain) as writer,
    ):
        yield TableWriter(writer)


def write_table(path: Path, name: str, rows: Iterable[Row], notes: Mapping[str, Any] | None = None) -> None:
    with table_writer(path, name) as writer:
        writer.add_rows(rows)
        writer.note(notes or {})


def open_table(path: Path) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(path, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise MomentlabError(f"{path} is damaged ({error}). Run its stage again with --force.") from None
    check_format(file.metadata.metadata[FORMAT_FIELD.encode()].decode(), "A table of this workspace")
    return file


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with open_table(path) as file:
        return file.read(columns, use_threads=False)


def read_rows(path: Path, columns: list[str] | None = None) -> list[Row]:
    return read_table(path, columns).to_pylist()


def read_notes(path: Path) -> dict[str, Any]:
    with open_table(path) as file:
        return json.loads(file.metadata.metadata.get(NOTES_FIELD.encode(), "{}"))


def vectors_column(vectors: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(vectors.astype(np.float16).ravel(), vectors.shape[1])


def vectors_of(column: pa.ChunkedArray) -> np.ndarray:
    return column.combine_chunks().values.to_numpy().astype(np.float32).reshape(len(column), -1)
