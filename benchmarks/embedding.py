"""Speed of the embedding kernel beside gensim's Word2Vec, and its quality beside a plain reference.

python benchmarks/embedding.py DATA [--quick]
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from embedding_reference import held_out_auc, hold_out, loss, train_plainly
from gensim.models import Word2Vec

import apphabit
from apphabit.cli.output import print_table
from apphabit.embedding.edges import count_edges, time_slot
from apphabit.embedding.graphs import build_graphs
from apphabit.embedding.settings import EmbeddingSettings
from apphabit.embedding.training import train

SETTINGS = EmbeddingSettings(graphs=("place", "time"))
PAIRS_A_SENTENCE = 500


def gensim_corpora(log):
    """The log's (context, app) pairs in memory: one to a sentence, and strung together, which suits gensim better."""
    contexts = [pl.format("time:{}", time_slot(SETTINGS.slot_minutes)), pl.format("place:{}", "place")]
    pairs = pl.concat(log.launches.select(context=context, app="app").drop_nulls() for context in contexts)
    pairs = [list(pair) for pair in pairs.sample(fraction=1, shuffle=True, seed=0).rows()]
    words, length = [word for pair in pairs for word in pair], 2 * PAIRS_A_SENTENCE
    return {"pairs": pairs, "strung": [words[start : start + length] for start in range(0, len(words), length)]}


def run_gensim(sentences, dim, threads, samples):
    """Updates and their seconds. With a window of 1, each two adjacent words make an update in both directions."""
    options = {"sg": 1, "window": 1, "sample": 0, "min_count": 1, "negative": SETTINGS.negatives}
    model = Word2Vec(vector_size=dim, workers=threads, **options)
    model.build_vocab(sentences)
    updates = sum(2 * (len(sentence) - 1) for sentence in sentences)
    epochs = max(samples // updates, 1)
    return epochs * updates, seconds(lambda: model.train(sentences, total_examples=len(sentences), epochs=epochs))


def run_ours(graphs, dim, threads, samples):
    """Updates and their seconds, with the building of the alias tables."""
    return samples, seconds(lambda: train(graphs, replace(SETTINGS, dim=dim, threads=threads, samples=samples)))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(log, graphs, samples, repeats):
    runs = {"apphabit": partial(run_ours, graphs, samples=samples)}
    for name, sentences in gensim_corpora(log).items():
        runs[f"gensim, {name}"] = partial(run_gensim, sentences, samples=samples // 10)
    run_ours(graphs, SETTINGS.dim, 1, 1)
    for dim in (20, 80):
        alone = None
        for threads in (1, 2):
            rates = np.max([[np.divide(*run(dim, threads)) / 1e6 for run in runs.values()] for _ in range(repeats)], 0)
            ours, *peers = rates = rates.tolist()
            alone = alone or ours
            ratios = {"times the best gensim": ours / max(peers), "times one thread": ours / alone}
            yield {"d": dim, "threads": threads, **dict(zip(runs, rates, strict=True)), **ratios}


def quality(graphs, samples, seeds):
    kept = hold_out(graphs)
    trainers = {"plain reference": (train_plainly, 1), "kernel": (train, 1), "kernel, 8 threads": (train, 8)}
    for name, (trainer, threads) in trainers.items():
        # A run this short would not be split into copies.
        with mock.patch("apphabit.embedding.training._FEWEST_SAMPLES_A_COPY", 0):
            spaces = [trainer(kept, replace(SETTINGS, samples=samples, threads=threads, seed=seed)) for seed in seeds]
        aucs = [held_out_auc(space, graphs, kept) for space in spaces]
        yield {
            "trainer": name,
            "held-out edge AUC": float(np.mean(aucs)),
            "range over seeds": float(np.ptp(aucs)),
            "loss (Eq. 4)": float(np.mean([loss(space, kept) for space in spaces])),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ubiqlog_launches.csv.gz")
    parser.add_argument("--quick", action="store_true", help="speed only, with fewer samples")
    arguments = parser.parse_args()
    log = apphabit.read(arguments.data / "ubiqlog_launches.csv.gz", clean=False)
    graphs = build_graphs(count_edges(log, SETTINGS), None, SETTINGS)
    samples, repeats = (10_000_000, 1) if arguments.quick else (20_000_000, 3)
    print_table(speed(log, graphs, samples, repeats), f"Million positive updates a second, best of {repeats}")
    if not arguments.quick:
        print_table(quality(graphs, 10_000_000, range(3)), "Quality, with a tenth of the edges held out")


if __name__ == "__main__":
    main()
