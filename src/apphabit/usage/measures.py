"""The measures of use. docs/measures.md defines each one."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from apphabit.errors import ApphabitError
from apphabit.settings import check_known
from apphabit.usage import screen
from apphabit.usage.activity import ACTIVITY_COLUMNS, Activity
from apphabit.usage.intervals import HOUR, MINUTE, Booleans, Floats, Integers, Intervals, totals
from apphabit.usage.rows import Lengths, Pieces, Rows
from apphabit.usage.settings import CATEGORY_KEYS, TIME_KEYS

LAUNCH_COLUMNS = (*ACTIVITY_COLUMNS, "place")


class Needs(Enum):
    """What a log must hold of a period for a measure to be known there."""

    NOTHING = auto()
    LAUNCHES = auto()
    DURATIONS = auto()
    SESSIONS = auto()
    SESSION_LENGTHS = auto()
    UNLOCKS = auto()
    SCREEN_ONS = auto()
    SCREEN = auto()
    SCREEN_MINUTES = auto()
    NOTIFICATIONS = auto()


class Level(Enum):
    """What a measure belongs to, which decides the keys that it can be summed by."""

    PERIOD = auto()  # any keys; it is the same for each item
    LAUNCH = auto()  # any keys
    APP = auto()  # times, and keys that follow from the app
    DEVICE = auto()  # times only


class Measure(NamedTuple):
    """How to compute a column. `adds` says whether people's values can be added up."""

    compute: Callable[["MeasuredRows"], NDArray[Any] | pl.Series]
    needs: Needs
    level: Level
    adds: bool = False
    default: bool = True


