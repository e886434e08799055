"""Starting the flow in a process of its own.

Prefect fixes its settings as it is imported, and changes logging and signals for good. A child
keeps all that out of the caller, which may be a notebook with a Prefect set-up of its own.
"""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.flows.stage_command import take_failure
from momentlab.flows.staleness import repair, stale_stages
from momentlab.pipeline import needed_for
from momentlab.storage.layout import Layout
from momentlab.storage.results import Snapshot


@contextmanager
def updating(layout: Layout, targets: Sequence[str], force: bool = False) -> Iterator[bool]:
    """The frame of every run, inside the workspace's lock. It yields whether there is anything to do."""
    Snapshot.current(layout).pin(held=True)
    repair(layout)
    work = force or bool(stale_stages(layout, needed_for(targets)))
    if not work:
        say("Everything is up to date.")
    yield work
    Snapshot.latest(layout).pin(held=False)


def launch(layout: Layout, action: str, **arguments: Any) -> None:
    """Call `action` of `flows.__main__`, and raise here the error that it ends with."""
    user_home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    environment = {
        "PREFECT_PROFILES_PATH": str(user_home / "profiles.toml"),  # It may name the user's server.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        **os.environ,
        "PREFECT_HOME": str(layout.local / "prefect"),
        # The stages' commands must find this momentlab, also when its environment is not activated.
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]),
    }
    environment.pop("DVC_ROOT", None)
    (layout.local / "prefect").mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", "momentlab.flows", action, json.dumps(arguments)]
    with subprocess.Popen(command, cwd=layout.root, env=environment, stdout=2) as child:
        try:
            child.wait()
        except BaseException:
            child.terminate()
            child.wait()
            raise
    if child.returncode:
        raise take_failure(layout, os.getpid()) or MomentlabError(
            f"The flow ended with status {child.returncode}."
        )
