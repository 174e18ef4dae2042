"""Training the ranker with Adam. The result depends on the seed, but not on the number of threads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.native import kernel, step
from apphabit.native.arrays import aligned_zeros
from apphabit.native.lanes import prefetch
from apphabit.native.memory import local
from apphabit.prediction.engine.state import TAIL
from apphabit.prediction.engine.units import AHEAD, AT_LAUNCH, Record, Records, wide
from apphabit.prediction.habit import biases
from apphabit.prediction.habit.attention import RECALLED
from apphabit.prediction.habit.candidates import PADDED_ROWS, RECALL_SPANS, Floats
from apphabit.prediction.habit.examples import Examples
from apphabit.prediction.habit.gradient import backward, backward_for, when_loss
from apphabit.prediction.habit.network import PASS, WEIGHTS, blend, forward, hazards
from apphabit.prediction.habit.weights import for_kernels, initial
from apphabit.prediction.settings import FitSettings
from apphabit.progress import note, progress

Indices = NDArray[np.int64]
_SHARDS = 4
_WARM_UP = 30
_MOMENTUM, _SPREAD_MEMORY = 0.9, 0.99
# Keeps a product of factors within float32.
_FACTOR_RANGE = (-9.0, 6.0)


@dataclass(frozen=True)
class Schedule:
    """The rates fall linearly to zero. Attention's factors have their own rate and no decay."""

    epochs: float = 4
    batch: int = 256
    rate: float = 0.01
    factor_rate: float = 0.03
    decay: float = 0.15


def _refining(examples: int) -> Schedule:
    """A short log is gone through more often, since it takes some hundreds of steps to move the weights."""
    epochs = min(max(60_000 / max(examples, 1), 1.5), 6)
    return Schedule(epochs, batch=128, rate=0.005, factor_rate=0.007, decay=0.15)


@step
def _fetch(tail: Records, candidates: Record) -> None:
    """Ask for all that attention will read at once. Examples come in a random order, so none of it is in the cache."""
    is_ahead, followers = candidates.question != AT_LAUNCH, candidates.follower_index[: candidates.old_followers]
    for index in range(max(len(tail) - RECALL_SPANS[wide(is_ahead)], 0), len(tail), 2):
        prefetch(tail, index)
    for index in followers:
        prefetch(tail, index)
        prefetch(tail, index - 2)
        prefetch(tail, index - 3)
    for index in followers[: len(followers) * is_ahead]:
        prefetch(tail, index - tail[index].back)


@kernel
def _run(
    weights: Records,
    examples: Examples,
    chosen: Indices,
    back: Records,
    gradient: Records,
    scores: Floats,
    when: Floats,
) -> None:
    """Add each chosen example's gradient or, if `gradient` is empty, write its blended scores and `when_loss`."""
    work, recalled = local(PASS), local(RECALLED)
    for i in range(len(chosen)):
        case, candidates = examples.cases[chosen[i]], examples.candidates[chosen[i]]
        tail = examples.tails[case.end - min(candidates.launches, TAIL) : case.end]
        if len(gradient):
            _fetch(tail, candidates)
        forward(weights[0], tail, candidates, work, recalled)
        if case.question != AT_LAUNCH:
            hazards(weights[0], candidates, work)
        if len(gradient):
            backward(weights[0], candidates, case, work, recalled, back[0], gradient[0])
            continue
        blend(candidates, work)
        when[i] = when_loss(candidates, case, work)
        for row in range(PADDED_ROWS):
            scores[i, row] = work.scores[row]


class _Adam(NamedTuple):
    """For each weight: the running mean of its gradient and of the square of that, its rate and its decay."""

    mean: Floats
    spread: Floats
    rate: Floats
    decay: Floats


@kernel
def _descend(vector: Floats, gradient: Floats, adam: _Adam, pace: float, unbias: float) -> None:
    """One step of Adam, at this share of the rates."""
    mean, spread, rate, decay = adam
    for i in range(len(vector)):
        mean[i] += np.float32(1 - _MOMENTUM) * (gradient[i] - mean[i])
        spread[i] += np.float32(1 - _SPREAD_MEMORY) * (gradient[i] * gradient[i] - spread[i])
        direction = np.float32(unbias) * mean[i] / (np.sqrt(spread[i]) + np.float32(1e-6))
        vector[i] -= np.float32(pace) * rate[i] * (direction + decay[i] * vector[i])


def log_losses(scores: Floats, cases: Records) -> Floats:
    """The log loss of each example's next app."""
    powers = scores - scores[np.arange(len(cases)), cases["target"]][:, None]
    losses: Floats = np.log(np.exp(powers.clip(max=60)).sum(axis=1))
    return losses


def _clear_gain(before: Floats, after: Floats) -> float:
    """The mean fall in loss if it is above two standard errors, or else 0."""
    gains = before - after
    return float(gains.mean()) if len(gains) and gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) else 0.0


