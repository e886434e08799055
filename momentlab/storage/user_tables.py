"""The Parquet and CSV files that the user's own DVC stages write under `data/`, as tables."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from momentlab.stages import TABLES
from momentlab.storage.layout import VIEWS


@dataclass(frozen=True)
class UserTable:
    path: str  # From the workspace.
    file: Path  # Where this version of it is.


def is_table(path: str) -> bool:
    return path.startswith("data/") and path.lower().endswith((".parquet", ".csv"))


def by_name(tables: Iterable[UserTable]) -> dict[str, UserTable]:
    """A table is called after its file, or where that name is taken, after its whole path under `data/`."""
    tables = list(tables)
    stems = [_identifier(PurePosixPath(table.path).stem) for table in tables]
    uses = Counter([*TABLES, *VIEWS, *stems])
    return {
        stem if uses[stem] == 1 else _identifier(table.path.removeprefix("data/")): table
        for stem, table in zip(stems, tables, strict=True)
    }


def _identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text).lower()
