"""From a column of times to local wall-clock times and UTC offsets. The computer's own zone plays no part."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import Literal

import polars as pl

from apphabit.clock import DATE_ORDERS
from apphabit.errors import ApphabitError
from apphabit.tabular.time_formats import OFFSET, ZONE, Speller
from apphabit.tabular.zone_names import (
    abbreviated_offset,
    abbreviations_of,
    fixed_offset,
    is_abbreviation,
    named_zones,
    zone_named,
)

# In place of a zone, where each person's is applied later: times in UTC get the offset 0, and local ones none.
ZONE_LATER = "each person's own"
# Which is meant by a local time that occurs twice.
_Ambiguous = Literal["earliest", "latest", "null"]
_NO_OFFSET = pl.lit(None, pl.Int32)
_SPAN = pl.col("time").max() - pl.col("time").min()
_ZONE_ADVICE = "Write it as Europe/Berlin or +01:00, or empty those cells and give --timezone."


def parse_times(values: pl.Series, *, timezone: str | None = None, date_order: str | None = None) -> pl.DataFrame:
    """The columns `time` (local, null where unreadable) and `utc_offset` for a whole column of times."""
    return Clock("The time column", lambda: [values], timezone, date_order).read(values)


def check_time_options(timezone: str | None, date_order: str | None) -> None:
    """Refuse an unknown zone or date order."""
    if timezone not in (None, ZONE_LATER) and zone_named(str(timezone)) is None:
        city = "/" + str(timezone).rpartition("/")[2].replace(" ", "_").lower()
        near = min((zone for zone in named_zones() if zone.lower().endswith(city)), default="Europe/Berlin")
        raise ApphabitError(f"--timezone {timezone} is unknown. Give a name such as {near}, or +02:00.")
    if date_order not in (None, *DATE_ORDERS):
        raise ApphabitError(f"--date-order {date_order} is unknown. Give one of {', '.join(DATE_ORDERS)}.")


class Clock:
    """Reads a column of times batch by batch. `column` yields all of it, for what one batch cannot settle."""

    def __init__(
        self,
        name: str,
        column: Callable[[], Iterable[pl.Series]],
        timezone: str | None,
        date_order: str | None,
        *,
        utc: bool = False,
    ) -> None:
        check_time_options(timezone, date_order)
        self._name, self._column, self._utc = name, column, utc
        self._zone_later = timezone == ZONE_LATER
        self._timezone = None if timezone is None or self._zone_later else str(timezone)
        self._order, self._order_given = date_order, date_order is not None
        self._speller = Speller()

    def read(
        self,
        values: pl.Series,
        offsets: pl.Series | None = None,
        zones: pl.Series | None = None,
        writers: pl.Series | None = None,
    ) -> pl.DataFrame:
        """`time` and `utc_offset`. A row's own offset or zone comes before its spelling and the option.

        `writers` tells whose clock wrote each row, if there are several.
        """
        spelled = self._speller.read(values)
        times = pl.DataFrame({"time": spelled[self._settle_order(values, spelled)], OFFSET: spelled[OFFSET]})
        stated = pl.col(OFFSET).fill_null(0) if self._utc else pl.col(OFFSET)
        times = times.with_columns(pl.when(pl.col("time").is_not_null()).then(stated).alias(OFFSET))
        times = times.with_columns(utc_offset=_NO_OFFSET if offsets is None else offsets)
        self._check_unswapped(values, spelled, times["time"])
        if zones is not None:
            times = self._in_own_zones(times, zones, writers)
        if spelled[ZONE].count():
            times = self._in_own_zones(times, spelled[ZONE], writers, beside_clock=True)
        open_offsets = times.filter(pl.col("utc_offset").is_null())[OFFSET] if times[OFFSET].count() else times[OFFSET]
        if open_offsets.count():
            if self._zone_later or (open_offsets != 0).any() or self._states_offsets:
                times = _fill(times, pl.col(OFFSET))
            elif self._timezone is None:
                raise ApphabitError(
                    f"{self._name} gives times in UTC only, but habits follow the local hour. "
                    "Name the zone with --timezone, such as Europe/Berlin (or UTC)."
                )
        if self._timezone is not None:
            times = _in_zone(times, self._timezone, pl.lit(True), writers)
        if times[OFFSET].count():
            shift = (pl.col("utc_offset") - pl.col(OFFSET)).fill_null(0)
            times = times.with_columns(pl.col("time") + pl.duration(seconds=shift))
        return times.select("time", "utc_offset")

    def _in_own_zones(
        self, times: pl.DataFrame, zones: pl.Series, writers: pl.Series | None, *, beside_clock: bool = False
    ) -> pl.DataFrame:
        """The times with the offsets of the zones that their rows name. `beside_clock`: within the time's own cell."""
        names = zones.filter(times["utc_offset"].is_null() & times["time"].is_not_null()).drop_nulls().unique()
        words = {name.lower() for name in names}
        for name in names:
            # `CET` is also the name of a zone with summer time, but beside a clock it means winter time.
            if zone_named(name) is not None and not (beside_clock and is_abbreviation(name)):
                times = _in_zone(times, name, pl.lit(zones == name), writers)
            elif not is_abbreviation(name.lower()):
                raise ApphabitError(f"{self._name} names the time zone {name!r:.60}, which is unknown. {_ZONE_ADVICE}")
            elif (offset := self._abbreviated(name.lower(), words, beside_clock)) is not None:
                times = _fill(times, pl.when(zones == name).then(offset))
            elif self._timezone is not None or not beside_clock:
                raise ApphabitError(
                    f"{self._name} names the time zone {name.upper()!r}, which stands for several. "
                    "Give the one that is meant with --timezone, such as America/Los_Angeles."
                )
        return times

    def _abbreviated(self, word: str, beside: set[str], beside_clock: bool) -> pl.Expr | None:
        """The offset for an abbreviation, if it is certain. The option's zone settles it, if that uses it."""
        zone = zone_named(self._timezone or "")
        if isinstance(zone, str) and word in abbreviations_of(zone):
            # In a column of zones, Java's `PST` is the whole zone, with its summer time.
            return pl.lit(abbreviations_of(zone)[word]) if beside_clock else _offset_in(zone)
        return None if (offset := abbreviated_offset(word, beside)) is None else pl.lit(offset)

    def _check_unswapped(self, values: pl.Series, spelled: pl.DataFrame, times: pl.Series) -> None:
        """A spreadsheet that expects the other order turns 03/11 into a wrong date, and leaves 03/13 as text."""
        if values.dtype != pl.String or spelled["dmy"].null_count() == spelled["mdy"].null_count():
            return
        as_text = spelled["dmy"].is_null() != spelled["mdy"].is_null()
        converted = times.filter(~as_text).drop_nulls()
        if converted.is_empty() or (converted.dt.day() > 12).any():
            return
        if not values.filter(~as_text & times.is_not_null()).str.contains(r"^\d{4}-").all():
            return
        swapped = converted.dt.replace(month=converted.dt.day(), day=converted.dt.month())
        stated, mended = (pl.concat([times.filter(as_text), each]).to_frame("time") for each in (converted, swapped))
        if mended.select(_SPAN).item() < stated.select(_SPAN).item():
            raise ApphabitError(
                f"{self._name} has dates such as {values.filter(as_text)[0]!r} beside dates such as "
                f"{converted[0]:%Y-%m-%d}: a spreadsheet has swapped day and month in some cells. "
                "Give the original export."
            )

    @cached_property
    def _states_offsets(self) -> bool:
        """Whether an offset of zero is a local one, as in a London winter, since other rows have others."""
        for values in self._column():
            if values.dtype == pl.String and not values.str.contains(r"[+-]\d\d?:?\d*(\[.*\])?$").any():
                continue
            if isinstance(values.dtype, pl.Datetime):
                return zone_named(values.dtype.time_zone or "UTC") not in (0, "Etc/UTC")
            if values.dtype.is_numeric():
                return False
            if (Speller().read(values)[OFFSET] != 0).any():
                return True
        return False

    def _settle_order(self, values: pl.Series, spelled: pl.DataFrame) -> str:
        if self._order_given or spelled["dmy"].equals(spelled["mdy"]):
            return self._order or "dmy"
        later = ((batch, Speller().read(batch)) for batch in self._column())
        proofs: dict[str, str] = {}
        for batch, readings in chain([(values, spelled)], later):
            for order, other in (("dmy", "mdy"), ("mdy", "dmy")):
                if len(only := batch.filter(readings[order].is_not_null() & readings[other].is_null())):
                    proofs[order] = only[0]
            if proofs or self._order:
                break
        fitting = {*proofs, *filter(None, [self._order])}
        if len(fitting) == 1 and not self._order and _year_may_lead(spelled, *fitting):
            ((order, example),) = proofs.items()
            raise ApphabitError(
                f"{self._name} has dates such as {example!r}, which may have the year first or last. "
                f"Say which with --date-order ymd or --date-order {order}."
            )
        if len(fitting) == 1:
            self._order = fitting.pop()
            return self._order
        if fitting:
            cause = f"has dates with the day first and with the month first ({', '.join(map(repr, proofs.values()))})"
        else:
            example = values.filter(spelled["dmy"] != spelled["mdy"])[0]
            cause = f"has dates such as {example!r}, which may have the day or the month first"
        raise ApphabitError(f"{self._name} {cause}. Say which with --date-order dmy or --date-order mdy.")


