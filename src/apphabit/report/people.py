"""The table of everyone in a study: how much data each person has, and on which days."""

from datetime import timedelta

import polars as pl

from apphabit.report.use import Chart

# So many people, and so many stretches of their strips, take about 2 MB of the page.
MOST_PEOPLE = 2_000
_MOST_STRETCHES = 40_000


def with_roster(person_days: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """`ReportSums.person_days`, and as missing the days that a roster's `spans` expect within the log's dates.

    Where the roster gives no date, the person's own stands or, if the log has nothing of them, the log's.
    """
    first, last = person_days.select(first=pl.min("day"), last=pl.max("day")).row(0)
    seen = person_days.group_by("user").agg(first=pl.min("day"), last=pl.max("day"))
    start = pl.coalesce("first_day", "first", pl.lit(first)).clip(first)
    end = pl.coalesce("last_day", "last", pl.lit(last)).clip(upper_bound=last)
    expected = (
        spans.join(seen, on="user", how="left").filter(start <= end).select("user", day=pl.date_ranges(start, end))
    )
    days = person_days.join(expected.explode("day"), on=["user", "day"], how="full", coalesce=True)
    return days.with_columns(pl.col("has_data", "valid", "counted").fill_null(False)).sort("user", "day")


def everyone(person_days: pl.DataFrame) -> pl.DataFrame:
    """A row for each person, those with the fewest valid days first. Means are over their counted days."""
    has_data = pl.col("has_data")
    means = (
        pl.col(name).filter("counted").mean().round(2).alias(f"{name}_a_day")
        for name in ("launches", "minutes", "pickups")
    )
    table = person_days.group_by("user").agg(
        pl.min("day").alias("first_day"),
        pl.max("day").alias("last_day"),
        pl.sum("valid").alias("valid_days"),
        (has_data & ~pl.col("valid")).sum().alias("partial_days"),
        (pl.len() - has_data.sum()).alias("missing_days"),
        *means,
    )
    return table.sort("valid_days", "partial_days", "launches_a_day", "user")


def coverage(person_days: pl.DataFrame, table: pl.DataFrame) -> Chart:
    """The first rows of `everyone` that fit the page, each with the `stretches` of days that its strip draws."""
    first, last = table.select(pl.min("first_day"), pl.max("last_day")).row(0)
    span = (last - first).days + 1
    state = pl.when("valid").then(pl.lit("valid")).when("has_data").then(pl.lit("partial"))
    stretches = (
        person_days.join(table.head(MOST_PEOPLE), on="user", how="semi", maintain_order="left")
        .with_columns(state=state.otherwise(pl.lit("missing")))
        .group_by("user", "state", run=pl.struct("user", "state").rle_id(), maintain_order=True)
        .agg(first=pl.min("day"), last=pl.max("day"), at=(pl.min("day") - first).dt.total_days(), days=pl.len())
        .group_by("user")
        .agg(stretches=pl.struct("state", "first", "last", "at", "days"))
    )
    rows = table.join(stretches, on="user", maintain_order="left")
    return {
        "rows": rows.filter(pl.col("stretches").list.len().cum_sum() <= _MOST_STRETCHES).to_dicts(),
        "total": table.height,
        "with_gaps": int((table["missing_days"] > 0).sum()),
        "fewest": table["valid_days"][0],
        "most": table["valid_days"][-1],
        "span": span,
        "dates": [first, first + timedelta(span // 2), last],
    }
