"""Features from real-world contexts (Section 4)."""

import numpy as np
import polars as pl
from scipy import sparse

from apphabit.classification.evidence import LabelledApps
from apphabit.classification.learners.maxent import Floats
from apphabit.classification.paper.family import Family, Units, boolean, feedback
from apphabit.classification.tfidf import Terms, TfIdf, cosines


def _pairs(apps: pl.DataFrame) -> Terms:
    return Terms.from_column(apps["contexts"])


def rank_distances(apps: Units, profiles: sparse.csr_array) -> Floats:
    """Eq. 5: how many categories' context vectors are nearer to the app's, app × category × 1."""
    alike = cosines(apps.vectors, profiles)
    nearer = [len(row) - np.searchsorted(np.sort(row), row, side="right") for row in alike]
    return np.array(nearer, float).reshape(*alike.shape, 1)


def context_feedback(examples: LabelledApps) -> Family:
    """CRDistance, the pseudo feedback of context vectors (Section 4.1)."""
    vocabulary = TfIdf.fit(_pairs(examples.apps))

    def vectors(apps: pl.DataFrame) -> Units:
        return Units(vocabulary.counts(_pairs(apps)), np.arange(apps.height), apps.height)

    training = vectors(examples.apps)
    return feedback(examples, training.vectors, training, vectors, rank_distances)


def context_patterns(examples: LabelledApps) -> Family:
    """Frequent context patterns as boolean features (Section 4.2)."""
    return boolean(examples, lambda apps: Terms.listed(apps["patterns"]))
