"""Latent Dirichlet allocation by collapsed Gibbs sampling.

scikit-learn's LDA refuses a document prior above 1, and the paper's is 2.5.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from apphabit.classification.learners.maxent import Floats, softmax
from apphabit.native import kernel, step
from apphabit.native.arrays import aligned, aligned_zeros, padded
from apphabit.native.lanes import WIDTH, load, prefetch, splat, store, total, where_above

TOPICS = 20
ALPHA = 50 / TOPICS
BETA = 0.1
_SWEEPS = 100
# A word's counts are fetched from memory this many tokens before they are needed.
_AHEAD = 4
# A row of counts fills whole vectors, and is zero beyond the last topic.
_ROW = padded(TOPICS)
_ALPHAS = aligned(ALPHA * (np.arange(_ROW) < TOPICS))
_ONE_HOT = aligned(np.eye(TOPICS, _ROW))
_FROM_LANE_ON = aligned(np.triu(np.ones((WIDTH, WIDTH))))


class Chain(NamedTuple):
    """Each token's document, word and topic, and the counts that follow from them, in rows of `_ROW` cells."""

    documents: NDArray[np.int32]
    words: NDArray[np.int32]
    topics: NDArray[np.int32]
    by_document: Floats
    by_word: Floats

    @classmethod
    def start(cls, counts: sparse.csr_array, random: np.random.Generator) -> "Chain":
        """Give each token of a document × word matrix a topic at random."""
        cells = counts.tocoo()
        documents, words = (np.repeat(axis, cells.data.astype(np.int64)).astype(np.int32) for axis in cells.coords)
        topics = random.integers(TOPICS, size=len(words), dtype=np.int32)
        by_document, by_word = (aligned_zeros(size, _ROW) for size in counts.shape)
        np.add.at(by_document, (documents, topics), 1)
        np.add.at(by_word, (words, topics), 1)
        return cls(documents, words, topics, by_document, by_word)


@kernel
def sweep(chain: Chain, totals: Floats, draws: Floats) -> None:
    """Draw each token's topic again, given all others. `totals` counts the tokens of each topic."""
    weights, smoothing = np.empty(_ROW, np.float32), splat(BETA * len(chain.by_word))
    for token in range(len(chain.words)):
        coming = chain.words[min(token + _AHEAD, len(chain.words) - 1)] * _ROW
        prefetch(chain.by_word, coming)
        prefetch(chain.by_word, coming + _ROW - 1)
        in_document, of_word = chain.by_document[chain.documents[token]], chain.by_word[chain.words[token]]
        _count(chain.topics[token], -1, (in_document, of_word, totals))
        whole = splat(0)
        for at in range(0, _ROW, WIDTH):
            liked = load(in_document, at) + load(_ALPHAS, at)
            weight = liked * (load(of_word, at) + splat(BETA)) / (load(totals, at) + smoothing)
            store(weights, at, weight)
            whole += weight
        chain.topics[token] = topic = _reaching(weights, draws[token] * total(whole))
        _count(topic, 1, (in_document, of_word, totals))


@step
def _count(topic: int, change: int, rows: tuple[Floats, Floats, Floats]) -> None:
    """Change a topic's count in each row. A whole vector is written, as reading one back after a single cell stalls."""
    for row in rows:
        for at in range(0, _ROW, WIDTH):
            store(row, at, load(row, at) + splat(change) * load(_ONE_HOT, topic * _ROW + at))


@step
def _reaching(weights: Floats, wanted: float) -> int:
    """The first topic at which the running sum of the weights reaches `wanted`."""
    short = splat(0)
    for at in range(0, _ROW, WIDTH):
        running = splat(0)
        for lane in range(WIDTH):
            running += splat(weights[at + lane]) * load(_FROM_LANE_ON, lane * WIDTH)
        short += where_above(splat(wanted), running, splat(1), splat(0))
        wanted -= total(load(weights, at))
    return min(int(total(short)), TOPICS - 1)


@dataclass(frozen=True)
class Topics:
    """log P(z), log P(w | z), and how many words of each training document went to each topic."""

    log_prior: Floats
    log_words: Floats
    by_document: Floats

    @classmethod
    def fit(cls, counts: sparse.csr_array) -> "Topics":
        """Learn from a document × word matrix."""
        random = np.random.default_rng(0)
        chain = Chain.start(counts, random)
        totals = chain.by_word.sum(axis=0)
        for _ in range(_SWEEPS if len(chain.words) else 0):
            sweep(chain, totals, random.random(len(chain.words), np.float32))
        sizes, words = totals[:TOPICS] + ALPHA, chain.by_word[:, :TOPICS] + BETA
        return cls(np.log(sizes / sizes.sum()), np.log(words / words.sum(axis=0)), chain.by_document[:, :TOPICS])

    def of(self, counts: sparse.csr_array) -> Floats:
        """P(z | s) ∝ P(z) · Π P(w | z) for each row of word counts."""
        return softmax(self.log_prior + counts @ self.log_words)
