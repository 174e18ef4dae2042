"""Accuracy, its uncertainty and calibration, from sums that add up across partitions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

CUTOFFS = (1, 3, 5, 10)
METRICS = (*(f"acc@{k}" for k in CUTOFFS), "mrr")
VIEWS = ("launch", "switch")
# Confidences are counted in fine steps, for preloading thresholds, and pooled for the calibration error.
STEPS = 100
_BINS = 10
_RESAMPLES = 1000
# Past this many people they are resampled in groups, which leaves the interval's width as it is.
_GROUPS = 2000


class Sums(NamedTuple):
    """What the metrics need of some test cases."""

    people: pl.DataFrame  # view, user, cases, and the sum of each metric
    confidence: pl.DataFrame  # step, cases, hits, and the sum of the top suggestions' probabilities


def credit(rank: pl.Expr) -> list[pl.Expr]:
    """What one case adds to each of `METRICS`. A null rank is a miss."""
    each = [*(rank <= k for k in CUTOFFS), 1 / rank]
    return [value.cast(pl.Float64).fill_null(0).alias(name) for value, name in zip(each, METRICS, strict=True)]


def sum_cases(cases: pl.DataFrame) -> Sums:
    """Sum what `batch.replay` returned."""
    views = {"launch": (cases, "rank"), "switch": (cases.filter("switch"), "switch_rank")}
    people = [
        some.select("user", *credit(pl.col(rank)), view=pl.lit(view), cases=pl.lit(1, pl.Int64))
        .group_by("view", "user", maintain_order=True)
        .sum()
        for view, (some, rank) in views.items()
    ]
    steps = cases.select(
        pl.col("confidence").cast(pl.Float64),
        step=(pl.col("confidence") * STEPS).cast(pl.Int64).clip(0, STEPS - 1),
        cases=pl.lit(1, pl.Int64),
        hits=pl.col("rank").eq_missing(1).cast(pl.Int64),
    )
    return Sums(pl.concat(people), steps.group_by("step").sum())


def merged(parts: Sequence[Sums]) -> Sums:
    """The sums of several partitions of whole people."""
    steps = pl.concat([part.confidence for part in parts]).group_by("step").sum()
    return Sums(pl.concat([part.people for part in parts]).sort("view", "user"), steps.sort("step"))


def calibration_error(confidence: pl.DataFrame) -> float:
    """Expected calibration error of the top suggestion, over ten bins of equal width."""
    bins = confidence.group_by(pl.col("step") * _BINS // STEPS).sum().sort("step")
    return float(bins.select((pl.col("hits") - pl.col("confidence")).abs().sum() / pl.sum("cases")).item())


def _intervals(people: pl.DataFrame) -> list[tuple[float | None, float | None]]:
    """95% bootstrap intervals over people. One person gives none."""
    if len(people) < 2:
        return [(None, None)] * len(METRICS)
    random = np.random.default_rng(0)
    count = min(len(people), _GROUPS)
    groups = np.zeros((count, 1 + len(METRICS)))
    np.add.at(groups, random.permutation(len(people)) % count, people.select("cases", *METRICS).to_numpy())
    totals = random.multinomial(count, np.full(count, 1 / count), _RESAMPLES) @ groups
    low, high = np.quantile(totals[:, 1:] / totals[:, :1], [0.025, 0.975], axis=0).tolist()
    return list(zip(low, high, strict=True))


def scores(sums: Sums) -> list[dict[str, Any]]:
    """A row for each view: its cases, each metric with its interval, and for launches the calibration error."""
    rows = []
    for view in VIEWS:
        people = sums.people.filter(view=view)
        cases = int(people["cases"].sum())
        row: dict[str, Any] = {"view": view, "cases": cases}
        for name, (low, high) in zip(METRICS, _intervals(people), strict=True):
            row |= {
                name: float(people[name].sum()) / cases if cases else None,
                f"{name}_low": low,
                f"{name}_high": high,
            }
        rows.append(row | {"calibration_error": calibration_error(sums.confidence) if view == "launch" else None})
    return rows
