"""What the models find: how predictable a log is, a day of suggestions, and the context patterns."""

import math
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from apphabit.api.patterns import patterns
from apphabit.evaluation.metrics import STEPS
from apphabit.evaluation.replay import Evaluation
from apphabit.logs.table import Log
from apphabit.prediction.model import Model
from apphabit.prediction.settings import DEFAULT_METHOD
from apphabit.report.usage import Chart

# The models see no more than about so much of a log, which bounds their time and memory.
SAMPLE_LAUNCHES = 1_000_000
SAMPLE_PEOPLE = 5_000
# With fewer, a fifth of them is too few to test on.
LEAST_LAUNCHES = 100
_TENTHS = 10
_DAYS_SHOWN = 12
_SUGGESTED = 3
_BLOCK_HOURS = 3
_LEAST_BLOCK_SHARE = 0.3
_PATTERN_APPS = 6
_PATTERNS_AN_APP = 2


def sample(log: Log, launches: int, people: int) -> Log:
    """The log if it is small enough, or else every so-manyth person, each with their latest launches."""
    every = math.ceil(max(launches / SAMPLE_LAUNCHES, people / SAMPLE_PEOPLE))
    if every == 1:
        return log
    counts = pl.concat(log.map(lambda part: part["user"].rle().struct.field("len"), "user")).clip(0, SAMPLE_LAUNCHES)
    # Of the ways to start counting, the one of fair size: among a few people, the first may have next to nothing.
    sizes = np.bincount(np.arange(len(counts)) % every, counts)
    start = int(np.abs(sizes - min(launches / every, sizes.max())).argmin())
    kept, before = [], 0
    for part in log.parts():
        chosen = part.filter((pl.col("user").rle_id().cast(pl.Int64) + before) % every == start)
        before += part["user"].n_unique()
        kept.append(chosen.filter(pl.int_range(pl.len()).reverse().over("user") < SAMPLE_LAUNCHES))
    return Log([pl.concat(kept, rechunk=True).lazy()], log.apps, log.places)


def predictability(evaluation: Evaluation) -> Chart:
    """The model beside the rules, its calibration, and what preloading above each threshold would do."""
    launch, switch = (
        evaluation.scores.filter(view=view).sort("acc@1", descending=True, maintain_order=True).to_dicts()
        for view in ("launch", "switch")
    )
    steps = evaluation.confidence.filter(method=DEFAULT_METHOD).with_columns(tenth=pl.col("step") * _TENTHS // STEPS)
    tenths = steps.group_by("tenth").agg(pl.sum("cases", "hits", "confidence")).sort("tenth")
    preloading = []
    for tenth in range(_TENTHS):
        cases, hits = tenths.filter(pl.col("tenth") >= tenth).select(pl.sum("cases", "hits")).row(0)
        shares = {"hits": hits / evaluation.cases, "wasted": (cases - hits) / evaluation.cases}
        preloading.append({"threshold": tenth / _TENTHS, **shares})
    return {
        "evaluation": evaluation,
        "launch": launch,
        "switch": switch if switch[0]["cases"] else [],
        "model": next(row for row in launch if row["method"] == DEFAULT_METHOD),
        "rule": next(row for row in launch if row["method"] != DEFAULT_METHOD),
        "calibration": tenths.select(
            "cases", said=pl.col("confidence") / pl.col("cases"), right=pl.col("hits") / pl.col("cases")
        ).to_dicts(),
        "preloading": preloading,
        "even": next((row for row in preloading if row["hits"] > row["wasted"]), None),
    }


def next_days(model: Model, log: Log) -> list[Chart]:
    """For the busiest people, the suggestions over the day after their last launch."""
    counts = log.scan().group_by("user").len().sort("len", "user", descending=[True, False])
    users = counts.head(_DAYS_SHOWN).collect()["user"].to_list()
    launches = log.scan().filter(pl.col("user").is_in(users)).select("user", "time", "place").collect()
    return [_next_day(model, user, launches.filter(user=user)) for user in users]


def _next_day(model: Model, user: str, launches: pl.DataFrame) -> Chart:
    day = launches.select(pl.max("time")).item().date() + timedelta(1)
    alike = launches.filter((pl.col("time").dt.weekday() > 5) == (day.isoweekday() > 5))
    moments = []
    for minute, place in _usual_moments(alike if alike.height else launches).iter_rows():
        at = datetime.combine(day, time(*divmod(minute, 60)))
        moments.append({"at": at, "place": place, "suggestions": model.predict(user, at, place, _SUGGESTED)})
    surest = max(moments, key=lambda moment: moment["suggestions"][0].probability)
    return {"user": user, "day": day, "moments": moments, "surest": surest}


def _usual_moments(launches: pl.DataFrame) -> pl.DataFrame:
    """In each block of hours, the middle of the half hour that is busy on the most days, and its usual place."""
    minute = pl.col("time").dt.hour().cast(pl.Int32) * 60 + pl.col("time").dt.minute() // 30 * 30 + 15
    halves = launches.group_by(minute=minute).agg(
        days=pl.col("time").dt.date().n_unique(), place=pl.col("place").drop_nulls().mode().min()
    )
    regular = halves.filter(pl.col("days") >= _LEAST_BLOCK_SHARE * pl.max("days"))
    best = regular.sort("days", "minute", descending=[True, False]).unique(
        pl.col("minute") // (60 * _BLOCK_HOURS), keep="first"
    )
    return best.sort("minute").select("minute", "place")


def strongest_patterns(log: Log, described: Mapping[str, Any]) -> list[Chart]:
    """The apps with the best supported patterns, each with its first few."""
    found = patterns(log)
    return [
        {**described[app], "patterns": found.filter(app=app).head(_PATTERNS_AN_APP).to_dicts()}
        for app in found["app"].unique(maintain_order=True)[:_PATTERN_APPS]
    ]
