"""From the rows that readers give to launches and events. Every duration and session is derived here."""

from dataclasses import dataclass

import polars as pl

from apphabit.logs import cleaning, conserving, foreground, non_launches
from apphabit.logs import event_names as names
from apphabit.logs.arrival import in_true_order
from apphabit.logs.kinds import EVENT, KIND, STARTS, UNORDERED, Kind, is_event, is_kind
from apphabit.logs.log import EVENTS, INSTANT
from apphabit.logs.order import at_latest, in_order, in_seconds, same_as_previous, tie_numbers
from apphabit.logs.places import CELL, CellLabels
from apphabit.logs.presence import cut_to_presence
from apphabit.logs.rules import Noise
from apphabit.tabular.tally import OTHER_EVENT, Tally

FIX_MAX_AGE_SECONDS = 30 * 60
_WITHOUT_AN_APP = tuple(name for name in names.KNOWN_EVENTS if name not in (names.HOME, names.NOTIFICATION))


@dataclass(frozen=True)
class Rules:
    """How to derive. Lengths of time are in seconds."""

    # With None, the rows are taken as they are: nothing is noise, a duplicate or a repeat, and no duration is cut.
    noise: Noise | None
    # With None, each network request is a launch.
    request_gap: float | None
    max_duration: float
    max_unclosed: float
    # Whether `max_duration` also applies to a table that says which of its uses are implausible.
    judge_again: bool = False


def derive(rows: pl.DataFrame, rules: Rules, cells: CellLabels, tally: Tally) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The launches and the events among all rows of some people, each in order of person and instant.

    The rows are in order of arrival, and have the columns that `Intake.accept` gives, with categorical ids.
    """
    rows = _in_order_with_kinds(rows, tally)
    rows = cells.apply(rows)
    if rules.noise:
        rows = non_launches.recognise(rows, rules.noise, tally)
        rows = cleaning.without_copied_amounts(_drop_copied_events(rows, tally))
    rows = _time_uses(rows, rules, tally)
    if rules.noise:
        events = rows[EVENT].count()
        rows = non_launches.take_out(rows, tally)
        rows = _with_spans(_drop_copied_events(rows, tally) if rows[EVENT].count() > events else rows)
    rows = _name_sessions(rows)
    has_events = rows[EVENT].count()
    if has_events:
        rows = rows.with_row_index("#position")
    launches = rows.filter(pl.col(EVENT).is_null()) if has_events else rows
    if rules.noise:
        launches = cleaning.clean(launches, tally)
    return launches, _events(rows, launches, tally)


def _in_order_with_kinds(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """The rows in order, each with a `KIND` and an `EVENT`, and with the place of the latest fix in place of fixes."""
    if rows["utc_offset"].count() not in (0, rows.height):
        # Where only some of a person's rows have an offset, the others take that of their neighbours in time.
        rows = rows.with_columns(pl.col("utc_offset").forward_fill().backward_fill().over("user", order_by="time"))
    rows = rows.with_columns(
        pl.col(KIND).fill_null(Kind.LAUNCH.value) if KIND in rows else Kind.LAUNCH.column,
        pl.col(EVENT) if EVENT in rows else pl.lit(None, pl.String).alias(EVENT),
    )
    # At one instant, a fix and an event from a table of events come before a launch.
    if _has(rows, Kind.FIX):
        rows = rows.sort(~is_kind(Kind.FIX), maintain_order=True)
    if "launches_before" in rows:
        rows = rows.sort(pl.col("launches_before").is_null() & ~is_kind(Kind.FIX), maintain_order=True)
    rows = in_true_order(rows, tally)
    if _has(rows, Kind.FIX):
        rows = tally.drop(_join_fixes(rows), is_kind(Kind.FIX), "location fix")
    return foreground.settle_ties(rows) if UNORDERED in rows else rows


def _has(rows: pl.DataFrame, *kinds: Kind) -> bool:
    return any((rows[KIND] == kind.value).any() for kind in kinds)


def _join_fixes(rows: pl.DataFrame) -> pl.DataFrame:
    placed = [name for name in ("place", CELL) if name in rows]
    fix = is_kind(Kind.FIX)
    recent = in_seconds(INSTANT - at_latest(INSTANT, fix)) <= FIX_MAX_AGE_SECONDS
    return rows.with_columns(
        pl.col(name).fill_null(pl.when(recent).then(at_latest(pl.col(name), fix))) for name in placed
    )


def _drop_copied_events(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Overlapping exports hold an event twice. But a screen may go on, off and on again within one second."""
    if not rows[EVENT].count():
        return rows
    events = rows.select("user", "time", "utc_offset", EVENT, "app").with_row_index("#row").drop_nulls(EVENT)
    events = events.with_columns(tie_numbers(events).alias("#tie")).filter(pl.col("#tie").is_duplicated())
    if events.is_empty():
        return rows
    of_state = is_event(*_WITHOUT_AN_APP)
    first = pl.struct("#tie", EVENT, pl.when(~of_state).then("app")).is_first_distinct()
    events = events.with_columns(of_state=of_state, first=first)
    latest_kept = pl.col(EVENT).filter("first").last().over("#tie", "of_state")
    settles = pl.col("of_state") & pl.struct("#tie", "of_state").is_last_distinct() & (pl.col(EVENT) != latest_kept)
    copies = events.filter(~pl.col("first") & ~settles)["#row"]
    return tally.drop(rows, pl.repeat(False, rows.height, eager=True).scatter(copies, True), cleaning.DUPLICATE)


