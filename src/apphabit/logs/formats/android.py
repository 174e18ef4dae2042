"""Android's usage events, as Chronicle, `dumpsys` and other loggers name them."""

import polars as pl

from apphabit.logs.aliases import plain
from apphabit.logs.events import KIND, Kind
from apphabit.logs.tally import OTHER_EVENT, Tally

# Chronicle writes "Unknown importance: N" for an event type that it has no name for.
_KINDS = {
    plain(name): kind.value
    for kind, names in {
        Kind.RESUMED: (
            *("move to foreground", "activity resumed", "unknown importance: 1"),
            *("foreground", "resumed", "resume", "opened", "open", "launched", "launch", "started", "start"),
        ),
        Kind.PAUSED: (
            *("move to background", "activity paused", "unknown importance: 2"),
            *("background", "paused", "pause", "closed", "close", "stopped", "stop", "end"),
        ),
        Kind.SCREEN_OFF: (
            "screen non-interactive",
            "screen off",
            "unknown importance: 16",
            "device shutdown",
            "unknown importance: 26",
        ),
    }.items()
    for name in names
}


def starts_and_ends(events: pl.Series) -> bool:
    """Whether a column tells the starts of uses from their ends."""
    names = events.drop_nulls().unique() if events.dtype == pl.String else ()
    return {Kind.RESUMED.value, Kind.PAUSED.value} <= {_KINDS.get(plain(name)) for name in names}


def with_kinds(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """The rows whose `event` starts or ends a use, with their kind. Rows with no time stay, to count as unreadable."""
    kinds = {event: _KINDS.get(plain(event)) for event in rows["event"].drop_nulls().unique()}
    rows = rows.with_columns(pl.col("event").replace_strict(kinds, default=None, return_dtype=pl.UInt8).alias(KIND))
    return tally.drop(rows, pl.col(KIND).is_null() & pl.col("time").is_not_null(), OTHER_EVENT)
