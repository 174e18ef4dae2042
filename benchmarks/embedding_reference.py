"""Algorithm 1 written plainly, and the measures by which the kernel is compared with it. The tests use it too."""

import numba
import numpy as np
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from apphabit.embedding.graphs import Graph, Graphs
from apphabit.embedding.settings import KINDS
from apphabit.embedding.space import Space


def directions(graphs):
    """For both directions of each graph: the given kind, the emitted kind and a dense matrix of weights."""
    for kind, graph in graphs.by_kind.items():
        weights = np.zeros((len(graphs.names["app"]), len(graphs.names[kind])))
        weights[graph.app, graph.node] = graph.weight
        yield "app", kind, weights
        yield kind, "app", weights.T


@numba.njit
def _descend(given, emitted, sources, targets, weights, rate):
    for n in range(len(sources)):
        source, change = given[sources[n]], np.zeros(given.shape[1])
        for column in range(targets.shape[1]):
            target = emitted[targets[n, column]]
            error = (column == 0) - 1 / (1 + np.exp(-np.sum(source * target)))
            pull = rate * (1 - n / len(sources)) * weights[n, column] * error
            for i in range(len(source)):
                change[i] += pull * target[i]
                target[i] += pull * source[i]
        source += change


def train_plainly(graphs, settings):
    """One sample at a time, in double precision, with an exact sigmoid and NumPy's own random numbers."""
    random = np.random.default_rng(settings.seed)
    sizes = [len(graphs.names[kind]) for kind in KINDS]
    first = dict(zip(KINDS, np.cumsum([0, *sizes]), strict=False))
    each, drawn = settings.samples // (2 * len(graphs.by_kind)), []
    for source, target, matrix in directions(graphs):
        rows, columns = np.unravel_index(random.choice(matrix.size, each, p=matrix.ravel()), matrix.shape)
        degrees = matrix.sum(axis=0) ** 0.75
        noise = random.choice(len(degrees), (each, settings.negatives), p=degrees / degrees.sum())
        weights = np.c_[np.ones(each), np.where(matrix[rows[:, None], noise] > 0, settings.neighbour_noise, 1)]
        drawn.append((first[source] + rows, first[target] + np.c_[columns, noise], weights))
    in_turn = [np.stack(part, axis=1).reshape(-1, *part[0].shape[1:]) for part in zip(*drawn, strict=True)]
    given, emitted = (random.random((2, sum(sizes), settings.dim)) - 0.5) / settings.dim
    _descend(given, emitted, *in_turn, settings.rate)
    apps = sizes[0]
    halves = [np.r_[given[:apps], emitted[apps:]], np.r_[emitted[:apps], given[apps:]]]
    return Space(graphs.names, np.array(halves, np.float32), settings.slot_minutes)


def products(space, source, target):
    return space.vectors(source, "given") @ space.vectors(target, "emitted").T


def loss(space, graphs):
    """Eq. 4: the sum of Eq. 3 over the graphs, with Eq. 1 computed in full."""
    total = 0.0
    for source, target, weights in directions(graphs):
        rows, columns = np.nonzero(weights)
        observed = np.log(weights[rows, columns] / weights.sum(axis=1)[rows])
        modelled = log_softmax(products(space, source, target), axis=1)[rows, columns]
        total += weights[rows, columns] @ (observed - modelled)
    return total


def hold_out(graphs, share=0.1):
    """The graphs without a random share of their edges."""
    random, kept = np.random.default_rng(0), {}
    for kind, graph in graphs.by_kind.items():
        keep = random.random(len(graph.weight)) >= share
        kept[kind] = Graph(graph.app[keep], graph.node[keep], graph.weight[keep] / graph.weight[keep].sum())
    return Graphs(graphs.names, kept)


def held_out_auc(space, whole, kept):
    """The chance that a held-out edge scores above a pair that is no edge, averaged over the directions.

    Such pairs count by their nodes' numbers of edges, so that knowing which nodes are popular earns nothing.
    """
    chances = []
    for (source, target, before), (_, _, after) in zip(directions(whole), directions(kept), strict=True):
        scores = products(space, source, target)
        known, held = after > 0, (before > 0) & (after == 0)
        weights = np.where(held, 1, np.outer(known.sum(axis=1), known.sum(axis=0)))
        chances.append(roc_auc_score(held[~known], scores[~known], sample_weight=weights[~known]))
    return float(np.mean(chances))
