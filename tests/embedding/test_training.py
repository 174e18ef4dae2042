from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from apphabit import ApphabitError
from apphabit.embedding import training
from apphabit.embedding.settings import KINDS, EmbeddingSettings
from apphabit.embedding.training import default_samples, embed, merge, train
from apphabit.logs.simulation import simulate
from benchmarks.embedding_reference import held_out_auc, hold_out, loss, train_plainly
from tests.embedding.helpers import graphs_of, log_of, place_graph, town, types_of


@pytest.fixture(autouse=True)
def copies_on_short_runs(monkeypatch):
    monkeypatch.setattr(training, "_FEWEST_SAMPLES_A_COPY", 0)


@cache
def graphs(kinds=("place", "time")):
    return graphs_of(town(), graphs=kinds)


def vectors(kinds=("place", "time"), **settings):
    return train(graphs(kinds), EmbeddingSettings(**settings)).halves


@pytest.mark.parametrize("kinds", [("place", "time"), KINDS])
def test_the_loss_falls(kinds):
    runs = [EmbeddingSettings(samples=samples, neighbour_noise=1) for samples in (1, 200_000, 2_000_000)]
    losses = [loss(train(graphs(kinds), settings), graphs(kinds)) for settings in runs]
    assert losses[0] > losses[1] > losses[2]
    assert losses[2] < 0.5 * losses[0]
    assert loss(train(graphs(kinds), EmbeddingSettings(samples=2_000_000)), graphs(kinds)) < 0.7 * losses[0]


@pytest.mark.parametrize("threads", [1, 8])
def test_quality_matches_a_plain_reference(threads, monkeypatch):
    monkeypatch.setattr(training, "_FEWEST_MERGES", 5)
    # Ten communities of apps and places, with a few edges between them.
    random = np.random.default_rng(0)
    app, place = np.nonzero(random.random((200, 200)) < np.kron(np.eye(10), np.ones((20, 20))) * 0.5 + 0.01)
    whole = place_graph(200, 200, app, place, random.geometric(0.3, len(app)))
    kept, settings = hold_out(whole), EmbeddingSettings(samples=1_000_000, threads=threads)
    fast, plain = train(kept, settings), train_plainly(kept, settings)
    assert held_out_auc(plain, whole, kept) > 0.8
    assert held_out_auc(fast, whole, kept) > held_out_auc(plain, whole, kept) - 0.015
    # Copies learn less from a sample than one thread does, but they must learn more than one copy would alone.
    rival = plain if threads == 1 else train(kept, EmbeddingSettings(samples=settings.samples // 4, threads=1))
    assert loss(fast, kept) < (1.05 if threads == 1 else 0.8) * loss(rival, kept)


def test_one_and_two_threads_give_the_same_vectors():
    assert np.array_equal(vectors(samples=300_001, threads=1), vectors(samples=300_001, threads=2))
    assert not np.array_equal(vectors(samples=300_001), vectors(samples=300_001, seed=1))


@pytest.mark.parametrize(("kinds", "threads"), [(("place", "time"), 4), (KINDS, 2)])
def test_merged_copies_are_repeatable(kinds, threads):
    first, second, alone = (vectors(kinds, samples=4_100_000, threads=each) for each in (threads, threads, 1))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, alone)


@pytest.mark.parametrize(("kinds", "threads"), [(("place", "time"), 1), (("place", "time"), 5), (KINDS, 3)])
def test_samples_counts_every_update_once(kinds, threads, monkeypatch):
    runs = []
    monkeypatch.setattr(training, "descend", lambda table, edges, streams, run, scratch: runs.append(run))
    vectors(kinds, samples=9_000_001, threads=threads)
    assert sum(run.stop - run.start for run in runs) == 9_000_001
    assert len({(run.key, run.start) for run in runs if run.stop > run.start}) == sum(r.stop > r.start for r in runs)


def test_merging_damps_like_moves_and_adds_unrelated_ones():
    table = np.ones((3, 2), np.float32)
    copies = [table + np.float32(moves) for moves in ([[2, 0], [2, 0], [0, 0]], [[2, 0], [0, 3], [0, 0]])]
    merge(table, copies)
    assert table.tolist() == copies[0].tolist() == copies[1].tolist() == [[4, 1], [3, 4], [1, 1]]


def test_an_interrupt_ends_a_long_training(monkeypatch):
    done = []

    @contextmanager
    def interrupted(description, total):
        def advance(samples):
            done.append(samples)
            raise KeyboardInterrupt

        yield advance

    monkeypatch.setattr(training, "progress", interrupted)
    with pytest.raises(KeyboardInterrupt):
        vectors(samples=10**12, threads=2)
    assert 0 < done[0] < 5_000_000


def test_larger_graphs_get_more_samples():
    assert default_samples(graphs_of(simulate(users=60))) > default_samples(graphs())


@pytest.mark.parametrize("settings", [{}, {"neighbour_noise": 0}, {"dim": 1, "rate": 0.1, "graphs": KINDS}])
def test_one_launch_of_one_app_embeds(settings):
    space = embed(log_of([("ana", "08:00", "mail", "home")]), types_of(("mail", "Work")), EmbeddingSettings(**settings))
    assert [len(space.names[kind]) for kind in KINDS] == [1, 1, 1, 1]
    assert np.isfinite(space.halves).all()


def test_a_table_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(training, "_MOST_VALUES", 1000)
    with pytest.raises(ApphabitError, match="fewer dimensions"):
        vectors()
