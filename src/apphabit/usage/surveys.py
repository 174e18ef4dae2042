"""A table of the times at which people answered surveys."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import polars as pl

from apphabit.clock import EARLIEST, latest
from apphabit.errors import ApphabitError
from apphabit.progress import warn
from apphabit.reading.roster import Roster
from apphabit.reading.settings import ReadingSettings
from apphabit.tabular import aliases
from apphabit.tabular.header import find_table
from apphabit.tabular.tables import open_source, report_rows, table_rows
from apphabit.tabular.tally import LINE, NO_TIME, NO_USER, Tally
from apphabit.tabular.time_column import TIME_COLUMNS, OnlyDays, TimeColumn
from apphabit.tabular.time_zones import ZONE_LATER
from apphabit.usage.activity import SURVEYS

_COLUMNS = {
    "user": (*aliases.USER, "pid"),
    "survey": ("survey", "survey_id", "response_id", "prompt", "prompt_id", "beep", "label", "id"),
    **TIME_COLUMNS,
    "time": ("survey_time", "response_time", "answered_at", "submitted_at", "completed_at", *TIME_COLUMNS["time"]),
}


def read_surveys(source: Any, reading: ReadingSettings, roster: Roster | None) -> pl.DataFrame:
    """`SURVEYS`. `survey` is a row's id or else its number, and `user` is null if the table names nobody."""
    table = find_table(open_source(source, reading.encoding), _COLUMNS, ["time"])
    tally = Tally()
    rows = table_rows(table, tally, ["user", "survey", "time"])
    timezone = ZONE_LATER if roster and roster.has_zones and "user" in table else reading.timezone
    time_column = TimeColumn(table, timezone, reading.date_order)
    try:
        time_column.require_hours(rows)
    except OnlyDays:
        raise ApphabitError(f"{table.source} has dates but no time of day. Give the time of each survey.") from None
    number = pl.int_range(1, pl.len() + 1).cast(pl.String)
    rows = rows.with_columns(*time_column.read(rows), survey="survey" if "survey" in table else number)
    rows = tally.drop(rows, ~pl.col("time").is_between(EARLIEST, latest()).fill_null(False), NO_TIME)
    if "user" in table:
        rows = tally.drop(rows, pl.col("user").is_null(), NO_USER)
    report_rows(table, tally)
    rows = rows.select(*SURVEYS, LINE).cast(SURVEYS)
    if roster and "user" in table:
        tally = Tally()
        rows = replace(roster, margin=timedelta(0)).apply(rows, tally, reading.timezone)
        if tally.dropped:
            warn(f"{table.source}: left out surveys; {tally.describe(*tally.dropped)}.")
    return rows.drop(LINE)
