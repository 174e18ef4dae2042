"""Counts of terms, and their TF-IDF, as sparse matrices."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from apphabit.classification.learners.maxent import Floats


class Terms(NamedTuple):
    """The terms of `size` documents. `table` has a `row`, `term` and `count` for each, in order of row."""

    table: pl.DataFrame
    size: int

    @classmethod
    def counted(cls, occurrences: pl.DataFrame, size: int) -> "Terms":
        """From a `row` and `term` for each occurrence."""
        counts = occurrences.drop_nulls("term").group_by("row", "term", maintain_order=True).len("count")
        return cls(counts.sort("row", maintain_order=True), size)

    @classmethod
    def listed(cls, lists: pl.Series) -> "Terms":
        """From a list of terms for each document."""
        return cls.counted(lists.to_frame("term").with_row_index("row").explode("term"), len(lists))

    @classmethod
    def from_column(cls, column: pl.Series) -> "Terms":
        """From a list of `term` and `count` for each document."""
        cells = column.to_frame("cell").with_row_index("row").explode("cell")
        return cls(cells.unnest("cell").drop_nulls("term"), len(column))

    def to_column(self) -> pl.Series:
        """The reverse of `from_column`, so that the terms can lie in a table of the documents."""
        return grouped(self.table.select(pl.struct("term", "count")).to_series(), self.table["row"], self.size)


def grouped(values: pl.Series, rows: pl.Series, size: int) -> pl.Series:
    """For each of `size` rows, the list of the values that belong to it."""
    lists = pl.DataFrame({"row": rows.cast(pl.Int64), "values": values}).group_by("row").agg("values")
    every = pl.select(row=pl.int_range(size)).join(lists, on="row", how="left", maintain_order="left")
    return every["values"].fill_null([])


@dataclass(frozen=True)
class TfIdf:
    """A vocabulary, with each term's inverse document frequency."""

    table: pl.DataFrame
    unseen_idf: float

    @classmethod
    def fit(cls, terms: Terms, large: float = np.inf) -> "TfIdf":
        """Learn the terms. If there are more than `large`, leave out those that only one document holds."""
        held = terms.table.group_by("term", maintain_order=True).len()
        held = held.filter(pl.col("len") > 1) if held.height > large else held
        idf = ((terms.size + 1) / (pl.col("len") + 1)).log() + 1
        vocabulary = held.select("term", idf=idf.cast(pl.Float32)).with_row_index("column")
        return cls(vocabulary, float(np.log((terms.size + 1) / 2) + 1))

    def __len__(self) -> int:
        return self.table.height

    def counts(self, terms: Terms) -> sparse.csr_array:
        """How often each document holds each known term."""
        found = self._looked_up(terms)
        return self._matrix(found, found["count"].to_numpy(), terms.size)

    def rows(self, terms: Terms, length: float | Floats = 1.0) -> sparse.csr_array:
        """Square roots of counts, times IDF, in rows of this `length`.

        Unknown terms count towards the length, so a new document is scaled as it would be in training.
        """
        found = self._looked_up(terms)
        weights = np.sqrt(found["count"].to_numpy()) * found["idf"].fill_null(self.unseen_idf).to_numpy()
        rows = found["row"].to_numpy()
        scales = length / np.sqrt(np.bincount(rows, weights**2, terms.size)).clip(1e-9)
        return self._matrix(found, weights * scales[rows], terms.size)

    def _looked_up(self, terms: Terms) -> pl.DataFrame:
        return terms.table.join(self.table, on="term", how="left", maintain_order="left")

    def _matrix(self, found: pl.DataFrame, values: NDArray[np.number], size: int) -> sparse.csr_array:
        known = found["column"].is_not_null().to_numpy()
        starts = np.searchsorted(found["row"].to_numpy()[known], np.arange(size + 1)).astype(np.int32)
        columns = found["column"].drop_nulls().to_numpy().astype(np.int32)
        return sparse.csr_array((values[known].astype(np.float32), columns, starts), shape=(size, len(self)))


def cosines(rows: sparse.csr_array, others: sparse.csr_array) -> Floats:
    """Row × other. An empty row is like nothing."""
    found: Floats = (rows @ others.T).toarray() / np.outer(_lengths(rows), _lengths(others))
    return found


def _lengths(matrix: sparse.csr_array) -> Floats:
    lengths: Floats = np.sqrt(matrix.power(2) @ np.ones(matrix.shape[1], np.float32))
    return np.where(lengths > 0, lengths, 1)
