"""DuckDB views over a snapshot's Parquet files. There is no database file, so readers block nobody."""

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from momentlab.errors import MomentlabError, suggest
from momentlab.storage.layout import FORMAT_FIELD, LABEL_VIEWS, PER_VIDEO_TABLES, TABLES, Layout, check_format
from momentlab.storage.results import Results

NAMES = (*TABLES, *LABEL_VIEWS)
LABEL_TABLES = ("pseudo_labels", "pseudo_tubes")
_NO_TABLE = r"Catalog Error: Table with name \W?(?:\w+\.)?(\w+)\W? does not exist"


def connect(
    snapshots: Mapping[str, Results], layout: Layout, tables: Collection[str] = NAMES
) -> duckdb.DuckDBPyConnection:
    """A connection with a schema for each snapshot, and in it a view for each table that has been made."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    if wants_labels := any(view in tables for view in LABEL_VIEWS):
        tables = {*tables, "videos", "pseudo_labels"}
    for schema, snapshot in snapshots.items():
        quoted = '"' + schema.replace('"', '""') + '"'
        connection.execute(f"create schema if not exists {quoted}")
        for table in (table for table in TABLES if table in tables and snapshot.has(table)):
            footer = f"parquet_kv_metadata({_paths([snapshot.header(table)])})"
            versions = connection.execute(f"select decode(value) from {footer} where key = '{FORMAT_FIELD}'")
            check_format(versions.fetchall()[0][0], f"The table {table}")
            connection.execute(f"create view {quoted}.{table} as {_select(snapshot, table)}")
    if wants_labels and snapshots["main"].has("pseudo_labels"):
        from momentlab.storage.labels import add_label_views

        add_label_views(connection, layout)
    return connection


def select(results: Results, layout: Layout, query: str, values: Any = None) -> list[dict[str, Any]]:
    """The rows of one of our own queries."""
    with plain_errors(), connect({"main": results}, layout, tables_for(query)) as connection:
        names = [column[0] for column in connection.execute(query, values).description]
        return [dict(zip(names, row, strict=True)) for row in connection.fetchall()]


def tables_for(query: str) -> list[str]:
    """Opening a table costs time, so a query gets only those it names, unless it asks what there is."""
    if not query.strip():
        raise MomentlabError("The query is empty.")
    if re.search("[\ud800-\udfff]", query):
        raise MomentlabError("The query is not valid UTF-8.")
    words = set(re.findall(r"\w+", query.lower()))
    about_catalogue = any(re.match("show$|information_schema$|duckdb_|pg_|sqlite_", word) for word in words)
    return [table for table in NAMES if about_catalogue or table in words]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if isinstance(error, duckdb.CatalogException) and (absent := re.match(_NO_TABLE, str(error))):
            if absent[1].lower() in NAMES:
                raise MomentlabError(f"{absent[1]!r} has not been made yet. Run `momentlab run`.") from None
            raise MomentlabError(f"There is no table {absent[1]!r}. {suggest(absent[1], NAMES)}") from None
        raise MomentlabError(str(error)) from None


def _select(snapshot: Results, table: str) -> str:
    if table in LABEL_TABLES and not snapshot.is_made_from(table, "videos"):
        # Videos have come, gone or been renamed since. A label belongs to the content, not the name.
        return f"""
            select videos.video, labels.* exclude (video)
            from ({_first_copies(snapshot.file(table))}) as labels
            join {_read([snapshot.file("videos")])} as videos using (video_id)
            order by video, start_seconds, end_seconds
        """
    if table not in PER_VIDEO_TABLES:
        return f"from {_read([snapshot.file(table)])}"
    # These files know a video by its content alone, so that a rename rewrites none of them.
    parts, videos = _read(snapshot.folder(table).values()), _read([snapshot.file("videos")])
    return f"select videos.video, parts.* from {parts} as parts join {videos} as videos using (video_id)"


def _first_copies(path: Path) -> str:
    return f"from {_read([path])} qualify video = min(video) over (partition by video_id)"


def _read(paths: Iterable[Path]) -> str:
    return f"read_parquet({_paths(paths)}, hive_partitioning = false)"


def _paths(paths: Iterable[Path]) -> str:
    return "[" + ", ".join("'" + glob.escape(str(path)).replace("'", "''") + "'" for path in paths) + "]"
