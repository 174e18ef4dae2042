"""The paper's four MaxEnt models and two baselines (Sections 5.2 and 5.3)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from apphabit.classification.evidence import LabelledApps, described
from apphabit.classification.learners import ridge
from apphabit.classification.learners.maxent import Features, Floats, MaxEnt, Numbers, Prior, softmax
from apphabit.classification.paper.contexts import context_feedback, context_patterns
from apphabit.classification.paper.family import Family
from apphabit.classification.paper.snippets import name_words, profile_cosine, vsm_feedback
from apphabit.classification.paper.topics import topic_feedback, words_and_topics

Predict = Callable[[pl.DataFrame], Floats]

_TEXT = (vsm_feedback, topic_feedback)
_CONTEXT = (context_feedback, context_patterns)
FAMILIES: dict[str, Sequence[Callable[[LabelledApps], Family]]] = {
    "me": (name_words,),
    "me-t": (name_words, *_TEXT),
    "me-c": (name_words, *_CONTEXT),
    "me-t-c": (name_words, *_TEXT, *_CONTEXT),
    "htac": (words_and_topics,),
}
_VARIANCES = (0.01, 0.1, 1.0, 10.0, 100.0)
_VALIDATION_EVERY = 5
_FEWEST_TO_TUNE = 50
_TOLERANCE = 1e-4
# Finding the space that the apps span is cubic in their number, and pays only if they have several features each.
_MOST_TO_SPAN, _FEATURES_AN_APP = 500, 3


def fit(method: str, examples: LabelledApps) -> Predict:
    """Train one of the paper's methods. The result maps evidence to app × category probabilities."""
    if method == "wvac":
        return _wvac(examples)
    has_text = examples.apps.select((described() != "").any()).item()
    absent = (() if examples.apps["contexts"].count() else _CONTEXT) + (() if has_text else _TEXT)
    return examples.learn(_Learner(tuple(family for family in FAMILIES[method] if family not in absent)))


@dataclass(frozen=True)
class _Learner:
    """Equal for equal families, so that with no contexts `me-c` takes what `me` has learnt, and so for `me-t`."""

    families: tuple[Callable[[LabelledApps], Family], ...]

    def __call__(self, examples: LabelledApps) -> Predict:
        families = [examples.learn(family) for family in self.families]
        model = _trained(_joined([family.training for family in families]), examples.labels)
        return lambda apps: model.probabilities(_joined([family.apply(apps) for family in families]))


def _wvac(examples: LabelledApps) -> Predict:
    """Rank by cosine alone. Only the scale that turns cosines into probabilities is learnt."""
    family = profile_cosine(examples)
    scale = max(MaxEnt.fit(family.training, examples.labels, Prior(1.0)).shared[0], 1.0)
    return lambda apps: softmax(scale * family.apply(apps).paired[..., 0])


def _joined(parts: Sequence[Features]) -> Features:
    always = sparse.csr_array(np.ones((len(parts[0].paired), 1)))
    own = sparse.hstack([always, *(part.own for part in parts)], format="csr")
    return Features(own, np.concatenate([part.paired for part in parts], axis=2))


def _trained(features: Features, labels: Numbers) -> MaxEnt:
    """Fit with as few weights as give the same model. A few hundred apps may have 100,000 context patterns.

    Under a Gaussian prior, features that are equal in every training app get equal weights, so they are fitted as one.
    """
    merging = _merging(sparse.csr_array(features.own))
    merged = Features(features.own @ merging, features.paired)
    is_wide = len(labels) <= _MOST_TO_SPAN and merging.shape[1] > _FEATURES_AN_APP * len(labels)
    model = (_tuned_in_span if is_wide else _tuned)(merged, labels)
    return MaxEnt(merging @ model.own, model.shared)


def _merging(own: sparse.csr_array) -> sparse.csr_array:
    """Feature × group of equal features. Its columns have unit length, so the prior is the same for a group."""
    # Unequal columns all but never have the same product with two random vectors.
    fingerprints = own.T @ np.random.default_rng(0).random((own.shape[0], 2))
    _, groups, sizes = np.unique(fingerprints @ [1, 1j], return_inverse=True, return_counts=True)
    return sparse.csr_array((sizes[groups] ** -0.5, (np.arange(len(groups)), groups)))


def _tuned_in_span(features: Features, labels: Numbers) -> MaxEnt:
    """Fit in the space that the training apps span. Under a Gaussian prior the best weights lie in it anyway."""
    own = sparse.csr_array(features.own)
    squares, axes = np.linalg.eigh(ridge.gram(own))
    spanned = squares > squares[-1] * 1e-10
    axes, lengths = axes[:, spanned], np.sqrt(squares[spanned])
    model = _tuned(Features(axes * lengths, features.paired), labels)
    return MaxEnt(own.T @ (axes / lengths @ model.own), model.shared)


def _tuned(features: Features, labels: Numbers) -> MaxEnt:
    """Widen the prior for as long as a held-out fifth of the training apps grows more likely."""
    if len(labels) < _FEWEST_TO_TUNE:
        return MaxEnt.fit(features, labels, Prior(1.0))
    held = np.arange(len(labels)) % _VALIDATION_EVERY == 0
    training, validation = features.rows(~held), features.rows(held)
    best, chosen, start = -np.inf, _VARIANCES[0], None
    for variance in _VARIANCES:
        model = MaxEnt.fit(training, labels[~held], Prior(variance), start, _TOLERANCE)
        likelihood = np.log(model.probabilities(validation)[np.arange(held.sum()), labels[held]] + 1e-9).sum()
        if likelihood <= best:
            break
        best, chosen, start = likelihood, variance, model
    return MaxEnt.fit(features, labels, Prior(chosen), start, _TOLERANCE)
