"""The implicit feedback of semantic topics (Section 3.2), and HTAC's hidden topics (Section 5.2)."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import entr

from apphabit.classification.evidence import LabelledApps
from apphabit.classification.learners.maxent import Floats
from apphabit.classification.paper.family import Family, Units, boolean, feedback, sums
from apphabit.classification.paper.lda import ALPHA, Topics
from apphabit.classification.paper.snippets import Corpus, all_words, votes
from apphabit.classification.tfidf import Terms

# A topic adds one pseudo-word for each of these shares of an app's snippets that it reaches.
_LIKELY_SHARES = (0.05, 0.15, 0.3, 0.5, 0.75)


def _topics(examples: LabelledApps) -> Topics:
    return Topics.fit(examples.learn(Corpus.of).training.totals())


def divergences(snippets: Floats, categories: Floats) -> Floats:
    """Eq. 3: KL(P(z | s) ‖ P(z | c)), snippet × category."""
    found: Floats = -entr(snippets).sum(axis=1, keepdims=True) - snippets @ np.log(categories).T
    return found


def topic_feedback(examples: LabelledApps) -> Family:
    """TConf (Eq. 4) and its entropy: each snippet votes for the category nearest by KL divergence."""
    corpus, topics = examples.learn(Corpus.of), examples.learn(_topics)

    def compare(snippets: Units, profiles: sparse.csr_array) -> Floats:
        counts = profiles.toarray()
        categories = (counts + ALPHA) / (counts + ALPHA).sum(axis=1, keepdims=True)
        comparable = np.outer(snippets.vectors.sum(axis=1) > 0, counts.any(axis=1))
        return votes(snippets, np.where(comparable, -divergences(topics.of(snippets.vectors), categories), -np.inf))

    return feedback(examples, sparse.csr_array(topics.by_document), corpus.training, corpus.snippets, compare)


def words_and_topics(examples: LabelledApps) -> Family:
    """An app's words, with its likely topics added as pseudo-words."""
    corpus, topics = examples.learn(Corpus.of), examples.learn(_topics)

    def terms_of(apps: pl.DataFrame) -> Terms:
        snippets = corpus.snippets(apps)
        totals = sums(sparse.csr_array(topics.of(snippets.vectors)), snippets.owners, apps.height).toarray()
        shares = totals / totals.sum(axis=1, keepdims=True).clip(1)
        row, topic, level = np.nonzero(shares[..., None] >= np.array(_LIKELY_SHARES))
        pseudo = pl.DataFrame({"row": row, "topic": topic, "level": level}).select(
            pl.col("row").cast(pl.UInt32), term=pl.format("topic:{}:{}", "topic", "level")
        )
        return Terms.counted(pl.concat([all_words(apps).table.drop("count"), pseudo]), apps.height)

    return boolean(examples, terms_of)
