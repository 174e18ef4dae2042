"""Tables whose cells have types: frames in memory, and Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.tabular.files import File, temporary_folder
from apphabit.tabular.grids.base import BATCH_ROWS, Header
from apphabit.tabular.tally import LINE


class Frame:
    """A Polars frame. A row's line is its position, from 1."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    def headers(self) -> list[Header]:
        return [Header(self._frame.collect_schema().names())]

    def batches(self, header: Header, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        first = 1
        for batch in self._slices([pl.nth(at).alias(name) for name, at in columns.items()]):
            yield batch.with_columns(pl.int_range(first, first + batch.height).alias(LINE))
            first += batch.height

    def _slices(self, columns: list[pl.Expr]) -> Iterator[pl.DataFrame]:
        chosen = self._frame.select(columns)
        if isinstance(chosen, pl.DataFrame):
            return chosen.iter_slices(BATCH_ROWS)
        return iter(chosen.collect_batches(chunk_size=BATCH_ROWS))


def from_memory(table: Any) -> Frame:
    """A Polars, pandas or Arrow table."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return Frame(table)
    try:
        if type(table).__module__.startswith("pandas") and hasattr(table, "columns"):
            table = table.reset_index(drop=not any(table.index.names) or table.index.name in table.columns)
            return Frame(pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in table.items()]))
        if hasattr(table, "__arrow_c_stream__"):
            return Frame(pl.DataFrame(table))
    except pl.exceptions.PolarsError as error:
        raise ApphabitError(f"Cannot read the table ({str(error).splitlines()[0]}). Change that column.") from None
    raise ApphabitError(f"Cannot read a {type(table).__name__}. Give a path, or a Polars, pandas or Arrow table.")


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(column))
    # Arrow is not installed, the column mixes types, or its zone is an offset that Polars has no name for.
    except (ImportError, TypeError, ValueError, pl.exceptions.ComputeError):
        return pl.Series([None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)])


class Parquet(Frame):
    """A Parquet file."""

    def __init__(self, file: File) -> None:
        self._file = file
        path = file.path if file.is_plain else file.unpack(temporary_folder(self) / "unpacked")
        super().__init__(pl.scan_parquet(path, glob=False, hive_partitioning=False))

    def headers(self) -> list[Header]:
        with refusing_damage(self._file, pl.exceptions.PolarsError):
            return super().headers()

    def _slices(self, columns: list[pl.Expr]) -> Iterator[pl.DataFrame]:
        # Slices, since a stream would read far ahead of its consumer.
        query = self._frame.lazy()
        for start in range(0, self._collected(query.select(pl.len())).item(), 2 * BATCH_ROWS):
            yield from self._collected(query.slice(start, 2 * BATCH_ROWS).select(columns)).iter_slices(BATCH_ROWS)

    def _collected(self, query: pl.LazyFrame) -> pl.DataFrame:
        with refusing_damage(self._file, pl.exceptions.PolarsError, OSError):
            return query.collect()


@contextmanager
def refusing_damage(file: File, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's errors about a file into one message."""
    try:
        yield
    except errors as error:
        cause = str(error).partition("\n")[0]
        raise ApphabitError(f"{file} is cut off or damaged ({cause}). Copy or export it again.") from None