class Trainer:
    """Trains one record of weights on the examples of one question, shared out among threads."""

    def __init__(self, examples: Examples, question: int, pool: ThreadPoolExecutor | None = None) -> None:
        self.examples = examples
        self.rows = np.flatnonzero(examples.cases["question"] == question)
        self.map = pool.map if pool else map
        self.gradients = aligned_zeros(_SHARDS, WEIGHTS.itemsize // 4)

    def _run(self, weights: Records, chosen: Indices, gradients: Records) -> tuple[Floats, Floats]:
        ready, back = for_kernels(weights), backward_for(weights[0], _SHARDS)
        scores, when = np.empty((len(chosen), PADDED_ROWS), np.float32), np.empty(len(chosen), np.float32)

        def work(shard: int) -> None:
            some = slice(len(chosen) * shard // _SHARDS, len(chosen) * (shard + 1) // _SHARDS)
            _run(ready, self.examples, chosen[some], back[shard:], gradients[shard:], scores[some], when[some])

        list(self.map(work, range(_SHARDS)))
        return scores, when

    def scores(self, weights: Records, chosen: Indices) -> tuple[Floats, Floats]:
        """Each chosen example's scores, blended with the personal model's, and its `gradient.when_loss`."""
        return self._run(weights, chosen, weights[:0])

    def losses(self, weights: Records, chosen: Indices) -> Floats:
        """The loss of each chosen example."""
        scores, when = self.scores(weights, chosen)
        return log_losses(scores, self.examples.cases[chosen]) + when

    def gradient(self, weights: Records, chosen: Indices) -> Floats:
        """The gradient of the chosen examples' summed loss before blending, as a flat vector."""
        self.gradients.fill(0)
        self._run(weights, chosen, self.gradients.ravel().view(WEIGHTS))
        summed: Floats = self.gradients.sum(0)
        return summed

    def train(self, start: Records, chosen: Indices, schedule: Schedule, random: np.random.Generator) -> Records:
        """The weights that training on the chosen examples leads to."""
        weights = start.copy()
        vector, factors = weights.view(np.float32), slice(weights["factors"].size)
        adam = _Adam(*(np.full_like(vector, value) for value in (0, 0, schedule.rate, schedule.decay)))
        adam.rate[factors], adam.decay[factors] = schedule.factor_rate, 0
        order = np.concatenate([random.permutation(chosen) for _ in range(int(schedule.epochs) + 1)])
        steps = int(schedule.epochs * len(chosen)) // schedule.batch
        with progress("Training", steps) as advance:
            for taken in range(1, steps + 1):
                gradient = self.gradient(weights, order[(taken - 1) * schedule.batch : taken * schedule.batch])
                unbias = (1 - _SPREAD_MEMORY**taken) ** 0.5 / (1 - _MOMENTUM**taken)
                pace = min(taken / _WARM_UP, 1 - (taken - 1) / steps)
                _descend(vector, gradient, adam, pace, unbias)
                vector[factors].clip(*_FACTOR_RANGE, out=vector[factors])
                advance(1)
        return weights

    def refine(self, shipped: Records, random: np.random.Generator) -> tuple[Records, float]:
        """Train on from the shipped weights, and keep the result only if it does better on later launches.

        Returns the weights, and by how much the loss on those launches fell.
        """
        late = self.examples.cases["late"][self.rows]
        early, held_out = self.rows[~late], self.rows[late]
        refined = self.train(shipped, early, _refining(len(early)), random)
        gain = _clear_gain(self.losses(shipped, held_out), self.losses(refined, held_out))
        return refined if gain else shipped, gain

    def biases(self, weights: Records, popularity: Floats, random: np.random.Generator) -> Floats:
        """The biases on top of these weights; zeros unless they helped to predict each example before learning it."""
        cases, (scores, _) = self.examples.cases[self.rows], self.scores(weights, self.rows)
        table, adjusted = biases.learn(
            self.examples.candidates, self.examples.cases, self.rows, scores, popularity, random
        )
        return table * bool(_clear_gain(log_losses(scores, cases), log_losses(adjusted, cases)))


def fit_ranker(
    examples: Examples, shipped: Records | None, popularity: Floats, settings: FitSettings
) -> tuple[Records, Floats]:
    """The weights for these examples, refined from the shipped ones or else from scratch, and the biases."""
    random, weights, tables, gains = np.random.default_rng(settings.seed), np.empty(2, WEIGHTS), [], []
    with ThreadPoolExecutor(min(settings.threads, _SHARDS)) as pool:
        for question in (AT_LAUNCH, AHEAD):
            trainer, own = (
                Trainer(examples, question, pool if settings.threads > 1 else None),
                slice(question, question + 1),
            )
            if shipped is None:
                weights[own] = trainer.train(initial(random), trainer.rows, Schedule(), random)
            else:
                weights[own], gain = trainer.refine(shipped[own], random)
                gains.append(gain)
            tables.append(trainer.biases(weights[own], popularity, random))
    if any(gains):
        at_launch, ahead = gains
        note(
            f"Refined the shipped weights: the loss on held-out launches fell by {at_launch:.3f} at a launch, "
            f"and by {ahead:.3f} ahead of one."
        )
    elif gains:
        note("Kept the shipped weights: training on this log did not clearly improve on them.")
    return weights, np.stack(tables) if np.any(tables) else biases.NO_BIASES
