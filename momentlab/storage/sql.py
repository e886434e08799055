"""DuckDB views over a snapshot's files. There is no database file, so readers block nobody."""

import glob
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from momentlab.console import say
from momentlab.errors import MomentlabError, suggest
from momentlab.stages import MAKERS, OUTPUTS, TABLES
from momentlab.storage.layout import FORMAT_FIELD, LABEL_VIEWS, VIEWS, Layout, check_format
from momentlab.storage.marks import MARKS, read_marks
from momentlab.storage.results import Results

NAMES = (*TABLES, *VIEWS)
CONFINED_MEMORY = "1GB"
_NO_TABLE = r"Catalog Error: Table with name \W?(?:\w+\.)?(\w+)\W? does not exist"
_FROM_SEARCH = r"executing the UDF: MomentlabError: (.*)"
_ABOUT_CATALOGUE = r"show$|information_schema$|duckdb_|pg_|sqlite_"
# A video is known by its content, so a mark follows it when it is renamed.
_MARKS = """
create view marks as
select saved.* replace (coalesce(videos.video, saved.video) as video)
from _saved.marks as saved left join videos using (video_id)
"""


def connect(
    snapshots: Mapping[str, Results], layout: Layout, query: str | None = None
) -> duckdb.DuckDBPyConnection:
    """A connection with a schema for each snapshot, and in it a view of each table that `query` may need."""
    is_needed = _needs_of(query)
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    for schema, snapshot in snapshots.items():
        connection.execute(f"create schema if not exists {_quoted(schema)}")
        for table in filter(is_needed, filter(snapshot.has, TABLES)):
            _check_format(connection, snapshot, table)
            connection.execute(f"create view {_quoted(schema)}.{table} as {_select(snapshot, table)}")
        for table in filter(is_needed, snapshot.user_tables):
            _add_user_table(connection, schema, snapshot, table)
    if any(map(is_needed, LABEL_VIEWS)) and snapshots["main"].has("pseudo_labels"):
        from momentlab.storage.label_views import add_label_views

        add_label_views(connection, layout)
    if is_needed("marks") and snapshots["main"].has("videos"):
        save_rows(connection, "marks", MARKS.columns, read_marks(layout))
        connection.execute(_MARKS)
    return connection


def confine(connection: duckdb.DuckDBPyConnection, results: Results, query: str) -> None:
    """From now on it has no files but those of the tables that `query` names."""
    files = [str(path) for path in _files_for(results, query)]
    connection.execute("set allowed_paths = $1", [sorted({*files, *map(glob.escape, files)})])
    connection.execute(
        f"set temp_directory = ''; set memory_limit = '{CONFINED_MEMORY}'; set enable_progress_bar = false; "
        "set enable_external_access = false; set lock_configuration = true; begin transaction read only"
    )


def save_rows(
    connection: duckdb.DuckDBPyConnection, name: str, columns: Mapping[str, str], rows: Sequence[Mapping]
) -> None:
    """Make the table `_saved.NAME`, which is out of the way of `show tables`."""
    parsed = f"unnest(from_json($1, '{json.dumps([columns])}'), max_depth := 2)"
    connection.execute("attach if not exists ':memory:' as _saved")
    connection.execute(f"create table _saved.{name} as select {parsed}", [json.dumps(rows)])


def _files_for(results: Results, query: str) -> list[Path]:
    """Every file that the views for `query` read."""
    is_needed = _needs_of(query)
    files: list[Path] = []
    for table in filter(results.has, {"videos", *filter(is_needed, TABLES)}):
        files += results.folder(table).values() if OUTPUTS[table].per_video else [results.file(table)]
    for table in filter(is_needed, results.user_tables):
        files.append(results.user_tables[table].file)
    return files


def select(results: Results, layout: Layout, query: str, values: Any = None) -> list[dict[str, Any]]:
    """The rows of one of our own queries."""
    # A column such as `nouns` has the name of a table, which may be many files.
    tables = " ".join(re.findall(r"\b(?:from|join)\b\s*\w*", query))
    with plain_errors(), connect({"main": results}, layout, tables) as connection:
        return fetch(connection, query, values)


