"""Name words (Section 2.2), and the explicit feedback of the vector space model (Section 3.1)."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import entr
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from apphabit.classification import text
from apphabit.classification.evidence import MAX_SNIPPETS, LabelledApps
from apphabit.classification.learners.maxent import Floats, Numbers
from apphabit.classification.paper.family import Family, Units, boolean, feedback
from apphabit.classification.tfidf import Terms, TfIdf, cosines, grouped

# About as long as a search engine's snippet, and cut between words where there are any.
_PIECE = r"(?s).{1,160}(?:\s|$)|.{1,160}"


def prepared(apps: pl.DataFrame) -> pl.DataFrame:
    """Evidence with each app's words and stems, which the functions below then need not find again."""
    snippets, owners = _stemmed(apps)
    return apps.with_columns(
        title_words=_title_words(apps).to_column(),
        all_words=all_words(apps).to_column(),
        snippet_stems=grouped(snippets.to_column(), pl.Series(owners), apps.height),
    )


def name_words(examples: LabelledApps) -> Family:
    """The words of an app's name and id, as boolean features."""
    return boolean(examples, _title_words)


def _title_words(apps: pl.DataFrame) -> Terms:
    if "title_words" in apps:
        return Terms.from_column(apps["title_words"])
    return Terms.listed(apps.select(text.words(text.title())).to_series())


def normalised(texts: pl.Series) -> Terms:
    """Porter stems without stop words (Section 5.3)."""
    return text.stems(texts, ENGLISH_STOP_WORDS)


def all_words(apps: pl.DataFrame) -> Terms:
    """The stems of each app's name and snippets together."""
    if "all_words" in apps:
        return Terms.from_column(apps["all_words"])
    return normalised(apps.select(pl.concat_str(text.title(), _snippets().list.join(" "), separator=" ")).to_series())


class Corpus(NamedTuple):
    """The training apps' snippets, and the words in them."""

    vocabulary: TfIdf
    training: Units

    @classmethod
    def of(cls, examples: LabelledApps) -> "Corpus":
        terms, owners = _stemmed(examples.apps)
        vocabulary = TfIdf.fit(terms)
        return cls(vocabulary, Units(vocabulary.counts(terms), owners, len(examples)))

    def snippets(self, apps: pl.DataFrame) -> Units:
        """Word counts of each snippet, without the words that no profile holds."""
        terms, owners = _stemmed(apps)
        return Units(self.vocabulary.counts(terms), owners, apps.height)


def _snippets() -> pl.Expr:
    pieces = pl.col("description").fill_null("").str.extract_all(_PIECE)
    return pl.concat_list("snippets", pieces).list.head(MAX_SNIPPETS)


def _stemmed(apps: pl.DataFrame) -> tuple[Terms, Numbers]:
    """The stems of each snippet, and the number of the app that it belongs to."""
    ready = "snippet_stems" in apps
    lists = apps.select(snippet="snippet_stems" if ready else _snippets())
    rows = lists.with_row_index("app").explode("snippet").drop_nulls()
    terms = Terms.from_column(rows["snippet"]) if ready else normalised(rows["snippet"])
    return terms, rows["app"].to_numpy().astype(np.int64)


def vsm_feedback(examples: LabelledApps) -> Family:
    """GConf (Eq. 1) and GEnt (Eq. 2): each snippet votes for the profile nearest by cosine."""

    def compare(snippets: Units, profiles: sparse.csr_array) -> Floats:
        similarity = cosines(snippets.vectors, profiles)
        return votes(snippets, np.where(similarity > 0, similarity, -np.inf))

    corpus = examples.learn(Corpus.of)
    return feedback(examples, corpus.training.totals(), corpus.training, corpus.snippets, compare)


def votes(snippets: Units, closeness: Floats) -> Floats:
    """Confidence (Eqs. 1, 4) and entropy (Eq. 2), app × category × 2, from snippet × category `closeness`.

    M is the number of snippets that the app has. A snippet that is close to nothing casts no vote.
    """
    cast = np.isfinite(closeness).any(axis=1)
    counts = np.zeros((snippets.apps, closeness.shape[1]))
    np.add.at(counts, (snippets.owners[cast], closeness[cast].argmax(axis=1)), 1)
    confidence = counts / np.bincount(snippets.owners, minlength=snippets.apps).clip(1)[:, None]
    terms = entr(confidence)
    return np.stack([confidence, terms.sum(axis=1, keepdims=True) - terms], axis=2)


def profile_cosine(examples: LabelledApps) -> Family:
    """The cosine between all of an app's words and each category's profile, by which WVAC ranks."""
    vocabulary = TfIdf.fit(all_words(examples.apps))

    def words_of(apps: pl.DataFrame) -> Units:
        return Units(vocabulary.counts(all_words(apps)), np.arange(apps.height), apps.height)

    def compare(apps: Units, profiles: sparse.csr_array) -> Floats:
        return cosines(apps.vectors, profiles)[..., None]

    training = words_of(examples.apps)
    return feedback(examples, training.vectors, training, words_of, compare)
