"""Measuring use on Spark. Each executor runs the code that runs on one machine."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl
from pyspark.sql import DataFrame

from apphabit.api.measure import Measuring, rounded
from apphabit.errors import ApphabitError
from apphabit.logs.log import summed
from apphabit.spark import blobs
from apphabit.spark.blobs import Batches
from apphabit.spark.frames import Frames, check_output, is_url, task_number
from apphabit.spark.log import SparkLog
from apphabit.spark.reading import read
from apphabit.storage import AnyPath
from apphabit.usage.pooling import pool, sum_keys, sums_of
from apphabit.usage.record import record_path
from apphabit.usage.request import PeopleCounts


def measure(log: Any, by: str | Sequence[str] | None = None, **options: Any) -> DataFrame:
    """As `apphabit.measure`, as a DataFrame. `log` is a `SparkLog`, or anything that `spark.read` takes."""
    return _frames(_start(log, by=by, **options), written=False).to_spark()


def write_measures(log: Any, output: AnyPath, **options: Any) -> Measuring:
    """Write the table of `measure` as one file or as a folder of Parquet files, and the methods record beside it."""
    check_output(output)
    job = _start(log, **options)
    _frames(job, written=True).write(output)
    if is_url(output):
        # Only Spark can write there, and it writes folders. Readers of the table pass over a name such as this.
        job.record_file = f"{str(output).rstrip('/')}/_methods"
        session = _spread(job).held.sparkSession
        with blobs.explained():
            session.createDataFrame([(json.dumps(job.record(), indent=2),)]).coalesce(1).write.text(job.record_file)
    else:
        job.write_record(record_path(output))
    return job


def _start(log: Any, **options: Any) -> Measuring:
    return Measuring.of(log, reader=read, **options)


def _spread(job: Measuring) -> SparkLog:
    if not isinstance(job.log, SparkLog):
        raise ApphabitError("This log is on one machine. Measure it with apphabit.measure.")
    return job.log


def _sent_out(tables: Iterable[pl.DataFrame], schema: pl.Schema, log: SparkLog) -> Frames:
    """Tables of the driver, on the executors."""
    packed = [blobs.packed(0, position, table) for position, table in enumerate(tables)]
    return Frames.of_blobs(log.held.sparkSession.createDataFrame(packed, log.held.schema), schema)


def _frames(job: Measuring, written: bool) -> Frames:
    log, request, named = _spread(job), job.request, job.finisher()

    def finish(table: pl.DataFrame) -> pl.DataFrame:
        return named(rounded(table) if written else table)

    def sums_in(launches: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
        return summed((sums_of(request, each) for each in request.activities(launches, events)), sum_keys(request))

    def accounts_of(launches: pl.DataFrame, events: pl.DataFrame) -> list[PeopleCounts]:
        return list(map(request.account, request.activities(launches, events)))

    absent = job.take_stock(list(chain.from_iterable(log.map_with_events(accounts_of, *request.columns))))
    if request.pooled:
        # The sums no longer grow with the number of people, so the driver lays them out.
        sums = [log.total_with_events(sums_in, sum_keys(request), *request.columns), sums_of(request, absent)]
        parts = map(finish, pool(request, summed(sums, sum_keys(request))))
        first = next(parts)
        return _sent_out(chain([first], parts), first.schema, log)
    pairs, empty_rows = log.pairs(*request.columns), finish(request.table(absent))

    def tables(batches: Batches) -> Iterator[pl.DataFrame]:
        for pair in pairs(batches):
            yield from (finish(request.table(activity)) for activity in request.activities(*pair))
        if task_number() == 0 and empty_rows.height:
            yield empty_rows

    return Frames(log.held, tables, empty_rows.schema)
