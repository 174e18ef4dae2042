"""From the default taxonomy to any other, by the names and descriptions of its categories alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from apphabit.classification import builtin, shipped, wording
from apphabit.classification.bag import unit_rows
from apphabit.classification.maxent import Floats, softmax
from apphabit.knowledge.encoder import Encoder
from apphabit.knowledge.taxonomy import Taxonomy, folded, group, leaf

# Categories that take what fits nowhere else. Small tools serve as that where there is no "other".
_CATCH_ALLS = (
    {"other", "others", "misc", "miscellaneous", "general", "unknown", "uncategorized", "uncategorised"},
    {"tools", "utilities", "utility"},
)


class _Affinity(NamedTuple):
    """How much each likeness counts when the catalogue's apps are sorted into another taxonomy."""

    app: float
    leaf: float
    group: float
    leaf_words: float
    group_words: float
    as_app: float
    catch_all: float


class _Blend(NamedTuple):
    """How much each likeness counts when an app is classified."""

    bridged: float
    sentence: float
    words: float


_WITH_ENCODER = _Affinity(app=9, leaf=2, group=2.5, leaf_words=1, group_words=1.5, as_app=0.5, catch_all=2.5)
_WITHOUT_ENCODER = _Affinity(app=0, leaf=0, group=0, leaf_words=7, group_words=6, as_app=5, catch_all=2)
_WITH_VECTOR = _Blend(bridged=0.85, sentence=6.5, words=4.5)
_WITHOUT_VECTOR = _Blend(bridged=0.8, sentence=0, words=12)
_FLOOR = 1e-3


@dataclass(frozen=True)
class Bridge:
    """`shares` is P(category | default category). `sentences` are the categories' centred vectors."""

    taxonomy: Taxonomy
    shares: Floats
    sentences: Floats

    @classmethod
    def to(cls, taxonomy: Taxonomy, encoder: Encoder | None) -> "Bridge":
        """Sort the catalogue's apps into `taxonomy`, and count where each default category's apps went."""
        default = Taxonomy.built_in()
        sentences = np.zeros((len(taxonomy), len(shipped.array("centre"))), np.float32)
        if taxonomy == default:
            return cls(taxonomy, np.eye(len(default), dtype=np.float32), sentences)
        categories = _as_apps(taxonomy)
        if encoder:
            sentences = shipped.centred(encoder.encode(wording.sentences(categories)))
        weights = _WITH_ENCODER if encoder else _WITHOUT_ENCODER
        terms = _terms(categories)
        leaves, groups = (_terms(wording.phrased(list(map(part, default.categories)))) for part in (leaf, group))
        by_category = (
            (weights.leaf * shipped.array("leaves") + weights.group * shipped.array("groups")) @ sentences.T
            + weights.leaf_words * _cosines(leaves, terms)
            + weights.group_words * _cosines(groups, terms)
            + weights.as_app * builtin.probabilities(categories, terms, sentences if encoder else None).T
        )
        by_app = weights.app * shipped.centred(shipped.vectors(slice(None))) @ sentences.T
        affinity = by_app + by_category[shipped.labels()]
        rest = _catch_alls(taxonomy)
        affinity[:, rest] = np.logaddexp(affinity[:, rest], weights.catch_all)
        members = shipped.labels() == np.arange(len(default))[:, None]
        shares = members @ softmax(affinity) / members.sum(axis=1, keepdims=True)
        return cls(taxonomy, shares.astype(np.float32), sentences)

    def probabilities(self, default: Floats, terms: sparse.csr_array, vectors: Floats | None) -> Floats:
        """App × category, from app × `default` category and the apps' own likeness to each category."""
        if self.taxonomy == Taxonomy.built_in():
            return default
        blend = _WITHOUT_VECTOR if vectors is None else _WITH_VECTOR
        scores = blend.bridged * np.log(default @ self.shares + _FLOOR) + blend.words * _cosines(terms, self._terms)
        return softmax(scores if vectors is None else scores + blend.sentence * vectors @ self.sentences.T)

    @cached_property
    def _terms(self) -> sparse.csr_array:
        return _terms(_as_apps(self.taxonomy))


def _as_apps(taxonomy: Taxonomy) -> pl.DataFrame:
    return wording.phrased(taxonomy.categories, taxonomy.descriptions)


def _terms(apps: pl.DataFrame) -> sparse.csr_array:
    return builtin.rows(wording.read(apps))


def _cosines(rows: sparse.csr_array, others: sparse.csr_array) -> Floats:
    found: Floats = (unit_rows(rows) @ unit_rows(others).T).toarray()
    return found


def _catch_alls(taxonomy: Taxonomy) -> list[int]:
    names = [set(folded(category).split("/")) for category in taxonomy.categories]
    found = ([number for number, parts in enumerate(names) if parts <= kind] for kind in _CATCH_ALLS)
    return next(filter(None, found), [])
