"""Learning from a user's labels: ridge regression and nearest neighbours, weighed by MaxEnt.

Ridge regression learns where the labels depart from what the built-in knowledge expects, so with few labels
that knowledge stands. MaxEnt is fitted to leave-one-out scores, so its probabilities are calibrated.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from apphabit.classification import ridge
from apphabit.classification.maxent import Features, Floats, MaxEnt, Numbers, Prior

_PENALTY = 1.0
# The dual form is cubic in its rows. More examples are solved in blocks, whose weights are averaged.
BLOCK = 8_000
_NEARNESS = 10.0
# The prior's mean and deviation for each paired feature, in the order of `_features`.
_SHARED = {
    "log expectation": (0.9, 0.1),
    "expectation": (0.0, 1.0),
    "correction from words": (4.0, 2.0),
    "corrected expectation, squared": (0.0, 1.0),
    "correction from contexts": (0.0, 1.0),
    "nearest example": (0.0, 1.0),
    "near examples": (0.0, 1.0),
}
_PRIOR = Prior(1.0, np.array([mean for mean, _ in _SHARED.values()]), np.array([s**2 for _, s in _SHARED.values()]))


class View(NamedTuple):
    """Apps as a stage sees them. `expected` is app × category, from the built-in knowledge alone."""

    terms: sparse.csr_array
    dense: Floats
    contexts: sparse.csr_array
    vectors: Floats
    expected: Floats


class Stage(NamedTuple):
    """Ridge weights for each part of a `View`, examples' vectors in order of label, and MaxEnt's weights."""

    terms: Floats
    dense: Floats
    contexts: Floats
    vectors: Floats
    labels: Numbers
    own: Floats
    shared: Floats

    def probabilities(self, view: View) -> Floats:
        """App × category."""
        from_words = view.terms @ self.terms + view.dense @ self.dense
        near = _neighbours(view.vectors @ self.vectors.T, self.labels, self.terms.shape[1])
        features = _features(view.expected, from_words, view.contexts @ self.contexts, near)
        return MaxEnt(self.own, self.shared).probabilities(features)


def fit(views: list[View], labels: Numbers) -> list[Stage]:
    """A stage for each view of the same examples. The views share their terms and contexts."""
    dealt, count = np.argsort(labels, kind="stable"), -(-len(labels) // BLOCK)
    blocks = [dealt[start::count] for start in range(count)]
    solved = [_solve(views, labels, block) for block in blocks]
    first, order = blocks[0], np.argsort(np.concatenate(blocks))
    stages = []
    for number, view in enumerate(views):
        by_words, by_contexts = (
            np.concatenate([block[number][part].duals for block in solved])[order] / count for part in (0, 1)
        )
        likeness = view.vectors[first] @ view.vectors[first].T
        np.fill_diagonal(likeness, 0)
        near = _neighbours(likeness, labels[first], view.expected.shape[1])
        held_out = _features(view.expected[first], *(part.held_out for part in solved[0][number]), near)
        weights = view.terms.T @ by_words, view.dense.T @ by_words, view.contexts.T @ by_contexts
        stages.append(Stage(*weights, view.vectors[first], labels[first], *_weigh(held_out, labels[first])))
    return stages


def _solve(views: list[View], labels: Numbers, rows: Numbers) -> list[tuple[ridge.Solution, ridge.Solution]]:
    terms = ridge.gram(views[0].terms[rows])
    contexts = ridge.gram(views[0].contexts[rows]) if views[0].contexts.nnz else None
    solutions = []
    for view in views:
        surprises = -view.expected[rows].astype(np.float32)
        surprises[np.arange(len(rows)), labels[rows]] += 1
        dense, nothing = view.dense[rows], np.zeros_like(surprises)
        by_words = ridge.solve(terms + dense @ dense.T, surprises, _PENALTY)
        by_contexts = (
            ridge.Solution(nothing, nothing) if contexts is None else ridge.solve(contexts, surprises, _PENALTY)
        )
        solutions.append((by_words, by_contexts))
    return solutions


def _neighbours(likeness: Floats, labels: Numbers, categories: int) -> Floats:
    """From app × example cosines: each category's nearest example, and a soft count of its near ones."""
    present, starts = np.unique(labels, return_index=True)
    nearest = np.maximum.reduceat(likeness, starts, axis=1)
    near = np.log(np.add.reduceat(np.exp(_NEARNESS * likeness), starts, axis=1)) / _NEARNESS
    found = np.stack([nearest, near], axis=2)
    # A category without examples is neither helped nor harmed.
    features = np.zeros((len(likeness), categories, 2), np.float32)
    features[:, present] = found - found.mean(axis=1, keepdims=True)
    return features


def _features(expected: Floats, from_words: Floats, from_contexts: Floats, near: Floats) -> Features:
    corrected = expected + from_words
    paired = np.stack([np.log(expected + 1e-4), expected, from_words, corrected**2, from_contexts], axis=2)
    return Features(corrected, np.concatenate([paired, near], axis=2))


def _weigh(features: Features, labels: Numbers) -> tuple[Floats, Floats]:
    """Fit MaxEnt among the categories with several examples.

    Leaving out a category's only example would teach it that examples mislead. And labels may cover only the
    categories that a user corrected, which must not teach it that the others never occur.
    """
    categories = features.paired.shape[1]
    own = np.zeros((categories, categories))
    taught = np.flatnonzero(np.bincount(labels) > 1)
    if len(taught) < 2:
        return own, np.asarray(_PRIOR.shared_mean)
    kept = np.isin(labels, taught)
    among = Features(features.own[kept], features.paired[kept][:, taught])
    model = MaxEnt.fit(among, np.searchsorted(taught, labels[kept]), _PRIOR)
    own[:, taught] = model.own
    return own, model.shared
