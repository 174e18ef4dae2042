"""Answering a table of queries."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from apphabit import storage
from apphabit.errors import ApphabitError
from apphabit.prediction.engine import encoding, times
from apphabit.prediction.engine.encoding import Span
from apphabit.prediction.engine.history import NO_ENTRIES
from apphabit.prediction.engine.ranking import SUGGESTION, TOO_EARLY
from apphabit.prediction.engine.state import EMPTY
from apphabit.prediction.engine.units import AHEAD, AT_LAUNCH, NOBODY, WITHIN, Records
from apphabit.prediction.predictor import Predictor, Wanted
from apphabit.progress import note, warn
from apphabit.settings import cores
from apphabit.tabular.writing import check_table_path, write_table

# Suggestions that are held at a time, when they go to a file.
_PART_ROWS = 5_000_000
_ANSWERS = pl.Schema(
    {
        "query": pl.UInt32(),
        "user": pl.String(),
        "time": pl.Datetime("us"),
        "place": pl.String(),
        "rank": pl.Int32(),
        "app": pl.String(),
        "probability": pl.Float32(),
        "reason": pl.String(),
        "note": pl.String(),
    }
)
# What an answer's `note` may say, with what it means.
NOTES = {
    "unknown person": "about people that the model does not know, who get the popular apps",
    "early": "dated before their person's last launch or event, and answered from the history before them",
    "too early": "dated over two days before their person's last launch or event, and not answered",
}
_UNKNOWN, _EARLY, _TOO_EARLY = range(1, 4)
_ASKED = ("query", "user", "time", "utc_offset", "place", "ahead", "within")


def _numbered(queries: pl.DataFrame, ahead: bool, within: times.Span | None) -> pl.DataFrame:
    if untimed := queries["time"].null_count():
        note(f"Queries with no time: {untimed:,} of {len(queries):,}. The answers show the time that each was given.")
    return with_question(queries, ahead, within).with_row_index("query")


def predict_many(
    model: Predictor, queries: pl.DataFrame, wanted: Wanted, ahead: bool = False, within: times.Span | None = None
) -> pl.DataFrame:
    """Answer what `read_queries` returned, as `Model.predict_many` does, and say how many queries were marked."""
    answers = answer_table(model, _numbered(queries, ahead, within), wanted, cores())
    warn_of_notes(count_notes(answers))
    return answers


def check_output(path: str) -> None:
    """Refuse a path that `write_answers` would refuse, before the work is done."""
    if not path.endswith(("/", os.sep)):
        check_table_path(path)
    elif Path(path).exists():
        raise ApphabitError(f"{path} exists already. Remove it, or name a new folder.")
    else:
        storage.check_writable(path)


def write_answers(
    model: Predictor, queries: pl.DataFrame, path: str, wanted: Wanted, ahead: bool, within: times.Span | None
) -> int:
    """Write what `predict_many` returns, a part at a time, and count the queries that have a row.

    A path that ends in a slash becomes a folder of Parquet files.
    """
    table, answered, notes = _numbered(queries, ahead, within), 0, Counter[str]()
    with storage.scratch_folder(path) as folder:
        for number, some in enumerate(table.iter_slices(_PART_ROWS // wanted.k) if len(table) else [table]):
            answers = answer_table(model, some, wanted, cores())
            answered, notes = answered + answers["query"].n_unique(), notes + count_notes(answers)
            answers.write_parquet(folder / f"part-{number:05}.parquet", compression="lz4")
        if path.endswith(("/", os.sep)):
            folder.rename(Path(path).resolve())
        else:
            write_table(pl.scan_parquet(sorted(folder.iterdir()), glob=False), path)
    warn_of_notes(notes)
    return answered


def schema_of_answers(queries: pl.DataFrame) -> pl.Schema:
    """The columns that `answer_table` gives for what `with_question` returned."""
    within = {"within": pl.Float64(), "any_launch": pl.Float32()} if "within" in queries else {}
    return pl.Schema({**_ANSWERS, **within, **queries.drop(_ASKED, strict=False).schema})


def with_question(queries: pl.DataFrame, ahead: bool, within: times.Span | None) -> pl.DataFrame:
    """Give the rows that ask no question of their own this one. A column `within` remains only if one was asked."""
    own = queries["within"] if "within" in queries else pl.Series(dtype=pl.Float64)
    for seconds in own.drop_nulls().unique():
        times.seconds_within(seconds)
    if within is not None:
        default = pl.when(pl.col("ahead").is_null()).then(times.seconds_within(within))
        queries = queries.with_columns(within=pl.coalesce("within", default) if "within" in queries else default)
    return queries.with_columns(ahead=pl.col("ahead").fill_null(ahead) | pl.col("time").is_null())


def count_notes(answers: pl.DataFrame) -> Counter[str]:
    """How many queries have each note."""
    marked = answers.select("query", "note").drop_nulls()
    return Counter(dict(marked.group_by("note").agg(pl.n_unique("query")).iter_rows()))


def warn_of_notes(counts: Counter[str]) -> None:
    """Say what `count_notes` found."""
    for text, meaning in NOTES.items():
        if counts.get(text):
            warn(f"Queries {meaning}: {counts[text]:,}. Their note is {text!r}.")


def _with_default_times(model: Predictor, table: pl.DataFrame) -> pl.DataFrame:
    """A query with no time gets the one that `Model.predict` would give it."""
    untimed = pl.col("time").is_null()
    users = table.filter(untimed)["user"].unique()
    moments = [model.default_time(user).time for user in users]
    defaults: dict[str, list[Any]] = {
        "time": [moment.replace(tzinfo=None) for moment in moments],
        "utc_offset": [None if moment.tzinfo is None else times.split(moment)[1] for moment in moments],
    }
    return table.with_columns(
        pl.when(untimed)
        .then(pl.col("user").replace_strict(users, pl.Series(values, dtype=table.schema[name]), default=None))
        .otherwise(name)
        .alias(name)
        for name, values in defaults.items()
    )


def _reasons(model: Predictor, named: Records) -> pl.Series:
    """Each distinct reason is put into words once."""
    pairs = pl.Series(named["reason"].astype(np.int64) << 32 | named["detail"].astype(np.uint32))
    distinct = pairs.unique()
    words = [model.words(pair >> 32, pair & 0xFFFFFFFF) for pair in distinct]
    return pairs.replace_strict(distinct, pl.Series(words, dtype=pl.String), return_dtype=pl.String)


def _answer(model: Predictor, table: pl.DataFrame, wanted: Wanted, threads: int) -> tuple[Records, Records, Records]:
    """The answered queries of a table that holds each person's together, their suggestions and their notes."""
    queries = encoding.queries_of(table)
    queries["question"] = np.where(table["ahead"].to_numpy(), AHEAD, AT_LAUNCH)
    if "within" in table:
        queries["within"] = table["within"].fill_null(0).to_numpy()
        queries["question"][queries["within"] > 0] = WITHIN
    top, notes = np.empty((len(table), wanted.k), SUGGESTION), np.zeros(len(table), np.uint8)
    blank = model.job(EMPTY, queries[:0], wanted)

    def work(span: Span) -> None:
        state = model.states.get(span.user, EMPTY)
        if state is EMPTY:
            notes[span.rows] = _UNKNOWN
        model.method.for_user(span.user).answer(blank.about(state, NO_ENTRIES, queries[span.rows], top[span.rows]))

    size = encoding.chunk_rows(len(table), threads)
    slices = [Span(user, some) for user, rows in encoding.spans_of(table) for some in encoding.slices_of(rows, size)]
    for _ in encoding.for_each(slices, work, threads):
        pass
    for row in np.flatnonzero(queries["rank"] == TOO_EARLY).tolist():
        user, one = table["user"][row], slice(row, row + 1)
        answered = model.answer_early(user, blank.about(model.states[user], NO_ENTRIES, queries[one], top[one]))
        notes[row] = _EARLY if answered else _TOO_EARLY
    top["app"][notes == _TOO_EARLY] = NOBODY
    return queries, top, notes


