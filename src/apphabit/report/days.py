"""The days: their mean, the change from the week before, their chart and one person's timeline."""

import math
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from apphabit.logs.event_names import UNLOCK
from apphabit.logs.log import Log
from apphabit.report.apps import TONES
from apphabit.report.sums import USE, ReportSums
from apphabit.report.use import Chart
from apphabit.report.words import clip

_MOST_COLUMNS = 92
# A week with fewer counted days says too little to compare.
LEAST_DAYS_A_WEEK = 4
# These take about 1 MB of the page.
TIMELINE_USES = 60_000
# Of the apps in the timeline, the most used keep their names.
_TIMELINE_NAMES = 1_000
_MEANS = (*USE, "pickups", "screen_minutes", "notifications")


def mean_day(sums: ReportSums) -> Chart:
    """The means of the counted days, how many those are, and how many people each mean rests on."""
    counted = sums.person_days.filter("counted")
    return {
        **counted.select(pl.mean(*_MEANS)).row(0, named=True),
        "people": {name: counted.drop_nulls(name)["user"].n_unique() for name in _MEANS},
        "total_minutes": sums.person_days["minutes"].sum(),
        "days": counted.height,
        "valid_days": int(counted["valid"].sum()),
        "span_days": sums.person_days.height,
    }


def week_change(sums: ReportSums, lead: str) -> Chart | None:
    """The mean day of each person's last seven days and of the seven before, over the people who have both."""
    day = pl.col("day")
    weeks = (
        sums.person_days.filter("counted")
        .drop_nulls(lead)
        .with_columns(back=(day.max().over("user") - day).dt.total_days() // 7)
        .filter(pl.col("back") < 2)
        .group_by("user", "back", maintain_order=True)
        .agg(pl.mean(lead), day.max(), pl.len())
        .filter(pl.col("len") >= LEAST_DAYS_A_WEEK)
        .filter(pl.len().over("user") == 2)
    )
    if weeks.is_empty():
        return None
    last, before = (float(weeks.filter(back=back).select(pl.mean(lead)).item()) for back in (0, 1))
    if not before:
        return None
    return {
        "last": last,
        "before": before,
        "change": last / before - 1,
        "until": weeks["day"].max(),
        "people": weeks.height // 2,
    }


def day_chart(sums: ReportSums, measure: str, tone: pl.Expr) -> Chart:
    """A measure of a person's mean day by group, from the first day to the last. A column with no data has no stack."""
    first, last = sums.person_days.select(first=pl.min("day"), last=pl.max("day")).row(0)
    span = (last - first).days + 1
    # Whole weeks, or else columns with more weekends would stand out.
    width = 1 if span <= _MOST_COLUMNS else 7 * math.ceil(span / _MOST_COLUMNS / 7)
    count, column = math.ceil(span / width), ((pl.col("day") - first).dt.total_days() // width).alias("column")
    amounts = sums.days.with_columns(column, tone)
    stacks = np.bincount(amounts["column"] * TONES + amounts["tone"], amounts[measure], count * TONES)
    known = sums.person_days.drop_nulls(measure).group_by(column)
    columns = [{"day": first + timedelta(width * at), "stack": None} for at in range(count)]
    highest = 0.0
    for at, days, people, full in known.agg(pl.len(), pl.n_unique("user"), pl.any("valid")).iter_rows():
        stack = stacks[at * TONES : (at + 1) * TONES] / days
        columns[at] |= {"stack": stack.tolist(), "people": people, "full": full}
        highest = max(highest, stack.sum())
    in_hours = measure == "minutes" and highest > 2 * 60
    steps = [60 * tick for tick in ticks(highest / 60)] if in_hours else ticks(highest or 1)
    return {"measure": measure, "width": width, "columns": columns, "ticks": steps, "in_hours": in_hours}


def ticks(most: float) -> list[float]:
    """Up to four round steps, of which the last is at least `most`."""
    power = 10.0 ** math.floor(math.log10(most / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if 4 * power * factor >= most)
    return [step * at for at in range(1, math.ceil(most / step) + 1)]


def timeline(log: Log, sums: ReportSums, apps: pl.DataFrame) -> Chart:
    """One person's latest uses and pickups for the page's script, and the days that it offers.

    `apps` has `app`, `name` and `tone`. Times are seconds on the local clock since the log's first day began.
    """
    first: date = sums.person_days["day"][0]
    uses = log.scan().select("time", "app", "duration").tail(TIMELINE_USES + 1).collect()
    since: date = uses["time"][0].date() + timedelta(1) if uses.height > TIMELINE_USES else first
    start = (pl.col("time") - datetime.combine(first, time())).dt.total_seconds()
    used = apps.join(uses, on="app", how="semi", maintain_order="left")
    pickups = log.events.filter(pl.col("event") == UNLOCK, pl.col("time") >= since).tail(TIMELINE_USES)
    days = sums.person_days.filter(pl.col("day") >= since).drop_nulls("launches")
    days = days.with_columns(number=(pl.col("day") - first).dt.total_days())
    valid = days.filter("valid")
    return {
        "days": days.to_dicts(),
        "shown": valid["day"].max() or days.sort("launches", "day")["day"][-1],
        "since": since if since > first else None,
        "data": {
            "starts": uses.select(start).to_series().to_list(),
            "lengths": uses["duration"].fill_null(0).round().cast(pl.Int64).to_list(),
            "apps": uses["app"].cast(pl.Enum(used["app"])).to_physical().to_list(),
            "pickups": pickups.select(start).to_series().to_list(),
            "names": [
                clip(name, 40) if at < _TIMELINE_NAMES else "Another app" for at, name in enumerate(used["name"])
            ],
            "tones": used["tone"].to_list(),
        },
    }
