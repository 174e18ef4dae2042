"""The shipped model: the default category of any app.

Ridge regression scores an app's terms, and its sentence vector is compared with the catalogue's. MaxEnt weighs
the two, with weights that were fitted on makers and series that neither had seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from apphabit.classification.full import shipped
from apphabit.classification.full.features import AppTerms, Vocabularies
from apphabit.classification.full.sentence_space import SentenceSpace, space_of
from apphabit.classification.learners.maxent import Floats, Numbers, softmax, weighed
from apphabit.classification.packing import unpacked
from apphabit.classification.settings import REVIEW_BELOW
from apphabit.knowledge.catalogue import SERVICES, rival_categories, service_shares
from apphabit.knowledge.encoder import Encoder
from apphabit.knowledge.taxonomy import Taxonomy

# The shares of character n-grams, id parts, stems and pairs of stems.
TERM_WEIGHTS = (1.0, 0.3, 0.7, 0.3)
# What is known of an app. The same score means something else for each, so each has its own weights.
FORMS = ("id", "one word", "several words", "description")
# Beside the weights of a form: the least probability at which guesses about unseen apps were nearly always right.
TRUSTED_FROM = "trusted from"
# No name is proof: this share of any guess is spread over all categories.
_UNFORESEEN = 0.02


@dataclass(frozen=True, eq=False)
class Builtin:
    """`arrays` gives the word model's arrays by name. Without an `encoder` there is no `space`."""

    encoder: Encoder | None
    arrays: Callable[[str], NDArray[Any]] = shipped.array
    fitted: Callable[[], shipped.FittedWeights] = shipped.weights
    find_space: Callable[[Encoder], SentenceSpace] = space_of

    @cached_property
    def space(self) -> SentenceSpace:
        """Where the catalogue lies among the encoder's vectors."""
        assert self.encoder is not None
        return self.find_space(self.encoder)

    def rows(self, terms: AppTerms) -> sparse.csr_array:
        """Apps in the shipped vocabulary."""
        return _vocabularies(self.arrays).rows(terms, TERM_WEIGHTS)

    def vectors(self, apps: pl.DataFrame) -> Floats:
        """The centred sentence vectors of enriched apps, unless they already have a `vector`."""
        assert self.encoder is not None
        if "vector" in apps:
            return apps["vector"].to_numpy()
        ready = only_catalogued(apps)
        vectors = np.empty((apps.height, len(self.space.centre)), np.float32)
        vectors[ready] = self.space.catalogued(apps["entry"].filter(ready).to_numpy())
        if not ready.all():
            vectors[~ready] = self.space.vectors(apps.filter(~ready), self.encoder)
        return vectors

    def evidence(self, rows: sparse.csr_array, vectors: Floats | None) -> dict[str, Floats]:
        """Each feature by name, as app × default category."""
        used = np.unique(rows.indices)
        scores = rows[:, used] @ (self.arrays("terms")[used] * self.arrays("step"))
        # The second feature lets a score level off, so that one telling word does not make a guess certain.
        found = {"words": scores, "words, levelling off": np.tanh(3 * scores)}
        found["common category"] = np.broadcast_to(self.arrays("log_prior"), scores.shape)
        if vectors is not None:
            near = self.space.neighbours.features(vectors, scores.shape[1])
            found |= {"nearest sentence": near[..., 0], "near sentences": near[..., 1]}
            found["mean sentence"] = vectors @ self.space.centroids.T
        return found

    def probabilities(self, apps: pl.DataFrame, rows: sparse.csr_array, vectors: Floats | None) -> Floats:
        """Titled app × default category, from the apps' `rows` and perhaps their centred sentence `vectors`."""
        evidence, fitted = self.evidence(rows, vectors), self.fitted()[learner("default category", vectors)]
        scores = np.stack([weighed(evidence, fitted[form]) for form in FORMS])[forms(apps), np.arange(apps.height)]
        found = (1 - _UNFORESEEN) * softmax(scores) + _UNFORESEEN / scores.shape[1]
        found = _with_rivals(_with_makers_services(found, apps), apps)
        found[apps["entry"].is_not_null().to_numpy()] = shipped.probabilities(apps["entry"].drop_nulls().to_numpy())
        return found

    def cautious(self, apps: pl.DataFrame, found: Floats, vectors: Floats | None) -> Floats:
        """`probabilities` as answers: a guess stays under the review threshold until it is as sure as `TRUSTED_FROM`.

        One common word makes a guess likely, but `Bus Rush` is a game. Guesses of a half or less are left alone.
        """
        fitted, best = self.fitted()[learner("default category", vectors)], found.max(axis=1)
        by_form = [
            np.interp(best, (0, 0.5, fitted[form][TRUSTED_FROM], 1), (0, 0.5, REVIEW_BELOW, 1)) for form in FORMS
        ]
        lowered = np.where(apps["entry"].is_null(), np.choose(forms(apps), by_form), best)
        answers: Floats = (found * ((1 - lowered) / (1 - best).clip(1e-9))[:, None]).astype(np.float32)
        answers[np.arange(len(found)), found.argmax(axis=1)] = lowered
        return answers


def learner(name: str, vectors: object) -> str:
    """The key of a learner's fitted weights, which differ with and without sentence `vectors`."""
    return f"{name}, {'by words' if vectors is None else 'with the encoder'}"


def forms(apps: pl.DataFrame) -> Numbers:
    """The position in `FORMS` of each titled app."""
    is_id = pl.col("name").is_null() & pl.col("app").str.contains(r"^\S+\.\S+\.\S+$")
    several = pl.col("title").str.contains(" ", literal=True)
    form = pl.when(pl.col("text") != "").then(3).when(is_id).then(0).when(several).then(2).otherwise(1)
    return apps.select(form).to_series().to_numpy()


def only_catalogued(apps: pl.DataFrame) -> NDArray[np.bool_]:
    """Whether all that is known of an enriched app is in the catalogue, whose vectors are at hand."""
    return (apps["entry"].is_not_null() & (apps["told"] == 0)).to_numpy()


def _with_makers_services(found: Floats, apps: pl.DataFrame) -> Floats:
    """A phone maker's package that the catalogue lacks is often a background service, whatever its id says."""
    shares = service_shares(apps["app"]).to_numpy() * (1 - apps["told"].to_numpy())
    found *= 1 - shares[:, None]
    found[:, Taxonomy.built_in().number(SERVICES)] += shares
    return found


def _with_rivals(found: Floats, apps: pl.DataFrame) -> Floats:
    """Where apps of several categories bear a bare name, each of them counts as much as the model's own guess."""
    rivals = rival_categories(apps.select(pl.when(pl.col("text") == "").then("app")).to_series())
    found[rivals["row"].to_numpy(), shipped.numbered(rivals["category"])] += 1
    shares: Floats = found / found.sum(axis=1, keepdims=True)
    return shares


@cache
def _vocabularies(arrays: Callable[[str], NDArray[Any]]) -> Vocabularies:
    return Vocabularies.from_table(unpacked(arrays("vocabulary")))
