"""Any table with a row for each launch."""

from collections.abc import Iterator

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs import aliases
from apphabit.logs.columns import Table, find_table, number
from apphabit.logs.files import WrongKind
from apphabit.logs.grids import Source
from apphabit.logs.intake import Intake
from apphabit.logs.moments import TIME_COLUMNS, Moments
from apphabit.logs.table import INSTANT
from apphabit.logs.tally import LINE, Tally

COLUMNS = {
    "user": aliases.USER,
    **TIME_COLUMNS,
    "app": aliases.APP,
    "name": tuple(name for name in aliases.NAME if name != "name"),  # a bare `name` may be the person's
    "category": aliases.CATEGORY,
    "place": aliases.PLACE,
    "latitude": aliases.LATITUDE,
    "longitude": aliases.LONGITUDE,
    "duration": aliases.DURATION,
    "duration_ms": aliases.DURATION_MS,
    "duration_minutes": aliases.DURATION_MINUTES,
    "end": aliases.END,
    "session": aliases.SESSION,
}
_SECONDS_IN = {"duration": 1.0, "duration_ms": 0.001, "duration_minutes": 60.0}


def recognises(source: Source) -> bool:
    """Whatever no other format claims."""
    return True


def read(source: Source, intake: Intake) -> Iterator[pl.DataFrame]:
    """Each row is a launch."""
    options = intake.options
    table = _find(source, intake)
    starts = Moments(table, options.timezone, options.date_order)
    ends = Moments(table, options.timezone, options.date_order, "end") if "end" in table else None
    nameless = None
    for batch in table.batches(intake.tally, typed=["time", "end", "utc_offset", *_SECONDS_IN]):
        if nameless is None:
            starts.require_hours(batch)
            nameless = "user" in batch and not any(rows["user"].count() for rows in _again(table, batch))
        _check_quotes(batch, source)
        rows = batch.with_columns(starts.read(batch))
        lengths = [seconds(batch[name]) * scale for name, scale in _SECONDS_IN.items() if name in batch]
        if ends and not lengths:
            span = ends.read(batch).select(INSTANT).to_series() - rows.select(INSTANT).to_series()
            lengths = [seconds(span)]
        if lengths:
            rows = rows.with_columns(duration=lengths[0])
        yield rows.drop("user") if nameless else rows


def _again(table: Table, first: pl.DataFrame) -> Iterator[pl.DataFrame]:
    yield first
    yield from table.batches(Tally())


def _find(source: Source, intake: Intake) -> Table:
    given = intake.options.columns
    if unknown := [role for role in given if role not in COLUMNS]:
        raise ApphabitError(f"--column {unknown[0]}=... is unknown. Give one of {', '.join(COLUMNS)}.")
    # A column that the user names is claimed before any alias can take it.
    columns = {role: (name,) for role, name in given.items()}
    columns |= {role: names for role, names in COLUMNS.items() if role not in given}
    try:
        return find_table(source, columns, [*given, "time", "app"])
    except WrongKind as error:
        if "Its columns are" not in str(error):
            raise
        raise WrongKind(f"{str(error).removesuffix('.')}, or say which it is, as in --column app=NAME.") from None


def _check_quotes(batch: pl.DataFrame, source: Source) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    if source.head and batch[LINE][-1] - batch[LINE][0] >= batch.height:
        swallowed = batch.filter(pl.any_horizontal(pl.col(pl.String).str.contains(r"\n.*\d:\d\d")))
        if swallowed.height:
            raise ApphabitError(
                f"{source} line {swallowed[LINE][0]} opens a quote that it does not close. Mend that line."
            )


def seconds(cells: pl.Series) -> pl.Series:
    """Lengths of time from numbers, `1:02:03`, `02:03` or `1h 2m 3s`. A negative one is unknown."""
    if cells.dtype == pl.Duration:
        values = cells.dt.total_microseconds() / 1e6
    elif cells.dtype.is_numeric():
        values = cells.cast(pl.Float64)
    else:
        values = cells.to_frame("cell").select(number("cell")).to_series()
        if values.null_count() > cells.null_count():
            values = values.fill_null(_spelled_seconds(cells.cast(pl.String)))
    return values.set(((values < 0) | ~values.is_finite()).fill_null(False), None)


def _spelled_seconds(text: pl.Series) -> pl.Series:
    clock = r"^(?:0 days |1899-12-3\d )?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$"
    words = r"(?i)^(?:(\d+) ?h[a-z]* ?)?(?:(\d+) ?m(?:in[a-z]*)? ?)?(?:(\d+(?:\.\d+)?) ?s[a-z]*)?$"
    parts = text.str.extract_groups(clock).struct.unnest().cast(pl.Float64, strict=False)
    spoken = text.str.extract_groups(words).struct.unnest().cast(pl.Float64, strict=False)
    parts = parts.select(pl.col(column.name).fill_null(column) for column in spoken)
    total = pl.sum_horizontal(pl.nth(0) * 3600, pl.nth(1) * 60, pl.nth(2))
    return parts.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(total)).to_series()
