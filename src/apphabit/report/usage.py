"""The charts of use: when, what, where and who."""

import math
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from apphabit.report.apps import COLOURED
from apphabit.report.totals import Totals, summed

Chart = dict[str, Any]
_TONES = COLOURED + 1
_TOP_CATEGORIES = 12
_TOP_APPS = 12
_TOP_LABELS = 8
_MOST_COLUMNS = 92
# A place's few launches can lean any way, and make no finding.
_LEAST_FOR_FINDING = 30
_LEAST_LEAN = 1.2

_SHARES = {
    "share": pl.col("launches") / pl.sum("launches"),
    "time_share": pl.when(pl.sum("minutes") > 0).then(pl.col("minutes") / pl.sum("minutes")),
}


def rhythm(totals: Totals) -> Chart:
    """Launches by weekday and hour, as the mean of a person's day, so that a fifth Monday does not darken Mondays."""
    launches = np.zeros((7, 24))
    launches[totals.week["weekday"], totals.week["hour"]] = totals.week["launches"]
    days = np.bincount(totals.present["day"].dt.weekday() - 1, totals.present["people"], 7)
    means, hours = launches / np.maximum(days, 1)[:, None], launches.sum(0) / days.sum()
    return {
        "grid": [row.tolist() if seen else None for row, seen in zip(means, days, strict=True)],
        "most": float(means.max()),
        "hours": hours.tolist(),
        "peak": int(hours.argmax()),
        "days": means.sum(1).tolist(),
        "busiest": int(means.sum(1).argmax()) if days.all() else None,
    }


def categories(totals: Totals, described: pl.DataFrame) -> Chart:
    """The shares of the groups, and the most used categories with their course over a day."""
    tones = dict(described.select("category", "tone").unique().iter_rows())
    ranked = summed(totals.hours, "category").with_columns(**_SHARES)
    rows = ranked.head(_TOP_CATEGORIES).to_dicts()
    for row in rows:
        own = dict(totals.hours.filter(category=row["category"]).select("hour", "launches").iter_rows())
        row |= {"tone": tones[row["category"]], "hours": [own.get(hour, 0) for hour in range(24)]}
    longest = ranked.drop_nulls("time_share").sort("minutes", descending=True, maintain_order=True)
    return {"rows": rows, "total": ranked.height, "mix": _mix(totals.days), "longest": longest[:1].to_dicts()}


def top_apps(totals: Totals, described: pl.DataFrame) -> Chart:
    """The most used apps, and how many make up half of all launches."""
    ranked = ranked_apps(totals, described).with_columns(**_SHARES)
    short_of_half = 2 * ranked["launches"].cum_sum() < int(ranked["launches"].sum())
    return {"rows": ranked.head(_TOP_APPS).to_dicts(), "half": int(short_of_half.sum()) + 1}


def ranked_apps(totals: Totals, described: pl.DataFrame) -> pl.DataFrame:
    """The described apps with their measures, the most used first."""
    return totals.apps.join(described, on="app").sort("launches", "app", descending=[True, False])


def places(totals: Totals) -> Chart | None:
    """The mix of groups at each kind of place and each label, and the group that leans most towards one kind."""
    if totals.kinds.is_empty():
        return None
    located, usual = int(totals.kinds["launches"].sum()), _mix(totals.kinds)
    kinds, labels = (
        [
            {"name": name, "share": launches / located, "launches": launches, "mix": _mix(table.filter(**{key: name}))}
            for name, launches in summed(table, key).head(_TOP_LABELS).select(key, "launches").iter_rows()
        ]
        for table, key in ((totals.kinds, "kind"), (totals.labels, "label"))
    )
    leans = [
        {"kind": kind["name"], "tone": tone, "times": share / usual[tone]}
        for kind in kinds
        for tone, share in enumerate(kind["mix"][:COLOURED])
        if share * kind["launches"] >= _LEAST_FOR_FINDING and share >= _LEAST_LEAN * usual[tone]
    ]
    lean = max(leans, key=lambda each: each["times"], default=None)
    return {"kinds": kinds, "labels": labels, "located": located, "lean": lean}


def days(totals: Totals) -> Chart:
    """Launches and minutes of a person's mean day, by group, from the first day to the last."""
    first, width, count, column = _columns(totals)
    sums, present = totals.days.with_columns(column), totals.present.with_columns(column)
    chart: Chart = {"width": width, "starts": [first + timedelta(width * at) for at in range(count)]}
    for measure, people in (("launches", "people"), ("minutes", "people_timed")):
        stacks = np.bincount(sums["column"] * _TONES + sums["tone"], sums[measure], count * _TONES).reshape(count, -1)
        person_days = np.bincount(present["column"], present[people], count)
        means = stacks / np.maximum(person_days, 1)[:, None]
        chart[measure] = None
        if stacks.any():
            mean = float(stacks.sum() / person_days.sum())
            chart[measure] = {"stacks": means.tolist(), "ticks": ticks(means.sum(1).max()), "mean": mean}
    return chart


def people(totals: Totals) -> list[Chart]:
    """Each of the busiest people's mean day, mix of groups, and launches over time."""
    _, _, count, column = _columns(totals)
    rows = summed(totals.people, "user").to_dicts()
    parts = totals.people.with_columns(column).partition_by("user", as_dict=True)
    for row in rows:
        own = parts[(row["user"],)]
        active, timed = (own.filter(pl.col(name) > 0)["day"].n_unique() for name in ("launches", "launches_timed"))
        strip = own.group_by("column").agg(mean=pl.sum("launches") / pl.col("day").n_unique())
        row |= {
            "days": active,
            "daily_launches": row["launches"] / active,
            "daily_minutes": row["minutes"] / timed if timed else None,
            "mix": _mix(own),
            "strip": np.bincount(strip["column"], strip["mean"], count).tolist(),
        }
    return rows


def ticks(most: float) -> list[float]:
    """Up to four round steps, of which the last is at least `most`."""
    power = 10.0 ** math.floor(math.log10(most / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if 4 * power * factor >= most)
    return [step * at for at in range(1, math.ceil(most / step) + 1)]


def _columns(totals: Totals) -> tuple[date, int, int, pl.Expr]:
    """The first day, the days in a column, the number of columns, and each day's column."""
    first, last = totals.present.select(first=pl.min("day"), last=pl.max("day")).row(0)
    span = (last - first).days + 1
    # Whole weeks, or else columns with more weekends would stand out.
    width = 1 if span <= _MOST_COLUMNS else 7 * math.ceil(span / _MOST_COLUMNS / 7)
    return first, width, math.ceil(span / width), ((pl.col("day") - first).dt.total_days() // width).alias("column")


def _mix(table: pl.DataFrame) -> list[float]:
    """Each tone's share of the launches."""
    launches = np.bincount(table["tone"], table["launches"], _TONES)
    shares: list[float] = (launches / launches.sum()).tolist()
    return shares
