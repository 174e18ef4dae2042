"""AWARE's tables `applications_foreground` and `locations`, as exported or in its SQLite files."""

from collections.abc import Iterator

import polars as pl

from apphabit.logs.columns import find_table, has_columns, number
from apphabit.logs.events import Kind
from apphabit.logs.grids import Source
from apphabit.logs.intake import Intake
from apphabit.logs.places import coordinates

_SHARED = {"user": ["device_id"], "time": ["timestamp"]}
_APPS = {**_SHARED, "app": ["package_name"], "name": ["application_name"], "system": ["is_system_app"]}
_FIXES = {**_SHARED, "latitude": ["double_latitude"], "longitude": ["double_longitude"], "accuracy": ["accuracy"]}
# A fix that is vaguer than a few grid cells names the wrong place.
_WORST_ACCURACY_METRES = 2000


def recognises(source: Source) -> bool:
    """Either table, by its columns."""
    launches = has_columns(source, "timestamp", "device_id", "package_name", "application_name")
    return launches or _holds_fixes(source)


def _holds_fixes(source: Source) -> bool:
    return has_columns(source, "timestamp", "device_id", "double_latitude", "double_longitude")


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """Launches and fixes."""
    fixes = _holds_fixes(source)
    if not fixes or has_columns(source, "package_name"):
        yield from intake.timed(find_table(source, _APPS, ["user", "time", "app"]))
    if fixes:
        for rows in intake.timed(find_table(source, _FIXES)):
            useless = coordinates(rows)["latitude"].is_null()
            if "accuracy" in rows:
                useless |= rows.select(number("accuracy") > _WORST_ACCURACY_METRES).to_series().fill_null(False)
            yield intake.tally.drop(rows, useless, "no usable fix").with_columns(Kind.FIX.column)
