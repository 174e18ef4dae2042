"""What the models find: how predictable a log is, a day of suggestions, and the context patterns."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from apphabit.api.patterns import patterns
from apphabit.api.predict import fitted_for_tests
from apphabit.evaluation.metrics import STEPS
from apphabit.evaluation.replay import Evaluation, Questions, run_tests
from apphabit.logs.log import Log
from apphabit.prediction.model import Model, Suggestion
from apphabit.prediction.replay import suggestions_before
from apphabit.prediction.settings import DEFAULT_METHOD, RULES, FitSettings
from apphabit.progress import note
from apphabit.report.use import Chart

# The models see no more than about so much of a log, which bounds their time and memory.
SAMPLE_LAUNCHES = 1_000_000
SAMPLE_PEOPLE = 5_000
# With fewer, a fifth of them is too few to test on.
LEAST_LAUNCHES = 100
# On a longer log, refining the weights would take most of the report's time.
MOST_TO_REFINE = 20_000
_TENTHS = 10
_DAYS_SHOWN = 12
_SUGGESTED = 3
_BLOCK_HOURS = 2
_PATTERN_APPS = 6
_PATTERNS_AN_APP = 2
# What was seen fewer times is chance as much as habit.
_LEAST_SUPPORT = 5


class ReplayedMoment(NamedTuple):
    """A launch's local time, what was to be suggested just before it, and the app that was opened."""

    at: datetime
    suggestions: list[Suggestion]
    opened: str


def sample(log: Log, launches: int, people: int) -> Log:
    """The log if it is small enough, or else every so-manyth person, each with their latest launches."""
    every = math.ceil(max(launches / SAMPLE_LAUNCHES, people / SAMPLE_PEOPLE))
    if every == 1:
        return log
    counts = pl.concat(log.map(lambda part: part["user"].rle().struct.field("len"), "user")).clip(0, SAMPLE_LAUNCHES)
    # Of the ways to start counting, the one of fair size: among a few people, the first may have next to nothing.
    sizes = np.bincount(np.arange(len(counts)) % every, counts)
    start = int(np.abs(sizes - min(launches / every, sizes.max())).argmin())
    kept, kept_events, before = [], [], 0
    for part, events in log.parts_with_events():
        chosen = part.filter((pl.col("user").rle_id().cast(pl.Int64) + before) % every == start)
        before += part["user"].n_unique()
        kept.append(chosen.filter(pl.int_range(pl.len()).reverse().over("user") < SAMPLE_LAUNCHES))
        since = kept[-1].group_by("user").agg(since=pl.min("time").dt.date())
        own = events.join(since, on="user", maintain_order="left")
        kept_events.append(own.filter(pl.col("time") >= pl.col("since")).drop("since"))
    partitions, event_partitions = ([pl.concat(tables, rechunk=True).lazy()] for tables in (kept, kept_events))
    return replace(log, partitions=partitions, event_partitions=event_partitions if log.has_events else ())


def tested_model(log: Log, settings: FitSettings, *, refine: bool) -> tuple[Evaluation, Model]:
    """What `evaluate` gives, and the model of that evaluation, which knows nobody yet.

    On a long log the model keeps the shipped weights, unless `refine` or the settings ask for training.
    """
    trains = refine or settings.from_scratch or len(log) <= MOST_TO_REFINE
    method = DEFAULT_METHOD if trains else "pretrained"
    note("Evaluating on the log's last fifth.")
    models, split = fitted_for_tests(log, [method, *RULES], **asdict(settings))
    evaluation = run_tests(models, log, split, settings.threads, questions=Questions(ahead=True, row=False))
    return evaluation, models[method]


