"""Rebuild the shipped weights of `habit`: python scripts/build_pretrained.py DATA_FOLDER

They learn from the UbiqLog launches before the benchmark's cutoff, and from nothing else.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import apphabit
from apphabit import storage
from apphabit.evaluation.splits import by_time
from apphabit.prediction.habit import weights
from apphabit.prediction.habit.examples import collect, examples_of
from apphabit.prediction.habit.method import SHIPPED, WEIGHTS_KIND
from apphabit.prediction.habit.training import Schedule, Trainer

SINCE_LAST_USE = pl.col("time").diff().over("user", "app").dt.total_seconds()
REPEAT = (pl.col("app") == pl.col("app").shift().over("user")).fill_null(False)
# UbiqLog's logger lists an app that stays open again every five minutes. Other loggers do not.
RELISTED = (SINCE_LAST_USE.is_between(295, 315) | (REPEAT & (SINCE_LAST_USE < 360))).fill_null(False)
DAYS_A_STINT = 4


def retellings(launches: pl.DataFrame) -> pl.DataFrame:
    """The same launches as other loggers and shorter studies would have recorded them, each as other people."""
    cleaner = launches.filter(~RELISTED)
    stint = pl.col("time").dt.epoch("d") // DAYS_A_STINT
    versions = {
        "as logged": launches,
        "not relisted": cleaner,
        "changes of app only": cleaner.filter(~REPEAT).with_columns(place=None),
        "short": cleaner.with_columns(user=pl.format("{} {}", "user", stint)),
    }
    named = (each.with_columns(user=pl.col("user") + f" {name}") for name, each in versions.items())
    return pl.concat(named, how="vertical_relaxed")


def train(launches: pl.DataFrame) -> np.ndarray:
    """Weights from these launches."""
    log = apphabit.read(retellings(launches), clean=False)
    examples = examples_of(log, apphabit.fit(log, "sta").vocabulary, collect, seed=0, threads=2, most=len(log))
    random = np.random.default_rng(0)
    schedule = Schedule(epochs=3, batch=512, decay=0.2)
    return Trainer(examples, None).train(weights.initial(random), np.arange(len(examples.cases)), schedule, random)


def main(data: Path) -> None:
    log = apphabit.read(data / "ubiqlog_launches.csv.gz", clean=False)
    launches = log.where(by_time(log).train).launches
    storage.save(SHIPPED, WEIGHTS_KIND, *weights.to_stored(train(launches)))
    SHIPPED.chmod(0o644)
    print(f"Trained {weights.SIZE:,} weights on {len(launches):,} launches.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
