"""Work that outlasts a request. It goes on in the background while the page keeps asking."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

PATIENCE_SECONDS = 0.1
FRESH_SECONDS = 1  # An answer that nobody came back for goes out of date.


class SlowAnswer[Answer]:
    def __init__(self, work: Callable[[], Answer]) -> None:
        self._work = work
        self._worker = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._pending: Future[Answer] | None = None
        self._asked_at = 0.0

    def if_ready(self) -> Answer | None:
        """Each answer is given once, and the next call starts the work again."""
        with self._lock:
            is_forgotten = time.monotonic() - self._asked_at > FRESH_SECONDS
            if self._pending is None or (self._pending.done() and is_forgotten):
                self._pending = self._worker.submit(self._work)
            pending = self._pending
            self._asked_at = time.monotonic()
        if not wait([pending], PATIENCE_SECONDS).done:
            return None
        with self._lock:
            if self._pending is pending:
                self._pending = None
        return pending.result()