def predictability(evaluation: Evaluation) -> Chart:
    """The model beside the rules, its calibration, and what preloading above each threshold would do.

    A preloader does not know when the next launch will come, so its figures are those of the question `ahead`.
    """
    launch, switch, ahead = (
        evaluation.scores.filter(view=view).sort("acc@1", descending=True, maintain_order=True).to_dicts()
        for view in ("launch", "switch", "ahead")
    )
    guesses, preloading = _tenths(evaluation.ahead_confidence), []
    for tenth in range(_TENTHS):
        cases, hits = guesses.filter(pl.col("tenth") >= tenth).select(pl.sum("cases", "hits")).row(0)
        shares = {"hits": hits / evaluation.cases, "wasted": (cases - hits) / evaluation.cases}
        preloading.append({"threshold": tenth / _TENTHS, **shares})
    calibration = _tenths(evaluation.confidence).select(
        "cases", said=pl.col("confidence") / pl.col("cases"), right=pl.col("hits") / pl.col("cases")
    )
    return {
        "evaluation": evaluation,
        "launch": launch,
        "switch": switch if switch[0]["cases"] else [],
        "ahead": ahead,
        "model": next(row for row in launch if row["method"] not in RULES),
        "rule": next(row for row in launch if row["method"] in RULES),
        "calibration": calibration.to_dicts(),
        "preloading": preloading,
        "even": next((row for row in preloading if row["hits"] > row["wasted"]), None),
    }


def _tenths(steps: pl.DataFrame) -> pl.DataFrame:
    """The model's first guesses by the `tenth` of their stated chance."""
    tenths = steps.filter(~pl.col("method").is_in(RULES)).group_by(tenth=pl.col("step") * _TENTHS // STEPS)
    return tenths.agg(pl.sum("cases", "hits", "confidence")).sort("tenth")


def replayed_days(model: Model, log: Log, threads: int) -> dict[str, list[ReplayedMoment]]:
    """For the busiest people, the suggestions over their last full day. Someone who would get none is left out."""
    counts = log.scan().group_by("user").len().sort("len", "user", descending=[True, False])
    users = counts.head(_DAYS_SHOWN).collect()["user"].to_list()
    chosen = log.where(pl.col("user").is_in(users)).where_events(pl.col("user").is_in(users))
    launches, events = map(pl.concat, zip(*chosen.parts_with_events(), strict=True))
    with ThreadPoolExecutor(threads) as pool:
        days = pool.map(lambda user: _replayed_day(model, launches.filter(user=user), events.filter(user=user)), users)
        return {user: day for user, day in zip(users, days, strict=True) if day}


def _replayed_day(model: Model, launches: pl.DataFrame, events: pl.DataFrame) -> list[ReplayedMoment]:
    day = launches.with_row_index().filter(pl.col("time").dt.date() == _last_full_day(launches))
    firsts = day.filter((pl.col("time").dt.hour() // _BLOCK_HOURS).is_first_distinct())
    found = suggestions_before(model, launches, firsts["index"], _SUGGESTED, events)
    moments = map(ReplayedMoment, firsts["time"], found, firsts["app"])
    return [moment for moment in moments if moment.suggestions]


def _last_full_day(launches: pl.DataFrame) -> date:
    """The latest day with at least half the usual launches. A log mostly breaks off within its very last day."""
    days = launches.group_by(day=pl.col("time").dt.date()).len().sort("day")
    # The first day has no history to draw on, so of two days the second shows more.
    whole = days.slice(1, days.height - 2) if days.height > 2 else days.tail(1)
    last: date = whole.filter(2 * pl.col("len") >= pl.median("len"))["day"][-1]
    return last


def surest(day: list[ReplayedMoment]) -> ReplayedMoment:
    """The moment whose first suggestion is the likeliest."""
    return max(day, key=lambda moment: moment.suggestions[0].probability)


def strongest_patterns(log: Log, described: Mapping[str, Any]) -> list[Chart]:
    """The apps with the patterns that the most people have, and then the most frequent, each with its first few."""
    found = patterns(log, support=_LEAST_SUPPORT).sort("users", descending=True, maintain_order=True)
    return [
        {**described[app], "patterns": found.filter(app=app).head(_PATTERNS_AN_APP).to_dicts()}
        for app in found["app"].unique(maintain_order=True)[:_PATTERN_APPS]
    ]
