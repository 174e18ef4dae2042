"""Work on executors. Spark holds and moves compressed Arrow tables, and never has to look at their rows."""

import io
import pickle
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql.functions import col, lit

from apphabit.errors import ApphabitError
from apphabit.prediction.partitioned import part_of

Batches = Iterator[pa.RecordBatch]

# The key of a blob that holds a pickled result for the driver. Any other blob holds a table.
RESULT = -1
_SCHEMA = "key long, position long, data binary"
_MISTAKE = re.compile(r"^apphabit\.errors\.ApphabitError: (.*)", re.MULTILINE)


class Blob(NamedTuple):
    """A row of a DataFrame of blobs."""

    key: int
    position: int
    data: bytes

    def table(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """The table that `packed` was given."""
        return pl.read_ipc(self.data, columns=None if columns is None else list(columns))


def packed(key: int, position: int, table: pl.DataFrame) -> Blob:
    """A table as a blob."""
    data = io.BytesIO()
    # Plain strings, since views would take along the text of the table that this one was cut from.
    table.write_ipc(data, compression="lz4", compat_level=pl.CompatLevel.oldest())
    return Blob(key, position, data.getvalue())


def result(position: int, value: object) -> Blob:
    """Something for `results` to return."""
    return Blob(RESULT, position, pickle.dumps(value))


def blobs_in(batches: Batches) -> Iterator[Blob]:
    """The rows of a DataFrame of blobs, within a task."""
    for batch in batches:
        for key, position, data in zip(*batch.columns, strict=True):
            yield Blob(key.as_py(), position.as_py(), data.as_py())


def in_tasks(source: DataFrame, work: Callable[[Batches], Iterable[pa.RecordBatch]], schema: Any) -> DataFrame:
    """Run `work` on each partition. A user's mistake comes back in a form that `explained` knows."""

    def task(batches: Batches) -> Batches:
        try:
            yield from work(batches)
        except ApphabitError as error:
            raise ApphabitError(str(error)) from None

    return source.mapInArrow(task, schema)


def make(source: DataFrame, work: Callable[[Batches], Iterable[Blob]]) -> DataFrame:
    """The blobs that `work` makes of each partition."""

    def rows(batches: Batches) -> Batches:
        for blob in work(batches):
            yield pa.record_batch({name: [value] for name, value in blob._asdict().items()})

    return in_tasks(source, rows, _SCHEMA)


@contextmanager
def explained() -> Iterator[None]:
    """Raise a mistake that an executor found as it would be raised on one machine."""
    try:
        yield
    except ApphabitError:
        raise
    except Exception as error:  # PySpark and Py4J wrap it in several unrelated types
        if found := _MISTAKE.search(str(error)):
            raise ApphabitError(found[1]) from None
        raise


def results(blobs: DataFrame) -> list[Any]:
    """Run the job, and fetch its results in order of position."""
    with explained():
        found = blobs_in(iter(blobs.where(col("key") == RESULT).toArrow().to_batches()))
    return [pickle.loads(blob.data) for blob in sorted(found, key=lambda blob: blob.position)]


def kept(blobs: DataFrame) -> tuple[DataFrame, list[Any]]:
    """Run the job and keep its blobs on the executors' disks. Returns them, and the results among them."""
    # Spark answers an equal plan from what it has kept, and cannot know that a file which tasks open has changed.
    blobs = blobs.where(lit(secrets.token_hex()).isNotNull()).persist(StorageLevel.DISK_ONLY)
    try:
        return blobs, results(blobs)
    except BaseException:
        blobs.unpersist()
        raise


def tables_in(batches: Batches) -> Iterator[Blob]:
    """The blobs that hold tables."""
    return (blob for blob in blobs_in(batches) if blob.key != RESULT)


def by_person(users: pl.Series, parts: int) -> pl.Series:
    """Each row's part, which is also where a model folder keeps its person."""
    distinct = users.unique()
    return users.replace_strict(distinct, [part_of(user, parts) for user in distinct], return_dtype=pl.Int64)


def scattered(table: pl.DataFrame, keys: pl.Series, position: int) -> Iterator[Blob]:
    """A blob of each key's rows."""
    groups = table.with_columns(keys.alias("#key")).partition_by("#key", as_dict=True, include_key=False)
    return (packed(key, position, rows) for (key,), rows in groups.items())


def shuffled(blobs: DataFrame, keys: int) -> DataFrame:
    """A partition for each key, with its blobs in order of position."""
    return blobs.repartitionById(keys, col("key").cast("int")).sortWithinPartitions("key", "position")


def groups_in(batches: Batches) -> Iterator[tuple[int, Iterator[pl.DataFrame]]]:
    """Each key's tables, within a task."""
    for key, blobs in groupby(tables_in(batches), lambda blob: blob.key):
        yield key, (blob.table() for blob in blobs)
