"""Learning from a user's labels: ridge regression and nearest neighbours, weighed by MaxEnt.

With few labels, ridge regression learns only where they depart from what the built-in knowledge expects. With
many, it learns the labels themselves. MaxEnt is fitted to leave-one-out scores, so its probabilities are calibrated.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from apphabit.classification.learners import ridge
from apphabit.classification.learners.maxent import Features, Floats, MaxEnt, Numbers, Prior
from apphabit.classification.learners.neighbours import Neighbours

_PENALTY = 2.0
# The dual form is cubic in its rows. More examples are solved in blocks, whose weights are averaged.
BLOCK = 8_000
# The least weight of each paired feature, in the order of `_features`. Leaving an example out makes its own
# category look a little further away, and without floors MaxEnt could learn to count on that.
FLOORS = {
    "log expectation": 0.0,
    "expectation": -np.inf,
    "correction from words": 2.0,
    "corrected expectation, levelling off": 0.0,
    "correction from contexts": 0.0,
    "nearest by spelling": 0.0,
    "near by spelling": 0.0,
    "nearest by meaning": 0.0,
    "near by meaning": 0.0,
}
# The weights that pass the built-in expectation on as it is, where the labels have nothing to say of an app.
_UNCHANGED = {"log expectation": 1.0, "expectation": 0.0, "corrected expectation, levelling off": 0.0}
# With this many examples a category, the built-in knowledge has half its say.
_HALF_SAY = 5
# Labels count as corrections, in part and then wholly, as `_selection`'s shortfall goes from the first to the second.
_SHORTFALLS = (0.08, 0.2)


class StackPrior(NamedTuple):
    """The mean and the deviation of each paired feature's weight before any label is seen, and the weights that suit
    labels which are all `corrections` of wrong answers.
    """

    mean: Floats
    deviation: Floats
    corrections: Floats

    @classmethod
    def of(cls, fitted: Mapping[str, Mapping[str, float]]) -> "StackPrior":
        """From each of the three by feature."""
        return cls(*(np.array([fitted[part][name] for name in FLOORS]) for part in cls._fields))

    def for_labels(self, per_category: float) -> "StackPrior":
        """The prior for so many labels. Under one a category, they must not make answers on unlike apps surer."""

        def faded(weights: Floats) -> Floats:
            unchanged = np.array([_UNCHANGED.get(name, weight) for name, weight in zip(FLOORS, weights, strict=True)])
            return np.asarray(unchanged + min(per_category, 1) * (weights - unchanged))

        return StackPrior(faded(self.mean), self.deviation, faded(self.corrections))


class View(NamedTuple):
    """Apps as a stack sees them. `expected` is app × category, from the built-in knowledge alone."""

    terms: sparse.csr_array
    dense: Floats
    contexts: sparse.csr_array
    spelling: sparse.csr_array
    meaning: Floats
    expected: Floats


class StackWeights(NamedTuple):
    """Ridge weights for the parts of a `View`, then MaxEnt's. Ridge takes `say` times the expectation as given."""

    terms: Floats
    dense: Floats
    contexts: Floats
    own: Floats
    shared: Floats
    say: Floats


class Stack(NamedTuple):
    """What was learnt from one view of the examples."""

    weights: StackWeights
    by_spelling: Neighbours
    by_meaning: Neighbours

    def probabilities(self, view: View) -> Floats:
        """App × category."""
        return MaxEnt(self.weights.own, self.weights.shared).probabilities(self.features(view))

    def features(self, view: View) -> Features:
        """What MaxEnt weighs."""
        weights, categories = self.weights, view.expected.shape[1]
        corrections = view.terms @ weights.terms + view.dense @ weights.dense, view.contexts @ weights.contexts
        near = self.by_spelling.features(view.spelling, categories), self.by_meaning.features(view.meaning, categories)
        return _features(view.expected, weights.say, corrections, near)