class MeasuredRows(Rows):
    """Rows, with what several measures share."""

    def of_period(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value of each period, for each row."""
        return values[self.period]

    def known(self, needs: Needs) -> Booleans:
        """The rows for which the log holds what a measure needs."""
        activity, periods = self.activity, self.periods

        def of_people(chosen: Booleans) -> Booleans:
            return self.of_period(chosen[periods.person] & periods.has_data)

        def on_days(chosen: Booleans) -> Booleans:
            return self.of_period(periods.days(chosen) > 0)

        def recorded(moments: Intervals, days: Booleans | bool = True) -> Booleans:
            return on_days(activity.days_recording(moments) & days)

        match needs:
            case Needs.NOTHING:
                return np.ones(self.count, bool)
            case Needs.LAUNCHES:
                return of_people(activity.has_launches)
            case Needs.DURATIONS:
                timed = activity.has_durations[activity.axis.person_of_day] & activity.days.knows_durations
                return _timed(self.uses, on_days(timed))
            case Needs.NOTIFICATIONS:
                return recorded(activity.notifications) | self.notifications.present
            case Needs.UNLOCKS:
                return recorded(activity.pickups, activity.days.knows_screen)
            case Needs.SCREEN:
                return on_days(activity.has_screen[activity.axis.person_of_day] & activity.days.knows_screen)
            case Needs.SCREEN_MINUTES:
                return _timed(self.pieces(activity.screen.lit), self.known(Needs.SCREEN))
            case Needs.SCREEN_ONS:
                return self.known(Needs.SCREEN) & recorded(activity.screen_moments(screen.ON))
            case Needs.SESSIONS:
                sources = activity.session_sources
                by_screen = of_people(sources["screen"]) & self.known(Needs.SCREEN)
                return by_screen | of_people(sources["ids"] | sources["pauses"])
            case Needs.SESSION_LENGTHS:
                timed = activity.people_with(activity.sessions.start[activity.sessions.timed])
                return _timed(self.pieces(activity.sessions), self.known(Needs.SESSIONS) & of_people(timed))

    def local(self, positions: Integers) -> pl.Series:
        """Positions as local times, and -1 as null."""
        found = np.flatnonzero(positions >= 0)
        times = np.full(len(positions), np.datetime64("NaT", "us"))
        times.view(np.int64)[found] = self.activity.axis.local(positions[found])
        return pl.Series(times)

    @cached_property
    def launches(self) -> Integers:
        """The launches in each row."""
        return self.uses.count()

    @cached_property
    def waits(self) -> Lengths:
        """The times from the notifications of each row until they were opened."""
        wait = self.activity.waits[self.notifications.interval]
        return Lengths(self.notifications.row[wait >= 0], wait[wait >= 0], self.count)

    def entropy(self) -> Floats:
        """Shannon's entropy, in nats, of how each row's launches are shared among apps."""
        row, launches = self.app_counts
        weighted = np.bincount(row, launches * np.log(np.maximum(launches, 1)), self.count)
        total = np.where(self.launches, self.launches, np.nan)
        return np.maximum(np.log(total) - weighted / total, 0)

    def total_of(self, column: str) -> Floats:
        """The sum of a column of the launches, in the row in which each begins."""
        values = self.activity.launches[column].cast(pl.Float64).fill_null(0).to_numpy()[self.uses.interval]
        return totals(self.uses.row, values * self.uses.begins, self.count)


def _timed(pieces: Pieces, known: Booleans) -> Booleans:
    """The rows whose minutes are known: not those with pieces of which none has a length."""
    return (pieces.lengths.count > 0) | (known & ~pieces.present)


def _statistics(
    noun: str, pieces: Callable[[MeasuredRows], Pieces], needs: Needs, level: Level, *defaults: str
) -> dict[str, Measure]:
    """The mean, median, longest, shortest and standard deviation of some lengths."""

    def statistic(name: str) -> Measure:
        return Measure(
            lambda rows: getattr(pieces(rows).lengths, name) / MINUTE, needs, level, default=name in defaults
        )

    return {f"{name}_{noun}_minutes": statistic(name) for name in ("mean", "median", "longest", "shortest", "sd")}


def _of(intervals: Callable[[Activity], Intervals]) -> Callable[[MeasuredRows], Pieces]:
    return lambda rows: rows.pieces(intervals(rows.activity))


def _count(pieces: Callable[[MeasuredRows], Pieces], needs: Needs, level: Level, *, default: bool = True) -> Measure:
    return Measure(lambda rows: pieces(rows).count(), needs, level, adds=True, default=default)


def _minutes(pieces: Callable[[MeasuredRows], Pieces], needs: Needs, level: Level, *, default: bool = True) -> Measure:
    return Measure(lambda rows: pieces(rows).lengths.total / MINUTE, needs, level, adds=True, default=default)


def _launches_that(chosen: Callable[[MeasuredRows], Booleans], needs: Needs, *, default: bool = True) -> Measure:
    return Measure(lambda rows: rows.uses.count(chosen(rows)), needs, Level.LAUNCH, adds=True, default=default)


def _of_period(values: Callable[[MeasuredRows], NDArray[Any]], *, adds: bool = False) -> Measure:
    return Measure(lambda rows: rows.of_period(values(rows)), Needs.NOTHING, Level.PERIOD, adds)


def _uses(rows: MeasuredRows) -> Pieces:
    return rows.uses


_sessions, _pickups = _of(lambda activity: activity.sessions), _of(lambda activity: activity.pickups)
_lit, _glances = _of(lambda activity: activity.screen.lit), _of(lambda activity: activity.screen.glances)
_locked, _breaks = _of(lambda activity: activity.screen.locked), _of(lambda activity: activity.screen.breaks)
_USUAL = ("mean", "median", "longest")

MEASURES: dict[str, Measure] = {
    "hours": _of_period(lambda rows: rows.periods.length / HOUR)._replace(default=False),
    "coverage": _of_period(lambda rows: rows.periods.coverage),
    "valid": _of_period(lambda rows: rows.periods.valid),
    "days": _of_period(lambda rows: rows.periods.days(), adds=True),
    "valid_days": _of_period(lambda rows: rows.periods.days(rows.activity.days.valid), adds=True),
    "launches": Measure(lambda rows: rows.launches, Needs.LAUNCHES, Level.LAUNCH, adds=True),
    "minutes": _minutes(_uses, Needs.DURATIONS, Level.LAUNCH),
    "untimed_launches": _launches_that(lambda rows: ~rows.activity.uses.timed, Needs.LAUNCHES),
    "doubtful_launches": _launches_that(lambda rows: rows.activity.doubtful, Needs.LAUNCHES),
    "doubtful_minutes": Measure(
        lambda rows: rows.uses.lengths_of(rows.activity.doubtful).total / MINUTE,
        Needs.DURATIONS,
        Level.LAUNCH,
        adds=True,
    ),
    "uses": Measure(lambda rows: rows.uses.lengths.count, Needs.DURATIONS, Level.LAUNCH, adds=True, default=False),
    **_statistics("use", _uses, Needs.DURATIONS, Level.LAUNCH, *_USUAL),
    "apps": Measure(lambda rows: np.bincount(rows.app_counts[0], minlength=rows.count), Needs.LAUNCHES, Level.LAUNCH),
    "switches": _launches_that(lambda rows: rows.activity.switches, Needs.LAUNCHES),
    "session_switches": _launches_that(lambda rows: rows.activity.session_switches, Needs.SESSIONS, default=False),
    "entropy": Measure(MeasuredRows.entropy, Needs.LAUNCHES, Level.LAUNCH),
    "first_use": Measure(lambda rows: rows.local(rows.uses.earliest()), Needs.NOTHING, Level.LAUNCH),
    "last_use": Measure(lambda rows: rows.local(rows.uses.latest()), Needs.NOTHING, Level.LAUNCH),
    "first_launch": Measure(
        lambda rows: rows.local(rows.uses.earliest(begun=True)), Needs.NOTHING, Level.LAUNCH, default=False
    ),
    "last_launch": Measure(
        lambda rows: rows.local(rows.uses.latest(begun=True)), Needs.NOTHING, Level.LAUNCH, default=False
    ),
    "opened_first": _launches_that(lambda rows: rows.activity.opened_first, Needs.UNLOCKS, default=False),
    "pickups": _count(_pickups, Needs.UNLOCKS, Level.DEVICE),
    "first_pickup": Measure(lambda rows: rows.local(_pickups(rows).earliest()), Needs.NOTHING, Level.DEVICE),
    "glances": _count(_glances, Needs.SCREEN_ONS, Level.DEVICE),
    "screen_minutes": _minutes(_lit, Needs.SCREEN_MINUTES, Level.DEVICE),
    "sessions": _count(_sessions, Needs.SESSIONS, Level.DEVICE),
    "session_minutes": _minutes(_sessions, Needs.SESSION_LENGTHS, Level.DEVICE),
    **_statistics("session", _sessions, Needs.SESSION_LENGTHS, Level.DEVICE, *_USUAL),
    "lock_screens": _count(_locked, Needs.SCREEN_ONS, Level.DEVICE, default=False),
    "lock_screen_minutes": _minutes(_locked, Needs.SCREEN_ONS, Level.DEVICE, default=False),
    **_statistics("lock_screen", _locked, Needs.SCREEN_ONS, Level.DEVICE),
    "breaks": _count(_breaks, Needs.SCREEN, Level.DEVICE, default=False),
    "break_minutes": _minutes(_breaks, Needs.SCREEN, Level.DEVICE, default=False),
    **_statistics("break", _breaks, Needs.SCREEN, Level.DEVICE),
    "notifications": _count(lambda rows: rows.notifications, Needs.NOTIFICATIONS, Level.APP),
    "notifications_opened": Measure(lambda rows: rows.waits.count, Needs.NOTIFICATIONS, Level.APP, adds=True),
    "median_minutes_to_open": Measure(lambda rows: rows.waits.median / MINUTE, Needs.NOTIFICATIONS, Level.APP),
}


def measure_people(
    activity: Activity, by: Sequence[str], measures: Sequence[str], *, zeros: bool = True, sums: Sequence[str] = ()
) -> pl.DataFrame:
    """A table of `user`, the keys `by` with the times first, the `measures`, and the totals of the columns `sums`.

    A key that is no time is a column of the activity's launches or apps. What the log cannot give is null.
    Without `zeros`, an app or the like has a row only in the periods in which it is used.
    """
    rows = MeasuredRows(activity, by, zeros)
    needed = {MEASURES[name].needs for name in measures} | ({Needs.LAUNCHES} if sums else set())
    known = {needs: pl.Series(rows.known(needs)) for needs in needed}

    def column(name: str, values: NDArray[Any] | pl.Series, needs: Needs) -> pl.Expr:
        series = pl.Series(name, values, nan_to_null=True)
        return pl.lit(series) if known[needs].all() else pl.when(known[needs]).then(series).alias(name)

    columns = [column(name, MEASURES[name].compute(rows), MEASURES[name].needs) for name in measures]
    return rows.keys.with_columns(*columns, *(column(name, rows.total_of(name), Needs.LAUNCHES) for name in sums))


def choose_measures(asked: Sequence[str], by: Sequence[str], *, pooled: bool) -> list[str]:
    """The measures of a table: those `asked` for, or with `all` every one that fits the keys, or else the usual."""
    items = set(by) - set(TIME_KEYS)
    misfits = {}
    for name, measure in MEASURES.items():
        if items and (
            measure.level is Level.DEVICE or (measure.level is Level.APP and items - {"app", *CATEGORY_KEYS})
        ):
            misfits[name] = f"belongs to no {' or '.join(sorted(items))}. Measure it in a table of its own"
        elif pooled and not measure.adds:
            misfits[name] = "cannot be added up over people. Leave out --pooled"
        elif name.startswith("doubtful_") and items.isdisjoint(CATEGORY_KEYS):
            misfits[name] = "needs categories. Add category or group to --by"
    check_known(asked, [*MEASURES, "all"], "measure")
    if wrong := [name for name in asked if name in misfits]:
        raise ApphabitError(f"The measure {wrong[0]} {misfits[wrong[0]]}.")
    if asked and "all" not in asked:
        return list(dict.fromkeys(asked))
    # A row of one day needs no count of days.
    implied = {"days", "valid_days"} if {"day", "window"} & set(by) else set()
    usual = [name for name, measure in MEASURES.items() if asked or (measure.default and name not in implied)]
    return [name for name in usual if name not in misfits]
