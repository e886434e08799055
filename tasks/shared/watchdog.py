"""Ending a decoder's process when it stalls.

One that is stuck in native code holds the GIL and ignores signals. faulthandler's timer needs neither.
"""

import faulthandler
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache

from momentlab import limits


class Watchdog:
    def __init__(self) -> None:
        self._fed_at = -math.inf
        self._one_at_a_time = threading.Lock()
        self.feed()

    def feed(self) -> None:
        with self._one_at_a_time:
            if time.monotonic() - self._fed_at > 1:  # Each new deadline starts a thread.
                faulthandler.dump_traceback_later(limits.DECODER_STALL_SECONDS, exit=True, file=_nowhere())
                self._fed_at = time.monotonic()

    def watch[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.feed()
            yield item


def call_off() -> None:
    faulthandler.cancel_dump_traceback_later()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)
