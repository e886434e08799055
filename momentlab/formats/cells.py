"""A spreadsheet runs a cell that starts like a formula. A leading apostrophe marks it as text."""

import math
import re
from base64 import b64encode
from decimal import Decimal
from typing import Any

FORMULA = re.compile(r"'* *[=+\-@\t\r]")


def as_text(cell: str) -> str:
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
