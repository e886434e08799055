"""Putting the page together and serving it."""

import os
import socket
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.storage.journal import ConflictError
from momentlab.web import json_routes, media_routes, search_routes
from momentlab.web.guard import Guard, is_loopback
from momentlab.web.site import Site
from momentlab.workspace import Workspace

PAGE = Path(__file__).with_name("page")
VIEWS = ("", "search", "videos", "video", "review", "sql", "runs")
USUAL_PORT = 8765
SHORTEST_TOKEN = 16


def make_app(workspace: Workspace, token: str | None = None) -> FastAPI:
    # FastAPI's own pages about the API load their scripts from the network. /openapi.json does not.
    app = FastAPI(title="momentlab", version=version("momentlab"), docs_url=None, redoc_url=None)
    app.state.site = Site(workspace)
    app.include_router(search_routes.router)
    app.include_router(json_routes.router)
    app.include_router(media_routes.router)
    app.mount("/page", StaticFiles(directory=PAGE))
    for view in VIEWS:
        app.add_api_route(f"/{view}", lambda: FileResponse(PAGE / "index.html"), include_in_schema=False)
    for kind in (MomentlabError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token)
    return app


def serve(workspace: Workspace, host: str, port: int | None) -> None:
    workspace.results()
    token = os.environ.get("MOMENTLAB_TOKEN") or None
    if (token or not is_loopback(host)) and len(token or "") < SHORTEST_TOKEN:
        raise MomentlabError(
            f"Set MOMENTLAB_TOKEN to a secret of at least {SHORTEST_TOKEN} characters. Without one, "
            "the page listens on loopback alone."
        )
    app = make_app(workspace, token)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        address += "?token=YOUR_TOKEN" if token else ""
        say(f"Serving {workspace.layout.root} until Ctrl-C. Open {address}")
        app.state.site.warm_up()
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise MomentlabError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def _explain(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return JSONResponse({"detail": f"{problem['loc'][-1]}: {problem['msg']}."}, 422)
    status = 409 if isinstance(error, ConflictError) else 400 if isinstance(error, MomentlabError) else 500
    return JSONResponse({"detail": str(error)}, status)