def _time_uses(rows: pl.DataFrame, rules: Rules, tally: Tally) -> pl.DataFrame:
    """Only the rows that begin a use, with their durations, and the events."""
    if _has(rows, Kind.FOREGROUND) and rows[EVENT].count():
        rows = foreground.resume_at_unlocks(rows, tally)
    if _has(rows, Kind.RESUMED, Kind.FOREGROUND):
        rows = foreground.time_uses(rows, rules.max_unclosed)
    rows = tally.drop(rows, is_kind(Kind.PAUSED, Kind.STOPPED), OTHER_EVENT)
    if _has(rows, Kind.PRESENT, Kind.ABSENT):
        rows = cut_to_presence(rows, tally)
    if _has(rows, Kind.REQUEST) and rules.request_gap is not None:
        rows = _group_requests(rows, tally, rules.request_gap)
    if not rules.noise:
        # The duration stays, but the mark is right for whoever cleans the table later.
        return rows.with_columns(pl.col("implausible").fill_null(pl.col("duration") > rules.max_duration))
    if rows["duration"].count() and rows[EVENT].count():
        rows = conserving.end_with_the_screen(rows)
    rows = conserving.mark_implausible(rows, rules.max_duration, rules.judge_again)
    if not rows["duration"].count():
        return rows
    if not rows[EVENT].count():
        return conserving.without_overlaps(rows)
    rows = rows.with_row_index("#row")
    uses = rows.filter(is_kind(*STARTS))
    if (apart := conserving.without_overlaps(uses)) is uses:
        return rows.drop("#row")
    return in_order(pl.concat([apart, rows.filter(~is_kind(*STARTS))]).sort("#row").drop("#row"))


def _group_requests(rows: pl.DataFrame, tally: Tally, gap: float) -> pl.DataFrame:
    """CAP's sessions per person and app. In one dimension, DBSCAN is a rule on gaps."""
    request = is_kind(Kind.REQUEST)
    rows = rows.with_row_index("#row").sort(KIND, "user", "app", maintain_order=True)
    same = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in (KIND, "user", "app"))
    rows = rows.with_columns((request & same & (in_seconds(INSTANT.diff()) <= gap)).fill_null(False).alias("#follows"))
    span = in_seconds(INSTANT.last() - INSTANT.first()).over((~pl.col("#follows")).cum_sum())
    rows = rows.with_columns(duration=pl.when(request & (span > 0)).then(span).otherwise("duration"))
    rows = cleaning.merge_into_previous(rows, rows["#follows"], [], tally, "later request of a session")
    return rows.sort("#row").drop("#row", "#follows")


def _name_sessions(rows: pl.DataFrame) -> pl.DataFrame:
    """A session is named after its first launch's time, which overlapping exports agree on."""
    if not rows[EVENT].count() or not (ends := rows.select(conserving.ENDS_A_SESSION).to_series()).any():
        return rows
    rows = rows.with_columns((ends | ~same_as_previous(rows["user"])).cum_sum().alias("#session"))
    # A boot alone does not show that the log records the ends of sessions.
    unnamed = pl.col(EVENT).is_null() & pl.col("session").is_null()
    unnamed &= is_event(names.SCREEN_OFF, names.AWAY).any().over("user")
    rows = rows.with_columns(unnamed.alias("#unnamed"))
    firsts = (
        rows.select("#session", "time", "#unnamed").filter("#unnamed").filter(pl.col("#session").is_first_distinct())
    )
    name = pl.col("#session").replace_strict(
        firsts["#session"], firsts["time"].dt.strftime("%Y%m%dT%H%M%S"), default=None
    )
    return rows.with_columns(session=pl.when("#unnamed").then(name).otherwise("session")).drop("#session", "#unnamed")


def _with_spans(rows: pl.DataFrame) -> pl.DataFrame:
    pieces = (Kind.WINDOW, Kind.RESUMED, Kind.FOREGROUND)
    if not _has(rows, *pieces, Kind.POLLED):
        return rows
    # An app that is still in front at the next poll was not opened again, however much later that is.
    stays = is_kind(Kind.POLLED) & ~is_event(names.HOME).shift(-1, fill_value=False)
    span = pl.when(is_kind(*pieces)).then("duration").when(stays).then(float("inf"))
    return rows.with_columns(span.alias(cleaning.SPAN))


def _events(rows: pl.DataFrame, launches: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """The events among `rows`, each with its place among the clean launches of its instant."""
    if not rows[EVENT].count():
        return rows.clear().with_columns(launches_before=pl.lit(0, pl.UInt16)).select(EVENTS.names())
    kept = pl.repeat(False, rows.height, eager=True).scatter(launches["#position"], True)
    so_far = pl.lit(kept.cum_sum() - kept.cast(pl.UInt32))
    before_tie = pl.when(~same_as_previous(tie_numbers(rows))).then(so_far).forward_fill()
    before = (so_far - before_tie).clip(0, 2**16 - 1).cast(pl.UInt16)
    if "launches_before" in rows:
        before = pl.col("launches_before").fill_null(before)
    events = rows.select(
        "user", "time", "utc_offset", EVENT, pl.when(~is_event(*_WITHOUT_AN_APP)).then("app"), launches_before=before
    ).drop_nulls(EVENT)
    tally.events.update(dict(events[EVENT].value_counts().iter_rows()))
    return events
