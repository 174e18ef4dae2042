"""When people's clocks changed. A log shows only that the UTC offset differs between two of its rows."""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import polars as pl

from apphabit.tabular.zone_names import zone_named
from apphabit.usage.intervals import SECOND

# One zone for each common rule of summer time. The first that has a fitting change between the two rows dates it.
_USUAL_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Halifax", "America/St_Johns"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "America/Santiago", "America/Sao_Paulo"),
    *("America/Mexico_City", "Asia/Jerusalem", "Africa/Cairo", "Asia/Tehran"),
)
# `at` is an instant and `offset` is east of UTC, both in microseconds.
MARKS = pl.Schema({"person": pl.Int64(), "at": pl.Int64(), "offset": pl.Int64()})
_WEEK_SECONDS = 7 * 86_400


def offset_changes(marks: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    """Each person's offsets as `MARKS`, in order: a row where their range starts, and one for each change in it.

    `marks` has offsets that were seen. `people` has `person`, the range `start` to `end`, and a `zone` or null.
    A change that no zone's rules explain, as on a journey, is dated by the first row that shows it.
    """
    if people.is_empty():
        return MARKS.to_frame()
    first, last = (
        datetime.fromtimestamp(at / SECOND, UTC).year for at in people.select(pl.min("start"), pl.max("end")).row(0)
    )
    years = range(first, last + 1)
    zoned = (
        _zone_marks(marks, own, zone, years)
        for (name,), own in people.drop_nulls("zone").group_by("zone")
        if isinstance(zone := zone_named(name), str)  # A fixed offset never changes.
    )
    earlier = pl.col("at", "offset").shift().name.prefix("earlier_")
    marks = pl.concat([marks, *zoned]).sort("person", "at").with_columns(earlier)
    is_first = pl.col("person").is_first_distinct()
    changes = marks.filter(~is_first & (pl.col("offset") != pl.col("earlier_offset")))
    starts = people.join(marks.filter(is_first), on="person", how="left")
    starts = starts.select("person", at="start", offset=pl.col("offset").fill_null(0))
    return pl.concat([starts, _dated(changes, years)]).sort("person", "at", maintain_order=True)


def _zone_marks(marks: pl.DataFrame, people: pl.DataFrame, zone: str, years: range) -> pl.DataFrame:
    """Marks on both sides of a zone's changes, for those of its people whose rows all agree with it."""
    rules = _rules(zone, years)
    seen = marks.join(people, on="person").sort("at").join_asof(rules, on="at")
    agreeing = seen.filter((pl.col("offset") == pl.col("after")).all().over("person")).unique("person")
    changes = agreeing.select("person", "start", "end").join(
        rules.filter(pl.col("before") != pl.col("after")), how="cross"
    )
    changes = changes.filter(pl.col("at").is_between("start", "end", closed="none"))
    return pl.concat(
        [changes.select("person", pl.col("at") - 1, offset="before"), changes.select("person", "at", offset="after")]
    )


def _dated(changes: pl.DataFrame, years: range) -> pl.DataFrame:
    """The changes, moved back to when a usual zone made the same one."""
    if changes.height:
        changes = changes.sort("at").with_columns(dated=pl.lit(None, pl.Int64))
        for zone in _USUAL_ZONES:
            rules = _rules(zone, years).select("at", earlier_offset="before", offset="after", ruled="at")
            found = changes.join_asof(rules, on="at", by=["earlier_offset", "offset"], check_sortedness=False)
            ruled = pl.when(pl.col("ruled") > pl.col("earlier_at")).then("ruled")
            changes = found.with_columns(pl.col("dated").fill_null(ruled)).drop("ruled")
            if not changes["dated"].has_nulls():
                break
        changes = changes.with_columns(at=pl.coalesce("dated", "at"))
    return changes.select(MARKS.names())


def _rules(zone: str, years: range) -> pl.DataFrame:
    """`at, before, after`: a zone's offsets around the start of each year and around each change."""
    rows = [row for year in years for row in _rules_of_year(zone, year)]
    return pl.DataFrame(rows, dict.fromkeys(("at", "before", "after"), pl.Int64), orient="row") * SECOND


@cache
def _rules_of_year(name: str, year: int) -> list[tuple[int, int, int]]:
    zone = ZoneInfo(name)

    def offset(second: int) -> int:
        return int(datetime.fromtimestamp(second, zone).replace(tzinfo=UTC).timestamp()) - second

    start, end = (int(datetime(each, 1, 1, tzinfo=UTC).timestamp()) for each in (year, year + 1))
    rows = [(start, offset(start), offset(start))]
    for early, late in pairwise([*range(start, end, _WEEK_SECONDS), end]):
        if (before := offset(early)) != (after := offset(late)):
            at = early + bisect_left(range(early, late), True, key=lambda second: offset(second) == after)
            rows.append((at, before, after))
    return rows
