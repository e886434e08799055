"""A plain table of video, start, end and sentence, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.formats.cells import unmarked
from momentlab.formats.text import seconds

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 20
HEADINGS = {
    "video": "video|vid|videoid|videoname|file|filename",
    "start": "(start|begin|from)(time)?(s|sec|secs|seconds)?",
    "end": "(end|stop|to)(time)?(s|sec|secs|seconds)?",
    "sentence": "sentence|query|caption|description|text|phase",
}

Columns = dict[str, int]


def read_table(path: Path, text: str, qid: int) -> Iterator[Annotation]:
    if not text.strip():
        return
    delimiter, header_line, header, columns = _find_header(path, text)
    rows = [
        (line, cells)
        for line, cells in _rows(path, text, delimiter)
        if line > header_line and cells != header
    ]
    times = [
        cells[columns[name]]
        for _, cells in rows
        for name in ("start", "end")
        if columns.get(name, len(cells)) < len(cells)
    ]
    # "1,234" could be either, unless another time shows what a comma means in this file.
    decimal_comma = any(re.fullmatch(r"0,\d+|\d+,(\d{1,2}|\d{4,})", time) for time in times)
    for line, cells in rows:
        try:
            if len(cells) > len(header):
                raise ValueError(
                    f"it has {len(cells)} cells, not {len(header)}; quote any cell that holds {delimiter!r}"
                )
            row = {
                name: unmarked(cells[place]) if place < len(cells) else "" for name, place in columns.items()
            }
            ends = [row.get("start", ""), row.get("end", "")]
            if any(ends) and not all(ends):
                raise ValueError("it has only one of its start and end")
            spans = ((seconds(ends[0], decimal_comma), seconds(ends[1], decimal_comma)),) if all(ends) else ()
            yield Annotation(qid, row["video"], row["sentence"], spans)
        except ValueError as error:
            raise MomentlabError(f"{path}, line {line}: {error}.") from None


def _find_header(path: Path, text: str) -> tuple[str, int, list[str], Columns]:
    start = "".join(islice(io.StringIO(text), HEADER_WITHIN_LINES))
    for delimiter in DELIMITERS:
        for line, cells in _rows(path, start, delimiter, strict=False):
            if {"video", "sentence"} <= (columns := _columns(path, line, cells)).keys():
                if len(columns) == 3 or (
                    len(columns) == 2 and re.search("start|begin", "".join(cells).lower())
                ):
                    raise MomentlabError(f"{path}, line {line}: call the two columns of times start and end.")
                return delimiter, line, cells, columns
    for delimiter in DELIMITERS:
        for _, cells in islice(_rows(path, start, delimiter, strict=False), 1):
            if len(cells) == len(HEADINGS) and all(re.fullmatch(r"[\d:.,]+", cell) for cell in cells[1:3]):
                return delimiter, 0, list(HEADINGS), {name: place for place, name in enumerate(HEADINGS)}
    raise MomentlabError(
        f"{path} is in no known format. A table needs a header with video, start, end and sentence, "
        "and Charades-STA has 'VIDEO START END##sentence' from line 1."
    )


def _columns(path: Path, line: int, cells: list[str]) -> Columns:
    columns = {}
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    for name, pattern in HEADINGS.items():
        places = [place for place, cell in enumerate(plain) if cell == name]
        places = places or [place for place, cell in enumerate(plain) if re.fullmatch(pattern, cell)]
        if len(places) > 1:
            raise MomentlabError(
                f"{path}, line {line}: both {cells[places[0]]!r} and {cells[places[1]]!r} may be the {name}."
            )
        if places:
            columns[name] = places[0]
    return columns


def _rows(path: Path, text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, without their empty last cells, each with the line where it starts."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise MomentlabError(
            f"{path}, line {line}: a cell's quotation marks do not pair up ({error})."
        ) from None
