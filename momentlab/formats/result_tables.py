"""A search's results as a table: Arrow for programs, and CSV for spreadsheets."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

from momentlab.formats.cells import as_text
from momentlab.metrics.tracks import TRACK_COLUMNS

SCHEMA = pa.schema(
    {
        "video": pa.string(),
        "start_seconds": pa.float64(),
        "end_seconds": pa.float64(),
        "score": pa.float64(),
        "probability": pa.float64(),
        "query": pa.string(),
        "happened_at": pa.timestamp("us", "UTC"),
        "mark": pa.string(),
        "found_in": pa.string(),
        "quote": pa.string(),
    }
)
BOXES = pa.field("boxes", pa.list_(pa.struct(dict.fromkeys(TRACK_COLUMNS, pa.float64()))))

Result = Mapping[str, Any]  # It may lack any column but the first four.


def as_arrow(results: Sequence[Result]) -> pa.Table:
    rows = [{**result, "happened_at": _instant(result.get("happened_at"))} for result in results]
    return pa.Table.from_pylist(rows, _schema_for(results))


def as_arrow_file(results: Sequence[Result]) -> bytes:
    table = as_arrow(results)
    file = io.BytesIO()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def as_csv(results: Sequence[Result]) -> bytes:
    columns = _schema_for(results).names
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(result.get(column)) for column in columns] for result in results)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel does not read UTF-8.


def _schema_for(results: Sequence[Result]) -> pa.Schema:
    return SCHEMA.append(BOXES) if any("boxes" in result for result in results) else SCHEMA


def _instant(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value)
    return as_text(value) if isinstance(value, str) else value
