"""What the feature families share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from apphabit.classification.evidence import LabelledApps
from apphabit.classification.learners.maxent import Features, Floats, Numbers
from apphabit.classification.tfidf import Terms, TfIdf

INNER_FOLDS = 10
_LARGE = 20_000


class Family(NamedTuple):
    """The features of the training apps, and the function that gives those of other apps."""

    training: Features
    apply: Callable[[pl.DataFrame], Features]


class Units(NamedTuple):
    """Rows, such as snippets, that each belong to one of `apps` apps."""

    vectors: sparse.csr_array
    owners: Numbers
    apps: int

    def of(self, chosen: Numbers) -> "Units":
        """Those of the chosen apps, whose numbers are in order."""
        kept = np.isin(self.owners, chosen)
        return Units(self.vectors[kept], np.searchsorted(chosen, self.owners[kept]), len(chosen))

    def totals(self) -> sparse.csr_array:
        """The sum of each app's rows."""
        return sums(self.vectors, self.owners, self.apps)


def sums(rows: sparse.csr_array, groups: Numbers, size: int) -> sparse.csr_array:
    """The sum of the rows in each of `size` groups."""
    members = np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))
    return sparse.csr_array(members, shape=(size, len(groups))) @ rows


def boolean(examples: LabelledApps, terms_of: Callable[[pl.DataFrame], Terms]) -> Family:
    """A feature for each term, which is 1 for the apps that hold it."""
    terms = terms_of(examples.apps)
    vocabulary = TfIdf.fit(terms, _LARGE)

    def features(terms: Terms) -> Features:
        return Features(vocabulary.counts(terms).sign(), np.zeros((terms.size, len(examples.taxonomy), 0)))

    return Family(features(terms), lambda apps: features(terms_of(apps)))


def feedback(
    examples: LabelledApps,
    evidence: sparse.csr_array,
    units: Units,
    units_of: Callable[[pl.DataFrame], Units],
    compare: Callable[[Units, sparse.csr_array], Floats],
) -> Family:
    """Features that `compare` an app's units with each category's profile: the sum of its apps' `evidence`.

    `units` are those of the training apps, and `units_of` gives those of other apps. A training app is compared with
    the profiles of the other inner folds. Its own evidence would otherwise sit in its category's profile, and the
    model would learn to trust these features too much.
    """

    def profiles(apps: Numbers) -> sparse.csr_array:
        return sums(evidence[apps], examples.labels[apps], len(examples.taxonomy))

    def features(paired: Floats) -> Features:
        return Features(sparse.csr_array((len(paired), 0)), paired)

    everyone = np.arange(len(examples))
    # Dealt out category by category, so that no fold takes all of a category's apps.
    dealt = np.argsort(examples.labels, kind="stable")
    folds = [np.sort(dealt[fold::INNER_FOLDS]) for fold in range(min(INNER_FOLDS, len(examples)))]
    compared = np.concatenate([compare(units.of(fold), profiles(np.setdiff1d(everyone, fold))) for fold in folds])
    whole = profiles(everyone)
    return Family(
        features(compared[np.argsort(np.concatenate(folds))]), lambda apps: features(compare(units_of(apps), whole))
    )
