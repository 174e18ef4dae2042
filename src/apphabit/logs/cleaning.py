"""Cleaning the launches of whole people, by the rules that `rules` states."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from apphabit.clock import EARLIEST, latest
from apphabit.logs.kinds import KIND, SUMMED, Kind, is_kind
from apphabit.logs.log import INSTANT
from apphabit.logs.order import SECOND, as_span, at_latest, instants, same_as_previous, tie_numbers
from apphabit.logs.rules import REPEAT_SECONDS, STRAY_LAUNCHES, STRAY_PAUSE, STRAY_RATIO
from apphabit.tabular.tally import LINE, LINES_PER_FILE, WRONG_CLOCK, Tally

CONFLICT = "conflicting place"
DUPLICATE = "duplicate"
REPEAT = "repeat"
STRAY = "stray date"
# An optional column for rows that may be pieces of a longer use, such as window titles and Android activities: the
# seconds for which the piece lasted. A piece is a repeat if it begins soon after the previous one ends.
SPAN = "#span"


def clean(launches: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Rules 3 to 6, for all launches of some people, in order."""
    return _drop_strays(_merge_repeats(_drop_ties(launches, tally), tally), tally)


def drop_wrong_clocks(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Rule 1: the rows whose time a right clock could show."""
    wrong = ~rows["time"].is_between(EARLIEST, latest())
    theirs = wrong & ~tally.are_others(rows["user"])
    tally.dropped_apps.update(rows["app"].filter(theirs).drop_nulls().unique())
    return tally.drop(rows, wrong, WRONG_CLOCK)


def without_copied_amounts(rows: pl.DataFrame) -> pl.DataFrame:
    """Empty the `SUMMED` cells of the rows that copy an earlier one, so that overlapping exports count once.

    Two equal requests in one file are both real.
    """
    if not (names := _summed_columns(rows)):
        return rows
    tie = tie_numbers(rows)
    follows = same_as_previous(tie)
    tied = follows | follows.shift(-1, fill_value=False)
    ties = rows.select("app", KIND, LINE, *names, tie=tie).with_row_index("row").filter(tied)
    alike = ("tie", "app", KIND, *names)
    if (ties := ties.filter(pl.struct(alike).is_duplicated())).is_empty():
        return rows
    nth = pl.when(is_kind(Kind.REQUEST)).then(pl.int_range(pl.len()).over(*alike, pl.col(LINE) // LINES_PER_FILE))
    copies = ties.filter(~pl.struct(*alike, nth=nth).is_first_distinct())["row"]
    return rows.with_columns(rows[name].clone().scatter(copies, None) for name in names)


def _summed_columns(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(SUMMED)]


def _drop_ties(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Drop conflicts and duplicates. What only a duplicate knows of its launch is kept, and its amounts are added."""
    follows = same_as_previous(instants(rows)) & same_as_previous(rows["user"])
    if rows.is_empty() or not follows.any():
        return rows
    tied = follows | follows.shift(-1, fill_value=False)
    ties = rows.with_row_index("#row").with_columns((~follows).cum_sum().alias("#tie")).filter(tied)
    ties = tally.drop(ties, pl.col("place") != pl.col("place").drop_nulls().first().over("#tie"), CONFLICT)
    # A later export has seen more of a launch that was still going on.
    known = {name: pl.col(name).max() for name in ("duration", "implausible", SPAN) if name in rows}
    known |= {name: pl.col(name).drop_nulls().first() for name in ("place", "session")}
    known |= {name: pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in _summed_columns(rows)}
    # An app may open, give way and open again within one second. Its place in the order is that of the row that lasted.
    length = pl.col("duration").fill_null(-1)
    ties = ties.with_columns((length == length.max().over("#tie", "app")).alias("#longest"))
    ties = ties.with_columns(value.over("#tie", "app") for name, value in known.items() if ties[name].count())
    ties = ties.with_columns(duration=pl.when(~pl.col("implausible")).then("duration"))
    ties = tally.drop(ties, ~(pl.col("#longest") & pl.struct("#tie", "app", "#longest").is_first_distinct()), DUPLICATE)
    filled = (rows[name].clone().scatter(ties["#row"], ties[name]) for name in known if rows[name].count())
    return rows.with_columns(filled).filter((~tied).scatter(ties["#row"], True))


def _merge_repeats(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    gap = instants(rows).diff()
    if SPAN in rows:
        gap = gap - (rows[SPAN].shift() * SECOND).fill_null(0)
    repeat = (gap <= REPEAT_SECONDS * SECOND) & same_as_previous(rows["app"]) & same_as_previous(rows["user"])
    if repeat.any() and rows["session"].count():
        repeat &= (rows["session"] == rows["session"].shift()).fill_null(True)
    if repeat.any() and rows["duration"].count():
        repeat &= ~_outlasts_a_flash(rows, repeat)
    if rows["implausible"].any():
        # Its mark must not take the minutes of a plausible use next to it out of the sums.
        repeat &= ~(rows["implausible"] | rows["implausible"].shift(fill_value=False))
    return merge_into_previous(rows, repeat, ["duration"], tally, REPEAT)


def _outlasts_a_flash(rows: pl.DataFrame, repeat: pl.Series) -> pl.Series:
    """The repeats whose minutes would overlap another app's, if they were added to a row of no length within it."""
    lasts = (rows["duration"] > 0).fill_null(False)
    outlasts = repeat.fill_null(False) & lasts & ~lasts.shift(fill_value=True)
    if not outlasts.any():
        return outlasts
    in_use_until = at_latest(INSTANT + as_span(pl.col("duration")), pl.col("duration") > 0)
    covered = (in_use_until > INSTANT).fill_null(False) & ~pl.lit(lasts)
    began = pl.when(~repeat.fill_null(False)).then(covered).forward_fill()
    return outlasts & rows.select(began.fill_null(False)).to_series()


def merge_into_previous(
    rows: pl.DataFrame, follows: pl.Series, summed: Sequence[str], tally: Tally, reason: str
) -> pl.DataFrame:
    """Drop the rows that follow, and add their `summed` and `SUMMED` columns to those of the row that they follow."""
    follows = follows.fill_null(False)
    names = [name for name in (*summed, *_summed_columns(rows)) if rows[name].count()]
    if names and follows.any():
        merged = follows | follows.shift(-1, fill_value=False)
        parts = pl.DataFrame([*(rows[name] for name in names), (~follows).cum_sum().alias("#launch")]).filter(merged)
        for name in names:
            value = pl.nth(names.index(name))
            totals = parts.select(pl.when(value.count() > 0).then(value.sum().round(6)).over("#launch")).to_series()
            rows = rows.with_columns(rows[name].clone().scatter(merged.arg_true(), totals))
    return tally.drop(rows, follows, reason)


def _drop_strays(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    paused = instants(rows).diff() > STRAY_PAUSE // timedelta(microseconds=1)
    if not paused.any():
        return rows
    starts = paused | ~same_as_previous(rows["user"])
    sizes = rows.select("user", size=pl.len().over(starts.cum_sum()).cast(pl.Int64))
    size = pl.col("size")
    later = size.cum_max(reverse=True).over("user")
    stray = sizes.select((size <= STRAY_LAUNCHES) & (size * STRAY_RATIO <= later)).to_series()
    tally.dropped_apps.update(rows["app"].filter(stray).unique())
    return tally.drop(rows, stray, STRAY)
