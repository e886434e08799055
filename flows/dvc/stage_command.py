"""`momentlab stage NAME`, the command that `dvc.yaml` runs, and how its failure reaches the flow."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil

from momentlab.errors import MomentlabError, TransientError
from momentlab.params_file import load_params, parse_yaml
from momentlab.stages import stage_named
from momentlab.storage.files import read_memo, write_json
from momentlab.storage.forecast import Forecast
from momentlab.storage.layout import STAGE_COMMAND, Layout
from momentlab.storage.lock import inherit, locked
from momentlab.storage.outcomes import clear_outcomes
from momentlab.storage.processes import identify
from momentlab.storage.results import Snapshot
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import run_stage

# DVC passes its environment on to the command, and nothing else.
FORCE_VARIABLE = "MOMENTLAB_FORCE_STAGE"
EMBED_VARIABLE = "MOMENTLAB_EMBED_TOO"
LASTING_ERRORS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.ENOENT,
)


def run_as_command(name: str) -> int:
    """Run a stage in the current folder and return the exit status."""
    layout = Layout.under_dvc()
    stage = stage_named(name)
    under_flow = inherit(layout)
    try:
        with nullcontext() if under_flow else _under_dvc_alone(layout, name):
            force = os.environ.get(FORCE_VARIABLE) == name
            embeds_too = bool(os.environ.get(EMBED_VARIABLE))
            run_stage(Job(layout, load_params(layout.params), stage, force, embeds_too))
    except Exception as error:
        handed_over = under_flow and leave_failure(layout, explain(name, error), "flow")
        if not isinstance(error, MomentlabError | OSError):
            raise  # A fault of ours, which needs its traceback.
        if not handed_over:
            raise explain(name, error) from None
        return 1
    return 0


def explain(stage: str, error: BaseException) -> MomentlabError:
    passing = isinstance(error, TransientError) or (
        isinstance(error, OSError) and error.errno not in LASTING_ERRORS
    )
    cause = str(error) if isinstance(error, MomentlabError | OSError) else f"{type(error).__name__}: {error}"
    return (TransientError if passing else MomentlabError)(f"The {stage} stage failed. {cause}")


def leave_failure(layout: Layout, error: Exception, reader: int | str) -> bool:
    """Leave an error for the process that started this one. On a full disk that fails."""
    try:
        write_json(
            _failure_path(layout, reader),
            {"message": str(error), "transient": isinstance(error, TransientError)},
        )
    except OSError:
        return False
    return True


def take_failure(layout: Layout, reader: int | str) -> MomentlabError | None:
    failure = read_memo(_failure_path(layout, reader))
    _failure_path(layout, reader).unlink(missing_ok=True)
    if not failure:
        return None
    kind = TransientError if failure["transient"] else MomentlabError
    return kind(failure["message"])


def _failure_path(layout: Layout, reader: int | str) -> Path:
    return layout.local / f"failure-for-{reader}.json"


@contextmanager
def _under_dvc_alone(layout: Layout, name: str) -> Iterator[None]:
    """What `momentlab run` does around the whole flow, done around one stage of `dvc repro`."""
    with locked(layout, f"dvc repro, stage {name}"):
        if layout.root != layout.home:  # An experiment in a copy, which readers never look at.
            yield
            return
        before = Snapshot.current(layout)
        before.pin(held=True)
        clear_outcomes(layout)
        Forecast(layout).begin([])  # DVC does not say what is to follow.
        yield
        # Readers see for themselves when a whole run is complete. One that was told to stop at a
        # stage is over when DVC exits.
        dvc = next(parent for parent in psutil.Process().parents() if not _is_our_shell(parent))
        if _has_target(dvc, layout):
            before.pin(held=False, held_by=identify(dvc.pid))


def _has_target(dvc: psutil.Process, layout: Layout) -> bool:
    """DVC tells a stage nothing of the command, and a stop at a target leaves the same files as a kill.

    So this reads the documented command line. If that changes, readers only keep their last results.
    """
    stages = parse_yaml(layout.dvc_yaml.read_text(encoding="utf-8-sig"), "dvc.yaml")["stages"]
    return any(word.rpartition(":")[2].partition("@")[0] in stages for word in dvc.cmdline())


def _is_our_shell(process: psutil.Process) -> bool:
    return any(word.startswith(STAGE_COMMAND) for word in process.cmdline())
