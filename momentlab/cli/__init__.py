"""The `momentlab` command. Results go to standard output; progress and errors go to standard error."""

import gc
import os
import signal
import sys

from momentlab.cli import running, searching, reading  # isort: skip - they add the commands, in this order.
from momentlab.cli.app import app
from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.storage.processes import collect_less_often

__all__ = ["main", "reading", "running", "searching"]


def main() -> None:
    collect_less_often()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Tidy up as after Ctrl-C.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="momentlab")
    except BrokenPipeError:  # As with `| head`.
        os._exit(0)
    except KeyboardInterrupt:
        sys.exit(130)
    except (MomentlabError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
    finally:
        # Python would search everything for garbage on its way out. If it does not, Triton cries of leaks.
        if "triton" not in sys.modules:
            gc.freeze()
