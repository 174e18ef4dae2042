"""`habit-cap`: `habit` with CAP's score as one more signal, and CAP's neighbours as the guesses at a new app."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from apphabit.embedding.space import Space
from apphabit.native import kernel, part
from apphabit.prediction.engine.method import Method, Training
from apphabit.prediction.engine.ranking import SUGGESTION, Job, answer_loop, workspace_for
from apphabit.prediction.engine.units import AT_LAUNCH, Moment, Person, Record, Records, State, wide
from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.habit.candidates import Floats, find_candidates, octaves
from apphabit.prediction.habit.examples import collector
from apphabit.prediction.habit.method import Habit
from apphabit.prediction.habit.scoring import Scorer, explain, new_work, score, score_own
from apphabit.prediction.habit.signals import SIGNAL
from apphabit.prediction.methods import cap
from apphabit.storage import Stored

if TYPE_CHECKING:
    from apphabit.logs.log import Log

_CAP = "cap/"


class _Both(NamedTuple):
    habit: Scorer
    cap: cap.Parameters


@part
def _add_signal(given: cap.Parameters, person: Person, now: Moment, candidates: Record) -> Records:
    """Give each candidate its probability under CAP, and return CAP's ranking of other people's apps."""
    found = np.empty(len(person.apps) + len(given.offered), SUGGESTION)
    count, _ = cap.score(given, person, Moment(now.time, now.clock, now.place, -1.0, wide(AT_LAUNCH), 0.0), found)
    for each in found[: len(person.apps)]:
        for row in range(candidates.count):
            if candidates.codes[row] == each.app:
                candidates.signals[row, SIGNAL.cap] = octaves(each.probability + 1e-9) / 6 + 1
    return found[len(person.apps) : count]


@part
def _score(given: _Both, person: Person, now: Moment, found: Records) -> tuple[int, float]:
    if len(person.tail) == 0:
        return score(given.habit, person, now, found)
    work, popularity, own = given.habit.work[0], given.cap.offered, len(person.apps)
    find_candidates(person, now, work.survey, work.candidates)
    neighbours = _add_signal(given.cap, person, now, work.candidates)
    new, any_launch = score_own(given.habit, person, now, found)
    # CAP's vectors have unit length, so they say what is near but not what is common.
    whole = 1e-30
    for each in neighbours:
        whole += each.probability * popularity[each.app]
    for i, each in enumerate(neighbours):
        found[own + i].app = each.app
        found[own + i].probability = new * each.probability * popularity[each.app] / whole
    return own + len(neighbours), any_launch


@part
def _explain(given: _Both, person: Person, now: Moment, top: Records) -> None:
    explain(given.habit, person, now, top)


_loop, _collect_with = answer_loop(_score, _explain), collector(_add_signal)


@kernel
def _answer(weights: Records, biases: Floats, population: Records, embedded: cap.Parameters, job: Job) -> None:
    _loop(_Both(Scorer(weights, biases, population, job.popularity, new_work()), embedded), job, workspace_for(job))


@kernel
def _collect(given: cap.Parameters, empty: State, entries: Records, candidates: Records, cases: Records) -> Records:
    return _collect_with(given, empty, entries, candidates, cases)


class HabitWithCap(Method):
    """Slower than `habit`, and no more accurate on the log that both were measured on."""

    options = cap.Cap.options

    def __init__(self, habit: Habit, embedded: cap.Cap) -> None:
        self.habit = habit
        self.cap = embedded

    @property
    def space(self) -> Space:
        """For `similar`."""
        return self.cap.space

    @classmethod
    def fit(cls, training: Training) -> Self:
        embedded, popularity = cap.Cap.fit(training), training.vocabulary.popularity
        return cls(Habit.trained(training, partial(_collect, embedded.parameters(popularity))), embedded)

    def answer(self, job: Job) -> None:
        _answer(self.habit.ready, self.habit.biases, self.habit.population, self.cap.parameters(job.popularity), job)

    def follow(self, log: "Log", vocabulary: Vocabulary) -> None:
        self.habit.follow(log, vocabulary)
        self.cap.follow(log, vocabulary)

    def wording(self, reason: int, detail: int, vocabulary: Vocabulary) -> str:
        return self.habit.wording(reason, detail, vocabulary)

    def forget(self, users: Sequence[str], erased_apps: Sequence[int]) -> None:
        self.habit.forget(users, erased_apps)
        self.cap.forget(users, erased_apps)

    def keep_places(self, states: Iterable[State]) -> None:
        self.habit.keep_places(states)

    def stored(self) -> Stored:
        habit, embedded = self.habit.stored(), self.cap.stored()
        arrays = {_CAP + name: array for name, array in embedded.arrays.items()}
        return Stored(habit.manifest | {_CAP: embedded.manifest}, habit.arrays | arrays)

    @classmethod
    def restore(cls, stored: Stored, vocabulary: Vocabulary) -> Self:
        embedded = Stored(stored.manifest[_CAP], stored.arrays_under(_CAP))
        return cls(Habit.restore(stored, vocabulary), cap.Cap.restore(embedded, vocabulary))
