"""One writer at a time. Readers take no lock."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from momentlab.errors import MomentlabError
from momentlab.storage.files import read_memo, write_json
from momentlab.storage.layout import Layout
from momentlab.storage.processes import exit_with, identify, is_alive


class BusyError(MomentlabError):
    """Another process is writing to the workspace."""


@contextmanager
def locked(layout: Layout, command: str) -> Iterator[None]:
    """Hold the workspace, or raise an error that says who does."""
    layout.make_local()
    lock = FileLock(layout.local / "lock")
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        raise BusyError(f"The workspace is held by {holder(layout) or 'another process'}.") from None
    try:
        record = {"command": command, "host": socket.gethostname(), "since": time.strftime("%F %T")}
        with suppress(OSError):  # On a full disk, `gc` must still get in.
            write_json(_holder_path(layout), record | {"process": identify(os.getpid())})
        yield
    finally:
        _holder_path(layout).unlink(missing_ok=True)
        lock.release()


def inherit(layout: Layout) -> bool:
    """Whether an ancestor of this process holds the workspace. If so, this process ends when it does."""
    import psutil

    record = _live_record(layout)
    ancestors = {parent.pid for parent in psutil.Process().parents()}
    if not record or record["host"] != socket.gethostname() or record["process"]["pid"] not in ancestors:
        return False
    exit_with(record["process"])
    return True


def holder(layout: Layout) -> str | None:
    if record := _live_record(layout):
        process = f"process {record['process']['pid']} on {record['host']}"
        return f"`{record['command']}` ({process}, since {record['since']})"
    return None


def _live_record(layout: Layout) -> dict[str, Any] | None:
    record = read_memo(_holder_path(layout))
    if not record:
        return None
    is_elsewhere = record["host"] != socket.gethostname()
    return record if is_elsewhere or is_alive(record["process"]) else None


def _holder_path(layout: Layout) -> Path:
    return layout.local / "holder.json"
