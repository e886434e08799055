"""Printing results as a table for people, or as CSV or JSON for programs."""

import csv
import json
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from momentlab.console import printable, say
from momentlab.formats.cells import as_text, plain_value, shortened
from momentlab.search.moments import WEAK

MOST_TABLE_ROWS = 10_000


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2))


def print_moments(moments: Sequence[Any], also: Collection[str] = ()) -> None:
    """`also` may name `query` and `happened_at`. Of the boxes, there is room for the middle one."""
    rows = [asdict(moment) for moment in moments]
    for row in rows:
        if (boxes := row.pop("boxes", None)) is not None:
            row["middle_box"] = [*boxes[len(boxes) // 2].values()][1:] if boxes else None
        is_weak = row.get("probability") is not None and row["probability"] < WEAK
        row["note"] = "marked right" if row.pop("mark", None) else "weak" if is_weak else None
        row["quote"] = row.pop("quote", None)  # Last, as it is the longest.
    hidden = {"query", "happened_at"}.difference(also)
    if not any(row["quote"] for row in rows):
        hidden.add("found_in")
    names = [name for name in rows[0] if name not in hidden] if rows else []
    if names := [name for name in names if any(row[name] is not None for row in rows)]:
        print_table(names, [[row[name] for name in names] for row in rows])


def print_table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from tabulate import tabulate

    first = [next((row[i] for row in rows if row[i] is not None), None) for i in range(len(names))]
    sides = ["right" if isinstance(value, int | float | Decimal) else "left" for value in first]
    cells = [[_cell(shortened(value)) for value in row] for row in rows]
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
        keys = list(_distinct(names))
        opening = "["
        for row in _rows(result):
            print(opening, json.dumps(dict(zip(keys, plain_value(row), strict=True))), sep="\n", end="")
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
        case list():
            return f"[{', '.join(map(_cell, value))}]"
    return printable(str(value))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(plain_value(value), ensure_ascii=False)
    return plain_value(value) if isinstance(value, bytes) else value
