"""A plain table of video, start, end and sentence, as a spreadsheet saves it or a person types it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import UNNUMBERED, Annotation
from momentlab.formats.cells import unmarked
from momentlab.formats.headings import candidates, check_times, columns_of, mostly
from momentlab.formats.text import is_time, seconds

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 20
USUAL_HEADER = ["video", "start", "end", "sentence"]
NO_VALUE = re.compile(r"|\W+|#?n/?a|nan|none|null|unknown", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # Without the empty last ones.
    width: int  # With them.
    text: str

    def __getitem__(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


def read_table(path: Path, text: str) -> list[Annotation]:
    if not text.strip():
        return []
    delimiter, header = _find_header(path, text)
    rows = [
        row for row in _rows(path, text, delimiter) if row.line > header.line and row.cells != header.cells
    ]
    with _naming(path, header):
        table = Table(delimiter, header, rows)
    annotations: dict[int | str, Annotation] = {}
    for place, row in enumerate(rows):
        with _naming(path, row):
            annotation = table.read(row)
            key = place if annotation.qid == UNNUMBERED else annotation.qid
            annotations[key] = _joined(annotations[key], annotation) if key in annotations else annotation
    return list(annotations.values())


class Table:
    def __init__(self, delimiter: str, header: Row, rows: list[Row]) -> None:
        self._delimiter = delimiter
        self._header = header
        self._rows = rows
        self._columns = columns_of(header.cells)
        check_times(header.cells, self._columns, [row.cells for row in rows])
        if "qid" in self._columns and not any(row[self._columns["qid"]] for row in rows):
            del self._columns["qid"]

    def read(self, row: Row) -> Annotation:
        self._check_cells(row)
        cells = {name: unmarked(row[place]) for name, place in self._columns.items()}
        start = cells.get("start")
        end = cells.get("end")
        spans: tuple[tuple[float, float], ...] = ()
        if start and end:
            spans = ((seconds(start, self._has_decimal_comma), seconds(end, self._has_decimal_comma)),)
        elif start or end:
            raise ValueError("it has only one of its start and end")
        qid = _qid(cells["qid"]) if "qid" in cells else UNNUMBERED
        return Annotation(qid, cells["video"], cells["sentence"], spans)

    def _check_cells(self, row: Row) -> None:
        remedy = f"quote any cell that holds {self._delimiter!r}"
        if len(row.cells) > len(self._header.cells):
            raise ValueError(f"it has {len(row.cells)} cells, not {len(self._header.cells)}; {remedy}")
        place = self._columns["sentence"]
        if self._is_cut(row, place):
            raise ValueError(
                f"{row[place + 1][:40]!r} may be the rest of the sentence {row[place][:40]!r} or the next "
                "column; put the whole sentence in quotation marks"
            )
        if self._is_shifted(row, place):
            raise ValueError(f"the sentence is only {row[place]!r}, which may be part of a time; {remedy}")

    def _is_cut(self, row: Row, place: int) -> bool:
        """Whether an unquoted delimiter seems to have pushed part of the sentence into the next column."""
        rest = row[place + 1]
        if not rest or self._delimiter == "\t":
            return False
        before, joint, after = row.text.partition(row[place] + self._delimiter)
        if not joint or not after.lstrip().startswith(rest) or is_time(rest):  # One of the two is quoted.
            return False
        if row.width > self._usual_width:
            return True
        # Prose has a space after its commas, where a table has one after all of them or after none.
        if after.startswith(" ") and not self._is_spaced(before + row[place] + after):
            return True
        is_free_column = place + 1 not in self._columns.values()  # A time that is none has its own message.
        return is_free_column and self._numbers_follow and not NO_VALUE.fullmatch(rest)

    def _is_shifted(self, row: Row, place: int) -> bool:
        """Whether an unquoted decimal comma seems to have pushed the sentence into the next column."""
        follows_time = self._delimiter == "," and place - 1 == self._columns.get("end")
        if not follows_time or not row[place].isdigit() or not row[place + 1] or is_time(row[place + 1]):
            return False
        return f'"{row[place]}"' not in row.text and not self._sentences_are_numbers

    def _is_spaced(self, text: str) -> bool:
        unquoted = re.sub(r'"[^"]*"', '""', text)
        followers = re.findall(f"[{self._delimiter}]([^{self._delimiter}\n])", unquoted)
        return set(followers) == {" "} or (not followers and f"{self._delimiter} " in self._header.text)

    @cached_property
    def _usual_width(self) -> int:
        """Some programs end each row with a delimiter, but not the header."""
        narrowest = min(row.width for row in self._rows) if len(self._rows) > 1 else 0
        return max(self._header.width, narrowest)

    @cached_property
    def _numbers_follow(self) -> bool:
        """Whether the column after the sentence holds numbers, apart from one cell or a few."""
        cells = (row[self._columns["sentence"] + 1] for row in self._rows)
        findings = sorted(is_time(cell) for cell in cells if not NO_VALUE.fullmatch(cell))
        return mostly(findings[1:])

    @cached_property
    def _sentences_are_numbers(self) -> bool:
        return all(row[self._columns["sentence"]].isdigit() for row in self._rows)

    @cached_property
    def _has_decimal_comma(self) -> bool:
        """`1,234` could be either, unless another time shows what a comma means in this file."""
        times = (row[self._columns[name]] for row in self._rows for name in ("start", "end"))
        return any(re.fullmatch(r"0,\d+|\d+,(\d{1,2}|\d{4,})", time) for time in times)


def _qid(cell: str) -> int | str:
    if not cell:
        raise ValueError("its qid is empty")
    whole = re.fullmatch(r"(0|[1-9][0-9]{0,17})([.,]0)?", cell)  # pandas writes 7 as 7.0.
    return int(whole[1]) if whole else cell


def _joined(earlier: Annotation, later: Annotation) -> Annotation:
    """A query with several spans has a row for each."""
    if (earlier.video, earlier.query) != (later.video, later.query):
        raise ValueError(f"another query has the qid {later.qid} too. Give each its own")
    return replace(earlier, spans=earlier.spans + later.spans)


def _find_header(path: Path, text: str) -> tuple[str, Row]:
    """The delimiter, and the row that names the most columns: a title may name some too."""
    start = "".join(islice(io.StringIO(text), HEADER_WITHIN_LINES))
    rows = {delimiter: list(_rows(path, start, delimiter, strict=False)) for delimiter in DELIMITERS}
    headers = [
        (delimiter, row)
        for delimiter in DELIMITERS
        for row in rows[delimiter]
        if {"video", "sentence"} <= candidates(row.cells).keys() and not _is_usual_row(row)
    ]
    if headers:
        return max(headers, key=lambda header: len(candidates(header[1].cells)))
    for delimiter in DELIMITERS:
        if rows[delimiter] and _is_usual_row(rows[delimiter][0]):
            return delimiter, Row(0, USUAL_HEADER, len(USUAL_HEADER), "")
    raise MomentlabError(
        f"{path} is in no known format. A table needs a header with video, start, end and sentence, "
        "and Charades-STA has 'VIDEO START END##sentence' from line 1."
    )


def _is_usual_row(row: Row) -> bool:
    return len(row.cells) >= len(USUAL_HEADER) and all(
        re.fullmatch(r"[\d:.,]+", cell) for cell in row.cells[1:3]
    )


def _rows(path: Path, text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """The rows that hold anything."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells, len(record), "".join(lines[line - 1 : reader.line_num]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise MomentlabError(
            f"{path}, line {line}: a cell's quotation marks do not pair up ({error})."
        ) from None


@contextmanager
def _naming(path: Path, row: Row) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise MomentlabError(f"{path}, line {row.line}: {error}.") from None
