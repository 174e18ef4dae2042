"""`habit` and `pretrained` as methods."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from apphabit import storage
from apphabit.errors import ApphabitError
from apphabit.prediction.engine.method import Method, Training
from apphabit.prediction.engine.ranking import Job
from apphabit.prediction.engine.units import Records, State
from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.habit import biases, population, weights
from apphabit.prediction.habit.candidates import Floats
from apphabit.prediction.habit.reasons import words_of
from apphabit.prediction.habit.scoring import answer_job
from apphabit.progress import note

if TYPE_CHECKING:
    from apphabit.logs.log import Log
    from apphabit.prediction.habit.examples import Collect

# With fewer launches, the held-out eighth could not show that refining has helped.
_LEAST_TO_REFINE = 1600


class Habit(Method):
    """The ranker for a person's own apps, and the population prior for apps new to them.

    `weights` are as trained and stored. `ready`, `biases` and `population` are what a `scoring.Scorer` takes.
    """

    def __init__(self, trained: Records, tables: Floats, shares: Records) -> None:
        self.weights = trained
        self.ready = weights.for_kernels(trained)
        # Numba would compile the kernel again for a read-only array, such as one from a file.
        self.biases = np.require(tables, np.float32, ["C", "A", "W"])
        self.population = np.require(shares, population.SHARE, ["C", "A", "W"])

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls.trained(training, None)

    @classmethod
    def trained(cls, training: Training, collector: Collect | None) -> Self:
        """Learn from a bounded sample of the log, with `examples.collect` or another collector."""
        log, vocabulary, settings = training.log, training.vocabulary, training.settings
        shares = population.shares_in(log, vocabulary)
        if len(log) < _LEAST_TO_REFINE and not settings.from_scratch:
            note("Kept the shipped weights: the log is too short to show that others do better.")
            return cls(weights.shipped(), biases.NO_BIASES, shares)
        from apphabit.prediction.habit.examples import collect, examples_of
        from apphabit.prediction.habit.training import fit_ranker

        examples = examples_of(log, vocabulary, collector or collect, settings.seed, settings.threads)
        start = None if settings.from_scratch else weights.shipped()
        return cls(*fit_ranker(examples, start, vocabulary.popularity, settings), shares)

    def answer(self, job: Job) -> None:
        answer_job(self.ready, self.biases, self.population, job[:])

    def wording(self, reason: int, detail: int, vocabulary: Vocabulary) -> str:
        return words_of(reason, detail, vocabulary)

    def follow(self, log: Log, vocabulary: Vocabulary) -> None:
        self.population = population.shares_in(log, vocabulary, self.population)

    def forget(self, users: Sequence[str], erased_apps: Sequence[int]) -> None:
        self.biases = biases.without_apps(self.biases, erased_apps)
        self.population = population.without_apps(self.population, erased_apps)

    def keep_places(self, states: Iterable[State]) -> None:
        self.population = population.within_places(self.population, states)

    def stored(self) -> storage.Stored:
        manifest, arrays = weights.to_stored(self.weights)
        return storage.Stored(manifest, arrays | {"biases": self.biases, "population": self.population})

    @classmethod
    def restore(cls, stored: storage.Stored, vocabulary: Vocabulary) -> Self:
        trained = weights.from_stored(stored)
        if trained is not None:
            return cls(trained, stored.arrays["biases"], stored.arrays["population"])
        note("This model's weights are from an earlier apphabit, so the shipped ones replace them. Fit it again.")
        return cls(weights.shipped(), biases.NO_BIASES, stored.arrays["crowd"])


class Pretrained(Habit):
    """`habit` with the shipped weights as they are."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        if training.settings.from_scratch:
            raise ApphabitError("The method pretrained is the shipped weights, so it cannot start from scratch.")
        return cls(weights.shipped(), biases.NO_BIASES, population.shares_in(training.log, training.vocabulary))
