"""The process that `flows.launch` starts. Its working folder is the workspace."""

import json
import os
import shutil
import sys
import traceback
from typing import Any

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.flows.stage_command import leave_failure
from momentlab.storage.layout import Layout
from momentlab.storage.processes import collect_less_often, exit_with, identify

LEAST_FREE_BYTES = 8 << 20  # A write that fails gives back the little that it had taken.


def run(layout: Layout, targets: list[str], force: bool) -> None:
    from momentlab.flows.pipeline import flow_for
    from momentlab.flows.server import prefect_server

    with prefect_server(layout):
        flow_for(layout)(str(layout.root), targets, force)


def schedule(layout: Layout, **arguments: Any) -> None:
    from momentlab.flows.schedule import serve_schedule

    serve_schedule(layout, **arguments)


def _is_disk_full(layout: Layout) -> bool:
    return shutil.disk_usage(layout.local).free < LEAST_FREE_BYTES


def main(action: str, arguments: str) -> int:
    collect_less_often()
    exit_with(identify(os.getppid()))
    layout = Layout.at(".")
    try:
        (run if action == "run" else schedule)(layout, **json.loads(arguments))
    except Exception as error:
        if _is_disk_full(layout):  # Prefect's database and DVC each say so in ways of their own.
            cause = f" {error}" if isinstance(error, MomentlabError) else ""
            say(f"The disk that holds {layout.root} is full. Nothing is lost: free some space and run again.")
            leave_failure(layout, MomentlabError(f"No space left on the disk.{cause}"), os.getppid())
        elif not isinstance(error, MomentlabError | OSError):
            traceback.print_exc()
        elif not leave_failure(layout, error, os.getppid()):
            say(f"error: {error}")
    except BaseException:  # Ctrl-C, or Prefect's own exception for SIGTERM.
        return 130
    else:
        return 0
    return 1


if __name__ == "__main__":
    # Prefect's threads print tracebacks as an interpreter winds down, and have nothing left to save.
    os._exit(main(*sys.argv[1:]))
