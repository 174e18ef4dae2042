"""ActivityWatch's JSON export. Window titles and URLs are dropped while it is parsed."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs.events import Kind
from apphabit.logs.files import WrongKind
from apphabit.logs.grids import Source
from apphabit.logs.grids.records import as_cell, load_document
from apphabit.logs.intake import Intake
from apphabit.logs.numbers import seconds
from apphabit.logs.tally import LINE, OTHER_EVENT
from apphabit.logs.times import Clock

_NAMELESS_HOSTS = ("", "unknown", "localhost")
_EVENT = pl.Schema({"timestamp": pl.String, "duration": pl.Float64, "app": pl.String, "name": pl.String})


class _Bucket(NamedTuple):
    host: str
    name: str
    created: str
    first_line: int
    events: list[Any]


def recognises(source: Source) -> bool:
    """A JSON object with `buckets`."""
    return bool(re.match(r'\s*\{[^\[{]*"buckets"\s*:', source.head))


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """The events of window buckets, oldest first. An event's line is its position in the export."""
    buckets = _window_buckets(source, intake)
    hosts = {bucket.host for bucket in buckets}
    for bucket in buckets:
        host, first_line, events = bucket.host, bucket.first_line, bucket.events
        whole = [event if isinstance(event, tuple) else (None,) * len(_EVENT) for event in events]
        rows = pl.DataFrame(
            [pl.Series(name, [event[at] for event in whole], kind) for at, (name, kind) in enumerate(_EVENT.items())]
        )
        rows = rows.with_columns(pl.int_range(first_line, first_line + rows.height).alias(LINE)).reverse()
        if host.lower() in _NAMELESS_HOSTS or intake.options.user_from:
            user = intake.person(source) + (f"/{host}" if len(hosts) > 1 and host else "")
        else:
            user = _host_as_person(bucket, source, intake)
        clock = Clock(str(source), list, intake.options.timezone, None, utc=True)
        rows = rows.with_columns(
            *clock.read(rows["timestamp"]), pl.col("app").str.strip_chars(), Kind.WINDOW.column, user=pl.lit(user)
        )
        # The watcher writes `unknown` when no window has the focus.
        rows = intake.tally.drop(rows, pl.col("app").is_in(["unknown", ""]), OTHER_EVENT)
        yield rows.with_columns(duration=seconds(rows["duration"]))


def _host_as_person(bucket: _Bucket, source: Source, intake: Intake) -> str:
    """Many computers are called MacBook-Pro, but each made its bucket at another moment."""
    first = intake.hosts.setdefault(bucket.host, {}).setdefault(bucket.name, bucket.created)
    if first != bucket.created and not intake.options.user:
        raise ApphabitError(
            f"{source} and an earlier export come from two installations on computers named {bucket.host!r}. "
            "If they are one person's, give --user NAME; otherwise give --user-from file or --user-from folder."
        )
    return bucket.host


def _shrink(item: dict[str, Any]) -> Any:
    if "timestamp" not in item or not isinstance(data := item.get("data"), dict):
        return item
    duration, name, package = item.get("duration"), as_cell(data.get("app")), as_cell(data.get("package"))
    length = float(duration) if isinstance(duration, int | float) and abs(duration) < 1e12 else None
    return as_cell(item["timestamp"]), length, package or name, name if package else None


def _window_buckets(source: Source, intake: Intake) -> list[_Bucket]:
    document = load_document(source.file, source.encoding, _shrink) if source.file else None
    buckets = document.get("buckets") if isinstance(document, dict) else None
    found = []
    for bucket in buckets.values() if isinstance(buckets, dict) else buckets if isinstance(buckets, list) else ():
        if isinstance(bucket, dict) and isinstance(events := bucket.get("events"), list) and events:
            first_line = intake.tally.read + 1
            intake.tally.read += len(events)
            if bucket.get("type") == "currentwindow":
                host, name, created = (as_cell(bucket.get(key)) or "" for key in ("hostname", "id", "created"))
                found.append(_Bucket(host, name, created, first_line, events))
            else:
                intake.tally.count(OTHER_EVENT, len(events), [first_line])
    if not found:
        raise WrongKind(f"{source} has no ActivityWatch bucket of type currentwindow with events. Export all buckets.")
    return found
