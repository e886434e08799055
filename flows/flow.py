"""The Prefect flow: a task for each stage, each of which has DVC reproduce that stage."""

import os
import time
from collections.abc import Sequence
from contextlib import chdir, nullcontext
from typing import Any

from dvc.exceptions import ReproductionError
from dvc.stage.exceptions import StageCmdFailedError
from prefect import Flow, flow, runtime, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from momentlab.console import say
from momentlab.errors import TransientError
from momentlab.flows.dvc.stage_command import EMBED_VARIABLE, FORCE_VARIABLE, explain, take_failure
from momentlab.flows.dvc.staleness import open_repo
from momentlab.flows.publishing import publishing
from momentlab.params_file import load_params
from momentlab.stages import STAGES, needed_for
from momentlab.storage import so_far
from momentlab.storage.layout import Layout
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import run_stage

RETRY_DELAYS_SECONDS = [1.0, 5.0, 20.0]


@flow(name="momentlab", persist_result=False)
def pipeline(workspace: str, targets: Sequence[str] = (), force: bool = False) -> None:
    """Bring `targets` up to date. The caller holds the workspace."""
    layout = Layout.at(workspace)
    stages = [stage.name for stage in needed_for(targets)]
    forced = (targets or stages) if force else ()
    summary = []
    try:
        for name in stages:
            started = time.monotonic()
            row = {"stage": name, "outcome": "failed"}
            summary.append(row)
            embeds_too = name == "frames" and "embed" in stages and "embed" not in forced
            with publishing(layout) if embeds_too or name == "embed" else nullcontext():
                ran = update.with_options(name=name, task_run_name=name)(
                    layout, name, name in forced, embeds_too
                )
            if name == "embed":
                so_far.withdraw(layout)
            row |= {"outcome": "ran" if ran else "up to date", "seconds": f"{time.monotonic() - started:.1f}"}
            if ran and name != "scan":
                say(f"{name}: done in {row['seconds']} s")
    finally:
        leave_summary(summary)


def flow_for(layout: Layout) -> Flow:
    """The flow, with the task runner that this workspace is set to use."""
    if address := layout.setting("ray"):
        from momentlab.flows.cluster import ray_runner

        return pipeline.with_options(task_runner=ray_runner(address))
    return pipeline


def leave_summary(rows: list[dict[str, str]]) -> None:
    create_table_artifact(rows, key="momentlab-run", description="What each stage did")


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    if again := isinstance(state.data, TransientError):
        say(f"{state.data} Trying again.")
    return again


@task(
    cache_policy=NO_CACHE,  # Prefect's cache cannot see files.
    persist_result=False,
    retries=len(RETRY_DELAYS_SECONDS),
    retry_delay_seconds=RETRY_DELAYS_SECONDS,
    retry_condition_fn=_is_transient,
)
def update(layout: Layout, name: str, force: bool, embeds_too: bool) -> bool:
    """Run the stage if DVC finds it stale, and return whether it did."""
    is_retry = runtime.task_run.run_count > 1
    # If the model was what ended the process, a second try must leave it to its own stage.
    os.environ[EMBED_VARIABLE] = "yes" if embeds_too and not is_retry else ""
    if is_retry and STAGES[name].reads_videos:
        _reproduce(layout, "scan")  # The failure may have been a video that changed after the scan.
    if not STAGES[name].is_on(load_params(layout.params)):
        _record_as_off(layout, name)
        return False
    if layout.setting("ray") and STAGES[name].per_video:
        from momentlab.flows.cluster import fill_on_cluster

        fill_on_cluster(layout, name, force)
        return _reproduce(layout, name, force)
    return _reproduce(layout, name, force, past_store=force)


def _record_as_off(layout: Layout, name: str) -> None:
    """Empty outputs are not worth a process of their own."""
    with chdir(layout.root), open_repo(layout) as repo:
        if repo.status(targets=[name]):
            run_stage(Job(layout, load_params(layout.params), STAGES[name]))
            repo.commit(name, force=True)


def _reproduce(layout: Layout, name: str, force: bool = False, past_store: bool = False) -> bool:
    os.environ[FORCE_VARIABLE] = name if past_store else ""
    take_failure(layout, "flow")
    with chdir(layout.root), open_repo(layout) as repo:
        try:
            return bool(repo.reproduce(name, single_item=True, force=force))
        except ReproductionError as error:
            cause = error.__cause__ or error
            if isinstance(cause, StageCmdFailedError):
                # A command that left no word was killed, most often for want of memory.
                cause = TransientError(f"Its process ended early: {cause}.")
            raise take_failure(layout, "flow") or explain(name, cause) from None
