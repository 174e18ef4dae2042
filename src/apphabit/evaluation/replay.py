"""Testing fitted models on a log, one partition at a time."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.evaluation import metrics
from apphabit.evaluation.splits import Split
from apphabit.logs.log import Log
from apphabit.prediction.engine import encoding
from apphabit.prediction.engine.units import State
from apphabit.prediction.predictor import Predictor
from apphabit.prediction.replay import Replay
from apphabit.prediction.updating import after_last_entry
from apphabit.progress import progress
from apphabit.storage import AnyPath
from apphabit.tabular.writing import write_table


class Questions(NamedTuple):
    """What is tested besides the answer at each launch."""

    ahead: bool = True
    row: bool = True
    within: float | None = None  # in seconds


@dataclass(frozen=True)
class Evaluation:
    """How well each method predicted the test launches. A table of something that was not tested is empty."""

    tested_on: str
    scores: pl.DataFrame  # a row for each method and view: launch, switch, ahead and ahead_switch
    rows: pl.DataFrame  # for each method, the steady row's `acc@5` and its `changes` at a launch
    within: pl.DataFrame  # for each method, how well it told which apps, and whether any, would be opened in time
    confidence: pl.DataFrame  # for each method and hundredth of confidence: cases, hits and summed confidence
    ahead_confidence: pl.DataFrame  # the same, asked ahead

    @classmethod
    def of(cls, tested_on: str, questions: Questions, sums: Mapping[str, Sequence[metrics.Sums]]) -> "Evaluation":
        """From each method's sums over the partitions."""
        whole = {method: metrics.merged(parts) for method, parts in sums.items() if parts}
        if not whole or any(each.people.is_empty() for each in whole.values()):
            raise ApphabitError(f"There is nothing to test on: the log has no {tested_on}.")

        def table(rows: Mapping[str, Sequence[dict[str, Any]]]) -> pl.DataFrame:
            flat = [{"method": method} | row for method, own in rows.items() for row in own]
            return pl.DataFrame(flat, infer_schema_length=None)

        def steps(question: str) -> pl.DataFrame:
            own = (each.steps(question).select(pl.lit(name).alias("method"), pl.all()) for name, each in whole.items())
            return pl.concat(own)

        seconds = questions.within
        return cls(
            tested_on,
            table({name: metrics.scores(each) for name, each in whole.items()}),
            table({name: [metrics.row_scores(each)] for name, each in whole.items() if questions.row}),
            table(
                {name: [{"seconds": seconds} | metrics.within_scores(each)] for name, each in whole.items() if seconds}
            ),
            steps("launch"),
            steps("ahead"),
        )

    @property
    def cases(self) -> int:
        """How many launches were predicted."""
        return int(self.scores["cases"][0])

    @property
    def repeat_rate(self) -> float:
        """The share of test launches that reopen the person's previous app."""
        return 1 - int(self.scores["cases"][1]) / self.cases

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, as `evaluate --json` prints it."""
        summary = {"tested_on": self.tested_on, "cases": self.cases, "repeat_rate": self.repeat_rate}
        return summary | {name: getattr(self, name).to_dicts() for name in ("scores", "rows", "within")}


def marked(log: Log, split: Split) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The log's partitions, with a `test` column for the launches, as `Replay` takes them."""
    for launches, events in log.parts_with_events(*encoding.COLUMNS):
        yield launches.with_columns(test=split.test), events


class Tests(NamedTuple):
    """What to do with each partition. The models must number the apps alike.

    With `states`, the log continues those people's histories, and what is not later than a history is left out.
    """

    models: Mapping[str, Predictor]
    split: Split
    questions: Questions
    predictions: bool = False
    states: Mapping[str, State] | None = None

    def run(
        self, launches: pl.DataFrame, events: pl.DataFrame, threads: int
    ) -> Iterator[tuple[str, metrics.Sums, pl.DataFrame | None]]:
        """Each method's name, its sums, and its predictions if they are wanted."""
        if self.states is not None:
            launches, events = (after_last_entry(rows, self.states) for rows in (launches, events))
        vocabulary = next(iter(self.models.values())).vocabulary
        learns = any(model.method.reads_cells for model in self.models.values())
        replay = Replay(launches.with_columns(test=self.split.test), events, vocabulary, threads, self.states, learns)
        for name, model in self.models.items():
            if self.questions.ahead and model.method.reads_the_moment:
                cases, ahead = replay.at_launch_and_ahead(model, top=self.predictions, row=self.questions.row)
            else:
                cases = ahead = replay.next_app(model, top=self.predictions, row=self.questions.row)
            within = replay.within(model, self.questions.within) if self.questions.within else None
            sums = metrics.sum_cases(cases, ahead if self.questions.ahead else None, within)
            yield (
                name,
                sums,
                cases.select(pl.lit(name).alias("method"), "user", "time", "app", "top") if self.predictions else None,
            )


def run_tests(
    models: Mapping[str, Predictor],
    log: Log,
    split: Split,
    threads: int,
    predictions: AnyPath | None = None,
    questions: Questions = Questions(),  # noqa: B008
    states: Mapping[str, State] | None = None,
) -> Evaluation:
    """Predict each test launch with each model, and write the ten best apps to `predictions` if it is given."""
    tests = Tests(models, split, questions, predictions is not None, states)
    sums: dict[str, list[metrics.Sums]] = {method: [] for method in models}
    with tempfile.TemporaryDirectory() as scratch, progress("Predicting", len(models) * len(log.partitions)) as advance:
        for number, part in enumerate(log.parts_with_events(*encoding.COLUMNS)):
            for order, (method, own, predicted) in enumerate(tests.run(*part, threads)):
                sums[method].append(own)
                if predicted is not None:
                    predicted.write_parquet(Path(scratch, f"{order:03}-{number:06}"))
                advance(1)
        result = Evaluation.of(split.description, questions, sums)
        if predictions is not None:
            write_table(pl.scan_parquet(sorted(Path(scratch).iterdir()), glob=False), predictions)
    return result
