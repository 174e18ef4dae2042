"""A study's roster: which device was whose, between which dates, and in which time zone."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.progress import note
from apphabit.tabular import aliases
from apphabit.tabular.tables import read_table
from apphabit.tabular.tally import Tally
from apphabit.tabular.time_zones import Clock
from apphabit.tabular.zone_names import zone_named

NOT_ON_ROSTER = "not on the roster"
OUTSIDE_DATES = "outside the roster's dates"
_DEVICE = ("device_id", "device_ids", "phone", "phone_id", "hostname", "host", "file")
_COLUMNS = {
    "device": _DEVICE,
    "participant": ("participant_id", "pid", "person", "subject", "subject_id", "study_id", *aliases.USER, "id"),
    "start": ("start_date", "first_day", "first_date", "from", "begin", "enrolled", "study_start"),
    "end": ("end_date", "last_day", "last_date", "to", "until", "study_end"),
    "timezone": (*aliases.TIMEZONE, "zone", "tzcode"),
}
# The names by which a log may know a person, where another column has the study's name for them.
_COLUMNS_WITH_USER = {**_COLUMNS, "participant": _COLUMNS["participant"][:6], "device": (*_DEVICE, *aliases.USER)}


@dataclass(frozen=True, eq=False)
class Roster:
    """`entries` has `device, user, first_day, last_day, timezone`, of which the last three may be null.

    Both dates are included. A date begins at `day_start`. Rows up to `margin` before a participant's first date or
    after their last are kept, for a caller who leaves them out later: they show that the device was logging.
    """

    entries: pl.DataFrame
    day_start: timedelta = timedelta(0)
    margin: timedelta = timedelta(0)

    @property
    def has_zones(self) -> bool:
        """Whether anyone has a zone of their own. Times are then read with `ZONE_LATER`, for `apply` to finish."""
        return self.entries["timezone"].count() > 0

    @property
    def spans(self) -> pl.DataFrame:
        """`user, first_day, last_day, timezone` for each participant, over all their devices."""
        closed = {name: ~pl.col(name).has_nulls() for name in ("first_day", "last_day")}
        return self.entries.group_by("user", maintain_order=True).agg(
            pl.when(closed["first_day"]).then(pl.min("first_day")).alias("first_day"),
            pl.when(closed["last_day"]).then(pl.max("last_day")).alias("last_day"),
            pl.col("timezone").drop_nulls().last(),
        )

    def devices_of(self, user: str | None) -> tuple[str, ...]:
        """The devices that were a participant's at any time."""
        return tuple(self.entries.filter(self.entries["user"].eq_missing(user))["device"])

    def apply(self, rows: pl.DataFrame, tally: Tally, timezone: str | None) -> pl.DataFrame:
        """Rows under their participant's name and in their zone, or else in `timezone`. Others are dropped.

        A row's `user` may name a device or a participant.
        """
        named = self.entries.filter(~pl.col("user").is_in(self.entries["device"].implode()))
        entries = pl.concat([self.entries, named.with_columns(device="user")])
        first, last = pl.col("first_day").fill_null(date.min), pl.col("last_day").fill_null(date.max)
        entries = entries.with_columns(opens=first == first.min().over("user"), closes=last == last.max().over("user"))
        rows = tally.drop(rows, ~pl.col("user").is_in(entries["device"].implode()), NOT_ON_ROSTER)
        # A device that was handed on has several entries, and each row is tried against all of them.
        tried = rows.select("time", "utc_offset", device="user").with_row_index("row")
        tried = tried.join(entries, on="device", maintain_order="left_right")
        if self.has_zones:
            zones = tried["timezone"] if timezone is None else tried["timezone"].fill_null(timezone)
            if len(lacking := tried.filter(zones.is_null() & (pl.col("utc_offset") == 0))):
                raise ApphabitError(
                    f"The roster gives {lacking['user'][0]!r} no time zone, and their times are in UTC only. "
                    "Add it, or give --timezone for everyone who has none."
                )
            tried = tried.with_columns(_in_zones(tried, zones))
        day = (pl.col("time") - self.day_start).dt.date()
        within = day.is_between(first, last)
        just_before = pl.col("opens") & (day < first) & (day + self.margin >= first)
        just_after = pl.col("closes") & (day > last) & (day - self.margin <= last)
        fitting = tried.filter(within | just_before | just_after)
        if fitting["row"].n_unique() < len(fitting):
            fitting = fitting.sort("row", ~within, maintain_order=True).unique("row", keep="first", maintain_order=True)
        outside = pl.repeat(True, len(rows), eager=True).scatter(fitting["row"], False)
        return tally.drop(rows, outside, OUTSIDE_DATES).with_columns(fitting.select("user", "time", "utc_offset"))


