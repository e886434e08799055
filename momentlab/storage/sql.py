"""DuckDB views over a snapshot's Parquet files. There is no database file, so readers block nobody."""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb

from momentlab.errors import MomentlabError, suggest
from momentlab.storage.layout import FORMAT_FIELD, PER_VIDEO_TABLES, TABLES, check_format
from momentlab.storage.results import Snapshot

_NO_TABLE = r"Catalog Error: Table with name \W?(?:\w+\.)?(\w+)\W? does not exist"


def connect(snapshots: Mapping[str, Snapshot], tables: Iterable[str] = TABLES) -> duckdb.DuckDBPyConnection:
    """A connection with a schema for each snapshot, and in it a view for each table that has been made."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    for schema, snapshot in snapshots.items():
        quoted = '"' + schema.replace('"', '""') + '"'
        connection.execute(f"create schema if not exists {quoted}")
        for table in filter(snapshot.has, tables):
            footer = f"parquet_kv_metadata({_paths([snapshot.header(table)])})"
            versions = connection.execute(f"select decode(value) from {footer} where key = '{FORMAT_FIELD}'")
            check_format(versions.fetchall()[0][0], f"The table {table}")
            connection.execute(f"create view {quoted}.{table} as {_select(snapshot, table)}")
    return connection


def tables_for(query: str) -> list[str]:
    """Opening a table costs time, so a query gets only those it names, unless it asks what there is."""
    if not query.strip():
        raise MomentlabError("The query is empty.")
    words = set(re.findall(r"\w+", query.lower()))
    about_catalogue = any(re.match("show$|information_schema$|duckdb_|pg_|sqlite_", word) for word in words)
    return [table for table in TABLES if about_catalogue or table in words]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if isinstance(error, duckdb.CatalogException) and (absent := re.match(_NO_TABLE, str(error))):
            if absent[1].lower() in TABLES:
                raise MomentlabError(f"{absent[1]!r} has not been made yet. Run `momentlab run`.") from None
            raise MomentlabError(f"There is no table {absent[1]!r}. {suggest(absent[1], TABLES)}") from None
        raise MomentlabError(str(error)) from None


def _select(snapshot: Snapshot, table: str) -> str:
    if table not in PER_VIDEO_TABLES:
        return f"from {_read([snapshot.file(table)])}"
    # These files know a video by its content alone, so that a rename rewrites none of them.
    parts, videos = _read(snapshot.folder(table).values()), _read([snapshot.file("videos")])
    return f"select videos.video, parts.* from {parts} as parts join {videos} as videos using (video_id)"


def _read(paths: Iterable[Path]) -> str:
    return f"read_parquet({_paths(paths)}, hive_partitioning = false)"


def _paths(paths: Iterable[Path]) -> str:
    return "[" + ", ".join("'" + glob.escape(str(path)).replace("'", "''") + "'" for path in paths) + "]"
