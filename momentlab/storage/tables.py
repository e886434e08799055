"""Reading and writing the declared tables as Parquet."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from momentlab.declarations import INSTANT
from momentlab.errors import MomentlabError
from momentlab.stages import OUTPUTS
from momentlab.storage.files import replacing
from momentlab.storage.layout import FORMAT_FIELD, FORMAT_VERSION, check_format

Row = dict[str, Any]
NOTES_FIELD = "momentlab_notes"


def _arrow_type(kind: Any) -> pa.DataType:
    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct({name: _arrow_type(inner) for name, inner in kind.items()})
    return pa.timestamp("us", "UTC") if kind == INSTANT else pa.type_for_alias(kind)


SCHEMAS = {
    name: pa.schema(_arrow_type(output.columns), metadata={FORMAT_FIELD: str(FORMAT_VERSION)})
    for name, output in OUTPUTS.items()
    if output.columns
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
