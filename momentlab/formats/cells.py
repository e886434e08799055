"""Values as cells: of a spreadsheet, of JSON, or of a table for people."""

import math
import re
from base64 import b64encode
from decimal import Decimal
from typing import Any

MOST_ITEMS = 12
FORMULA = re.compile(r"'* *[=+\-@\t\r]")


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula. A leading apostrophe marks it as text."""
    return "'" + cell if FORMULA.match(cell) else cell


def unmarked(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def plain_value(value: Any) -> Any:
    """The nearest thing that JSON can hold."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case bytes():
            return b64encode(value).decode()
        case list() | tuple():
            return [plain_value(item) for item in value]
        case dict():
            return {str(key): plain_value(item) for key, item in value.items()}
    return str(value)


def shortened(value: Any) -> Any:
    """For people to read: bytes become their size, and a long list its start."""
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, list | tuple):
        items = [shortened(item) for item in value[:MOST_ITEMS]]
        return [*items, "…"] if len(value) > MOST_ITEMS else items
    return value
