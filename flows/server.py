"""A Prefect server for the flow: the user's own if one is set, or else one in a thread of this process."""

import contextvars
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prefect import settings
from prefect.client.orchestration import get_client

from momentlab.errors import MomentlabError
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
    updates = {
        settings.PREFECT_API_URL: f"{server.address}/api",
        settings.PREFECT_UI_API_URL: f"{server.address}/api",
        settings.PREFECT_API_AUTH_STRING: server.password,
        settings.PREFECT_SERVER_API_AUTH_STRING: server.password,
        settings.PREFECT_UI_STATIC_DIRECTORY: str(layout.local / "prefect" / "ui"),
        settings.PREFECT_API_BLOCKS_REGISTER_ON_START: False,
    }
    with listener, settings.temporary_settings(updates), _serving(listener, lasting):
        yield server


@contextmanager
def _serving(listener: socket.socket, lasting: bool) -> Iterator[None]:
    import uvicorn
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=not lasting), log_config=None, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=(server.run, [listener]), daemon=True
    )
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise MomentlabError(
                "Prefect's server did not start. Removing .momentlab/prefect loses only run history."
            )
        time.sleep(0.02)
    try:
        yield
    finally:
        APILogWorker.drain_all(timeout=5)
        EventsWorker.drain_all(timeout=5)
        server.should_exit = True
        thread.join(10)