def read_roster(source: Any, *, encoding: str | None = None, date_order: str | None = None) -> Roster:
    """A roster from a table with `participant` and any of `device`, `start`, `end` and `timezone`."""
    if isinstance(source, Roster):
        return source
    rows = read_table(source, _COLUMNS, encoding=encoding, lines=True)
    if not rows["device"].count():
        renamed = read_table(source, _COLUMNS_WITH_USER, encoding=encoding, lines=True)
        rows = renamed if renamed["device"].count() else rows
    if not (rows["participant"].count() or rows["device"].count()):
        raise ApphabitError("The roster names nobody. Give it a column named 'participant'.")
    if rows["participant"].count() and len(nameless := rows.filter(pl.col("participant").is_null())):
        raise ApphabitError(
            f"Line {nameless['line'][0]} of the roster has no participant. Name one, or remove the line."
        )
    note(f"The roster gives: {', '.join(name for name in _COLUMNS if rows[name].count())}.")
    first, last = _dates(rows, date_order)
    entries = rows.select(
        # RAPIDS lists a participant's devices in one cell.
        device=pl.coalesce("device", "participant").str.split(";"),
        user=pl.coalesce("participant", "device"),
        first_day=first,
        last_day=last,
        timezone="timezone",
    )
    entries = entries.explode("device").with_columns(pl.col("device").str.strip_chars())
    _check(entries)
    return Roster(entries.drop_nulls("device").unique(maintain_order=True))


def _in_zones(rows: pl.DataFrame, zones: pl.Series) -> pl.DataFrame:
    """`time` and `utc_offset`. Times in UTC move to their zone, local ones get its offset, and the others stay."""
    times = rows.select("time", "utc_offset")
    for chosen, zone_of_times in ((rows["utc_offset"] == 0, "UTC"), (rows["utc_offset"].is_null(), None)):
        if len(at := (chosen & zones.is_not_null()).arg_true()):
            values = rows["time"].gather(at).dt.replace_time_zone(zone_of_times)
            local = Clock("The log", list, None, None).read(values, None, zones.gather(at), rows["device"].gather(at))
            times = times.with_columns(times[name].clone().scatter(at, local[name]) for name in times.columns)
    return times


def _dates(rows: pl.DataFrame, date_order: str | None) -> tuple[pl.Series, pl.Series]:
    """The start and the end. They are read as one column, since either may show whether the day comes first."""
    cells = pl.concat([rows["start"].cast(pl.String), rows["end"].cast(pl.String)])
    # Some spellings are known only with a time of day.
    timed = cells.zip_with(cells.str.contains(r":|^\d+$").fill_null(True), cells + " 00:00")
    dates = Clock("The roster", lambda: [timed], "UTC", date_order).read(timed)["time"].dt.date()
    if len(unread := (cells.is_not_null() & dates.is_null()).arg_true()):
        raise ApphabitError(
            f"Line {rows['line'][unread[0] % len(rows)]} of the roster has the date {cells[unread[0]]!r:.40}, "
            "which cannot be read. Write it as 2025-03-14."
        )
    return dates[: len(rows)], dates[len(rows) :]


def _check(entries: pl.DataFrame) -> None:
    for zone in entries["timezone"].drop_nulls().unique(maintain_order=True):
        if zone_named(zone) is None:
            raise ApphabitError(
                f"The roster names the time zone {zone!r:.60}, which is unknown. Write it as Europe/Berlin."
            )
    spans = entries.with_columns(pl.col("first_day").fill_null(date.min), pl.col("last_day").fill_null(date.max))
    if len(backward := spans.filter(pl.col("last_day") < pl.col("first_day"))):
        raise ApphabitError(f"On the roster, {backward['user'][0]!r} ends before they start. Check the dates.")
    pairs = spans.join(spans, on="device", maintain_order="left_right").filter(
        pl.col("user") != pl.col("user_right"),
        pl.col("first_day") <= pl.col("last_day_right"),
        pl.col("first_day_right") <= pl.col("last_day"),
    )
    if len(pairs):
        device, one, other = pairs.select("device", "user", "user_right").row(0)
        raise ApphabitError(
            f"The roster gives the device {device!r} to both {one!r} and {other!r} on the same days. "
            "Give each of them their own start and end."
        )