def answer_table(model: Predictor, table: pl.DataFrame, wanted: Wanted, threads: int) -> pl.DataFrame:
    """Answer what `with_question` returned, with a column `query` added, in the table's order.

    A query with a note always has a row, even if there is no app to name.
    """
    if table["user"].has_nulls():
        table = table.with_columns(pl.col("user").fill_null(model.whose(None)))
    if table["time"].has_nulls():
        table = _with_default_times(model, table)
    order = table.select(pl.col("user").cast(pl.Enum(table["user"].unique())).to_physical()).to_series().to_numpy()
    order = np.argsort(order, kind="stable")
    queries, top, notes = _answer(model, table.select(name for name in _ASKED if name in table)[order], wanted, threads)
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    top, notes = top.take(back, axis=0), notes[back]
    shown = top["app"] != NOBODY
    shown[:, 0] |= notes > 0
    rows, ranks = np.nonzero(shown)
    named = top.ravel() if len(rows) == top.size else top[shown]
    is_named = pl.Series(named["app"] != NOBODY)
    named["reason"][~is_named.to_numpy()] = named["detail"][~is_named.to_numpy()] = 0
    given = {
        "rank": pl.Series(ranks + 1, dtype=pl.Int32),
        "app": encoding.ids_of(named["app"], model.vocabulary),
        "probability": pl.Series(named["probability"]),
        "reason": _reasons(model, named),
    }
    answers = table.select("query", "user", "time", "place")[rows].with_columns(
        **{name: pl.when(is_named).then(column) for name, column in given.items()},
        note=pl.Series([None, *NOTES], dtype=pl.String).gather(notes[rows]),
    )
    if "within" in table:
        asked = pl.when(pl.Series((queries["question"][back] == WITHIN) & (notes != _TOO_EARLY)))
        answers = answers.hstack(
            table.select("within", any_launch=asked.then(pl.Series(queries["any_launch"][back])))[rows]
        )
    others = table.drop(_ASKED, strict=False)
    return answers.hstack(others[rows]) if others.width else answers
