"""A bounded sample of a log's moments, as candidates to train on and what then happened."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from apphabit.logs.log import Log
from apphabit.native import kernel, part, step
from apphabit.native.memory import local
from apphabit.prediction.engine import encoding
from apphabit.prediction.engine.history import add, moment_at, on_timeline, week_clock
from apphabit.prediction.engine.state import EMPTY, PAST, draft, so_far
from apphabit.prediction.engine.timing import HORIZONS
from apphabit.prediction.engine.units import (
    AHEAD,
    AT_LAUNCH,
    DAY,
    NEVER,
    OPENED,
    Moment,
    Person,
    Record,
    Records,
    State,
    real,
    wide,
)
from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.habit.candidates import CANDIDATES, NEW, OTHER, ROWS, SURVEY, find_candidates
from apphabit.prediction.habit.network import ANY
from apphabit.prediction.habit.signals import PIECES

# At a launch, and ahead of one.
MOST_EXAMPLES = (120_000, 120_000)
# The examples come from whole people with about this many launches in all, and no more people than this.
MOST_LAUNCHES = 1_000_000
MOST_PEOPLE = 50_000
# A question is asked once a person's first `after` entries are known, `delay` seconds after the entry `anchor`, at
# `time` on their timeline. `end` is the next launch's index in the tails, and `target` its row. `opened` is the piece
# of time in which each row, and ANY, was first opened, or PIECES; the log covers the first `pieces` of them.
# `late` marks the last eighth of a person's launches, which is the validation part.
CASE = np.dtype(
    [
        ("time", "<f8"),
        ("end", "<i8"),
        *((name, "<i4") for name in ("after", "anchor")),
        ("delay", "<f4"),
        *((name, "u1") for name in ("question", "target", "pieces")),
        ("late", "?"),
        ("opened", "u1", (ROWS + 1,)),
    ],
    align=True,
)
# Ahead is asked straight after each launch, after this share of events, and after this share of both with a delay.
_AFTER_EVENTS, _DELAYED = 0.25, 0.6

Collect = Callable[[State, Records, Records, Records], Records]
"""A kernel that calls a `collector`."""


class Examples(NamedTuple):
    """Candidates with their cases, and the people's launches that they look back on."""

    tails: Records
    candidates: Records
    cases: Records


@step
def _row_of(candidates: Record, past: Record, is_new: bool) -> int:
    for row in range(0 if is_new else candidates.count):
        if candidates.slots[row] == past.slot:
            return row
    return NEW if is_new else OTHER


@step
def _note_outcome(tail: Records, candidates: Record, case: Record) -> None:
    """Fill in what happened after a case, from the person's whole tail."""
    case.target = _row_of(candidates, tail[case.end], tail[case.end].interval == NEVER)
    for row in range(ROWS + 1):
        case.opened[row] = PIECES
    index = case.end
    for piece in range(0 if case.question == AT_LAUNCH else PIECES):
        until = case.time + HORIZONS[piece]
        case.pieces += until <= tail[len(tail) - 1].time
        while index < len(tail) and tail[index].time <= until:
            row = _row_of(candidates, tail[index], tail[index].slot >= candidates.apps)
            case.opened[row], case.opened[ANY] = min(case.opened[row], piece), min(case.opened[ANY], piece)
            index += 1


def collector(add_signals: Callable[[Any, Person, Moment, Record], Any]) -> Callable[..., Records]:
    """The part `collect(given, empty, entries, candidates, cases)`.

    It replays one person, fills in the candidates and the outcome of each case, and returns the whole tail.
    `add_signals(given, person, now, candidates)` may add to the candidates.
    """

    @part
    def collect(given: Any, empty: State, entries: Records, candidates: Records, cases: Records) -> Records:
        growing = draft(empty, len(entries))
        head, survey, asked = growing.head[0], local(SURVEY), 0
        for added in range(len(entries)):
            while asked < len(cases) and cases[asked].after == added:
                case, person = cases[asked], so_far(growing)
                anchor = entries[case.anchor]
                case.time = max(on_timeline(head, real(anchor.local), wide(anchor.offset)), head.time) + case.delay
                place = anchor.place if anchor.event == OPENED else person.tail[len(person.tail) - 1].place
                now = moment_at(
                    head, case.time, week_clock(anchor.local + case.delay), wide(place), wide(case.question), 0.0
                )
                find_candidates(person, now, survey, candidates[asked])
                add_signals(given, person, now, candidates[asked])
                asked += 1
            add(growing, entries[added])
        tail = growing.tail[: head.held_launches]
        for i in range(len(cases)):
            _note_outcome(tail, candidates[i], cases[i])
        return tail

    return collect


