"""The ways in which people and programs spell a time."""

import re
from datetime import datetime

import polars as pl

from apphabit.logs.rules import EARLIEST, latest

# The readings of a date such as 03/04/25. All three are the same for a spelling that leaves no doubt.
ORDERS = ("dmy", "mdy", "ymd")
# The seconds east of UTC that the spelling states, if any.
OFFSET = "offset"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_CLOCK = r"(?<hour>\d{1,2})[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,:](?<fraction>\d{1,9}))?)?"
_SPELLING = (
    rf"^(?<a>\d{{1,4}}|{_MONTH})[-/., 年]+(?<b>\d{{1,2}}|{_MONTH})[-/., 月]+(?<c>\d{{1,4}})[.日]?"
    rf"(?:(?:[t_, -]+| at ){_CLOCK} ?(?:(?<half>[ap])\.? ?m\.?)? ?(?<zone>[a-z]{{0,5}} ?(?:[+-][\d:]+)?))?$"
).replace(r"\d", "[0-9]")
_REWRITES = {
    r"\s+": " ",
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?[(\[][^)\]]*[)\]]$": "",
    r"(\d)(?:st|nd|rd|th)\b": "${1}",
    r"^(\d{4})(\d\d)(\d\d)[t_ -]?(\d\d):?(\d\d):?(\d\d)?": "${1}-${2}-${3} ${4}:${5}:${6}",
    r":$": "",
    # As `date` and Java print it, with the year last.
    r"^([a-z]{3} \d{1,2}) ([\d:]{8}(?: \S+)?) (\d{4})$": "${1} ${3} ${2}",
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d|)")
_NUMBER = r"^-?\d+(?:[.,]\d+)?$"
_COMPACT = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d(?:[0-5]\d)?$"

_UNIX = datetime(1970, 1, 1)
_MICROSECONDS_A_DAY = 86_400e6
# Microseconds in a unit, and the unit's zero. Spreadsheets count local days; the others count UTC.
_UNITS = ((1e6, _UNIX), (1e3, _UNIX), (1.0, _UNIX), (1e-3, _UNIX), (_MICROSECONDS_A_DAY, datetime(1899, 12, 30)))
Unit = tuple[float, datetime]
_TIME = pl.Datetime("us")


def fixed_offset(zone: str) -> int | None:
    """Seconds east of UTC for `Z`, `UTC`, `+05:30`, `GMT-4` and the like."""
    found = re.fullmatch(r"(?:z|utc|gmt)|(?:utc|gmt)? ?([+-])(\d{1,2})(?::?([0-5]\d))?", zone.lower())
    if not found or int(found[2] or 0) > 18:
        return None
    return (-1 if found[1] == "-" else 1) * (int(found[2] or 0) * 3600 + int(found[3] or 0) * 60)


def _offsets(zones: pl.Series) -> pl.Series:
    known = {zone: fixed_offset(zone) for zone in zones.drop_nulls().unique()}
    return zones.replace_strict(known, default=None, return_dtype=pl.Int32)


def _certain(times: pl.Series, offsets: pl.Series | int | None = None) -> pl.DataFrame:
    return pl.DataFrame(dict.fromkeys(ORDERS, times.cast(_TIME))).with_columns(pl.lit(offsets, pl.Int32).alias(OFFSET))


