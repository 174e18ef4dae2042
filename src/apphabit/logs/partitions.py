"""Regrouping a stream of rows into parts of whole people, in bounded memory: a merge sort through scratch files."""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from apphabit.logs.cleaning import user_ranks

# A log of up to this many rows never touches the disk.
MEMORY_ROWS = 2_000_000
PARTITION_ROWS = 1_000_000
_RECORD_BATCH_ROWS = 16_384


def on_disk(rows: pl.DataFrame) -> pl.LazyFrame:
    """The rows in a private file with no name, which vanishes with the last query on it or with the process."""
    with tempfile.TemporaryFile() as file:
        return _store(rows, file)


def _store(rows: pl.DataFrame, file: IO[bytes]) -> pl.LazyFrame:
    rows.write_ipc(file, compression="lz4", record_batch_size=_RECORD_BATCH_ROWS)
    file.flush()
    file.seek(0)
    return pl.scan_ipc(file)


class Partitioner:
    """Takes rows in any order, and gives them back by person in order of id, each person's in order of arrival."""

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []
        self._held_rows = 0
        # Each run is sorted by person, and comes with the number of rows of each.
        self._runs: list[tuple[pl.LazyFrame, pl.DataFrame]] = []

    @property
    def spilled(self) -> bool:
        """Whether the rows were too many for memory."""
        return bool(self._runs)

    def add(self, rows: pl.DataFrame) -> None:
        """Take more rows."""
        self._held.append(rows)
        self._held_rows += rows.height
        if self._held_rows > (PARTITION_ROWS if self._runs else MEMORY_ROWS):
            self._spill()

    def _take(self) -> pl.DataFrame:
        rows = pl.concat(self._held, how="diagonal")
        self._held, self._held_rows = [], 0
        return rows

    def _spill(self) -> None:
        for rows in self._take().iter_slices(2 * PARTITION_ROWS):
            ranks = user_ranks(rows["user"])
            if not ranks.is_sorted():
                rows = rows[ranks.to_frame().select(pl.arg_sort_by("user", maintain_order=True)).to_series()]
            people = rows["user"].rle().struct.unnest().select(user="value", rows=pl.col("len").cast(pl.Int64))
            self._runs.append((on_disk(rows), people))

    def parts(self) -> Iterator[pl.DataFrame]:
        """The parts, one at a time."""
        if not self._runs:
            yield self._take().rechunk()
            return
        if self._held:
            self._spill()
        people = pl.concat(people for _, people in self._runs).group_by("user").sum().sort("user")
        lasts = people.group_by((pl.col("rows").cum_sum() - 1) // PARTITION_ROWS, maintain_order=True).last()["user"]
        bounds = []
        for _, counts in self._runs:
            starts = np.append(0, counts["rows"].cum_sum().to_numpy())
            bounds.append(np.append(0, starts[counts["user"].search_sorted(lasts, side="right").to_numpy()]))
        for part in range(len(lasts)):
            pieces = [
                run.slice(int(edges[part]), int(edges[part + 1] - edges[part]))
                for (run, _), edges in zip(self._runs, bounds, strict=True)
                if edges[part + 1] > edges[part]
            ]
            yield pl.concat([piece.collect() for piece in pieces], how="diagonal", rechunk=True)
