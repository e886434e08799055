"""Our own processes: starting quickly, telling whether another lives, and not outliving it."""

import gc
import os
import signal
import threading
import time
from typing import TypedDict


class Process(TypedDict):
    pid: int
    started: float  # Seconds after boot. Process ids are reused.


def collect_less_often() -> None:
    """Importing Prefect, DVC or PyTorch makes no garbage, yet looking for it takes a third of the time."""
    gc.set_threshold(100_000)


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def identify(pid: int) -> Process:
    import psutil

    # psutil adds the time of boot, which moves whenever the clock is set.
    while True:
        boot = psutil.boot_time()
        started = psutil.Process(pid).create_time() - boot
        if psutil.boot_time() == boot:
            return {"pid": pid, "started": started}


def is_alive(process: Process) -> bool:
    import psutil

    try:
        is_same = abs(identify(process["pid"])["started"] - process["started"]) < 0.5
        return is_same and psutil.Process(process["pid"]).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop_quietly_on_signals() -> None:
    """Unwind on Ctrl-C or SIGTERM, but say nothing more. An import that is cut short can fail in any way."""

    def stop(*_: object) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def exit_with(process: Process) -> None:
    """End this process when `process` ends, as nobody would stop it after a `kill -9`."""

    def watch() -> None:
        while is_alive(process):
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
