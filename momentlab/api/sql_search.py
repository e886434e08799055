"""Searching from SQL: `from search('a car')` and `from search_all('a car')` are tables."""

import re
import threading
from collections.abc import Callable
from typing import Any

import duckdb
from duckdb.func import FunctionNullHandling

# From the arguments of `Workspace.search` to its results.
type Search = Callable[[dict[str, Any]], list[dict[str, Any]]]

_COLUMNS = {
    "video": "varchar",
    "start_seconds": "double",
    "end_seconds": "double",
    "score": "double",
    "probability": "double",
    "query": "varchar",
    "happened_at": "varchar",
    "mark": "varchar",
    "found_in": "varchar",
    "quote": "varchar",
}
_SHARED = """
min_probability := null, without := null, folder := null, since := null, until := null, found_in := 'both'
"""
_MACRO = """
create macro {name}(sentence, {own}{shared}) as table
select * replace (happened_at::timestamptz as happened_at) from (
    select unnest(
        _search(sentence, {top}, min_probability, without, folder, since::varchar, until::varchar, found_in),
        recursive := true
    )
)
"""


def add_search(connection: duckdb.DuckDBPyConnection, find: Search, query: str | None) -> None:
    """Unless `query` is given and names neither, as a function of Python's takes time to add."""
    if query is not None and not re.search(r"(?i)\bsearch(_all)?\b", query):
        return
    one_at_a_time = threading.Lock()

    def search(
        sentence: str | None,
        top: int | None,
        min_probability: float | None,
        without: str | None,
        folder: str | None,
        since: str | None,
        until: str | None,
        found_in: str | None,
    ) -> list[dict[str, Any]]:
        """No `top` stands for all."""
        if sentence is None:
            return []
        filters = {"without": without or (), "folder": folder, "since": since, "until": until}
        wishes = {"top": 1 if top is None else top, "all": top is None, "min_probability": min_probability}
        with one_at_a_time:
            return find({"query": sentence, "found_in": found_in or "both"} | wishes | filters)

    parameters: list[Any] = ["varchar", "bigint", "double", *["varchar"] * 5]
    rows = duckdb.list_type(duckdb.struct_type(_COLUMNS))
    connection.create_function(
        "_search", search, parameters, rows, null_handling=FunctionNullHandling.SPECIAL, side_effects=True
    )
    connection.execute(_MACRO.format(name="search", own="top := 10, ", shared=_SHARED, top="top"))
    connection.execute(_MACRO.format(name="search_all", own="", shared=_SHARED, top="null"))
