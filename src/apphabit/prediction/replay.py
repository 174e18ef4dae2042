"""Going through a log from the start, and asking about each test launch before it is seen."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from apphabit.prediction.engine import encoding, times
from apphabit.prediction.engine.encoding import Span
from apphabit.prediction.engine.history import advance
from apphabit.prediction.engine.ranking import (
    ALL_LISTED,
    MISSED,
    NO_LEARNING,
    NO_SWITCH,
    ONLY_LISTED,
    ROW_AT_LAUNCH,
    SUGGESTION,
    Job,
)
from apphabit.prediction.engine.state import EMPTY
from apphabit.prediction.engine.units import (
    AHEAD,
    AT_LAUNCH,
    NO_OFFSET,
    NO_PLACE,
    NOBODY,
    OPENED,
    WITHIN,
    Records,
    State,
)
from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.predictor import Predictor, Suggestion, Wanted

TOP = 10
ROW_SIZE = 5
# WITHIN is tested on so many of each person's most used apps.
MOST_USED = 20


class _Slice(NamedTuple):
    """Some of a person's entries, with the state before them."""

    rows: slice
    state: State
    person: slice


class Replay:
    """Whole people's launches, some of them marked `test`, and their events, ready for several questions and methods.

    Every model that is asked must number the apps as `vocabulary` does. The models' own people play no part:
    each person starts with nothing, or with their state in `states`. Unless it `learns`, it serves only
    methods that read no cells.
    """

    def __init__(
        self,
        launches: pl.DataFrame,
        events: pl.DataFrame | None,
        vocabulary: Vocabulary,
        threads: int,
        states: Mapping[str, State] | None = None,
        learns: bool = True,
    ) -> None:
        self._vocabulary, self._threads, self._states = vocabulary, threads, states or {}
        self._learns = learns
        self._entries, people = encoding.entries_of(launches, events, vocabulary)
        opened, rows = np.flatnonzero(self._entries["event"] == OPENED), np.flatnonzero(launches["test"].to_numpy())
        starts = np.array([span.rows.start for span in encoding.spans_of(launches)], np.int64)
        position = rows - starts[np.searchsorted(starts, rows, "right") - 1]
        self._tests, self._previous = opened[rows], opened[rows - (position > 0)]
        self.cases = launches.drop("test")[rows].with_columns(position=pl.Series(position, dtype=pl.Int32))
        """The test launches, with `position`: how many launches of the person came before."""
        # A long history is cut into slices, so that all threads can share it.
        firsts = np.searchsorted(self._tests, [[span.rows.start, span.rows.stop] for span in people]).tolist()
        tested = [
            Span(user, slice(int(self._previous[first]), rows.stop))
            for (user, rows), (first, end) in zip(people, firsts, strict=True)
            if end > first
        ]
        self._people = dict(people)
        found = encoding.for_each(tested, self._slices_of, threads)
        self._slices = {each.rows.start: each for slices in found for each in slices}
        self._spans = [Span(user, some) for user, rows in tested for some in encoding.slices_of(rows)]

    def _slices_of(self, tested: Span) -> list[_Slice]:
        person, slices = self._people[tested.user], []
        state, done = self._states.get(tested.user, EMPTY), person.start
        for rows in encoding.slices_of(tested.rows):
            state, done = advance(state, self._entries[done : rows.start], self._learns), rows.start
            slices.append(_Slice(rows, state, person))
        return slices

    def _answer(
        self,
        model: Predictor,
        queries: Records,
        anchors: Records,
        wanted: Wanted,
        adapt: Callable[[Job, slice], Job] | None = None,
    ) -> Records:
        """Answer queries, each just before or after the entry that is its anchor, and return their suggestions."""
        if not model.method.reads_cells:
            wanted = wanted._replace(options=wanted.options | NO_LEARNING)
        top, blank = np.empty((len(queries), wanted.k), SUGGESTION), model.job(EMPTY, queries[:0], wanted)
        starts = np.array([span.rows.start for span in self._spans], np.int64)
        queries["after"] -= starts[np.searchsorted(starts, anchors, "right") - 1]
        bounds = np.searchsorted(anchors, starts).tolist()
        own = dict(zip(starts.tolist(), map(slice, bounds, [*bounds[1:], len(anchors)]), strict=False))

        def work(span: Span) -> None:
            some, asked = self._slices[span.rows.start], own[span.rows.start]
            job = blank.about(some.state, self._entries[some.rows], queries[asked], top[asked])
            model.method.for_user(span.user).answer(adapt(job, some.person) if adapt else job)
            changes = job.queries["row_changes"]
            changes[np.flatnonzero(job.queries["question"] == AT_LAUNCH)[:1]] = 0  # The first row has none before it.

        for _ in encoding.for_each(self._spans, work, self._threads):
            pass
        return top

    def next_app(self, model: Predictor, *, ahead: bool = False, top: bool = False, row: bool = False) -> pl.DataFrame:
        """Predict each test launch at its own time or, `ahead`, at the launch before it, with nothing later in view.

        Adds to `cases`: `rank` and `switch_rank` (null for a miss), `switch` (the app differs from the one before)
        and `confidence` (the top suggestion's probability). `top` adds the ten best apps. `row` adds whether the app
        was `in_row`, and the `row_changes` since the launch before.
        """
        queries, anchors = self._queries(ahead)
        return self._graded(queries, self._ranked(model, queries, anchors, top, row, 0), top, row)

    def at_launch_and_ahead(self, model: Predictor, *, top: bool, row: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Both results of `next_app` from one pass through the log. `top` and `row` apply at a launch."""
        # Each launch's two queries in turn, the one ahead first.
        queries, anchors = (
            np.stack(pair, 1).ravel() for pair in zip(self._queries(True), self._queries(False), strict=True)
        )
        best = self._ranked(model, queries, anchors, top, row, ROW_AT_LAUNCH)
        return self._graded(queries[1::2], best[1::2], top, row), self._graded(queries[::2], best[::2], False, False)

    def _queries(self, ahead: bool) -> tuple[Records, Records]:
        """A query for each test launch, and its anchor."""
        anchors = self._previous if ahead else self._tests
        queries = encoding.queries_at(self._entries, anchors)
        if ahead:
            queries["question"], queries["app"] = AHEAD, self._entries["app"][self._tests]
            queries["after"] += anchors < self._tests
            for first in np.flatnonzero(anchors == self._tests).tolist() if self._states else ():
                if last := times.last_entry(self._states.get(self.cases["user"][first], EMPTY)):
                    queries[["local", "offset", "place"]][first] = *times.split(last), NO_PLACE
        return queries, anchors

    def _ranked(
        self, model: Predictor, queries: Records, anchors: Records, top: bool, row: bool, options: int
    ) -> Records:
        empty_row = np.full(ROW_SIZE, np.array((NOBODY, 0, 0, 0), SUGGESTION))
        with_row = (lambda job, _: job._replace(row=empty_row.copy())) if row else None
        return self._answer(
            model, queries, anchors, Wanted(TOP if top else ROW_SIZE if row else 1, options=options), with_row
        )

    def _graded(self, queries: Records, best: Records, top: bool, row: bool) -> pl.DataFrame:
        cases = self.cases.with_columns(
            rank=pl.Series(queries["rank"]).replace(MISSED, None),
            switch=queries["switch_rank"] != NO_SWITCH,
            switch_rank=pl.Series(queries["switch_rank"]).replace([MISSED, NO_SWITCH], None),
            confidence=best["probability"][:, 0],
        )
        if row:
            cases = cases.with_columns(in_row=queries["in_row"] > 0, row_changes=queries["row_changes"])
        if top:
            apps = encoding.ids_of(best["app"], self._vocabulary).reshape((len(best), TOP))
            cases = cases.with_columns(top=apps.arr.to_list().list.drop_nulls())
        return cases

    def within(self, model: Predictor, seconds: float) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Just after each test launch, ask what will be opened within so many seconds.

        Returns two tables of `probability` and `opened`: one for each of the person's `MOST_USED` apps, and one for
        any launch. A launch is passed over if the person's log ends within that time.
        """
        entries = self._entries
        queries = encoding.queries_at(entries, self._tests)
        queries["question"], queries["within"] = WITHIN, seconds
        queries["after"] += 1

        def with_most_used(job: Job, person: slice) -> Job:
            own = entries[person]
            apps, counts = np.unique(own["app"][own["event"] == OPENED], return_counts=True)
            return job._replace(listed=np.sort(apps[np.argsort(-counts, kind="stable")[:MOST_USED]]))

        top = self._answer(
            model, queries, self._tests, Wanted(MOST_USED, options=ONLY_LISTED | ALL_LISTED), with_most_used
        )
        instants = entries["local"] - np.where(entries["offset"] == NO_OFFSET, 0, entries["offset"])
        ends = np.array([rows.stop for rows in self._people.values()], np.int64)
        ends, deadlines = ends[np.searchsorted(ends, self._tests, "right")], instants[self._tests] + seconds
        seen = deadlines <= instants[ends - 1]
        tests, ends, deadlines, top = self._tests[seen, None], ends[seen, None], deadlines[seen, None], top[seen]

        def opened(apps: Records, asked: Records) -> Records:
            """Whether the first launch of each asked app after a test launch is the same person's, and in time."""
            launches = np.flatnonzero(entries["event"] == OPENED)
            keys = np.append(np.sort(apps[launches].astype(np.int64) << 32 | launches), np.iinfo(np.int64).max)
            first = keys[np.searchsorted(keys, asked.astype(np.int64) << 32 | tests, "right")] - (
                asked.astype(np.int64) << 32
            )
            return np.asarray((first < ends) & (instants[np.minimum(first, ends - 1)] <= deadlines))

        named = top["app"] != NOBODY
        by_app = {"probability": top["probability"][named], "opened": opened(entries["app"], top["app"].clip(0))[named]}
        anything = opened(np.zeros(len(entries), np.int32), np.zeros_like(tests))[:, 0]
        return pl.DataFrame(by_app), pl.DataFrame({"probability": queries["any_launch"][seen], "opened": anything})


def suggestions_before(
    model: Predictor, launches: pl.DataFrame, rows: Iterable[int], k: int, events: pl.DataFrame | None = None
) -> list[list[Suggestion]]:
    """The suggestions at one person's launches in these ascending rows, from earlier launches and events alone."""
    entries, people = encoding.entries_of(launches, events, model.vocabulary)
    queries = encoding.queries_at(entries, np.flatnonzero(entries["event"] == OPENED)[np.fromiter(rows, np.intp)])
    job = model.job(EMPTY, queries, Wanted(k), entries)
    if people:
        model.method.for_user(people[0].user).answer(job)
    return [model.suggestions(line) for line in job.top]
