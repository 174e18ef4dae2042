"""Regrouping a stream of rows into parts of whole people, in bounded memory: a merge sort through scratch files."""

import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.logs.cleaning import by_person

# A log of up to this many rows never touches the disk.
MEMORY_ROWS = 1_500_000
PARTITION_ROWS = 1_000_000
_MARKS_A_PARTITION = 1000
_RECORD_BATCH_ROWS = 16_384
_OPEN_FILES = 10_240


def on_disk(rows: pl.DataFrame) -> pl.LazyFrame:
    """The rows in a private file with no name, which vanishes with the last query on it or with the process."""
    try:
        with tempfile.TemporaryFile() as file:
            rows.write_ipc(file, compression="lz4", record_batch_size=_RECORD_BATCH_ROWS)
            file.flush()
            file.seek(0)
            return pl.scan_ipc(file)
    except OSError as error:
        raise ApphabitError(
            f"Cannot keep a large log in {tempfile.gettempdir()} ({error}). Set TMPDIR to a folder with more room."
        ) from None


def _allow_open_files() -> None:
    """Each scratch file stays open, and the usual limit of 256 or 1,024 would cap the size of a log."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))


class _Run(NamedTuple):
    """Rows sorted by person. `marks` holds the person of every `stride`-th row."""

    rows: pl.LazyFrame
    marks: pl.Series
    stride: int

    def people(self, first: str, before: str | None) -> pl.DataFrame:
        start = max(self.marks.search_sorted(first, side="left") - 1, 0)
        end = len(self.marks) if before is None else self.marks.search_sorted(before, side="left")
        rows = self.rows.slice(start * self.stride, (end - start) * self.stride).collect()
        last = rows.height if before is None else int((rows["user"] < before).sum())
        return rows[int((rows["user"] < first).sum()) : last]


def _make_run(batches: list[pl.DataFrame]) -> _Run:
    rows = pl.concat(batches, how="diagonal", rechunk=True)
    batches.clear()
    rows, stride = by_person(rows), max(PARTITION_ROWS // _MARKS_A_PARTITION, 1)
    # A copy, since a selection would keep the text of all rows in memory.
    return _Run(on_disk(rows), pl.Series(rows["user"].gather_every(stride).to_list()), stride)


def _merge(runs: list[_Run], first: str, before: str | None) -> pl.DataFrame:
    return pl.concat([run.people(first, before) for run in runs], how="diagonal", rechunk=True)


class Partitioner:
    """Takes rows in any order, and gives them back by person in order of id, each person's in order of arrival.

    One thread works on the scratch files, at most one part ahead of the caller.
    """

    def __init__(self, worker: ThreadPoolExecutor) -> None:
        self._worker = worker
        self._held: list[pl.DataFrame] = []
        self._held_rows = 0
        self._runs: list[Future[_Run]] = []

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

    def _spill(self) -> None:
        if self._runs:
            self._runs[-1].result()
        else:
            _allow_open_files()
        self._runs.append(self._worker.submit(_make_run, self._held))
        self._held, self._held_rows = [], 0

    def parts(self) -> Iterator[pl.DataFrame]:
        """The parts, one at a time."""
        if not self._runs:
            self._held = [pl.concat(self._held, how="diagonal", rechunk=True)]
            yield self._held.pop()
            return
        if self._held_rows:
            self._spill()
        runs = [run.result() for run in self._runs]
        marks = pl.concat(run.marks for run in runs).sort()
        firsts = marks.gather_every(PARTITION_ROWS // runs[0].stride).unique(maintain_order=True).to_list()
        ahead = None
        for first, before in pairwise([*firsts, None]):
            ready, ahead = ahead, self._worker.submit(_merge, runs, first, before)
            if ready:
                yield ready.result()
        if ahead:
            yield ahead.result()
