"""Tables, as the records that kernels read."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from apphabit.logs.log import timeline
from apphabit.prediction.engine.history import ENTRY
from apphabit.prediction.engine.ranking import QUERY
from apphabit.prediction.engine.units import NO_OFFSET, NO_PLACE, NOBODY, Records
from apphabit.prediction.engine.vocabulary import Vocabulary, place_key

COLUMNS = ("user", "time", "utc_offset", "place", "app", "duration")
# Rows for one thread at a time: few enough that Ctrl-C is prompt, enough that handing them over is free.
_CHUNK_ROWS = 10_000
# Less work is cut finer, so that each thread gets several pieces, but no finer than this.
_PIECES_A_THREAD, _FEWEST_ROWS = 4, 500

Result = TypeVar("Result")


class Span(NamedTuple):
    """The rows of one person."""

    user: str
    rows: slice


def _coded(column: pl.Series, code: Callable[[str], int], default: int) -> pl.Series:
    distinct = column.drop_nulls().unique(maintain_order=True)
    codes = pl.Series([code(each) for each in distinct], dtype=pl.Int64)
    return column.replace_strict(distinct, codes, default=default, return_dtype=pl.Int64)


def _fill_moments(records: Records, frame: pl.DataFrame) -> Records:
    seconds, microseconds = np.divmod(frame["time"].dt.epoch("us").to_numpy(), 1_000_000)
    records["local"] = seconds + microseconds / 1e6
    records["offset"] = frame["utc_offset"].fill_null(NO_OFFSET).to_numpy()
    if "place" in frame:
        records["place"] = _coded(frame["place"], place_key, NO_PLACE).to_numpy()
    return records


def launches_of(frame: pl.DataFrame, vocabulary: Vocabulary) -> Records:
    """A table's launches as entries, row for row. New apps join the vocabulary."""
    entries = _fill_moments(np.zeros(len(frame), ENTRY), frame)
    entries["app"] = _coded(frame["app"], vocabulary.code, 0).to_numpy()
    entries["duration"] = frame["duration"].fill_null(np.inf).clip(0).to_numpy() if "duration" in frame else np.inf
    return entries


def _events_of(frame: pl.DataFrame, vocabulary: Vocabulary) -> Records:
    """An app that nobody has launched stays out of the vocabulary: a state has no slot for it."""
    entries = _fill_moments(np.zeros(len(frame), ENTRY), frame)
    entries["event"] = _coded(frame["event"], vocabulary.event, 0).to_numpy()
    entries["app"] = _coded(frame["app"], lambda app: vocabulary.codes.get(app, NOBODY), NOBODY).to_numpy()
    return entries


def entries_of(
    launches: pl.DataFrame, events: pl.DataFrame | None, vocabulary: Vocabulary
) -> tuple[Records, list[Span]]:
    """Whole people's launches and events in the order in which they happened, and where each person's lie.

    The launches keep their order. People who have only events come last.
    """
    entries, spans = launches_of(launches, vocabulary), spans_of(launches)
    if events is None or events.is_empty():
        return entries, spans
    users = pl.Enum(list(dict.fromkeys(span.user for span in (*spans, *spans_of(events)))))
    rows = pl.int_range(pl.len(), dtype=pl.UInt32).alias("row")
    order = timeline(
        launches.select(pl.col("user").cast(users), "time", "utc_offset", rows),
        events.select(pl.col("user").cast(users), "time", "utc_offset", "launches_before", rows + len(launches)),
    )
    return np.concatenate([entries, _events_of(events, vocabulary)]).take(order["row"].to_numpy()), spans_of(order)


def queries_of(frame: pl.DataFrame) -> Records:
    """A table's queries, whose answers are unknown."""
    queries = _fill_moments(np.zeros(len(frame), QUERY), frame)
    queries["app"] = NOBODY
    return queries


def queries_at(entries: Records, indices: Records) -> Records:
    """Queries at the times and places of some entries, each just before it happens, with its app as the answer."""
    queries, chosen = np.zeros(len(indices), QUERY), entries.take(indices)
    for name in ("local", "offset", "place", "app"):
        queries[name] = chosen[name]
    queries["after"] = indices
    return queries


def spans_of(frame: pl.DataFrame) -> list[Span]:
    """Where each person's rows lie, in a table that holds them together."""
    runs = frame["user"].rle().struct.unnest()
    ends = runs["len"].cum_sum().to_list()
    return [Span(user, slice(a, b)) for user, a, b in zip(runs["value"], [0, *ends], ends, strict=False)]


def chunk_rows(rows: int, threads: int) -> int:
    """How many of so many rows to hand to a thread at a time."""
    return min(max(rows // (threads * _PIECES_A_THREAD), _FEWEST_ROWS), _CHUNK_ROWS)


def slices_of(rows: slice, size: int = _CHUNK_ROWS) -> list[slice]:
    """Some rows in pieces for one call of a kernel, which Ctrl-C cannot stop."""
    return [slice(start, min(start + size, rows.stop)) for start in range(rows.start, rows.stop, size)]


def ids_of(codes: Records, vocabulary: Vocabulary) -> pl.Series:
    """The ids of some app codes, flat, with null for NOBODY."""
    return pl.Series("app", [*vocabulary.ids, None], pl.String)[codes.astype(np.int64).ravel()]


def _chunks(spans: Iterable[Span], size: int) -> Iterator[list[Span]]:
    chunk: list[Span] = []
    for span in spans:
        chunk.append(span)
        if span.rows.stop - chunk[0].rows.start >= size:
            yield chunk
            chunk = []
    yield chunk


def for_each(spans: list[Span], work: Callable[[Span], Result], threads: int) -> Iterator[Result]:
    """Do `work` for each person, on several threads, and yield the results in order."""
    pool, size = ThreadPoolExecutor(threads), chunk_rows(spans[-1].rows.stop if spans else 0, threads)
    try:
        for results in pool.map(lambda chunk: [work(span) for span in chunk], _chunks(spans, size)):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)
