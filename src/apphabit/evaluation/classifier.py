"""Cross-validation of the classifiers, with the metrics of Zhu et al. (Section 5.2)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from apphabit.classification.classifier import Classifier
from apphabit.classification.evidence import LabelledApps
from apphabit.classification.learners.maxent import Numbers, one_blas_thread
from apphabit.classification.settings import DEFAULT_METHOD, REVIEW_BELOW
from apphabit.errors import ApphabitError
from apphabit.progress import progress
from apphabit.settings import cores

MAX_K = 5
# Each fold that is under way holds its own features and models in memory.
_MOST_FOLDS_AT_ONCE = 5
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class CrossValidation:
    """A row of `predictions` for each method and app, made without that app's label.

    Its columns are `method, app, fold, catalogued, label, category, confidence` and `rank`, the label's place.
    """

    predictions: pl.DataFrame
    categories: int

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each method. Apps are `confident` if they are not marked for review."""
        right, confident = pl.col("rank") == 1, pl.col("confidence") >= REVIEW_BELOW
        totals = self.predictions.group_by("method", maintain_order=True).agg(
            apps=pl.len(),
            accuracy=right.mean(),
            confident_share=confident.mean(),
            confident_accuracy=right.filter(confident).mean(),
            catalogued_share=pl.col("catalogued").mean(),
            catalogued_accuracy=right.filter("catalogued").mean(),
            uncatalogued_accuracy=right.filter(~pl.col("catalogued")).mean(),
        )
        methods = self.predictions.partition_by("method")
        totals.insert_column(3, pl.Series("macro_f1", map(macro_f1, methods)))
        return totals.insert_column(4, pl.Series("calibration_error", map(calibration_error, methods)))

    @property
    def at_k(self) -> pl.DataFrame:
        """Overall Precision@K, Recall@K and F1 for each method and K: the paper's Figure 1."""
        ks = pl.DataFrame({"k": range(1, min(MAX_K, self.categories) + 1)})
        pairs = self.predictions.select("method", "rank").join(ks, how="cross", maintain_order="left_right")
        recall = (pl.col("rank") <= pl.col("k")).mean()
        recalls = pairs.group_by("method", "k", maintain_order=True).agg(recall=recall)
        # With one label an app, the harmonic mean of R/K and R is 2R / (K + 1).
        return recalls.select(
            "method",
            "k",
            precision=pl.col("recall") / pl.col("k"),
            recall="recall",
            f1=2 * pl.col("recall") / (pl.col("k") + 1),
        )

    def to_dict(self) -> dict[str, Any]:
        """Every figure, by method."""
        at_k = self.at_k
        methods = [
            row | {"at_k": at_k.filter(method=row["method"]).drop("method").to_dicts()}
            for row in self.summary.to_dicts()
        ]
        return {"apps": methods[0]["apps"], "categories": self.categories, "methods": methods}


def macro_f1(predictions: pl.DataFrame) -> float:
    """The mean F1 of the categories that occur as a label or as an answer."""
    right = pl.col("label") == pl.col("category")
    mentions = pl.concat(predictions.select(name=column, right=right) for column in ("label", "category"))
    return float(mentions.group_by("name").mean().sort("name").select(pl.mean("right")).item())


def calibration_error(predictions: pl.DataFrame) -> float:
    """The mean gap between confidence and accuracy, in ten equal bins of confidence, weighted by their apps."""
    bins = (pl.col("confidence") * _CALIBRATION_BINS).floor().clip(0, _CALIBRATION_BINS - 1)
    gaps = predictions.group_by(bins).agg(gap=(pl.col("confidence") - (pl.col("rank") == 1)).sum().abs())
    return float(gaps["gap"].sort().sum()) / predictions.height


def dealt(labels: Numbers, folds: int, by_row: bool) -> Numbers:
    """Each app's fold: its row number mod `folds`, or dealt evenly within its category in a seeded order."""
    if not 2 <= folds <= len(labels):
        raise ApphabitError(
            f"Cannot split {len(labels):,} labelled apps into {folds} folds. Give from 2 folds to one an app."
        )
    places = np.arange(len(labels))
    if not by_row:
        places = np.argsort(np.lexsort((np.random.default_rng(0).random(len(labels)), labels)))
    return places % folds


def cross_validate(whole: Classifier, methods: Sequence[str], folds: Numbers | None) -> CrossValidation:
    """Train each method on the labels of `whole` without each fold. With no folds, train on nothing.

    Folds run side by side, each on one core, so the answers are the same for any number of cores.
    """
    classifiers = [replace(whole, method=method) for method in methods]
    numbers = np.zeros(len(whole.examples), int) if folds is None else folds
    stopped = Event()

    def held_out(fold: int) -> list[pl.DataFrame]:
        held, parts = numbers == fold, []
        # Through one `LabelledApps`, the paper's methods share the fold's topics and profiles.
        splits = {family: (apps.rows(~held), apps.rows(held)) for family, apps in examples.items()}
        for classifier in classifiers:
            if not stopped.is_set():
                parts.append(_predictions(classifier, *splits[_family(classifier)], fold))
                advance(1)
        return parts

    with one_blas_thread():
        readers = {_family(classifier): classifier for classifier in classifiers}
        examples = {
            family: whole.examples if folds is None else reader.prepared(whole.examples)
            for family, reader in readers.items()
        }
        pool = ThreadPoolExecutor(min(cores(), _MOST_FOLDS_AT_ONCE))
        with progress("Cross-validating", (numbers.max() + 1) * len(methods)) as advance:
            try:
                found = [part for parts in pool.map(held_out, np.unique(numbers)) for part in parts]
            finally:
                stopped.set()  # After an interrupt or an error, no fold starts another method.
                pool.shutdown(cancel_futures=True)
    return CrossValidation(pl.concat(found), len(whole.taxonomy))


def _family(classifier: Classifier) -> str:
    """Methods of one family read the same of an app."""
    return "full" if classifier.method == DEFAULT_METHOD else "paper"


def _predictions(classifier: Classifier, training: LabelledApps, held: LabelledApps, fold: int) -> pl.DataFrame:
    """The rows of `CrossValidation.predictions` for one method and one fold."""
    probabilities = classifier.probabilities_after(training, held.apps.drop("category"))
    order, names = np.argsort(-probabilities, axis=1, kind="stable"), pl.Series(held.taxonomy.categories)
    return held.apps.select(
        method=pl.lit(classifier.method),
        app="app",
        fold=fold,
        catalogued=pl.col("entry").is_not_null(),
        label=names.gather(held.labels),
        category=names.gather(order[:, 0]),
        confidence=probabilities.max(axis=1).astype(float),
        rank=(order == held.labels[:, None]).argmax(axis=1) + 1,
    )
