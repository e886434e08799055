"""A spreadsheet runs a cell that starts like a formula. A leading apostrophe marks it as text."""

import re

FORMULA = re.compile(r"'* *[=+\-@\t\r]")


def as_text(cell: str) -> str:
    return "'" + cell if FORMULA.match(cell) else cell


def unmarked(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
