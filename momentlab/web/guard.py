"""Keeps other sites, and other machines without the token, away from the library."""

import hashlib
import ipaddress
import secrets
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "momentlab"
MOST_BODY_BYTES = 16 << 20  # A download names every result, and a search for all may have many.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._digest = token and _digest(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        answer = self._answer_instead(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, with_headers)

    def _answer_instead(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # Another site can point its own name at this machine, but cannot then know the token.
        if not self._digest and not is_loopback(_name_in(host)):
            return _refusal(403, "This page answers only to localhost.")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        foreign |= headers.get("origin", f"://{host}").partition("://")[2] != host
        if foreign and (request.method != "GET" or request.scope["path"].startswith("/api/")):
            return _refusal(403, "Other sites may not use this page.")
        if self._digest and (answer := self._ask_for_token(request, self._digest)):
            return answer
        if request.method == "POST":
            # No form can send JSON, and a script of another site would have to ask first.
            if headers.get("content-type", "").partition(";")[0] != "application/json":
                return _refusal(415, "Send application/json.")
            if int(headers.get("content-length", MOST_BODY_BYTES + 1)) > MOST_BODY_BYTES:
                return _refusal(413, f"Send a Content-Length of at most {MOST_BODY_BYTES:,} bytes.")
        return None

    @staticmethod
    def _ask_for_token(request: Request, digest: str) -> Response | None:
        if secrets.compare_digest(_digest(request.query_params.get("token", "")), digest):
            answer = RedirectResponse("/", 303)  # This takes the token out of the address bar.
            answer.set_cookie(COOKIE, digest, httponly=True, samesite="lax")
            return answer
        bearer = _digest(request.headers.get("authorization", "").removeprefix("Bearer "))
        offers = (bearer, request.cookies.get(COOKIE, ""))
        if any(secrets.compare_digest(offer.encode(), digest.encode()) for offer in offers):
            return None
        return _refusal(401, "Open /?token=YOUR_TOKEN, or send the token as a Bearer.")


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
