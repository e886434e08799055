"""The SQL console. Each query has a process of its own, which can only read the tables, and not for long."""

import json
import subprocess
import sys
from typing import Any

from momentlab import limits
from momentlab.api.sql_search import add_search
from momentlab.errors import MomentlabError
from momentlab.formats.cells import plain_value, shortened
from momentlab.storage.layout import Layout
from momentlab.storage.reading_sql import check_only_reads
from momentlab.storage.results import Snapshot
from momentlab.storage.sql import confine, connect, plain_errors
from momentlab.workspace import Workspace

MOST_ROWS = 500
MOST_CHARACTERS = 2000
MOST_PLAN_CHARACTERS = 200_000
PLAN_COLUMNS = ["explain_key", "explain_value"]


def run(layout: Layout, query: str) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", __name__, str(layout.root)]
    try:
        done = subprocess.run(
            command, input=json.dumps(query), capture_output=True, text=True, timeout=limits.CONSOLE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise MomentlabError(
            f"Stopped after {limits.CONSOLE_SECONDS} s. `momentlab sql` has no limit."
        ) from None
    answer = json.loads(done.stdout) if not done.returncode else {"error": "The query's process ended early."}
    if "error" in answer:
        raise MomentlabError(answer["error"])
    return answer


def _answer(layout: Layout, query: str) -> dict[str, Any]:
    snapshot = Snapshot.current(layout)
    connection = connect({"main": snapshot}, layout, query)
    connection.extract_statements(query)  # A slip of the keys is a syntax error, not an attempt to write.
    check_only_reads(query)
    add_search(connection, Workspace(layout.root), query)
    confine(connection, snapshot, query)
    result = connection.execute(query)
    columns = [column[0] for column in result.description]
    rows = result.fetchmany(MOST_ROWS + 1)
    if columns == PLAN_COLUMNS and rows:
        return {
            "columns": columns,
            "rows": [],
            "more": False,
            "plan": str(rows[-1][1])[:MOST_PLAN_CHARACTERS],
        }
    return {
        "columns": columns,
        "rows": [[_cell(shortened(value)) for value in row] for row in rows[:MOST_ROWS]],
        "more": len(rows) > MOST_ROWS,
    }


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return [_cell(item) for item in value]
    if isinstance(value, int) and abs(value) > 2**53:  # A browser would round it.
        return str(value)
    return value[:MOST_CHARACTERS] if isinstance(value, str) else plain_value(value)


if __name__ == "__main__":
    try:
        with plain_errors():
            print(json.dumps(_answer(Layout.at(sys.argv[1]), json.load(sys.stdin))))
    except MomentlabError as error:
        print(json.dumps({"error": str(error)}))
