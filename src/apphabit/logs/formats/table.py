"""Any table with a row for each launch."""

from collections.abc import Iterator

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs import aliases
from apphabit.logs.columns import MissingColumn, Table, find_table
from apphabit.logs.grids import Source
from apphabit.logs.intake import Intake
from apphabit.logs.moments import TIME_COLUMNS, Moments
from apphabit.logs.numbers import seconds
from apphabit.logs.table import APPS, INSTANT
from apphabit.logs.tally import LINE, Tally
from apphabit.progress import warn

COLUMNS = {
    "user": aliases.USER,
    **TIME_COLUMNS,
    "app": aliases.APP,
    "name": tuple(name for name in aliases.NAME if name != "name"),  # a bare `name` may be the person's
    "category_list": ("category_list",),
    "category": aliases.CATEGORY,
    "place_label": ("place_label",),
    "place": aliases.PLACE,
    "latitude": aliases.LATITUDE,
    "longitude": aliases.LONGITUDE,
    "duration": aliases.DURATION,
    "duration_ms": aliases.DURATION_MS,
    "duration_minutes": aliases.DURATION_MINUTES,
    "end": aliases.END,
    "session": aliases.SESSION,
}
_OTHERS_SHOWN = 10
_SECONDS_IN = {"duration": 1.0, "duration_ms": 0.001, "duration_minutes": 60.0}


def recognises(source: Source) -> bool:
    """Whatever no other format claims."""
    return True


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """Each row is a launch."""
    options = intake.options
    table = _find(source, intake)
    _say_if_people_may_be_mixed(table, intake)
    starts = Moments(table, options.timezone, options.date_order)
    ends = Moments(table, options.timezone, options.date_order, "end") if "end" in table else None
    nameless = None
    for batch in table.batches(intake.tally, typed=["time", "end", "utc_offset", *_SECONDS_IN]):
        if nameless is None:
            starts.require_hours(batch)
            nameless = "user" in batch and not any(rows["user"].count() for rows in _again(table, batch))
        _check_quotes(batch, source)
        rows = batch.with_columns(starts.read(batch))
        lengths = [intake.durations(batch[name], table) * scale for name, scale in _SECONDS_IN.items() if name in batch]
        if ends and not lengths:
            span = ends.read(batch).select(INSTANT).to_series() - rows.select(INSTANT).to_series()
            lengths = [seconds(span)]
        if lengths:
            rows = rows.with_columns(duration=lengths[0])
        if "category_list" in rows:
            lists = rows.select("app", category=pl.col("category_list").cast(pl.String)).unique(maintain_order=True)
            split = lists.with_columns(pl.col("category").str.split("|"), name=pl.lit(None, pl.String))
            intake.apps.append(split.explode("category").select(APPS.names()))
        yield rows.drop("user") if nameless else rows


def _again(table: Table, first: pl.DataFrame) -> Iterator[pl.DataFrame]:
    yield first
    yield from table.batches(Tally())


def _find(source: Source, intake: Intake) -> Table:
    given = intake.options.columns
    if unknown := [role for role in given if role not in COLUMNS]:
        raise ApphabitError(f"--column {unknown[0]}=... is unknown. Give one of {', '.join(COLUMNS)}.")
    # A column that the user names is claimed before any alias can take it.
    columns: dict[str, tuple[str, ...]] = {role: (name,) for role, name in given.items()}
    columns |= {role: names for role, names in COLUMNS.items() if role not in given}
    try:
        return find_table(source, columns, [*given, "time", "app"])
    except MissingColumn as error:
        raise MissingColumn(f"{str(error).removesuffix('.')}, or say which it is, as in --column app=NAME.") from None


def _say_if_people_may_be_mixed(table: Table, intake: Intake) -> None:
    others = [name for at, name in enumerate(table.header.names) if name.strip() and at not in table.positions.values()]
    if others and "user" not in table and not (intake.options.user or intake.options.user_from):
        warn(
            f"{table.source} has no user column, so it is read as one person's. If one of "
            f"{', '.join(map(repr, others[:_OTHERS_SHOWN]))} names the person, give --column user=NAME."
        )


def _check_quotes(batch: pl.DataFrame, source: Source) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    if source.head:
        spans_lines = batch[LINE].diff().shift(-1).ne_missing(1)
        swallowed = batch.filter(spans_lines).filter(pl.any_horizontal(pl.col(pl.String).str.contains(r"\n.*\d:\d\d")))
        if swallowed.height:
            raise ApphabitError(
                f"{source} line {swallowed[LINE][0]} opens a quote that it does not close. Mend that line."
            )
