"""The measures that the page shows, taken from `usage` one partition at a time and added up over people."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from apphabit.logs.log import Log, summed
from apphabit.logs.partitions import on_disk
from apphabit.usage.activity import Activity
from apphabit.usage.contexts.features import semantic_places
from apphabit.usage.measures import LAUNCH_COLUMNS, measure_people
from apphabit.usage.settings import MeasureSettings

USE = ("launches", "minutes")
_LEAST_VALID_SHARE = 0.85
_DOUBTFUL = ("doubtful_launches", "doubtful_minutes")


@dataclass(frozen=True)
class ReportSums:
    """Tables of keys with their `launches` and `minutes`. Those with no `user` also count their `people`.

    Means are taken over a person's *counted* days, which are mostly the valid ones: see `_counted`.
    """

    # user, day, for every day of a person's span. Also `has_data`, `valid`, `counted`, `pickups`, `screen_minutes`,
    # `notifications`, `bedtime_launches` and `bedtime_minutes`. What is not known is null.
    person_days: pl.DataFrame
    days: pl.DataFrame  # day, group
    week: pl.DataFrame  # weekday from Monday as 1, hour, over counted days. Also `pickups`
    hours: pl.DataFrame  # category, hour
    categories: pl.DataFrame  # category, group. Also `doubtful_launches` and `doubtful_minutes`
    apps: pl.DataFrame  # app. Also `notifications` and `opened_first`
    bedtime: pl.DataFrame  # app
    kinds: pl.DataFrame  # user, kind of place, group
    labels: pl.DataFrame  # label of place, group
    label_people: pl.DataFrame  # label of place
    daily: pl.LazyFrame  # the table to download: user, day, category


def sum_log(log: Log, described: pl.DataFrame, settings: MeasureSettings, *, one_person: bool) -> ReportSums:
    """Measure a log. `described` is `ClassifiedApps.described()`, and the one segment of `settings` is bedtime."""
    labels = log.places.drop_nulls().unique("place", keep="first", maintain_order=True)
    pooled: dict[str, list[pl.DataFrame]] = defaultdict(list)
    keys_of: dict[str, list[str]] = {}
    person_days, kinds, daily = [], [], []
    for launches, events in log.parts_with_events(*LAUNCH_COLUMNS):
        located = launches.with_columns(kind=semantic_places(launches).cast(pl.String))
        located = located.join(labels, on="place", how="left", maintain_order="left")
        activity = Activity(located, events, settings, apps=described.drop("name"))

        def measured(*keys: str, more: tuple[str, ...] = (), of: Activity = activity) -> pl.DataFrame:
            return measure_people(of, by=keys, measures=(*USE, *more), zeros=False).drop_nulls(keys)

        days = _person_days(activity).with_columns(counted=_counted(one_person))
        counted = days.filter("counted").select("user", "day", weekday=pl.col("day").dt.weekday())
        for name, keys, table in (
            ("days", ["day", "group"], measured("day", "group")),
            ("categories", ["category", "group"], measured("category", "group", more=_DOUBTFUL)),
            ("week", ["weekday", "hour"], measured("day", "hour", more=("pickups",)).join(counted, on=["user", "day"])),
            ("hours", ["category", "hour"], measured("category", "hour")),
            ("apps", ["app"], measured("app", more=("notifications", "opened_first"))),
            ("bedtime", ["app"], measured("segment", "app")),
            ("label_people", ["label"], measured("label")),
            ("labels", ["label", "group"], measured("label", "group")),
        ):
            keys_of[name] = keys
            pooled[name] = [summed([*pooled[name], _over_people(table, keys)], keys)]
        person_days.append(days)
        kinds.append(measured("kind", "group"))
        daily.append(on_disk(_daily(measured("day", "guess", more=("untimed_launches",)))))
    return ReportSums(
        # Sorted, so that sums of floats and ties come out the same on every run.
        **{name: table.sort(keys_of[name]) for name, (table,) in pooled.items()},
        person_days=pl.concat(person_days).sort("user", "day"),
        kinds=pl.concat(kinds),
        daily=pl.concat(daily),
    )


def ranked(table: pl.DataFrame, keys: list[str], by: str) -> pl.DataFrame:
    """Launches and minutes by fewer keys, with the most of the measure `by` first."""
    sums = table.group_by(keys).agg(pl.sum(*USE))
    return sums.sort(by, *keys, descending=[True, *[False] * len(keys)])


def _person_days(activity: Activity) -> pl.DataFrame:
    measures = ("days", "valid", *USE, "pickups", "screen_minutes", "notifications")
    days = measure_people(activity, by=("day",), measures=measures, zeros=False)
    days = days.with_columns(has_data=pl.col("days") > 0).drop("days")
    nights = measure_people(activity, by=("day", "segment"), measures=USE, zeros=False).drop_nulls("segment")
    nights = nights.select("user", "day", pl.col(USE).name.prefix("bedtime_"))
    return days.join(nights, on=["user", "day"], how="left").with_columns(pl.col("valid").fill_null(False))


def _counted(one_person: bool) -> pl.Expr:
    """The valid days or, for someone who has none, all days with data.

    A work computer is silent at weekends, which leaves its Mondays and Fridays invalid. So on the page of one person
    with many such days, they count too, except the first and the last, at which the log is cut.
    """
    chosen, has_data, day = pl.col("valid"), pl.col("has_data"), pl.col("day")
    if one_person:
        inner = has_data & day.is_between(day.min(), day.max(), closed="none")
        chosen |= inner & ((inner & chosen).sum() < _LEAST_VALID_SHARE * inner.sum())
    return pl.when(chosen.any().over("user")).then(chosen).otherwise(has_data)


def _over_people(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    measures = (*USE, *_DOUBTFUL, "pickups", "notifications", "opened_first")
    used = (pl.col("launches") > 0) | (pl.col("minutes") > 0)
    people = pl.col("user").filter(used).n_unique().cast(pl.Int64)
    return table.group_by(keys).agg(*(pl.sum(name) for name in measures if name in table), people=people)


def _daily(by_category: pl.DataFrame) -> pl.DataFrame:
    timed = (pl.col("launches") - pl.col("untimed_launches")).alias("launches_timed")
    used = by_category.filter((pl.col("launches") > 0) | (pl.col("minutes") > 0))
    rows = used.select("user", "day", pl.col("guess").alias("category"), "launches", pl.col("minutes").round(2), timed)
    return rows.sort("user", "day", "category")
