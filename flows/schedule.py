"""Serving the flow on a schedule."""

import os
import re
import signal
import time
from datetime import timedelta

from filelock import FileLock, Timeout
from prefect import flow, serve
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import emit_event
from prefect.schedules import Cron, Interval, Schedule
from prefect.states import Cancelled, State
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError
from tzlocal import get_localzone_name

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.flows.dvc.commits import commit_results, require_branch
from momentlab.flows.dvc.project import prepare
from momentlab.flows.flow import flow_for, leave_summary
from momentlab.flows.launch import updating
from momentlab.flows.news import note_as_told, take_as_told, untold
from momentlab.flows.server import prefect_server
from momentlab.params_file import load_params
from momentlab.storage.files import hash_values
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.lock import BusyError, locked
from momentlab.storage.processes import exit_with, identify
from momentlab.tasks.scan import changed_videos

SHORTEST_INTERVAL_SECONDS = 1
POLL_SECONDS = 2
MATCHES_EVENT = "momentlab.matches.found"


@flow(name="momentlab-scheduled", persist_result=False)
def scheduled(workspace: str, commit: bool = False) -> State | None:
    exit_with(identify(os.getppid()))
    layout = Layout.at(workspace)
    try:
        with locked(layout, "momentlab schedule"):
            say(f"Scheduled run at {time.strftime('%F %T')}")
            # By hand, a missing folder is a warning. Here nobody would see one.
            changed_videos(layout, load_params(layout.params).scan, Hashes(layout))
            prepare(layout, {})
            take_as_told(layout)
            with updating(layout, ()) as work:
                if work:
                    flow_for(layout)(workspace)
            news = _tell_news(layout)
            revision = commit_results(layout, f"Run on schedule\n\n{news}\n") if commit else None
    except BusyError as error:
        # Our lock keeps runs apart, not Prefect's limit, which queues them and can stay taken after a crash.
        return Cancelled(name="Skipped", message=str(error))
    except (MomentlabError, OSError) as error:
        say(f"error: {error}")
        leave_summary([{"outcome": "failed", "cause": str(error)}])
        raise
    if revision:
        say(f"Committed as {revision}.")
    leave_summary(
        [{"outcome": "updated" if work else "nothing to do", "new": news, "commit": revision or ""}]
    )
    return None


def _tell_news(layout: Layout) -> str:
    news = untold(layout)
    resource = {
        "prefect.resource.id": f"momentlab.workspace.{_name_of(layout)}",
        "prefect.resource.name": layout.root.name,
    }
    for payload in news.payloads():
        emit_event(MATCHES_EVENT, resource | {"momentlab.query": payload["query"]}, payload=payload)
    note_as_told(layout, news)
    summary = "; ".join(news.summary())
    say(summary)
    return summary


def _name_of(layout: Layout) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', layout.root.name)}-{hash_values(str(layout.root))[:6]}"


def serve_schedule(
    layout: Layout,
    cron: str | None,
    every_seconds: float | None,
    timezone: str | None,
    port: int,
    commit: bool,
) -> None:
    when = _schedule(cron, every_seconds, timezone)
    if commit:
        require_branch(layout)
    try:
        only_one = FileLock(layout.local / "schedule.lock").acquire(timeout=0)
    except Timeout:
        raise MomentlabError("Another `momentlab schedule` is already serving this workspace.") from None
    with only_one, prefect_server(layout, lasting=True, port=port) as server:
        deployment = scheduled.to_deployment(
            name=_name_of(layout),
            schedule=when,
            parameters={"workspace": str(layout.root), "commit": commit},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        say(f"Serving the schedule until Ctrl-C. Prefect's page is at {server.address}")
        if server.password:
            say(f"Its password is {server.password}")
        signal.signal(signal.SIGINT, _fall_silent)
        # One run, and one more that finds the workspace held and gives up, so that none queue.
        serve(deployment, limit=2, query_seconds=POLL_SECONDS, print_starting_message=False)  # type: ignore[arg-type]


def _fall_silent(*_: object) -> None:
    """Ctrl-C also reaches the runs, and one that is still starting answers with a traceback.

    Their output passes through this process, which `flows.launch` is about to stop.
    """
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _schedule(cron: str | None, every_seconds: float | None, timezone: str | None) -> Schedule:
    if every_seconds is not None:
        if every_seconds < SHORTEST_INTERVAL_SECONDS:
            raise MomentlabError(f"The interval must be at least {SHORTEST_INTERVAL_SECONDS} s.")
        return Interval(timedelta(seconds=every_seconds))
    try:
        checked = CronSchedule(cron=cron or "", timezone=timezone or get_localzone_name() or "UTC")
    except ValidationError as error:
        raise MomentlabError(
            error.errors()[0]["msg"].removeprefix("Value error, ").partition(" (")[0]
        ) from None
    return Cron(checked.cron, timezone=checked.timezone)
