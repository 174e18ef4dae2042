"""Counting the edges of the graphs: the only pass that the embedding makes over a log."""

from typing import NamedTuple

import polars as pl

from apphabit.embedding.settings import EmbeddingSettings
from apphabit.logs.table import INSTANT, Log


class EdgeCounts(NamedTuple):
    """Tables of `app, node, count`, with a row for each pair that occurs, in any order."""

    time: pl.DataFrame
    """The node is the number of a slot of the local day. Every launch is counted here."""
    place: pl.DataFrame
    app: pl.DataFrame
    """The node is the app that came next."""


def time_slot(slot_minutes: int) -> pl.Expr:
    """The slot of the local day in which a launch falls."""
    clock = pl.col("time").dt
    return (clock.hour().cast(pl.Int16) * 60 + clock.minute()) // slot_minutes


def count_edges(log: Log, settings: EmbeddingSettings) -> EdgeCounts:
    """Count one partition at a time, so that memory follows the graphs and not the log."""
    # Four-byte codes in place of text make the tallies several times smaller and quicker to merge.
    apps, places = (pl.Categorical(pl.Categories.random()) for _ in range(2))
    app = pl.col("app").cast(apps)
    nodes = {"time": time_slot(settings.slot_minutes)}
    columns = ["app", "time"]
    if "place" in settings.graphs:
        nodes["place"] = pl.col("place").cast(places)
        columns += ["place"]
    if "app" in settings.graphs:
        soon = INSTANT.shift(-1) - INSTANT <= pl.duration(seconds=round(settings.window_minutes * 60))
        nodes["app"] = pl.when(soon & (pl.col("user").shift(-1) == pl.col("user"))).then(app.shift(-1))
        columns += ["user", "utc_offset"]
    tallies = {kind: _Tally() for kind in EdgeCounts._fields}
    for part in log.parts(*columns):
        coded = part.with_columns(app)
        for kind, node in nodes.items():
            pairs = coded.select("app", node=node).drop_nulls()
            tallies[kind].add(pairs.group_by("app", "node").agg(count=pl.len().cast(pl.Int64)))
    return EdgeCounts(**{kind: tally.total() for kind, tally in tallies.items()})


class _Tally:
    """Sums count tables. It merges only when their rows have doubled, which keeps the work linear."""

    def __init__(self) -> None:
        self._tables: list[pl.DataFrame] = []

    def add(self, counts: pl.DataFrame) -> None:
        self._tables.append(counts)
        if sum(table.height for table in self._tables) > 2 * self._tables[0].height:
            self._tables = [self.total()]

    def total(self) -> pl.DataFrame:
        if not self._tables:
            return pl.DataFrame(schema={"app": pl.String, "node": pl.String, "count": pl.Int64})
        if len(self._tables) == 1:
            return self._tables[0]
        return pl.concat(self._tables).group_by("app", "node").agg(pl.col("count").sum())
