"""The SQL console. Each query has a process of its own, which can only read the tables, and not for long."""

import json
import sys
import threading
import time
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

from momentlab import limits
from momentlab.api.sql_search import Search, add_search
from momentlab.errors import MomentlabError
from momentlab.formats.cells import plain_value, shortened
from momentlab.storage.layout import Layout
from momentlab.storage.reading_sql import check_only_reads
from momentlab.storage.results import Snapshot
from momentlab.storage.sql import confine, connect, plain_errors

MOST_ROWS = 500
MOST_CHARACTERS = 2000
MOST_PLAN_CHARACTERS = 200_000
PLAN_COLUMNS = ["explain_key", "explain_value"]


def run(layout: Layout, query: str, search: Search) -> dict[str, Any]:
    """The query's process sends its searches back here, where the models are already loaded."""
    command = [sys.executable, "-P", "-m", __name__, str(layout.root)]
    started = time.monotonic()
    answer = None
    with suppress(BrokenPipeError), Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as child:
        deadline = threading.Timer(limits.CONSOLE_SECONDS, child.kill)
        deadline.start()
        try:
            answer = _converse(child, query, search)
        finally:
            deadline.cancel()
            child.kill()
    if answer is None and time.monotonic() - started >= limits.CONSOLE_SECONDS:
        raise MomentlabError(f"Stopped after {limits.CONSOLE_SECONDS} s. `momentlab sql` has no limit.")
    if answer is None or "error" in answer:
        raise MomentlabError(answer["error"] if answer else "The query's process ended early.")
    return answer


def _converse(child: Any, query: str, search: Search) -> dict[str, Any] | None:
    """In lines of JSON, until the child gives its answer, or ends without one."""
    with suppress(json.JSONDecodeError):
        _send(child.stdin, query)
        while "search" in (message := json.loads(child.stdout.readline())):
            _send(child.stdin, _found(search, message["search"]))
        return message
    return None


def _found(search: Search, question: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"matches": search(question)}
    except MomentlabError as error:
        return {"error": str(error)}


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()


def _ask_parent(question: dict[str, Any]) -> list[dict[str, Any]]:
    _send(sys.stdout.buffer, {"search": question})
    reply = json.loads(sys.stdin.readline())
    if "error" in reply:
        raise MomentlabError(reply["error"])
    return reply["matches"]


def _answer(layout: Layout, query: str) -> dict[str, Any]:
    snapshot = Snapshot.current(layout)
    connection = connect({"main": snapshot}, layout, query)
    connection.extract_statements(query)  # A slip of the keys is a syntax error, not an attempt to write.
    check_only_reads(query)
    add_search(connection, _ask_parent, query)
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
            print(json.dumps(_answer(Layout.at(sys.argv[1]), json.loads(sys.stdin.readline()))))
    except MomentlabError as error:
        print(json.dumps({"error": str(error)}))
