"""What requests and replies hold. The same types check the input and describe it in OpenAPI."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypeVar

from fastapi import HTTPException
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from typing_extensions import TypedDict

from apphabit import clock
from apphabit.prediction.settings import MAX_K
from apphabit.service.settings import MAX_APPS, MAX_EVENTS, MAX_ID_CHARACTERS, MAX_TEXT_CHARACTERS

Parsed = TypeVar("Parsed")
# Over thirty years: a larger number is a time, or is no number.
_LONGEST_SECONDS = 10**9
# A misspelt field would otherwise be dropped in silence.
_checked = with_config(ConfigDict(extra="forbid", str_strip_whitespace=True))


def _read_time(text: object) -> datetime:
    return clock.parse_time(text, allow_date=False)


def _as_text(given: object) -> object:
    """A whole number is an id, as in a file. A float may have lost digits, or be a NaN that stands for nothing."""
    return str(given) if type(given) is int else given


_OR_NUMBER = BeforeValidator(_as_text, json_schema_input_type=str | int)
Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_CHARACTERS), _OR_NUMBER]
Label = Annotated[str, StringConstraints(max_length=MAX_ID_CHARACTERS), _OR_NUMBER]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT_CHARACTERS)]
Time = Annotated[datetime, PlainValidator(_read_time), WithJsonSchema({"type": "string", "format": "date-time"})]


@_checked
class Event(TypedDict):
    """A launch of an `app` or, with `event`, something else that happened, such as `unlock` or a `notification`.

    The offset in `time` gives the person's local time. A launch may have its `duration` in seconds, and the text that
    was `typed` in the search from which it came.
    """

    user: Id
    time: Time
    app: NotRequired[Id | None]
    event: NotRequired[Label | None]
    place: NotRequired[Label | None]
    duration: NotRequired[Annotated[float, Field(ge=0, le=_LONGEST_SECONDS)] | None]
    typed: NotRequired[Label | None]


def _whole_event(item: Event) -> Event:
    if not (item.get("app") or item.get("event")):
        raise ValueError("give the 'app' that was launched, or an 'event'")
    return item


@_checked
class AppChange(TypedDict):
    """What became of one of a person's apps. `renamed` needs the new id as `to`, and `installed` may have its `time`.

    `restored` undoes `dismissed`.
    """

    user: Id
    app: Id
    change: Literal["installed", "removed", "renamed", "dismissed", "restored"]
    to: NotRequired[Id | None]
    time: NotRequired[Time | None]


def _whole_change(item: AppChange) -> AppChange:
    if (item["change"] == "renamed") != bool(item.get("to")):
        raise ValueError("give the new id as 'to' for 'renamed', and for no other change")
    return item


@_checked
class App(TypedDict):
    """An app's id or name, with anything else that is known of it."""

    app: Id
    name: NotRequired[Text | None]
    description: NotRequired[Text | None]


def _as_app(given: object) -> object:
    return {"app": given} if isinstance(given, str) else given


@_checked
class Apps(TypedDict):
    """Apps to classify, and how many categories to list in `top`."""

    apps: Annotated[
        list[Annotated[App, BeforeValidator(_as_app, json_schema_input_type=App | str)]],
        Field(max_length=MAX_APPS, fail_fast=True),
    ]
    k: NotRequired[Annotated[int, Field(ge=1, le=MAX_K)]]


def _as_apps(given: object) -> object:
    return {"apps": given} if isinstance(given, list) else given


AppsOrList = Annotated[Apps, BeforeValidator(_as_apps, json_schema_input_type=Apps | list[App | str])]
_BATCH = Field(max_length=MAX_EVENTS, fail_fast=True)
Events = Annotated[list[Annotated[Event, AfterValidator(_whole_event)]], _BATCH]
AppChanges = Annotated[list[Annotated[AppChange, AfterValidator(_whole_change)]], _BATCH]


class Receipt(TypedDict):
    """What became of a batch. Each event is counted once; `refused` gives the positions of the old and future ones."""

    accepted: int
    duplicate: int
    conflict: int
    noise: int
    too_old: int
    future: int
    refused: list[int]


class Suggestion(TypedDict):
    """An app, its probability under the question that was asked, and why it is suggested."""

    app: str
    probability: float
    reason: str


class Suggestions(TypedDict):
    """An answer. `launches` counts the person's launches so far, and `at_basis` says why `at` is that time.

    With `within`, `any_launch` is the chance that anything is opened in that time.
    """

    user: str
    at: str
    at_basis: str
    place: str | None
    launches: int
    suggestions: list[Suggestion]
    any_launch: NotRequired[float]


class Guess(TypedDict):
    """A category and its probability."""

    category: str
    confidence: float


class Classified(Guess):
    """An app's best category. `review` marks a doubtful one."""

    app: str
    name: str | None
    group: str | None
    review: bool
    evidence: str | None
    top: list[Guess]


class Problem(TypedDict):
    """The cause of a refusal, and its fix."""

    detail: str


def parse(adapter: TypeAdapter[Parsed], body: bytes) -> Parsed:
    """Check a JSON body, or refuse it by naming its first fault."""
    try:
        return adapter.validate_json(body)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
    if fault["type"] == "too_long":
        raise HTTPException(413, f"A batch may hold up to {fault['ctx']['max_length']:,} items. Send it in parts.")
    where = ", ".join(f"item {step} (from 0)" if isinstance(step, int) else f"field {step!r}" for step in fault["loc"])
    cause = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    raise HTTPException(422, f"Fault in {where or 'the body'}: {cause}. Nothing was done.")


def described(adapter: TypeAdapter[Any], example: object) -> dict[str, Any]:
    """The OpenAPI entry of a body that `parse` reads."""
    schema = adapter.json_schema()
    definitions = schema.pop("$defs")

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items()}

    content = {"application/json": {"schema": inlined(schema), "example": example}}
    return {"requestBody": {"required": True, "content": content}}
