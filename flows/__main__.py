"""The process that `flows.launch` starts. Its working folder is the workspace."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.flows.dvc.stage_command import leave_failure
from momentlab.storage.layout import Layout
from momentlab.storage.processes import collect_less_often, exit_with, identify


def run(layout: Layout, targets: list[str], force: bool) -> None:
    from momentlab.flows.flow import flow_for
    from momentlab.flows.server import prefect_server

    with prefect_server(layout):
        flow_for(layout)(str(layout.root), targets, force)


def schedule(layout: Layout, **arguments: Any) -> None:
    from momentlab.flows.schedule import serve_schedule

    serve_schedule(layout, **arguments)


def main(action: str, arguments: str) -> int:
    collect_less_often()
    exit_with(identify(os.getppid()))
    layout = Layout.at(".")
    actions: dict[str, Callable[..., None]] = {"run": run, "schedule": schedule}
    try:
        actions[action](layout, **json.loads(arguments))
    except (MomentlabError, OSError) as error:
        if not leave_failure(layout, error, os.getppid()):
            say(f"error: {error}")
    except Exception:
        if not layout.is_disk_full:  # `launch` says that.
            traceback.print_exc()
    except BaseException:  # Ctrl-C, or Prefect's own exception for SIGTERM.
        return 130
    else:
        return 0
    return 1


if __name__ == "__main__":
    # Prefect's threads print tracebacks as an interpreter winds down, and have nothing left to save.
    os._exit(main(*sys.argv[1:]))