class Speller:
    """Reads one column, batch by batch. It remembers the unit of a column of numbers."""

    def __init__(self) -> None:
        self._unit: Unit | None = None

    def read(self, values: pl.Series) -> pl.DataFrame:
        """The wall-clock time in each of `ORDERS`, and `OFFSET`; null where there is no such reading."""
        kind = values.dtype
        if isinstance(kind, pl.Datetime) and kind.time_zone:
            offsets = (values.dt.base_utc_offset() + values.dt.dst_offset()).dt.total_seconds()
            return _certain(values.dt.replace_time_zone(None), offsets.cast(pl.Int32))
        if kind in (pl.Datetime, pl.Date):
            return _certain(values)
        if kind.is_nested() or kind == pl.Duration:
            return _certain(pl.repeat(None, len(values), dtype=_TIME, eager=True))
        text = values.cast(pl.String)
        read = _iso(text)
        for reader in (self._numbers, _any_spelling):
            left = read.select(pl.all_horizontal(pl.col(ORDERS).is_null())).to_series() & text.is_not_null()
            if left.all():
                read = reader(text)
            elif left.any():
                at, more = left.arg_true(), reader(text.filter(left))
                read = pl.DataFrame([column.clone().scatter(at, more[column.name]) for column in read])
        return read

    def _numbers(self, text: pl.Series) -> pl.DataFrame:
        text = text.str.replace(r"[.,]0+$", "")
        compact = text.str.contains(_COMPACT).fill_null(False)
        if compact.sum() * 2 > text.count():
            return _certain(text.str.pad_end(14, "0").str.to_datetime("%Y%m%d%H%M%S", strict=False, cache=False))
        numbers = text.set(compact | ~text.str.contains(_NUMBER).fill_null(False), None)
        values = numbers.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        unit = self._unit or max(_UNITS, key=lambda unit: _plausible(values, unit))
        if _plausible(values, unit):
            self._unit = unit
        elif not self._unit:
            return _certain(values.clear(len(values)).cast(_TIME))
        scale, zero = unit
        local = scale == _MICROSECONDS_A_DAY
        # A day count in a float is only good to about a millisecond.
        ticks = ((values * scale).round() if not local else (values * scale / 1e3).round() * 1e3).clip(-1e16, 2e17)
        shift = int((zero - _UNIX).total_seconds()) * 1_000_000
        return _certain((ticks.cast(pl.Int64) + shift).cast(_TIME), None if local else 0)


def _plausible(values: pl.Series, unit: Unit) -> int:
    scale, zero = unit
    low, high = ((bound - zero).total_seconds() * 1e6 / scale for bound in (EARLIEST, latest()))
    return int(values.is_between(low, high).sum())


def _iso(text: pl.Series) -> pl.DataFrame:
    """The quick way, for cells laid out as the first ISO time among them."""
    layout = next(filter(None, (_ISO.fullmatch(cell or "") for cell in text.head(20))), None)
    if layout is None:
        return _certain(pl.repeat(None, len(text), dtype=_TIME, eager=True))
    offsets = None
    if width := len(layout[3]):
        offsets = _offsets(text.str.tail(width))
        text = text.str.head(-width).set(offsets.is_null(), None)
    fraction = "%.f" if (text.str.len_bytes() > 19).any() else ""
    times = text.str.to_datetime(f"%Y-%m-%d{layout[1]}%H:%M:%S{fraction}", time_unit="us", strict=False, cache=False)
    # %Y also takes the first part of 03-04-25.
    return _certain(times.set((times < datetime(1000, 1, 1)).fill_null(False), None), offsets)


def _any_spelling(text: pl.Series) -> pl.DataFrame:
    text = text.str.to_lowercase()
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace_all(pattern, replacement)
    parts = text.str.extract_groups(_SPELLING).struct.unnest()
    a, b, c = (pl.col(name) for name in "abc")
    year_first, month_first, month_second = (
        a.str.contains(r"^\d{3}"),
        a.str.contains("^[a-z]"),
        b.str.contains("^[a-z]"),
    )
    hour = pl.col("hour").cast(pl.Int32).fill_null(0)
    hour = (
        pl.when(pl.col("half").is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    )
    rest = (pl.col(name).fill_null("00") for name in ("minute", "second", "fraction"))
    parts = parts.with_columns(clock=pl.format("{}:{}:{}.{}", hour, *rest))
    readings = parts.select(dmy=_moment(c, b, a), mdy=_moment(c, a, b), ymd=_moment(a, b, c))
    settled = pl.when(year_first).then("ymd").when(month_first).then("mdy").when(month_second).then("dmy")
    return parts.hstack(readings).select(
        *(settled.otherwise(order).alias(order) for order in ORDERS), _offsets(parts["zone"]).alias(OFFSET)
    )


def _moment(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    number = year.cast(pl.Int32, strict=False)
    century = pl.when(year.str.len_bytes() > 2).then(0).when(number < 70).then(2000).otherwise(1900)
    month = month.str.head(3).replace({name: str(at) for at, name in enumerate(_MONTHS, 1)})
    spelled = pl.format("{}-{}-{} {}", number + century, month, day, pl.col("clock"))
    return spelled.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