def fit(views: Sequence[View], labels: Numbers, prior: StackPrior, *, may_be_corrections: bool) -> list[Stack]:
    """A stack for each view of the same examples. The views share their terms, contexts and spelling."""
    selection = _selection(views[-1].expected, labels) if may_be_corrections else 0
    categories = views[0].expected.shape[1]
    prior = prior.for_labels(len(labels) / categories)
    say = np.array((_HALF_SAY / (_HALF_SAY + np.bincount(labels, minlength=categories))).mean())
    dealt, count = np.argsort(labels, kind="stable"), -(-len(labels) // BLOCK)
    blocks = [dealt[start::count] for start in range(count)]
    solved = [_solve(views, labels, say, block) for block in blocks]
    first, order = blocks[0], np.argsort(np.concatenate(blocks))
    by_spelling = Neighbours(views[0].spelling[first], labels[first])
    spelt_alike = by_spelling.features(by_spelling.points, categories, leave_out=True)
    stacks = []
    for number, view in enumerate(views):
        by_meaning = Neighbours(view.meaning[first], labels[first])
        near = spelt_alike, by_meaning.features(by_meaning.points, categories, leave_out=True)
        held_out = _features(view.expected[first], say, [part.held_out for part in solved[0][number]], near)
        words, contexts = (
            np.concatenate([block[number][part].duals for block in solved])[order] / count for part in (0, 1)
        )
        ridges = view.terms.T @ words, view.dense.T @ words, view.contexts.T @ contexts
        own, shared = _weigh(held_out, labels[first], say, prior)
        weights = StackWeights(*ridges, (1 - selection) * own, shared + selection * (prior.corrections - shared), say)
        stacks.append(Stack(weights, by_spelling, by_meaning))
    return stacks


def _selection(expected: Floats, labels: Numbers) -> float:
    """From 0 to 1: how plainly these apps were labelled because the built-in answer was wrong.

    MaxEnt would learn from such a sample that the built-in answer is always wrong, so it takes fixed weights. The
    sign is an answer that is right less than half as often as its confidence promises.
    """
    shortfall = expected.max(axis=1).mean() - 2 * (expected.argmax(axis=1) == labels).mean()
    return float(np.interp(shortfall, _SHORTFALLS, (0, 1)))


def _solve(views: Sequence[View], labels: Numbers, say: Floats, rows: Numbers) -> list[list[ridge.Solution]]:
    """For each view, the solutions from words and from contexts."""
    terms = ridge.gram(views[0].terms[rows])
    contexts = ridge.gram(views[0].contexts[rows]) if views[0].contexts.nnz else None
    solutions = []
    for view in views:
        surprises = (-say * view.expected[rows]).astype(np.float32)
        surprises[np.arange(len(rows)), labels[rows]] += 1
        dense, nothing = view.dense[rows], ridge.Solution(0 * surprises, 0 * surprises)
        by_words = ridge.solve(terms + dense @ dense.T, surprises, _PENALTY)
        solutions.append([by_words, nothing if contexts is None else ridge.solve(contexts, surprises, _PENALTY)])
    return solutions


def _features(expected: Floats, say: Floats, corrections: Sequence[Floats], near: Sequence[Floats]) -> Features:
    from_words, from_contexts = corrections
    corrected = say * expected + from_words
    levelled = -((1 - corrected).clip(0) ** 2) / 2
    paired = np.stack([np.log(expected + 1e-4), expected, from_words, levelled, from_contexts], axis=2)
    # With a weight for each pair of categories, MaxEnt learns which ones the user's labels confuse or prefer.
    own = np.c_[corrected, np.sqrt(expected), np.full(len(expected), 0.5)]
    return Features(own, np.concatenate([paired, *near], axis=2))


def _weigh(features: Features, labels: Numbers, say: Floats, prior: StackPrior) -> tuple[Floats, Floats]:
    """Fit MaxEnt among the categories with several examples.

    Leaving out a category's only example would teach it that examples mislead. And labels may cover only the
    categories that a user corrected, which must not teach it that the others never occur.
    """
    own = np.zeros((features.own.shape[1], features.paired.shape[1]))
    taught = np.flatnonzero(np.bincount(labels) > 1)
    if len(taught) < 2:
        return own, prior.mean
    kept = np.isin(labels, taught)
    among = Features(features.own[kept], features.paired[kept][:, taught])
    widened = Prior(1.0, prior.mean, (prior.deviation / say) ** 2, np.array(list(FLOORS.values())))
    model = MaxEnt.fit(among, np.searchsorted(taught, labels[kept]), widened)
    own[:, taught] = model.own
    return own, model.shared


def to_arrays(stacks: Sequence[Stack]) -> dict[str, NDArray[Any]]:
    """At least one stack, for a model file."""
    spelling = sparse.csr_array(stacks[0].by_spelling.points)
    arrays = {name: np.asarray(getattr(spelling, name)) for name in ("data", "indices", "indptr", "shape")}
    for number, learnt in enumerate(stacks):
        parts = {**learnt.weights._asdict(), "meaning": learnt.by_meaning.points}
        arrays |= {f"stage{number}.{name}": array for name, array in parts.items()}
    return arrays | {"labels": stacks[0].by_spelling.labels}


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> list[Stack]:
    """The reverse of `to_arrays`."""
    spelling = sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape=tuple(arrays["shape"]))
    by_spelling = Neighbours(spelling, arrays["labels"])
    return [
        Stack(
            StackWeights(*(arrays[prefix + name] for name in StackWeights._fields)),
            by_spelling,
            Neighbours(arrays[prefix + "meaning"], arrays["labels"]),
        )
        for prefix in (name.removesuffix("meaning") for name in arrays if name.endswith(".meaning"))
    ]
