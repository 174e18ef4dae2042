"""The charts of use: which apps and categories, when, and where.

`lead` is the measure that ranks them: "minutes", or "launches" for a log with too few durations.
"""

from typing import Any

import numpy as np
import polars as pl

from apphabit.report.apps import COLOURED, NO_CATEGORY, TONES
from apphabit.report.sums import ReportSums, ranked

Chart = dict[str, Any]
_TOP = 12
_FEW = 5
_TOP_LABELS = 8
# A category is marked if so much of it rests on doubtful guesses.
DOUBTFUL_SHARE = 0.25
# A place's few launches can lean any way, and a study's finding must not be one or two people's.
_LEAST_LAUNCHES = 30
_LEAST_LEAN = 1.2
_LEAST_PEOPLE = 3


def ranked_apps(sums: ReportSums, described: pl.DataFrame, lead: str) -> pl.DataFrame:
    """The described apps with their measures and `share`, the most used first."""
    apps = sums.apps.join(described, on="app").sort(lead, "launches", "app", descending=[True, True, False])
    return apps.with_columns(share=pl.col(lead) / pl.sum(lead))


def top_apps(apps: pl.DataFrame, lead: str) -> Chart:
    """The first of `ranked_apps`, and how many make up half of all use."""
    short_of_half = 2 * apps[lead].cum_sum() < apps[lead].sum()
    return {"rows": apps.filter(pl.col(lead) > 0).head(_TOP).to_dicts(), "half": int(short_of_half.sum()) + 1}


def categories(sums: ReportSums, lead: str, tone: pl.Expr) -> Chart:
    """The shares of the groups, and the most used categories with their course over a day."""
    table = sums.categories.filter(pl.col(lead) > 0).sort(lead, descending=True, maintain_order=True)
    table = table.with_columns(tone, share=pl.col(lead) / pl.sum(lead), doubt=pl.col(f"doubtful_{lead}") / pl.col(lead))
    rows = table.head(_TOP).to_dicts()
    for row in rows:
        hours = sums.hours.filter(category=row["category"])
        row["hours"] = np.bincount(hours["hour"], hours[lead], 24).tolist()
    return {
        "rows": rows,
        "first": next((row for row in rows if row["category"] != NO_CATEGORY), None),
        "total": table.height,
        "mix": _mix(table, lead),
        "doubt": float(table[f"doubtful_{lead}"].sum()) / float(table[lead].sum()),
    }


def rhythm(sums: ReportSums, measure: str) -> Chart:
    """A measure by weekday and hour, as the mean of a person's day, so that a fifth Monday does not darken Mondays."""
    amounts = np.zeros((7, 24))
    amounts[sums.week["weekday"] - 1, sums.week["hour"]] = sums.week[measure]
    known = sums.person_days.filter("counted").drop_nulls(measure)
    days = np.bincount(known["day"].dt.weekday() - 1, minlength=7)
    means, hours = amounts / np.maximum(days, 1)[:, None], amounts.sum(0) / max(days.sum(), 1)
    return {
        "grid": [row.tolist() if seen else None for row, seen in zip(means, days, strict=True)],
        "most": float(means.max()),
        "hours": hours.tolist(),
        "peak": int(hours.argmax()),
        "days": means.sum(1).tolist(),
        # One Monday says nothing about Mondays.
        "busiest": int(means.sum(1).argmax()) if days.min() > 1 else None,
    }


def bedtime(sums: ReportSums, described: pl.DataFrame, lead: str) -> Chart:
    """The mean use in the bedtime hours, on how many nights there was any, and the apps that take the most."""
    amounts = sums.person_days.filter("counted")[f"bedtime_{lead}"].drop_nulls()
    return {
        "mean": amounts.mean(),
        "nights": len(amounts),
        "nights_used": int((amounts > 0).sum()),
        "apps": _first(sums.bedtime.join(described, on="app"), lead),
    }


def screen(sums: ReportSums, apps: pl.DataFrame) -> Chart:
    """Pickups over a day, the apps that are opened first after one, and the apps that send notifications."""
    return {
        "rhythm": rhythm(sums, "pickups"),
        "opened_first": _first(apps, "opened_first"),
        "notifying": _first(apps, "notifications"),
    }


def places(sums: ReportSums, tone: pl.Expr) -> Chart | None:
    """The mix of groups at each kind of place and each label, and the group that leans most towards one kind."""
    kinds = sums.kinds.filter(pl.col("launches") > 0).with_columns(tone)
    if kinds.is_empty():
        return None
    located = int(kinds["launches"].sum())

    def rows(table: pl.DataFrame, key: str, people: pl.DataFrame) -> list[Chart]:
        first = ranked(table, [key], "launches").head(_TOP_LABELS).with_columns(share=pl.col("launches") / located)
        return [
            {"name": row[key], "mix": _mix(table.filter(pl.col(key) == row[key]), "launches"), **row}
            for row in first.join(people.select(key, "people"), on=key, maintain_order="left").to_dicts()
        ]

    return {
        "kinds": rows(kinds, "kind", kinds.group_by("kind").agg(people=pl.n_unique("user"))),
        "labels": rows(sums.labels.filter(pl.col("launches") > 0).with_columns(tone), "label", sums.label_people),
        "located": located,
        "people": kinds["user"].n_unique(),
        "lean": _lean(kinds, 1 if sums.person_days["user"].n_unique() == 1 else _LEAST_PEOPLE),
    }


def _lean(kinds: pl.DataFrame, least_people: int) -> Chart | None:
    """The group whose share at a kind of place is furthest above its usual share, for the median person there."""
    launches = pl.col("launches")
    usual = kinds.group_by("user", "group", "tone").agg(launches.sum())
    usual = usual.select("user", "group", "tone", usual=launches / launches.sum().over("user"))
    visits = kinds.group_by("user", "kind").agg(there=launches.sum()).filter(pl.col("there") >= _LEAST_LAUNCHES)
    times = launches.fill_null(0) / pl.col("there") / pl.col("usual")
    leans = (
        visits.join(usual.filter(pl.col("tone") < COLOURED), on="user")
        .join(kinds, on=["user", "kind", "group"], how="left")
        .group_by("kind", "group")
        .agg(launches.sum(), times=times.median(), people=(times > 1).sum(), among=pl.len())
        .filter(launches >= _LEAST_LAUNCHES, pl.col("times") >= _LEAST_LEAN, pl.col("people") >= least_people)
        .sort("times", "kind", "group", descending=[True, False, False])
    )
    return leans.row(0, named=True) if leans.height else None


def _first(apps: pl.DataFrame, measure: str) -> list[Chart]:
    """The few apps with the most of a measure, each with its `amount` and `share` of it."""
    some = apps.filter(pl.col(measure) > 0).sort(measure, "app", descending=[True, False])
    return some.with_columns(amount=measure, share=pl.col(measure) / pl.sum(measure)).head(_FEW).to_dicts()


def _mix(table: pl.DataFrame, measure: str) -> list[float]:
    """Each tone's share of a measure."""
    amounts = np.bincount(table["tone"], table[measure], TONES)
    shares: list[float] = (amounts / amounts.sum()).tolist()
    return shares
