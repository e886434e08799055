"""A Prefect server for the flow: the user's own if one is set, or else one in a thread of this process."""

import contextvars
import secrets
import shutil
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import prefect
from prefect import settings
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import TaskRunFilter

from momentlab.errors import MomentlabError
from momentlab.models.backbones.user_cache import cache_folder, cached
from momentlab.storage.files import replacing
from momentlab.storage.layout import Layout


@dataclass(frozen=True)
class Server:
    address: str
    password: str | None = None


@contextmanager
def prefect_server(layout: Layout, lasting: bool = False, port: int = 0) -> Iterator[Server]:
    """A `lasting` server also has the web page and the scheduler."""
    if url := settings.PREFECT_API_URL.value():
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise MomentlabError(f"Prefect is set to use {url}, which does not answer ({error}).")
        yield Server(settings.PREFECT_UI_URL.value() or url)
        return

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise MomentlabError(f"Cannot listen on port {port}: {error.strerror}.") from None
    # Whoever can reach a Prefect server can have its flows run any code, so this one has a password.
    server = Server(f"http://127.0.0.1:{listener.getsockname()[1]}", f"momentlab:{secrets.token_urlsafe(12)}")
    updates: dict[Any, Any] = {
        settings.PREFECT_API_URL: f"{server.address}/api",
        settings.PREFECT_UI_API_URL: f"{server.address}/api",
        settings.PREFECT_API_AUTH_STRING: server.password,
        settings.PREFECT_SERVER_API_AUTH_STRING: server.password,
        settings.PREFECT_UI_STATIC_DIRECTORY: str(layout.local / "prefect" / "ui"),
        settings.PREFECT_UI_ENABLED: lasting,  # Its files are copied into the workspace.
        settings.PREFECT_API_BLOCKS_REGISTER_ON_START: False,
    }
    # Creating Prefect's database doubles a small first run, from 5 s to 10 s. So each user's first one is
    # kept, empty, to copy. It is named by Prefect's version, so an upgrade makes its own.
    database = layout.local / "prefect" / "prefect.db"
    blank = f"prefect/{prefect.__version__}.db"
    is_new = not database.exists()
    if is_new and (cache_folder() / blank).exists():
        with replacing(database) as scratch:
            shutil.copyfile(cache_folder() / blank, scratch)
    with listener, settings.temporary_settings(updates), _serving(listener, lasting):
        if is_new and settings.PREFECT_API_DATABASE_CONNECTION_URL.value().endswith(str(database)):
            cached(blank, lambda path: _copy_database(database, path))
        yield server


def _copy_database(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as connection:
        connection.execute("vacuum into ?", [str(target)])


@contextmanager
def _serving(listener: socket.socket, lasting: bool) -> Iterator[None]:
    import uvicorn
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=not lasting), log_config=None)
    server = uvicorn.Server(config)
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=(server.run, [listener]), daemon=True
    )
    thread.start()
    since = datetime.now(UTC)
    while not server.started:
        if not thread.is_alive():
            raise MomentlabError(
                "Prefect's server did not start. Removing .momentlab/prefect loses only run history."
            )
        time.sleep(0.02)
    try:
        yield
    finally:
        # The thread ends with the process. A graceful stop would idle for five seconds after every run.
        APILogWorker.drain_all(timeout=5)
        EventsWorker.drain_all(timeout=5)
        _wait_for_history(since)


def _wait_for_history(since: datetime) -> None:
    """Tasks report through events, which the server takes a moment to write down."""
    open_tasks = TaskRunFilter.model_validate(
        {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}, "expected_start_time": {"after_": since}}
    )
    with get_client(sync_client=True) as client:
        for _ in range(20):
            time.sleep(0.1)
            if not client.read_task_runs(task_run_filter=open_tasks, limit=1):
                return
