"""AWARE's tables `applications_foreground` and `locations`, as exported or in its SQLite files."""

from collections.abc import Iterator

import polars as pl

from apphabit.logs.columns import find_table, headers_with
from apphabit.logs.events import Kind
from apphabit.logs.files import WrongKind
from apphabit.logs.grids import Source
from apphabit.logs.grids.base import Header
from apphabit.logs.intake import Intake
from apphabit.logs.numbers import numbers
from apphabit.logs.places import coordinates

_SHARED = {"user": ["device_id"], "time": ["timestamp"]}
_APPS = {**_SHARED, "app": ["package_name"], "name": ["application_name"]}
_FIXES = {**_SHARED, "latitude": ["double_latitude"], "longitude": ["double_longitude"], "accuracy": ["accuracy"]}
# A fix that is vaguer than a few grid cells names the wrong place.
_WORST_ACCURACY_METRES = 2000
# Other sensors name a package too, but their rows are not launches.
_OTHER_SENSORS = ("process_importance", "error_short", "vibrate", "installation_status", "before_text")


def _headers(source: Source, *names: str) -> list[Header]:
    return headers_with(source, "timestamp", "device_id", *names)


def _other_sensors(source: Source) -> list[Header]:
    return [header for name in _OTHER_SENSORS for header in _headers(source, "package_name", name)]


def _fixes(source: Source) -> list[Header]:
    with_apps = _headers(source, "package_name")
    return [header for header in _headers(source, "double_latitude", "double_longitude") if header not in with_apps]


def recognises(source: Source) -> bool:
    """Its tables, by their columns."""
    return bool(_headers(source, "package_name", "is_system_app") or _fixes(source) or _other_sensors(source))


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """Launches and fixes."""
    fixes, others = _fixes(source), _other_sensors(source)
    launches = [header for header in _headers(source, "package_name") if header not in others]
    if others and not launches and not fixes:
        raise WrongKind(f"{source} is an AWARE table that holds no launches. Give applications_foreground.")
    if launches or not fixes:
        yield from intake.timed(find_table(source, _APPS, ["user", "time", "app"], launches))
    if fixes:
        for rows in intake.timed(find_table(source, _FIXES, among=fixes)):
            useless = coordinates(rows)["latitude"].is_null()
            if "accuracy" in rows:
                useless |= numbers(rows["accuracy"]) > _WORST_ACCURACY_METRES
            yield intake.tally.drop(rows, useless, "no usable fix").with_columns(Kind.FIX.column)
