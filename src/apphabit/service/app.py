"""The routes. Suggestions are made on the event loop, writes on threads, and categories in a worker process."""

import sqlite3
from collections.abc import Callable, Collection
from importlib.metadata import version
from typing import Any, cast

from anyio import CapacityLimiter, to_process, to_thread
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from apphabit.errors import ApphabitError
from apphabit.progress import warn
from apphabit.service import schemas, suggestions
from apphabit.service.classifier import classify_apps
from apphabit.service.guard import DOCS_FILES, Guard, problem
from apphabit.service.intake import FUTURE, OUTCOMES, TOO_OLD
from apphabit.service.metrics import Metrics
from apphabit.service.people import People
from apphabit.service.settings import MAX_BODY_BYTES, ServeSettings

_EVENTS = TypeAdapter[list[schemas.Event]](schemas.Events)
_APPS = TypeAdapter[schemas.Apps](schemas.AppsOrList)
_CHANGES = TypeAdapter[list[schemas.AppChange]](schemas.AppChanges)
_SOME_EVENTS = [
    {"user": "ana", "event": "unlock", "time": "2025-03-14T08:29:55+01:00"},
    {"user": "ana", "app": "com.Slack", "time": "2025-03-14T08:30:00+01:00", "place": "office", "duration": 200},
    {"user": "ana", "app": "com.spotify.music", "time": "2025-03-14T08:34:00+01:00", "typed": "s"},
]
_A_CHANGE = {"user": "ana", "app": "org.signal", "change": "installed"}
_USER = {"name": "user", "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}, "example": "ana"}
_ERRORS = {
    400: "The Host header names another server, or the body was cut off.",
    401: "The service has a token, and the request lacks it.",
    403: "A browser made the request for a page of another site.",
    404: "The service has never known this person.",
    413: "The body or the batch is too large. Send it in parts.",
    415: "The body was not sent as application/json.",
    422: "A parameter or an item is wrong. `detail` names it, and nothing was done.",
    503: "The database cannot be written, as on a full disk. Send the request again later.",
}
_WITH_BODY = (413, 415, 422)


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI entries of a route's refusals, after those that the guard may give for any route."""
    return {status: {"model": schemas.Problem, "description": _ERRORS[status]} for status in (400, 401, 403, *statuses)}


class _AnyText(PathConvertor):
    regex = "(?s:.+)"


register_url_convertor("any_text", _AnyText())


class _Json(Response):
    """A reply of 200, without the general constructor, whose work shows beside a prediction's."""

    status_code, background = 200, None

    def __init__(self, content: object) -> None:
        self.body = to_json(content)
        self.raw_headers = [(b"content-length", b"%d" % len(self.body)), (b"content-type", b"application/json")]


async def _body(request: Request) -> bytes:
    # A page of another site cannot send this type without asking first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header 'Content-Type: application/json'.")
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    if announced <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
        else:
            return bytes(body)
    raise HTTPException(413, f"A body may hold up to {MAX_BODY_BYTES:,} bytes. Send it in parts.")


def _add_questions(app: APIRouter, people: People, metrics: Metrics) -> None:
    def route(name: str, **examples: object) -> Callable[[Any], Any]:
        return app.get(
            f"/v1/users/{{user:any_text}}/{name}",
            response_model=schemas.Suggestions,
            responses=_errors(422),
            openapi_extra={"parameters": [_USER, *suggestions.parameters(name, **examples)]},
        )

    def answer(name: str, request: Request) -> Response:
        user, query = request.path_params["user"].strip(), request.scope["query_string"].decode(errors="replace")
        try:
            found = suggestions.suggest(people, name, user, query)
        except ApphabitError as error:
            return problem(422, str(error))
        if name == "next" and found["launches"] and "any_launch" not in found:
            metrics.suggested(user, [each["app"] for each in found["suggestions"]])
        return _Json(found)

    @route("next")
    async def next_apps(request: Request) -> Response:
        """The apps that a person is likeliest to open, best first. Someone new gets the model's popular apps."""
        return answer("next", request)

    @route("row", previous=["com.spotify.music", "com.Slack"])
    async def steady_row(request: Request) -> Response:
        """Suggestions in slot order. An app of the previous row keeps its slot unless another is clearly better."""
        return answer("row", request)

    @route("search", typed="s", candidate=["com.Slack", "com.spotify.music"])
    async def search(request: Request) -> Response:
        """Rank the candidates that match the typed text, by the chance that this person picks each."""
        return answer("search", request)


def _add_routes(app: APIRouter, people: People, settings: ServeSettings, metrics: Metrics) -> None:
    one_writer, one_eraser, one_classifier = CapacityLimiter(1), CapacityLimiter(1), CapacityLimiter(1)

    @app.get("/healthz", response_model=dict[str, str], openapi_extra={"security": []})
    async def health() -> Response:
        """Answers once the service is ready."""
        return _Json({"status": "ok"})

    @app.post("/v1/events", responses=_errors(*_WITH_BODY, 503), openapi_extra=schemas.described(_EVENTS, _SOME_EVENTS))
    async def add_events(request: Request) -> schemas.Receipt:
        """Learn from launches and events, in any order. The reply comes once they are on disk. A retry is harmless."""
        body = await _body(request)
        done = await to_thread.run_sync(
            lambda: people.ingest(schemas.parse(_EVENTS, body), metrics.watched), limiter=one_writer
        )
        metrics.launched(done.next_apps)
        counts = {outcome: done.outcomes.count(outcome) for outcome in OUTCOMES}
        for outcome, count in counts.items():
            metrics.events.labels(outcome).inc(count)
        refused = [position for position, outcome in enumerate(done.outcomes) if outcome in (TOO_OLD, FUTURE)]
        return cast(schemas.Receipt, {**counts, "refused": refused})

    @app.post(
        "/v1/apps",
        status_code=204,
        responses=_errors(*_WITH_BODY, 503),
        openapi_extra=schemas.described(_CHANGES, [_A_CHANGE]),
    )
    async def change_apps(request: Request) -> None:
        """Learn that apps were installed, removed, renamed, dismissed or restored. A removed app is erased."""
        body = await _body(request)
        await to_thread.run_sync(lambda: people.change_apps(schemas.parse(_CHANGES, body)), limiter=one_writer)

    _add_questions(app, people, metrics)

    @app.delete(
        "/v1/users/{user:any_text}", status_code=204, responses=_errors(404, 503), openapi_extra={"parameters": [_USER]}
    )
    async def erase_person(request: Request) -> None:
        """Erase a person from memory and from the data folder. The model file cannot bring them back."""
        user = request.path_params["user"].strip()
        try:
            if not await to_thread.run_sync(people.erase, user, limiter=one_eraser):
                raise HTTPException(404, "Nobody has this id, so nothing was erased. Check the spelling.")
        finally:
            metrics.forget(user)

    @app.post(
        "/v1/classify", responses=_errors(*_WITH_BODY), openapi_extra=schemas.described(_APPS, {"apps": ["com.Slack"]})
    )
    async def classify(request: Request) -> list[schemas.Classified]:
        """The category of each distinct app, in the order given."""
        asked = schemas.parse(_APPS, await _body(request))
        return await to_process.run_sync(classify_apps, settings.classifier, asked, limiter=one_classifier)

    @app.get("/metrics", response_class=PlainTextResponse, responses=_errors())
    async def prometheus_metrics() -> Response:
        """Counts, times and the live hit rate."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _mistake(request: Request, error: Exception) -> Response:
    return problem(422, str(error))


async def _left(request: Request, error: Exception) -> Response:
    return problem(400, "The body was cut off.")


async def _not_written(request: Request, error: Exception) -> Response:
    detail = f"The database cannot be written: {error}. Send this again once that is put right."
    warn(detail)
    return problem(503, detail)


def _with_shortcut(app: FastAPI) -> ASGIApp:
    """Call the routes that suggest directly. FastAPI's dispatch takes as long as a prediction does."""
    routes = [each for each in app.routes if isinstance(each, APIRoute) and each.response_model is schemas.Suggestions]

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        for route in routes if scope["method"] == "GET" else ():
            if found := route.path_regex.fullmatch(scope["path"]):
                scope.update(route=route, path_params=found.groupdict())
                response = await route.endpoint(Request(scope))
                await response(scope, receive, send)
                return
        await app(scope, receive, send)

    return dispatch


def create_app(people: People, settings: ServeSettings, hosts: Collection[str]) -> ASGIApp:
    """The ASGI application. It accepts the Host names in `hosts`, or any if there are none."""
    app = FastAPIOffline(
        title="apphabit",
        version=version("apphabit"),
        summary="Which app will this person open next, and what kind of app is this?",
        redoc_url=None,
        static_url=DOCS_FILES,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        # Traces would carry URLs, and so people's ids, to whatever collector the environment names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={ApphabitError: _mistake, ClientDisconnect: _left, sqlite3.OperationalError: _not_written},
    )
    metrics = Metrics(lambda: len(people.model.states))
    _add_routes(app.router, people, settings, metrics)
    if settings.token:
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"token": []}]
    return Guard(_with_shortcut(app), hosts, settings.token, metrics)
