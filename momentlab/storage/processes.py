"""Telling whether another process still lives, and not outliving it."""

import os
import threading
import time
from typing import TypedDict


class Process(TypedDict):
    pid: int
    started: float  # Process ids are reused.


def identify(pid: int) -> Process:
    import psutil

    return {"pid": pid, "started": psutil.Process(pid).create_time()}


def is_alive(process: Process) -> bool:
    import psutil

    try:
        found = psutil.Process(process["pid"])
        return abs(found.create_time() - process["started"]) < 2 and found.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def exit_with(process: Process) -> None:
    """End this process when `process` ends, as nobody would stop it after a `kill -9`."""

    def watch() -> None:
        while is_alive(process):
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
