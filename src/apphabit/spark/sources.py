"""Sharing out the input among tasks: DataFrames, URLs that Spark reads, and files that our own readers read."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import polars as pl
from pyspark.sql import DataFrame

from apphabit.errors import ApphabitError
from apphabit.logs.files import File
from apphabit.logs.grids import Source, typed
from apphabit.logs.grids.base import Grid
from apphabit.logs.reading import find_inputs
from apphabit.spark.blobs import Batches
from apphabit.spark.frames import chunks_in, is_url, task_number
from apphabit.spark.sessions import FAILURES, active, cause_of

_SLICE_ROWS = 1_000_000
_TASK_BYTES = 64_000_000
_CHUNKS_A_TASK = 1 << 20


class Piece(NamedTuple):
    """Input number `input`, or some rows of it. Pieces are in order of `key`."""

    key: int
    input: int
    source: Source


class Inputs(NamedTuple):
    """`open` yields the pieces of each partition of `tasks`. `files` is empty for a DataFrame."""

    tasks: DataFrame
    open: Callable[[Batches], Iterator[Piece]]
    files: list[File]


class _Slice(Source):
    """Some rows of a Parquet file."""

    def __init__(self, file: File, start: int, rows: int) -> None:
        super().__init__(file)
        self._path, self._first, self._rows = file.path, start, rows

    @cached_property
    def grid(self) -> Grid:
        rows = pl.scan_parquet(self._path, glob=False, hive_partitioning=False)
        return typed.Frame(rows.slice(self._first, self._rows))


def inputs_of(source: Any, encoding: str | None) -> Inputs:
    """The inputs behind a DataFrame, or behind paths, folders, globs or URLs."""
    if isinstance(source, DataFrame):
        return Inputs(source, _chunks, [])
    paths = list(source) if isinstance(source, list | tuple) else [source]
    if strange := [path for path in paths if not isinstance(path, str | os.PathLike)]:
        raise ApphabitError(f"Spark cannot read a {type(strange[0]).__name__}. Give one Spark DataFrame, or paths.")
    if any(map(is_url, paths)):
        return Inputs(_read_by_spark(list(map(str, paths)), encoding), _chunks, [])
    # An executor has another working directory.
    files = [replace(file, path=file.path.absolute()) for file in find_inputs(paths)]
    plan = [(number, start) for number, file in enumerate(files) for start in _starts(file)]

    def pieces(batches: Batches) -> Iterator[Piece]:
        for key in (key for batch in batches for key in batch["id"].to_pylist()):
            number, start = plan[key]
            yield Piece(
                key,
                number,
                Source(files[number], encoding) if start is None else _Slice(files[number], start, _SLICE_ROWS),
            )

    spark, size = active(), sum(path.stat().st_size for path in {file.path for file in files})
    tasks = min(len(plan), max(spark.sparkContext.defaultParallelism, size // _TASK_BYTES))
    return Inputs(spark.range(0, len(plan), 1, tasks), pieces, files)


def _chunks(batches: Batches) -> Iterator[Piece]:
    for key, chunk in enumerate(chunks_in(batches), task_number() * _CHUNKS_A_TASK):
        yield Piece(key, 0, Source(chunk))


def _starts(file: File) -> list[int | None]:
    """The first rows of the slices of a long Parquet file. Any other file is one piece."""
    if file.member or file.path.stat().st_size < _SLICE_ROWS // 100:
        return [None]
    try:
        rows = pl.scan_parquet(file.path, glob=False).select(pl.len()).collect().item()
    except pl.exceptions.PolarsError:
        return [None]
    return list(range(0, rows, _SLICE_ROWS)) if rows > _SLICE_ROWS else [None]


def _read_by_spark(urls: list[str], encoding: str | None) -> DataFrame:
    reader, suffixes = active().read, {suffix for url in urls for suffix in PurePosixPath(url.lower()).suffixes}
    try:
        if not suffixes & {".csv", ".tsv"}:
            return reader.parquet(*urls)
        # Every cell stays text for our own parsers. A header that differs between files stops the job.
        separator = "\t" if ".tsv" in suffixes else ","
        return reader.csv(urls, header=True, sep=separator, encoding=encoding, escape='"', enforceSchema=False)
    except FAILURES as error:
        raise ApphabitError(
            f"Spark cannot read {urls[0]} ({cause_of(error)}). Give Parquet files, or a name ending in .csv or .tsv."
        ) from None