@step
def _no_signals(given: Any, person: Person, now: Moment, candidates: Record) -> None:
    """Plain `habit` adds nothing to the candidates."""


_collect = collector(_no_signals)


@kernel
def collect(empty: State, entries: Records, candidates: Records, cases: Records) -> Records:
    """The `collector` of plain `habit`."""
    return _collect(None, empty, entries, candidates, cases)


def chosen_people(sizes: pl.DataFrame) -> pl.DataFrame:
    """Of people with their numbers of launches (`user`, `len`), those to train on. The log's order plays no part."""
    sizes = sizes.filter(pl.col("len") > 1)
    lots = pl.Series([zlib.crc32(user.encode()) for user in sizes["user"]], dtype=pl.UInt32)
    shuffled = sizes.with_columns(lot=lots).sort("lot", "user").head(MOST_PEOPLE)
    return shuffled.filter(pl.col("len").cum_sum() - pl.col("len") < MOST_LAUNCHES).select("user", "len")


def _sample_of(log: Log, vocabulary: Vocabulary) -> tuple[Records, list[encoding.Span]]:
    """The entries of `chosen_people`, in order of their ids, and where each person's lie."""
    people = chosen_people(pl.concat(log.map(lambda part: part.group_by("user").len(), "user")))

    def theirs(*tables: pl.DataFrame) -> list[pl.DataFrame]:
        return [table.join(people, on="user", how="semi", maintain_order="left") for table in tables]

    parts = log.map_with_events(theirs, *encoding.COLUMNS)
    launches, events = (pl.concat(tables).sort("user", maintain_order=True) for tables in zip(*parts, strict=True))
    return encoding.entries_of(launches, events, vocabulary)


def _choose_cases(entries: Records, starts: Records, most: tuple[int, int], random: np.random.Generator) -> Records:
    """Moments between each person's first launch and their last, in order. `starts` ends with the entries' number.

    A delay is drawn with no regard to what came next, and kept only if nothing did: that is all an asker knows.
    """
    is_launch, person = entries["event"] == OPENED, np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    before = np.append(0, is_launch.cumsum())
    known, in_all = before[:-1] - before[starts[person]], np.diff(before[starts])[person]
    # Each moment lies just before one of these entries.
    following = np.flatnonzero((known > 0) & (known < in_all))
    silence = entries["local"][following] - entries["local"][following - 1]
    delays, draws = DAY ** random.random(len(following)) - 1, random.random((2, len(following)))
    chance = np.where(is_launch[following - 1], 1, _AFTER_EVENTS)
    at_once, delayed = draws[0] < chance, (draws[1] < chance * _DELAYED) & (delays < silence)
    kinds = [
        (AT_LAUNCH, following[is_launch[following]], np.zeros(is_launch[following].sum())),
        (AHEAD, np.append(following[at_once], following[delayed]), np.append(np.zeros(at_once.sum()), delays[delayed])),
    ]
    found = []
    for question, after, delay in kinds:
        some = random.permutation(len(after))[: most[question]]
        cases, after = np.zeros(len(some), CASE), after[some]
        cases["question"], cases["delay"], cases["end"] = question, delay[some], known[after]
        cases["after"], cases["anchor"] = after, after - (question == AHEAD)
        cases["late"] = known[after] >= in_all[after] * 7 / 8
        found.append(cases)
    cases = np.concatenate(found)
    return cases.take(np.argsort(cases["after"], kind="stable"))


def examples_of(
    log: Log, vocabulary: Vocabulary, collector: Collect, seed: int, threads: int, most: tuple[int, int] = MOST_EXAMPLES
) -> Examples:
    """Up to `most` examples at a launch and ahead of one, from the launches and events of `chosen_people`."""
    entries, spans = _sample_of(log, vocabulary)
    starts = np.array([*(span.rows.start for span in spans), len(entries)])
    cases = _choose_cases(entries, starts, most, np.random.default_rng(seed))
    launches_before, after = np.append(0, np.cumsum(entries["event"] == OPENED)), cases["after"].copy()
    found = Examples(np.zeros(launches_before[-1], PAST), np.zeros(len(cases), CANDIDATES), cases)

    def work(span: encoding.Span) -> None:
        start, own = span.rows.start, slice(*np.searchsorted(after, [span.rows.start, span.rows.stop]))
        cases["after"][own] -= start
        cases["anchor"][own] -= start
        tail = collector(EMPTY, entries[span.rows], found.candidates[own], cases[own])
        found.tails[launches_before[start] :][: len(tail)] = tail
        cases["end"][own] += launches_before[start]

    for _ in encoding.for_each(spans, work, threads):
        pass
    return found