def _year_may_lead(spelled: pl.DataFrame, order: str) -> bool:
    """Whether dates such as 25-03-14 lie closer together with the year first."""
    span = pl.col(order, "ymd").max() - pl.col(order, "ymd").min()
    usual, year_first = spelled.select(span).row(0)
    return bool(0 < spelled[order].count() <= spelled["ymd"].count() and year_first < usual)


def _fill(times: pl.DataFrame, offsets: pl.Expr) -> pl.DataFrame:
    return times.with_columns(pl.col("utc_offset").fill_null(offsets.cast(pl.Int32)))


def _in_zone(times: pl.DataFrame, name: str, rows: pl.Expr, writers: pl.Series | None) -> pl.DataFrame:
    """The times, with a zone's offsets for those `rows` that have none.

    An hour occurs twice when summer time ends. In a file in order of time, its second run starts where the clock
    steps back. Otherwise the first is taken.
    """
    zone, time = zone_named(name), pl.col("time")
    if not isinstance(zone, str):
        return _fill(times, pl.when(rows).then(zone))
    if times[OFFSET].count():
        times = _fill(times, pl.when(rows).then(_by_instant(zone)))
    if times[OFFSET].count() == times["time"].count():
        return times
    times = _fill(times, pl.when(rows).then(offset_at(time, zone, "null")))
    near_a_change = times.with_columns(writer=pl.lit(writers), row=pl.int_range(pl.len())).filter(
        rows & pl.col("utc_offset").is_null() & time.is_not_null()
    )
    if near_a_change.is_empty():
        return times
    offset = _offset_in(zone)
    if times.select((time >= time.shift()).mean() > 0.6).item():
        steps_back = (time < time.shift()).fill_null(False)
        second_run = ((steps_back.sum() == 1) & (steps_back.cum_sum() > 0)).over("writer", time.dt.date())
        offset = pl.when(second_run).then(_offset_in(zone, "latest")).otherwise(offset)
    offsets = near_a_change.select(offset.cast(pl.Int32)).to_series()
    return times.with_columns(times["utc_offset"].clone().scatter(near_a_change["row"], offsets))


