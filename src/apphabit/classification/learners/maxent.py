"""The maximum entropy model with a Gaussian prior (the paper's Section 2.2)."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.classification.learners import lbfgs

if TYPE_CHECKING:
    from scipy import sparse

Floats = NDArray[np.floating[Any]]
Numbers = NDArray[np.integer[Any]]
# A score this far below the best gives no probability to speak of. Lower ones give subnormal numbers, which are slow.
_NEGLIGIBLE = -40


class Features(NamedTuple):
    """What is known about some apps.

    `own` (app × feature) holds features such as a name's words, with a weight for each category.
    `paired` (app × category × feature) holds functions of an app and a category, such as GConf, with one
    weight that all categories share.
    """

    own: "sparse.csr_array | Floats"
    paired: Floats

    def rows(self, chosen: NDArray[Any]) -> "Features":
        """The features of some of the apps."""
        return Features(self.own[chosen], self.paired[chosen])


class Prior(NamedTuple):
    """The Gaussian prior: the variance of own weights, and the mean, variance and floor of shared ones."""

    variance: float
    shared_mean: Floats | float = 0.0
    shared_variance: Floats | float = 100.0
    shared_floor: Floats | None = None


@dataclass(frozen=True)
class MaxEnt:
    """P(c | a) ∝ exp(Σ λ · f(a, c))."""

    own: Floats
    shared: Floats

    @classmethod
    def fit(
        cls, features: Features, labels: Numbers, prior: Prior, start: "MaxEnt | None" = None, tolerance: float = 1e-6
    ) -> "MaxEnt":
        """The weights of greatest posterior probability, by L-BFGS, until a step gains less than `tolerance`."""
        with one_blas_thread():
            posterior = _Posterior(features, labels, prior, start)
            return posterior.model_at(lbfgs.minimise(posterior.loss, posterior.start, posterior.floors, tolerance))

    def probabilities(self, features: Features) -> Floats:
        """App × category."""
        return softmax(features.own @ self.own + features.paired @ self.shared)


class _Posterior:
    """The loss that training minimises: minus the logarithm of the weights' posterior probability.

    A point holds the own weights and then the shared ones. Each is measured from the prior's mean, in a unit along
    which the loss curves by about 1, since L-BFGS then needs far fewer steps.
    """

    def __init__(self, features: Features, labels: Numbers, prior: Prior, start: MaxEnt | None) -> None:
        apps, categories, paired = features.paired.shape
        self._own = features.own.astype(np.float32)
        self._own_transposed = self._own.T
        self._paired = np.ascontiguousarray(features.paired.reshape(apps * categories, paired).T, np.float32)
        self._answers = np.arange(apps), labels
        self._mean = MaxEnt(np.zeros((self._own.shape[1], categories)), np.zeros(paired) + prior.shared_mean)
        start, size = start or self._mean, self._mean.own.size
        # A start may be so sure of its answers that the loss looks flat there, so the prior's mean counts too.
        chances = (self._mean.probabilities(features) + start.probabilities(features)) / 2
        precision = 1 / np.r_[np.full(size, prior.variance), np.zeros(paired) + prior.shared_variance]
        self._units = ((self._curvatures(chances.astype(np.float32)) + precision) ** -0.5).astype(np.float32)
        self._precision = (precision * self._units**2).astype(np.float32)
        self.start = (np.r_[start.own.ravel(), start.shared - self._mean.shared] / self._units).astype(np.float32)
        floors = -np.inf if prior.shared_floor is None else prior.shared_floor
        self.floors = ((floors - self._mean.shared) / self._units[size:]).astype(np.float32)

    def _curvatures(self, chances: Floats) -> Floats:
        """The second derivative along each weight of minus the log-likelihood, at these app × category `chances`."""
        own = (self._own * self._own).T @ (chances * (1 - chances))
        paired = self._paired.reshape(len(self._paired), *chances.shape)
        centred = paired - np.einsum("fac,ac->fa", paired, chances)[..., None]
        return np.concatenate([own.ravel(), np.einsum("fac,fac,ac->f", centred, centred, chances)])

    def model_at(self, point: lbfgs.Vector) -> MaxEnt:
        """The weights that a point stands for."""
        own, shared = np.split(point * self._units, [self._mean.own.size])
        return MaxEnt(own.reshape(self._mean.own.shape), self._mean.shared + shared)

    def loss(self, point: lbfgs.Vector) -> tuple[float, lbfgs.Vector]:
        """The loss at a point, and its gradient."""
        model = self.model_at(point)
        scores = self._own @ model.own
        if model.shared.size:
            scores += np.dot(model.shared.astype(np.float32), self._paired).reshape(scores.shape)
        scores -= scores.max(axis=1, keepdims=True)
        of_labels = scores[self._answers]
        error = np.exp(scores.clip(_NEGLIGIBLE, 0, out=scores), out=scores)
        totals = error.sum(axis=1)
        error /= totals[:, None]
        error[self._answers] -= 1
        gradient = np.concatenate([(self._own_transposed @ error).ravel(), self._paired @ error.ravel()])
        gradient *= self._units
        pull = self._precision * point
        gradient += pull
        return float((np.log(totals) - of_labels).sum(dtype=float)) + float(pull @ point) / 2, gradient


def one_blas_thread() -> AbstractContextManager[object]:
    """Within this, linear algebra runs on one core, which is faster for small matrices."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1)
    return limit


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def weighed(features: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    """The weighted sum of named features of one shape."""
    total = np.zeros(next(iter(features.values())).shape, np.float32)
    for name, feature in features.items():
        total += np.float32(weights[name]) * feature
    return total


def softmax(scores: Floats) -> Floats:
    """Each row as probabilities. (SciPy's takes longer to import than a whole look-up may.)"""
    raised: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    raised /= raised.sum(axis=-1, keepdims=True)
    return raised
