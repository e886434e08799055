"""Our own processes: starting quickly, telling whether another lives, and not outliving it."""

import gc
import os
import threading
import time
from typing import TypedDict


class Process(TypedDict):
    pid: int
    started: float  # Process ids are reused.


def collect_less_often() -> None:
    """Importing Prefect, DVC or PyTorch makes no garbage, yet looking for it takes a third of the time."""
    gc.set_threshold(100_000)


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
