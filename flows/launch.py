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
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.flows.dvc.stage_command import take_failure
from momentlab.flows.dvc.staleness import stale_after_repair
from momentlab.params_file import load_params
from momentlab.stages import STAGES, needed_for
from momentlab.storage.forecast import Forecast
from momentlab.storage.layout import Layout
from momentlab.storage.outcomes import clear_outcomes
from momentlab.storage.results import Snapshot

STOP_SECONDS = 2


@contextmanager
def updating(layout: Layout, targets: Sequence[str], force: bool = False) -> Iterator[bool]:
    """The frame of every run, inside the workspace's lock. It yields whether there is anything to do."""
    Snapshot.current(layout).pin(held=True)
    clear_outcomes(layout)
    stale = stale_after_repair(layout, needed_for(targets))
    work = bool(stale) or force
    params = load_params(layout.params)
    to_run = [*stale, *((targets or STAGES) if force else ())]
    Forecast(layout).begin(name for name, stage in STAGES.items() if name in to_run and stage.is_on(params))
    if not work:
        say("Everything is up to date.")
    yield work
    Snapshot.latest(layout).pin(held=False)


def launch(layout: Layout, action: str, **arguments: Any) -> None:
    """Call `action` of `flows.__main__`, and raise here the error that it ends with."""
    (layout.local / "prefect").mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", "momentlab.flows", action, json.dumps(arguments)]
    # A Python that is still starting answers Ctrl-C with a traceback. So only this process hears it.
    # A shell sees to that, as `preexec_fn` can deadlock in a process that has threads.
    deaf = ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh", *command]
    with subprocess.Popen(deaf, cwd=layout.root, env=_environment(layout), stdout=2) as child:
        try:
            child.wait()
        except BaseException:
            _stop(child)
            raise
    if child.returncode:
        failure = take_failure(layout, os.getpid())
        if layout.is_disk_full:  # Prefect's database and DVC each say so in ways of their own, or not at all.
            advice = f"The disk that holds {layout.root} is full. Nothing is lost: make room and run again."
            raise MomentlabError(f"{failure}\n{advice}" if failure else advice)
        raise failure or MomentlabError(f"The flow ended with status {child.returncode}.")


def _stop(child: subprocess.Popen) -> None:
    """End the flow, and then the stage that it was running, before the workspace's lock is given up."""
    descendants = []
    with suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(child.pid).children(recursive=True)
    child.terminate()
    child.wait()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    psutil.wait_procs(descendants, STOP_SECONDS)


def _environment(layout: Layout) -> dict[str, str]:
    user_home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    direct = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    direct = direct if direct == "*" else f"{direct},127.0.0.1,localhost".lstrip(",")
    environment = {
        "PREFECT_PROFILES_PATH": str(user_home / "profiles.toml"),  # It may name the user's server.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        **os.environ,
        "PREFECT_HOME": str(layout.local / "prefect"),
        # The stages' commands must find this momentlab, also when its environment is not activated.
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]),
        "SHELL": "/bin/sh",  # DVC runs them in this, and a service account's shell runs nothing.
        # A proxy cannot reach our server, and must not see its password.
        "no_proxy": direct,
        "NO_PROXY": direct,
    }
    environment.pop("DVC_ROOT", None)
    return environment