def _offset_in(zone: str, ambiguous: _Ambiguous = "earliest") -> pl.Expr:
    """Each row's offset in a zone."""
    # A time that the clock change skips was written by a clock that had not changed yet.
    clocks = (pl.col("time"), pl.col("time") - pl.duration(days=1))
    return pl.coalesce(_by_instant(zone), *(offset_at(wall, zone, ambiguous) for wall in clocks))


def _by_instant(zone: str) -> pl.Expr:
    """A zone's offset at each time whose spelling states an offset."""
    instant = pl.col("time") - pl.duration(seconds=pl.col(OFFSET))
    local = instant.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return (local - instant).dt.total_seconds()


def offset_at(wall: pl.Expr, zone: str, ambiguous: _Ambiguous | pl.Expr) -> pl.Expr:
    """A zone's offset at each local time, or null if the clock skips that time."""
    zoned = wall.dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent="null")
    return (wall - zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)).dt.total_seconds()


def parse_offsets(cells: pl.Series) -> pl.Series:
    """Seconds east of UTC from `+05:30` or from a number, whose size shows if it counts hours, minutes or seconds."""

    def seconds(cell: str) -> int | None:
        # A spreadsheet groups the digits of 19800 seconds. 5.500 and 9.000 count hours, but -18.000 cannot.
        if (
            re.fullmatch(r"[+-]?\d\d?[.,]\d{3}", cell)
            and (whole := int(re.sub("[.,]", "", cell))) % 900 == 0
            and abs(whole) != 9000
        ):
            return whole
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            return fixed_offset(cell)
        # -3600 counts seconds, since every offset is a whole number of quarter hours; -0900 and -1000 do not.
        if re.fullmatch(r"[+-][01]\d{3}", cell) and (cell[1] == "0" or value % 900):
            return fixed_offset(cell)
        scale = 3600 if abs(value) <= 14 else 60 if abs(value) <= 840 else 1
        return round(value * scale) if abs(value) <= 18 * 3600 else None

    if cells.dtype == pl.Duration:
        cells = cells.dt.total_seconds()
    known = {cell: seconds(str(cell)) for cell in cells.drop_nulls().unique()}
    # pandas and spreadsheets turn +0200 into 200, which is no real offset as minutes or as seconds.
    if any(offset and (offset % 900 or abs(offset) == 900) for offset in known.values()) and all(
        re.fullmatch(r"[+-]?(\d\d?(00|30|45)|0+)(\.0)?", str(cell)) for cell in known
    ):
        known = {cell: fixed_offset(f"{int(float(cell)):+05}") for cell in known}
    return cells.replace_strict(known, default=None, return_dtype=pl.Int32)
