"""The kernel against NumPy: what it draws, and what it does with what it drew."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import chisquare

from apphabit.embedding.descent import BATCH, GROUP, Run, Scratch, descend
from apphabit.embedding.streams import alias_table, lay_out
from apphabit.native.arrays import padded
from tests.embedding.helpers import place_graph

SMALL = place_graph(3, 5, [0, 0, 1, 1, 2, 2], [0, 1, 1, 2, 1, 4], [1, 8, 3, 2, 5, 1])


def batches(graphs, count, negatives=5, direction=0):
    """The given nodes, targets and weights that the kernel draws, as numbers within their kinds."""
    edges, streams = lay_out(graphs)
    stream, scratch = streams[direction : direction + 1], Scratch.make(negatives)
    table = np.zeros((2 * sum(map(len, graphs.names.values())), 8), np.float32)
    drawn = []
    for start in range(0, count * BATCH, BATCH):
        descend(table, edges, stream, Run(start, start + BATCH, 10**9, 0.0, 0.25, 7), scratch)
        targets = scratch.targets.reshape(BATCH, -1) - stream["emitted"]
        weights = scratch.weights[: targets.size].reshape(BATCH, -1).copy()
        drawn.append((scratch.givens - stream["given"], targets, weights))
    return [np.concatenate(part) for part in zip(*drawn, strict=True)]


@given(st.lists(st.lists(st.sampled_from([0, 1e-9, 0.1, 1, 1, 3, 1e4]), min_size=1).filter(any), min_size=1))
def test_alias_tables_hold_their_distributions(lists):
    table, start = alias_table([np.array(weights, float) for weights in lists]), 0
    for weights in lists:
        keep, alias = table.keep[start : start + len(weights)] / 2**32, table.alias[start : start + len(weights)]
        chances = (keep + np.bincount(alias, 1 - keep, len(weights))) / len(weights)
        np.testing.assert_allclose(chances, np.divide(weights, sum(weights)), atol=1e-8)
        start += len(weights)


@pytest.mark.parametrize("direction", [0, 1])
def test_edges_come_by_weight_and_noise_by_degree(direction):
    graph = SMALL.by_kind["place"]
    sources, ends = (graph.app, graph.node)[:: 1 - 2 * direction]
    givens, targets, weights = batches(SMALL, 300, direction=direction)
    drawn = [np.sum((givens == source) & (targets[:, 0] == end)) for source, end in zip(sources, ends, strict=True)]
    assert chisquare(drawn, graph.weight * len(givens)).pvalue > 0.001
    # Two noise nodes at a time, so that they must also be independent.
    degrees = np.bincount(ends, graph.weight) ** 0.75
    expected = np.outer(degrees, degrees).ravel() / degrees.sum() ** 2 * len(givens)
    for column in range(1, 5):
        pairs = np.bincount(targets[:, column] * len(degrees) + targets[:, column + 1], minlength=len(expected))
        assert chisquare(pairs[expected > 0], expected[expected > 0]).pvalue > 0.001
    neighbours = np.isin(givens[:, None] * 10 + targets[:, 1:], sources * 10 + ends)
    assert np.array_equal(weights, np.c_[np.ones(len(givens)), np.where(neighbours, 0.25, 1)])


@pytest.mark.parametrize("direction", [0, 1])
def test_neighbours_are_found_in_a_graph_too_wide_for_a_bit_a_pair(direction):
    random = np.random.default_rng(0)
    pairs = np.unique(random.zipf(1.2, (2, 50_000)) % 100_000, axis=1)
    graphs = place_graph(100_000, 100_000, *pairs, 1 / (1 + pairs.sum(axis=0)))
    assert lay_out(graphs)[0].flags.nbytes < 10**7
    givens, targets, weights = batches(graphs, 20, direction=direction)
    neighbours = np.isin(givens[:, None] * 10**6 + targets[:, 1:], pairs[direction] * 10**6 + pairs[1 - direction])
    assert 0.1 < neighbours.mean() < 0.9
    assert np.all(weights[:, 1:][neighbours] == 0.25)
    assert np.mean(weights[:, 1:][~neighbours] == 0.25) < 1 / 32


@pytest.mark.parametrize(("dim", "negatives", "count"), [(20, 5, 1), (20, 5, BATCH), (3, 5, 7), (80, 2, 30)])
@pytest.mark.parametrize("spread", [0.5, 10])
def test_the_update_is_a_gradient_step_on_equation_5(dim, negatives, count, spread):
    table = np.zeros((16, padded(dim)), np.float32)
    table[:, :dim] = np.random.default_rng(0).normal(0, spread / dim**0.5, (16, dim))
    expected, scratch = table.astype(float), Scratch.make(negatives)
    descend(table, *lay_out(SMALL), Run(960, 960 + count, 1920, 0.05, 0.25, 1), scratch)

    targets = scratch.targets.reshape(BATCH, -1)
    weights = scratch.weights[: targets.size].reshape(BATCH, -1)
    labels = np.arange(negatives + 1) == 0
    for first in range(0, count, GROUP):
        group = range(first, min(first + GROUP, count))
        errors = [labels - expit(expected[targets[n]] @ expected[scratch.givens[n]]) for n in group]
        for n, error in zip(group, errors, strict=True):
            source = expected[scratch.givens[n]].copy()
            for target, pull in zip(targets[n], 0.025 * weights[n] * error, strict=True):
                expected[scratch.givens[n]] += pull * expected[target]
                expected[target] += pull * source
    np.testing.assert_allclose(table, expected, atol=2e-5 * spread)
    assert not table[:, dim:].any()


def test_slices_make_no_difference():
    whole = np.random.default_rng(0).normal(0, 0.1, (16, 8)).astype(np.float32)
    sliced, scratch = whole.copy(), Scratch.make(5)
    descend(whole, *lay_out(SMALL), Run(0, 1000, 1000, 0.025, 0.1, 3), scratch)
    for start, stop in ((0, 3 * BATCH), (3 * BATCH, 1000)):
        descend(sliced, *lay_out(SMALL), Run(start, stop, 1000, 0.025, 0.1, 3), scratch)
    assert np.array_equal(whole, sliced)
