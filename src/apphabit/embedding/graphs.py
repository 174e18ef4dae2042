"""The bipartite graphs of section 3.2.1, built from edge counts."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from apphabit.embedding.edges import EdgeCounts
from apphabit.embedding.settings import KINDS, EmbeddingSettings, Kind
from apphabit.errors import ApphabitError
from apphabit.progress import note

_WHY_LEFT_OUT = {
    "app": "no launch closely follows another",
    "place": "the log has no places",
    "category": "no app of the log has a type",
}


class Graph(NamedTuple):
    """Weighted edges from apps to nodes of one kind, in order of app and then node. Weights sum to 1."""

    app: NDArray[np.int32]
    node: NDArray[np.int32]
    weight: NDArray[np.float64]


class Graphs(NamedTuple):
    """The graphs that have edges, and the sorted names to which their numbers refer."""

    names: dict[Kind, pl.Series]
    by_kind: dict[Kind, Graph]


def build_graphs(counts: EdgeCounts, types: pl.DataFrame | None, settings: EmbeddingSettings) -> Graphs:
    """Build the graphs that `settings` asks for. `types` has a row of `app, category` for each type of an app."""
    uses = counts.time.group_by("app").agg(pl.col("count").sum()).cast({"app": pl.String})
    tables = counts._asdict() | {"category": _tf_idf(uses, types)}
    names = {kind: uses["app"].sort() if kind == "app" else pl.Series(kind, dtype=pl.String) for kind in KINDS}
    graphs = {}
    for kind in KINDS:
        if kind not in settings.graphs or uses.is_empty():
            continue
        table = tables[kind]
        if table.is_empty():
            note(f"The App–{kind} graph is left out: {_WHY_LEFT_OUT[kind]}.")
            continue
        if kind == "time":
            table = table.with_columns(node=_clock(pl.col("node").cast(pl.Int32) * settings.slot_minutes))
        if kind != "app":
            names[kind] = table["node"].unique().cast(pl.String).sort().alias(kind)
        graphs[kind] = _graph(table, names["app"], names[kind])
    if not graphs and not uses.is_empty():
        raise ApphabitError("None of the chosen graphs has an edge in this log. Include the time graph.")
    return Graphs(names, graphs)


def _tf_idf(uses: pl.DataFrame, types: pl.DataFrame | None) -> pl.DataFrame:
    """App–type weights: types are the documents, and each use of an app is a word."""
    if types is None:
        return pl.DataFrame()
    edges = types.select("app", node="category").cast(pl.String).drop_nulls().unique().join(uses, on="app")
    all_types = max(edges["node"].n_unique(), 1)
    tf = pl.col("count") / pl.col("count").sum().over("node")
    # An app that has every type would weigh nothing. The floor lies below every other app's IDF.
    idf = (all_types / pl.len().over("app")).log().clip(math.log1p(1 / all_types))
    return edges.with_columns(count=tf * idf)


def _clock(minutes: pl.Expr) -> pl.Expr:
    return pl.time(minutes // 60, minutes % 60).dt.to_string("%H:%M")


def _graph(table: pl.DataFrame, apps: pl.Series, nodes: pl.Series) -> Graph:
    numbered = table.select(
        pl.col("app").cast(pl.Enum(apps)).to_physical().cast(pl.Int32),
        pl.col("node").cast(pl.Enum(nodes)).to_physical().cast(pl.Int32),
        "count",
    )
    app, node = numbered["app"].to_numpy(), numbered["node"].to_numpy()
    order = np.argsort(app.astype(np.int64) * len(nodes) + node)
    weight = numbered["count"].to_numpy()[order].astype(np.float64)
    weight /= weight.sum()
    return Graph(app[order], node[order], weight)
