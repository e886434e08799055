"""The child processes that decode."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from queue import SimpleQueue

from momentlab import limits
from momentlab.errors import TransientError
from momentlab.storage.processes import Process, exit_with, identify


class CrashError(Exception):
    """The file ends or stalls the process that reads it."""


class DecoderPool:
    """Each process has an executor to itself, so one that crashes or hangs takes only its own file."""

    def __init__(self, workers: int) -> None:
        self.threads = ThreadPoolExecutor(workers)
        self._idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
        self._stopping = False
        for _ in range(workers):
            self._idle.put(self._start())

    def __enter__(self) -> DecoderPool:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():
            child.kill()
        self.threads.shutdown()
        while not self._idle.empty():
            self._idle.get().shutdown()

    def run[Request, Result](self, work: Callable[[Request], Result], request: Request) -> Result:
        pool = self._idle.get()
        try:
            for _ in range(2):  # The first death may have had another cause, such as a lack of memory.
                try:
                    return pool.submit(work, request).result()
                except BrokenProcessPool:
                    if self._stopping:
                        raise
                    pool = self._start()
            _require_working(pool)
            raise CrashError(f"the decoder crashed, or hung for {limits.DECODER_STALL_SECONDS} s")
        finally:
            self._idle.put(pool)

    @staticmethod
    def _start() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _prepare_process, (identify(os.getpid()),)
        )


def _prepare_process(parent: Process) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what a Ctrl-C stops.
    exit_with(parent)


def _require_working(pool: ProcessPoolExecutor) -> None:
    """If a process dies with no file in hand, the fault is not the file's."""
    try:
        pool.submit(os.getpid).result()
    except BrokenProcessPool:
        raise TransientError("The decoder's process cannot start.") from None
