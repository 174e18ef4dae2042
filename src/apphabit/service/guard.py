"""What surrounds every request: who may ask, how long it took, and what a failure may say."""

import hmac
import traceback
from collections.abc import Collection
from time import perf_counter

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from apphabit.progress import warn
from apphabit.service.metrics import Metrics
from apphabit.service.settings import TOKEN_VARIABLE

DOCS_FILES = "/docs/files"
# These say nothing of anybody, and a browser or a probe cannot send a token for them.
_OPEN = ("/healthz", "/docs", "/openapi.json")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
]


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    """A refusal."""
    return JSONResponse({"detail": detail}, status, headers)


def _host_name(header: bytes) -> bytes:
    """A Host header without its port or brackets."""
    return header[1:].partition(b"]")[0] if header.startswith(b"[") else header.partition(b":")[0]


def _from_another_site(headers: dict[bytes, bytes]) -> bool:
    if b"sec-fetch-site" in headers:
        return headers[b"sec-fetch-site"] not in (b"same-origin", b"none")
    return b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host")


class Guard:
    """ASGI middleware for HTTP. With no `hosts`, any Host header is accepted."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], token: str | None, metrics: Metrics) -> None:
        self._app = app
        self._hosts = {host.lower().encode() for host in hosts}
        self._token = token and token.encode()
        self._metrics = metrics

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        # A page whose own name has been pointed at 127.0.0.1 still sends that name.
        if self._hosts and _host_name(headers.get(b"host", b"").lower()) not in self._hosts:
            return problem(400, "The Host header names another server. Behind a proxy, start with --allow-host NAME.")
        if scope["path"] in _OPEN or scope["path"].startswith(DOCS_FILES):
            return None
        if _from_another_site(headers):
            return problem(403, "Pages of other sites may not call this service.")
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
                detail = f"Send the header 'Authorization: Bearer TOKEN', with the server's {TOKEN_VARIABLE}."
                return problem(401, detail, {"WWW-Authenticate": "Bearer"})
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = perf_counter(), 0

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, reply)
        except Exception as error:
            # An exception's own message may quote an id, so only its type and its place are logged.
            warn(f"A request failed with {type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}")
            if not status:
                await problem(500, "The request failed. The server's log says where.")(scope, receive, reply)
        route = getattr(scope.get("route"), "path_format", "other")
        self._metrics.request_seconds(route, status).observe(perf_counter() - started)