def fetch(connection: duckdb.DuckDBPyConnection, query: str, values: Any = None) -> list[dict[str, Any]]:
    names = [column[0] for column in connection.execute(query, values).description]
    return [dict(zip(names, row, strict=True)) for row in connection.fetchall()]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if ours := re.search(_FROM_SEARCH, str(error)):
            raise MomentlabError(ours[1]) from None
        absent = re.match(_NO_TABLE, str(error))
        if not absent:
            raise MomentlabError(str(error)) from None
        if absent[1].lower() in NAMES:
            raise MomentlabError(f"{absent[1]!r} has not been made yet. Run `momentlab run`.") from None
        raise MomentlabError(f"There is no table {absent[1]!r}. {suggest(absent[1], NAMES)}") from None


def _needs_of(query: str | None) -> Callable[[str], bool]:
    """Opening a table costs time, so a query gets only those it names, unless it asks what there is."""
    if query is None:
        return lambda table: True
    if not query.strip():
        raise MomentlabError("The query is empty.")
    if re.search("[\ud800-\udfff]", query):
        raise MomentlabError("The query is not valid UTF-8.")
    words = set(re.findall(r"\w+", query.lower()))
    if any(re.match(_ABOUT_CATALOGUE, word) for word in words):
        return lambda table: True
    if words.intersection(LABEL_VIEWS):
        words |= {"videos", "pseudo_labels"}
    if "marks" in words:
        words.add("videos")
    return words.__contains__


def _check_format(connection: duckdb.DuckDBPyConnection, snapshot: Results, table: str) -> None:
    footer = f"parquet_kv_metadata({_paths([snapshot.header(table)])})"
    [(version,)] = connection.execute(
        f"select decode(value) from {footer} where key = '{FORMAT_FIELD}'"
    ).fetchall()
    check_format(version, f"The table {table}")


def _select(snapshot: Results, table: str) -> str:
    output = OUTPUTS[table]
    if output.per_video:
        # These files know a video by its content alone, so that a rename rewrites none of them.
        parts = _read(snapshot.folder(table).values())
        videos = _read([snapshot.file("videos")])
        return f"select videos.video, parts.* from {parts} as parts join {videos} as videos using (video_id)"
    rows = _read([snapshot.file(table)])
    takes_names = "video_id" in (output.columns or {}) and "videos" in MAKERS[table].inputs
    if not takes_names or snapshot.is_made_from(table, "videos"):
        return f"from {rows}"
    # Videos have come, gone or been renamed since. A row belongs to the content, not to the name.
    videos = _read([snapshot.file("videos")])
    first_copies = f"from {rows} qualify video = min(video) over (partition by video_id)"
    return f"""
        select videos.video, first_copies.* exclude (video)
        from ({first_copies}) as first_copies join {videos} as videos using (video_id)
        order by all
    """


def _add_user_table(connection: duckdb.DuckDBPyConnection, schema: str, snapshot: Results, name: str) -> None:
    """One that cannot be read must not take the others with it."""
    table = snapshot.user_tables[name]
    reader = "read_csv" if table.path.lower().endswith(".csv") else "read_parquet"
    try:
        connection.execute(
            f"create view {_quoted(schema)}.{_quoted(name)} as from {_read([table.file], reader)}"
        )
    except duckdb.Error as error:
        cause = str(error).splitlines()[0] if table.file.exists() else "Run `dvc pull` or `dvc repro`."
        say(f"warning: {table.path} cannot be read as a table. {cause}")


def _read(paths: Iterable[Path], reader: str = "read_parquet") -> str:
    return f"{reader}({_paths(paths)}, hive_partitioning = false)"


def _paths(paths: Iterable[Path]) -> str:
    literals = (glob.escape(str(path)).replace("'", "''") for path in paths)
    return "[" + ", ".join(f"'{literal}'" for literal in literals) + "]"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
