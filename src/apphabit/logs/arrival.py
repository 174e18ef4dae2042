"""What the order of a file's rows says that their times do not: the order within a tie, and a clock that went back."""

import numpy as np
import polars as pl

from apphabit.logs.order import SECOND, by_person, in_order, instants, same_as_previous
from apphabit.tabular.tally import LINE, LINES_PER_FILE, Tally
from apphabit.tabular.time_zones import offset_at

# A file in falling order may be several exports joined, each of which begins with a step forward.
_FALLS_A_RISE = 10
_HOUR = 3600 * SECOND
# One zone for each moment at which clocks go back by an hour, and two where several zones share that moment.
_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Asia/Jerusalem", "Africa/Cairo", "America/Santiago"),
    *("America/New_York", "America/Chicago", "Australia/Sydney", "Pacific/Auckland"),
)


def in_true_order(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Rows, which are in order of arrival, by person and instant.

    Ties keep their order, except that a person's rows in a file in falling order are read backwards.
    """
    rows = by_person(rows)
    step = instants(rows).diff()
    same_person = same_as_previous(rows["user"])
    if not (same_person & (step < 0)).any():
        return rows
    goes_on = same_person & same_as_previous(rows[LINE] // LINES_PER_FILE)
    run = ((~goes_on).cum_sum() - 1).to_numpy()
    falls, rises = (np.bincount(run, (goes_on & steps).to_numpy()) for steps in (step < 0, step > 0))
    backwards = (falls > 0) & (rises * _FALLS_A_RISE <= falls)
    if backwards.any():
        sizes, position = np.bincount(run), np.arange(rows.height)
        mirrored = (2 * sizes.cumsum() - sizes - 1)[run] - position
        return in_order(rows[np.where(backwards[run], mirrored, position)])
    stepped_back = goes_on & (step < 0) & (step > -_HOUR) & rows["utc_offset"].is_null() & pl.Series(falls[run] == 1)
    return in_order(_with_repeated_hours(rows, stepped_back, tally) if stepped_back.any() else rows)


def _with_repeated_hours(rows: pl.DataFrame, stepped_back: pl.Series, tally: Tally) -> pl.DataFrame:
    """Give offsets to people whose clock stepped back within the hour that one time zone repeats when summer ends."""
    steps = rows.select("user", "time", LINE, before=pl.col("time").shift()).filter(stepped_back)

    def repeats(zone: str) -> pl.Expr:
        def occurs_twice(time: pl.Expr) -> pl.Expr:
            return offset_at(time, zone, "earliest") != offset_at(time, zone, "latest")

        return (occurs_twice(pl.col("time")) & occurs_twice(pl.col("before"))).fill_null(False)

    steps = steps.with_columns(
        zones=pl.concat_list(pl.when(repeats(zone)).then(pl.lit(zone)) for zone in _ZONES).list.drop_nulls()
    )
    if (steps["zones"].list.len() > 1).any():
        tally.remarks.add("The clock goes back an hour in this log. Give --timezone to put that hour in order.")
    steps = steps.filter(pl.col("zones").list.len() == 1).with_columns(zone=pl.col("zones").list.first())
    for (zone,), its in steps.group_by("zone"):
        tally.remarks.add(f"The clock goes back an hour as it does in {zone}, so that is taken as the time zone.")
        turned = its.unique("user", keep="first")
        since = pl.col("user").replace_strict(turned["user"], turned[LINE], default=None)
        second_run = pl.when(pl.col(LINE) >= since).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
        offsets = offset_at(pl.col("time"), str(zone), second_run).cast(pl.Int32).forward_fill()
        rows = rows.with_columns(pl.col("utc_offset").fill_null(pl.when(since.is_not_null()).then(offsets)))
    return rows
