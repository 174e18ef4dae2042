"""The inner loop of Algorithm 1: draw an edge and its noise nodes, and take one gradient step on Eq. 5."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.embedding.streams import Edges, draw, is_edge
from apphabit.native import kernel, step
from apphabit.native.arrays import aligned_zeros, padded
from apphabit.native.lanes import WIDTH, load, prefetch, splat, store, totals, where_above

# Samples are drawn a batch ahead of their updates, so that cache misses overlap on large graphs.
BATCH = 96
# The errors of this many samples are computed before any is applied, as by four asynchronous threads.
# One sample at a time leaves the processor waiting for each sigmoid.
GROUP = 4
_FLOATS_IN_CACHE = 2**18
# Numba checks a signed index for wrapping round, at every use.
_unsigned = np.uint64


class Run(NamedTuple):
    """A stretch of training. The rate of a batch that starts at sample `n` is `rate * (1 - n / total)`."""

    start: int
    stop: int
    total: int
    rate: float
    neighbour_noise: float
    key: int


class Scratch(NamedTuple):
    """One thread's working memory. The targets of a sample are its emitted node and then its noise nodes."""

    # The compiler knows a tuple's length, and so unrolls every loop over a sample's targets.
    target_numbers: tuple[int, ...]
    givens: NDArray[np.int64]
    targets: NDArray[np.int64]
    weights: NDArray[np.float32]
    labels: NDArray[np.float32]
    products: NDArray[np.float32]
    pulls: NDArray[np.float32]

    @classmethod
    def make(cls, negatives: int) -> "Scratch":
        """Room for samples with this many noise nodes."""
        each = negatives + 1
        labels, weights = aligned_zeros(padded(GROUP * each)), aligned_zeros(BATCH * each + WIDTH)
        labels[::each] = weights[::each] = 1
        return cls(
            target_numbers=tuple(range(each)),
            givens=aligned_zeros(2 * BATCH).view(np.int64),
            targets=aligned_zeros(2 * BATCH * each).view(np.int64),
            weights=weights,
            labels=labels,
            products=aligned_zeros(len(labels), WIDTH),
            pulls=aligned_zeros(len(labels)),
        )


@kernel
def descend(table: NDArray[np.float32], edges: Edges, streams: NDArray[Any], run: Run, scratch: Scratch) -> None:
    """Train `table` in place, taking a sample from each stream in turn."""
    for start in range(run.start, run.stop, BATCH):
        count = min(BATCH, run.stop - start)
        for turn in range(len(streams)):
            stream = streams[(start + turn) % len(streams)]
            _draw_samples(edges, stream, run, start, range(turn, count, len(streams)), scratch)
        if table.size > _FLOATS_IN_CACHE:
            _prefetch_rows(table, scratch.givens)
            _prefetch_rows(table, scratch.targets)
        rate = run.rate * (1 - start / run.total)
        for first in range(0, count, GROUP):
            members = min(GROUP, count - first)
            _measure_errors(table, first, members, rate, scratch)
            _apply_errors(table, first, members, scratch)


@step
def _draw_samples(edges: Edges, stream: Any, run: Run, start: int, samples: range, scratch: Scratch) -> None:
    each = len(scratch.target_numbers)
    givens, emitteds = (edges.app, edges.node) if stream.from_app else (edges.node, edges.app)
    first_noise, noises, first_emitted = stream.first_noise, stream.noises, stream.emitted
    discount = np.float32(1 - run.neighbour_noise)
    for sample in samples:
        counter = run.key + (start + sample) * each
        edge = _unsigned(stream.first_edge + draw(edges.by_weight, stream.first_edge, stream.edges, counter))
        given = givens[edge]
        scratch.givens[_unsigned(sample)] = stream.given + given
        scratch.targets[_unsigned(sample * each)] = first_emitted + emitteds[edge]
        for target in range(1, each):
            noise, at = draw(edges.noise, first_noise, noises, counter + target), _unsigned(sample * each + target)
            scratch.weights[at] = np.float32(1) - discount * np.float32(is_edge(edges, stream, given, noise))
            scratch.targets[at] = first_emitted + noise


@step
def _prefetch_rows(table: NDArray[np.float32], rows: NDArray[np.int64]) -> None:
    for row in rows:
        prefetch(table, row * table.shape[1])
        prefetch(table, (row + 1) * table.shape[1] - 1)


@step
def _measure_errors(table: NDArray[np.float32], first: int, members: int, rate: float, scratch: Scratch) -> None:
    width, each = table.shape[1], len(scratch.target_numbers)
    for member in range(members):
        given = scratch.givens[_unsigned(first + member)] * width
        for target in range(each):
            emitted = scratch.targets[_unsigned((first + member) * each + target)] * width
            product = load(table, given) * load(table, emitted)
            for lane in range(WIDTH, width, WIDTH):
                product += load(table, given + lane) * load(table, emitted + lane)
            store(scratch.products, (member * each + target) * WIDTH, product)
    for at in range(0, GROUP * each, WIDTH):
        error = load(scratch.labels, at) - _sigmoid(totals(scratch.products, at * WIDTH))
        store(scratch.pulls, at, error * load(scratch.weights, first * each + at) * splat(rate))


@step
def _apply_errors(table: NDArray[np.float32], first: int, members: int, scratch: Scratch) -> None:
    width, each = table.shape[1], len(scratch.target_numbers)
    for member in range(members):
        given = scratch.givens[_unsigned(first + member)] * width
        for lane in range(0, width, WIDTH):
            before = after = load(table, given + lane)
            for target in range(each):
                at = scratch.targets[_unsigned((first + member) * each + target)] * width + lane
                pull, vector = splat(scratch.pulls[_unsigned(member * each + target)]), load(table, at)
                after += pull * vector
                store(table, at, vector + pull * before)
            store(table, given + lane, after)


@step
def _sigmoid(x: Any) -> Any:
    """The logistic function, within 1e-4, in every lane at once: exp(−x) is exp(−x / 16) squared four times."""
    t = x * splat(-1 / 16)
    t = where_above(t, splat(0.75), splat(0.75), t)
    t = where_above(splat(-0.75), t, splat(-0.75), t)
    square = t * t
    power = splat(1) + t + square * (splat(1 / 2) + t * splat(1 / 6) + square * splat(1 / 24))
    power *= power
    power *= power
    power *= power
    return splat(1) / (splat(1) + power * power)
