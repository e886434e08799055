"""Printing results as a table for people, or as CSV or JSON for programs."""

import csv
import json
import math
import sys
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from decimal import Decimal
from typing import Any

from momentlab.console import printable, say
from momentlab.formats.cells import as_text

MOST_TABLE_ROWS = 10_000
MOST_LIST_ITEMS = 12


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2))


def print_moments(moments: Sequence[Any]) -> None:
    if moments:
        print_table(
            ["video", "start_seconds", "end_seconds", "score"], [astuple(moment) for moment in moments]
        )


def print_table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from tabulate import tabulate

    first = [next((row[i] for row in rows if row[i] is not None), None) for i in range(len(names))]
    sides = ["right" if isinstance(value, int | float | Decimal) else "left" for value in first]
    cells = [[_cell(value) for value in row] for row in rows]
    print(tabulate(cells, [*map(printable, names)], disable_numparse=True, colalign=sides if rows else None))


def print_result(result: Any, form: str) -> None:
    """Print what a DuckDB connection has just executed. CSV and JSON are streamed."""
    if result is None or result.description is None:
        return
    names = [column[0] for column in result.description]
    if form == "table":
        print_table(names, result.fetchmany(MOST_TABLE_ROWS))
        if result.fetchone():
            say(f"Only the first {MOST_TABLE_ROWS:,} rows are shown. --format csv gives them all.")
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, names))
        writer.writerows(map(_csv_cell, row) for row in _rows(result))
    else:
        keys, opening = list(_distinct(names)), "["
        for row in _rows(result):
            print(opening, json.dumps(dict(zip(keys, _plain(row), strict=True))), sep="\n", end="")
            opening = ","
        print("[]" if opening == "[" else "\n]")


def _rows(result: Any) -> Iterator[tuple]:
    while rows := result.fetchmany(1024):
        yield from rows


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """A join can give two columns one name, and a JSON object would keep only the second."""
    used: set[str] = set()
    for name in names:
        while name in used:
            name += "_1"
        used.add(name)
        yield name


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case float():
            return str(round(value, 3)) if abs(value) >= 0.01 else f"{value:.2g}"
        case bytes():
            return f"<{len(value):,} bytes>"
        case list() | tuple():
            items = [*map(_cell, value[:MOST_LIST_ITEMS]), *["…"] * (len(value) > MOST_LIST_ITEMS)]
            return f"[{', '.join(items)}]"
    return printable(str(value))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(_plain(value), ensure_ascii=False)
    return _plain(value) if isinstance(value, bytes) else value


def _plain(value: Any) -> Any:
    """The nearest thing that JSON can hold."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case bytes():
            return b64encode(value).decode()
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
    return str(value)
