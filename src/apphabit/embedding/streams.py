"""Graphs laid out for the kernel, which draws an edge or a noise node, or tests for an edge, in constant time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.embedding.graphs import Graph, Graphs
from apphabit.embedding.settings import KINDS, Kind
from apphabit.native import kernel, step
from apphabit.native.lanes import folded_product

NOISE_POWER = 0.75
_SURE = 2**32
_FLAGS_AN_EDGE = 32
_FEWEST_FLAGS = 2**25
_SCATTER = 0x9E3779B97F4A7C15

# One direction of one graph. Its nodes' vectors start at rows `given` and `emitted` of the table that is trained.
STREAM = np.dtype(
    [
        *((name, np.int64) for name in ("first_edge", "edges", "first_noise", "noises", "given", "emitted")),
        *((name, np.uint64) for name in ("first_flag", "given_stride", "emitted_stride", "shift")),
        ("from_app", np.bool_),
    ],
    align=True,
)


class AliasTable(NamedTuple):
    """Walker's tables of several distributions. A slot is kept with chance `keep / 2**32`, or gives its alias."""

    keep: NDArray[np.uint32]
    alias: NDArray[np.int32]


class Edges(NamedTuple):
    """The edges of every graph, one graph after another."""

    app: NDArray[np.int32]
    node: NDArray[np.int32]
    by_weight: AliasTable
    noise: AliasTable
    flags: NDArray[np.uint32]


def lay_out(graphs: Graphs) -> tuple[Edges, NDArray[Any]]:
    """The edges, and a `STREAM` for each direction of each graph. Rows are those of `Space.halves` laid flat."""
    sizes = {kind: len(graphs.names[kind]) for kind in KINDS}
    nodes = sum(sizes.values())

    def first_row(kind: Kind, half: bool) -> int:
        return sum(sizes[earlier] for earlier in KINDS[: KINDS.index(kind)]) + nodes * half

    streams: list[dict[str, int]] = []
    degrees: list[NDArray[Any]] = []
    flags: list[NDArray[np.uint32]] = []
    for kind, graph in graphs.by_kind.items():
        words, strides, shift = _flags(graph, sizes["app"], sizes[kind])
        shared = {
            "first_edge": sum(stream["edges"] for stream in streams[::2]),
            "edges": len(graph.weight),
            "first_flag": 32 * sum(map(len, flags)),
            "shift": shift,
        }
        flags.append(words)
        sides: tuple[Kind, Kind] = ("app", kind)
        for given, emitted, ends in ((0, 1, graph.node), (1, 0, graph.app)):
            own = {
                "from_app": given == 0,
                "given": first_row(sides[given], sides[given] != "app"),
                "emitted": first_row(sides[emitted], sides[emitted] == "app"),
                "given_stride": strides[given],
                "emitted_stride": strides[emitted],
                "first_noise": sum(map(len, degrees)),
                "noises": sizes[sides[emitted]],
            }
            streams.append(shared | own)
            degrees.append(np.bincount(ends, graph.weight, own["noises"]) ** NOISE_POWER)
    apps, others, weights = zip(*graphs.by_kind.values(), strict=True)
    tables = alias_table(weights), alias_table(degrees)
    edges = Edges(np.concatenate(apps), np.concatenate(others), *tables, np.concatenate(flags))
    return edges, np.array([tuple(stream[name] for name in STREAM.names or ()) for stream in streams], STREAM)


def _flags(graph: Graph, apps: int, nodes: int) -> tuple[NDArray[np.uint32], tuple[int, int], int]:
    """A bit for each pair, set for edges, with the strides and the shift that find it.

    Where that would outgrow the edges, pairs share bits by a hash, and at most 1 in 32 passes for an edge wrongly.
    """
    bits = max(_FLAGS_AN_EDGE * len(graph.weight) - 1, _FEWEST_FLAGS - 1).bit_length()
    scatter, shift = (1, 0) if apps * nodes <= 2**bits else (_SCATTER, 64 - bits)
    strides = nodes * scatter % 2**64, scatter
    at = graph.app.astype(np.uint64) * np.uint64(strides[0])
    at += graph.node.astype(np.uint64) * np.uint64(strides[1])
    at >>= np.uint64(shift)
    words = np.zeros(min(apps * nodes, 2**bits) // 32 + 1, np.uint32)
    np.bitwise_or.at(words, at.view(np.int64) // 32, np.uint32(1) << at.astype(np.uint32) % 32)
    return words, strides, shift


@step
def is_edge(edges: Edges, stream: Any, given: int, emitted: int) -> int:
    """1 if the nodes are neighbours, and otherwise 0."""
    pair = np.uint64(given) * stream.given_stride + np.uint64(emitted) * stream.emitted_stride
    at = stream.first_flag + (pair >> stream.shift)
    return np.int32((edges.flags[at >> np.uint64(5)] >> (at & np.uint64(31))) & np.uint64(1))  # type: ignore[return-value]


def alias_table(distributions: Sequence[NDArray[np.float64]]) -> AliasTable:
    """Build one table from several lists of weights. Aliases count from the start of their own list."""
    ends = np.cumsum([len(weights) for weights in distributions])
    table = AliasTable(np.zeros(ends[-1], np.uint32), np.empty(ends[-1], np.int32))
    for weights, end in zip(distributions, ends, strict=True):
        own = slice(end - len(weights), end)
        table.alias[own] = np.arange(len(weights), dtype=np.int32)
        _pair_up(weights * (len(weights) / weights.sum()), table.keep[own], table.alias[own])
    return table


@kernel
def _pair_up(mass: NDArray[np.float64], keep: NDArray[np.uint32], alias: NDArray[np.int32]) -> None:
    """Top up each light slot from a heavy one. A slot that is left over stays its own alias."""
    heavy = 0
    for reached in range(len(mass)):
        light = reached
        # A heavy slot that turns light behind the sweep is settled at once, so no work list is needed.
        while light <= reached and mass[light] < 1 and alias[light] == light:
            while heavy < len(mass) and mass[heavy] < 1:
                heavy += 1
            if heavy == len(mass):
                return
            keep[light] = int(mass[light] * _SURE)
            alias[light] = heavy
            mass[heavy] -= 1 - mass[light]
            light = heavy


@step
def draw(table: AliasTable, first: int, size: int, counter: int) -> int:
    """A slot of the distribution that starts at `first`. The same counter gives the same slot."""
    # The wyrand generator: a draw needs none of the ones before it, so threads and slices carry no state.
    state = np.uint64(counter) * np.uint64(0xA0761D6478BD642F)
    bits = folded_product(state, state ^ np.uint64(0xE7037ED1A0B428DB))
    slot = ((bits >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)
    at = np.uint64(first) + slot
    # Arithmetic in place of a branch, which the processor would guess wrong half of the time.
    moved = -np.int64(np.uint32(bits) >= table.keep[at])
    return np.int64(slot) ^ ((np.int64(slot) ^ table.alias[at]) & moved)  # type: ignore[no-any-return]
