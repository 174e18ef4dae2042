"""The default method: built-in knowledge, the categories' own names, and whatever labels a user has.

Every app is first classified from its words. Only one that is still in doubt is read by the sentence encoder,
which takes far longer than everything else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from apphabit.classification.evidence import LabelledApps
from apphabit.classification.full import features
from apphabit.classification.full.builtin import Builtin, only_catalogued
from apphabit.classification.full.features import AppTerms, Vocabularies
from apphabit.classification.full.zero_shot import Sorting, ZeroShot
from apphabit.classification.learners import stacking
from apphabit.classification.learners.maxent import Floats
from apphabit.classification.learners.stacking import Stack, View
from apphabit.classification.packing import packed, unpacked
from apphabit.classification.tfidf import Terms
from apphabit.knowledge.encoder import Encoder
from apphabit.knowledge.taxonomy import Taxonomy

# Raise this when features change, so that saved classifiers learn again from their examples.
VERSION = 3
_SURE = 0.9
_APPS_A_STEP = 4_000


class _Weights(NamedTuple):
    """The share of each kind of evidence in the likeness of two apps."""

    grams: Any
    parts: Any
    stems: Any
    phrases: Any
    sentence: Any
    default_category: Any


# The more a description says, the less a name counts. Weights slide from the first set to the second.
_BARE = _Weights(grams=1.0, parts=1.0, stems=1.0, phrases=0.0, sentence=1.0, default_category=0.7)
_DESCRIBED = _Weights(grams=0.5, parts=0.2, stems=4.0, phrases=3.0, sentence=0.7, default_category=0.2)
_CONTEXT_WEIGHTS = (1.0, 0.3)


class _Apps(NamedTuple):
    """Enriched evidence, with its terms in the built-in vocabulary and in those of the examples."""

    table: pl.DataFrame
    known: sparse.csr_array
    terms: sparse.csr_array
    contexts: sparse.csr_array
    spelling: sparse.csr_array

    def rows(self, chosen: NDArray[np.bool_]) -> "_Apps":
        return _Apps(self.table.filter(chosen), *(matrix[chosen] for matrix in self[1:]))


@dataclass(frozen=True)
class Full:
    """Without labels there are no `vocabularies` and no `stacks`. Without an encoder there is one stack."""

    zero_shot: ZeroShot
    vocabularies: Sequence[Vocabularies] = ()
    stacks: Sequence[Stack] = ()

    @classmethod
    def fit(cls, examples: LabelledApps, zero_shot: ZeroShot) -> "Full":
        """Learn from any number of examples, none included."""
        if not len(examples):
            return cls(zero_shot)
        table, terms = _read(examples.apps)
        model = cls(zero_shot, [Vocabularies.fit(terms), Vocabularies.fit(_contexts(table))])
        prior = stacking.StackPrior.of(zero_shot.builtin.fitted()["learning from labels"])
        # Labels that made their own taxonomy had no answers to correct.
        corrections = examples.taxonomy.origin != "labels"
        stacks = stacking.fit(model.views(table, terms), examples.labels, prior, may_be_corrections=corrections)
        return cls(zero_shot, model.vocabularies, stacks)

    def views(self, table: pl.DataFrame, terms: AppTerms) -> list[View]:
        """Enriched apps as each stack sees them: by their words, and then with their sentence vectors."""
        apps, builtin = self._apps(table, terms), self.zero_shot.builtin
        return [self._view(apps, None), *([self._view(apps, builtin.vectors(table))] if builtin.encoder else [])]

    def probabilities(self, evidence: pl.DataFrame) -> Floats:
        """App × category, for at least one app."""
        return np.concatenate([self._classify(*_read(part)) for part in evidence.iter_slices(_APPS_A_STEP)])

    def _classify(self, table: pl.DataFrame, terms: AppTerms) -> Floats:
        apps, builtin = self._apps(table, terms), self.zero_shot.builtin
        found = self._decide(apps, None)
        if builtin.encoder and len(self.stacks) != 1:
            again = (found.max(axis=1) < _SURE) | only_catalogued(table)
            if again.any():
                doubtful = apps.rows(again)
                found[again] = self._decide(doubtful, builtin.vectors(doubtful.table))
        return found

    def _decide(self, apps: _Apps, vectors: Floats | None) -> Floats:
        view = self._view(apps, vectors)
        return self.stacks[vectors is not None].probabilities(view) if self.stacks else view.expected

    def _apps(self, table: pl.DataFrame, terms: AppTerms) -> _Apps:
        rows = contexts = spelling = sparse.csr_array((table.height, 0))
        if self.vocabularies:
            rows = self.vocabularies[0].rows(terms, _weights(table)[: len(terms)])
            contexts = self.vocabularies[1].rows(_contexts(table), _CONTEXT_WEIGHTS)
            spelling = self.vocabularies[0].each[0].rows(terms.grams)
        return _Apps(table, self.zero_shot.builtin.rows(terms), rows, contexts, spelling)

    def _view(self, apps: _Apps, vectors: Floats | None) -> View:
        default = self.zero_shot.builtin.probabilities(apps.table, apps.known, vectors)
        expected = self.zero_shot.probabilities(apps.table, default, apps.known, vectors)
        weights = _weights(apps.table)
        # The catalogue's category is worth more than a guessed one, so it also has columns of its own.
        catalogued = apps.table["entry"].is_not_null().to_numpy()[:, None]
        dense = np.sqrt(weights.default_category[:, None] * np.c_[default, default * catalogued])
        if vectors is not None:
            dense = np.c_[dense, np.sqrt(weights.sentence[:, None]) * vectors]
        meaning = (np.sqrt(default) if vectors is None else vectors).astype(np.float32)
        return View(apps.terms, dense.astype(np.float32), apps.contexts, apps.spelling, meaning, expected)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Everything that was learnt."""
        arrays: dict[str, NDArray[Any]] = self.zero_shot.sorting._asdict()
        for number, vocabulary in enumerate(self.vocabularies):
            arrays[f"vocabulary{number}"] = packed(vocabulary.to_table())
        return arrays | stacking.to_arrays(self.stacks) if self.stacks else arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], taxonomy: Taxonomy, encoder: Encoder | None) -> "Full":
        """The reverse of `to_arrays`."""
        vocabularies = [
            Vocabularies.from_table(unpacked(arrays[name])) for name in arrays if name.startswith("vocabulary")
        ]
        zero_shot = ZeroShot(taxonomy, Builtin(encoder), Sorting(*(arrays[name] for name in Sorting._fields)))
        return cls(zero_shot, vocabularies, stacking.from_arrays(arrays) if vocabularies else [])


def prepared(evidence: pl.DataFrame, builtin: Builtin) -> pl.DataFrame:
    """Enriched evidence with each app's terms and sentence vector, which `Full` then need not find again."""
    table, terms = _read(evidence)
    table = table.with_columns(**{kind: found.to_column() for kind, found in terms._asdict().items()})
    return table.with_columns(vector=builtin.vectors(table)) if builtin.encoder else table


def _read(evidence: pl.DataFrame) -> tuple[pl.DataFrame, AppTerms]:
    """Evidence, enriched, and its terms."""
    if all(kind in evidence for kind in AppTerms._fields):
        return evidence, AppTerms(*(Terms.from_column(evidence[kind]) for kind in AppTerms._fields))
    table = features.enriched(evidence)
    return table, features.terms_of(table)


def _weights(table: pl.DataFrame) -> _Weights:
    told = table["told"].to_numpy()
    return _Weights(*(bare + told * (described - bare) for bare, described in zip(_BARE, _DESCRIBED, strict=True)))


def _contexts(table: pl.DataFrame) -> tuple[Terms, Terms]:
    return Terms.from_column(table["contexts"]), Terms.listed(table["patterns"])
