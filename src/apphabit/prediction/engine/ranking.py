"""The one loop that turns a method's scores into answers, for single queries, batches, replays and devices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.native import part, step
from apphabit.native.copying import clear, move
from apphabit.native.memory import records
from apphabit.native.search import index_of
from apphabit.prediction.engine import notes, reasons
from apphabit.prediction.engine.history import add, moment_at, on_timeline, week_clock
from apphabit.prediction.engine.row import arrange
from apphabit.prediction.engine.state import Draft, draft, so_far, without_cells
from apphabit.prediction.engine.units import (
    AT_LAUNCH,
    NO_OFFSET,
    NOBODY,
    Moment,
    Person,
    Record,
    Records,
    State,
    real,
    unsigned,
    wide,
)

# `after` says how many of the job's entries precede the query, and `app` is the true answer, or NOBODY. `question`
# and `within` are those of a `Moment`, and `typed` is the `vocabulary.typed_key` of a search, or 0.
# The rest is filled in. A rank of 1 is the top, and MISSED means that the app was not named. `any_launch` is the
# chance of any launch WITHIN the time. `row_changes` apps entered the job's row, and `in_row` is whether the true
# app is there.
QUERY = np.dtype(
    [
        ("local", "<f8"),
        ("offset", "<i4"),
        ("place", "<u4"),
        ("app", "<i4"),
        ("after", "<i4"),
        ("question", "<i4"),
        ("within", "<f4"),
        ("typed", "<u4"),
        ("rank", "<i4"),
        ("switch_rank", "<i4"),
        ("any_launch", "<f4"),
        ("row_changes", "<i4"),
        ("in_row", "<i4"),
    ]
)
# `reason` is a code of `reasons` or of the method, and `detail` the number that goes into its words.
SUGGESTION = np.dtype([("app", "<i4"), ("probability", "<f4"), ("reason", "<i4"), ("detail", "<i4")])
_SUGGESTION_BYTES = SUGGESTION.itemsize
MISSED = 0
NO_SWITCH = -1
# In place of a rank: the query is dated before the person's last launch or event, and was not answered.
TOO_EARLY = -2
# The bits of `Job.options`: name only the listed apps; name them all, even those with no chance; give reasons;
# add the entries without the `online` learning, which the method does not read; leave the row to the queries AT_LAUNCH.
ONLY_LISTED, ALL_LISTED, EXPLAINED, NO_LEARNING, ROW_AT_LAUNCH = 1, 2, 4, 8, 16
# How far down the population's list an unfiltered ranking goes.
_POPULAR = 50

Score = Callable[[Any, Person, Moment, Records], tuple[int, float]]
"""`score(parameters, person, now, found)` writes distinct apps and their probabilities into `found`.

It returns how many, and the chance of any launch, which is 1 unless the question is WITHIN. It may name the person's
own apps and those with a popularity above zero. Ties keep its order.
"""
Explain = Callable[[Any, Person, Moment, Records], None]
"""`explain(parameters, person, now, top)` fills in each `reason` and `detail`, right after `score`.

An app there may be NOBODY, or have a code that the method has never seen.
"""


class Job(NamedTuple):
    """One person's entries and queries, with room for the answers."""

    state: State
    entries: Records
    queries: Records
    top: Records  # SUGGESTION, a line for each query, padded with NOBODY
    row: Records  # SUGGESTION, the steady row, which each query brings up to date; empty if none is wanted
    popularity: NDArray[np.float32]  # by app code; above zero for the apps that anyone may be offered
    offered: NDArray[np.int32]  # the codes of those apps, most popular first
    listed: NDArray[np.int32]  # sorted app codes: the only ones to name, or else the ones to leave out
    options: int

    def about(self, state: State, entries: Records, queries: Records, top: Records) -> "Job":
        """The same request for another person or other queries."""
        return Job(state, entries, queries, top, *self[4:])


class Workspace(NamedTuple):
    """The memory in which a job is answered."""

    growing: Draft  # with room for the job's entries
    found: Records  # a SUGGESTION for each app and note of the draft, each popularity and listed app, and one more
    named: NDArray[np.uint8]  # a zero for each popularity and listed app, and one more, before and after


@step
def asked(head: Record, query: Record) -> Moment:
    """The moment of a query. One in UTC is read in the person's last known offset."""
    local, offset = query.local, query.offset
    if offset == 0 and head.offset != NO_OFFSET:
        local, offset = local + head.offset, head.offset
    time = on_timeline(head, local, offset)
    if query.app != NOBODY:  # In a replay the true order is known, whatever the clocks say.
        time = max(time, head.time)
    return moment_at(head, time, week_clock(local), wide(query.place), wide(query.question), real(query.within))


@step
def _add_popular(job: Job, left: float, found: Records, count: int, named: NDArray[np.uint8]) -> int:
    """Share the probability that is left among popular apps, so that a new person gets an answer too."""
    depth = len(job.offered) if len(job.listed) else max(_POPULAR, job.top.shape[1])
    known = len(job.popularity)
    for each in found[:count]:
        left -= each.probability
        named[unsigned(min(each.app, known))] = 1
    own, left = count, max(left, 0.0)
    for app in job.offered[:depth]:
        # Written in any case and counted if it is new, since a branch here could not be foreseen.
        spare = found[unsigned(count)]
        spare.app, spare.probability = app, left * job.popularity[unsigned(app)]
        count += not named[unsigned(app)]
    for each in found[:own]:
        named[unsigned(min(each.app, known))] = 0
    return count


@step
def _keep_allowed(job: Job, found: Records, count: int, named: NDArray[np.uint8]) -> int:
    """Keep the apps that the list allows, and return how many there are."""
    kept = 0
    for i in range(count):
        at = index_of(job.listed, found[i].app)
        if at >= 0:
            named[at] = 1
        if (at >= 0) == bool(job.options & ONLY_LISTED):
            move(found, kept, found, i, 1)
            kept += 1
    for at in range(len(job.listed)):
        if job.options & ALL_LISTED and not named[at]:
            found[kept].app, found[kept].probability = job.listed[at], 0
            kept += 1
        named[at] = 0
    return kept


@step
def _cut(found: Records, top: Records) -> None:
    """Keep the best apps. Of equals, the one found first stays ahead."""
    kept = 0
    for each in found:
        if kept == len(top) and each.probability <= top[kept - 1].probability:
            continue
        kept = min(kept + 1, len(top))
        i = kept - 1
        while i > 0 and top[i - 1].probability < each.probability:
            top[i].app, top[i].probability = top[i - 1].app, top[i - 1].probability
            i -= 1
        top[i].app, top[i].probability = each.app, each.probability
    for i in range(kept, len(top)):
        top[i].app, top[i].probability = NOBODY, 0.0


@step
def _grade(found: Records, previous: int, query: Record) -> None:
    """Rank the true app, and rank it again with the previous app taken out."""
    query.rank = query.switch_rank = MISSED
    true = notes.position_of(found, wide(query.app))
    if true < len(found):
        rank, switch_rank, mark = 1, 1, found[true].probability
        for i in range(len(found)):
            ahead = (found[i].probability > mark) | ((found[i].probability == mark) & (i < true))
            rank += ahead
            switch_rank += ahead & (found[i].app != previous)
        query.rank, query.switch_rank = rank, switch_rank
    if query.app == previous:
        query.switch_rank = NO_SWITCH


@step
def _conclude(
    job: Job, index: int, person: Person, noted: Records, time: float, found: Records, count: int, named: Records
) -> None:
    """From the `count` apps that a method found to the answers of one query."""
    query = job.queries[index]
    count = _add_popular(job, real(query.any_launch), found, count, named)
    count = notes.add_installed(noted, person.apps, time, real(query.any_launch), found, count)
    if len(job.listed) or job.options & ONLY_LISTED:
        count = _keep_allowed(job, found, count, named)
    if query.typed:
        notes.weigh_picks(noted, wide(query.typed), found[:count])
    else:
        count = notes.drop_unwanted(noted, person.apps, found[:count])
    _cut(found[:count], job.top[index])
    if len(job.row) and (query.question == AT_LAUNCH or not job.options & ROW_AT_LAUNCH):
        query.row_changes = arrange(person, found[:count], job.top[index], job.row)
        query.in_row = notes.position_of(job.row, wide(query.app)) < len(job.row)
    if query.app != NOBODY:
        _grade(found[:count], person.apps[person.latest].app if len(person.apps) else NOBODY, query)


@step
def _overrule(job: Job, query: Record, apps: Records, noted: Records, time: float, named: Records) -> None:
    """Give the reasons that lie outside any method."""
    for each in named:
        is_offered = 0 <= each.app < len(job.popularity) and job.popularity[each.app] > 0
        if job.options & ALL_LISTED and not is_offered and notes.position_of(apps, wide(each.app)) == len(apps):
            each.reason = reasons.UNUSED
        for note in noted:
            if note.app == each.app and notes.new_chance(note, apps, time):
                each.reason = reasons.JUST_INSTALLED
            if note.app == each.app and query.typed and notes.likeness(note, wide(query.typed)):
                each.reason = reasons.PICKED_BEFORE


@step
def _pinned(row: Records) -> int:
    count = 0
    while count < len(row) and row[count].reason == reasons.PINNED:
        count += 1
    return count


def answer_loop(score: Score, explain: Explain) -> Callable[[Any, Job, Workspace], None]:
    """The step `loop(parameters, job, workspace)`, which answers each of a job's queries from the entries before it.

    It allocates nothing, and reads the person from the workspace's draft. With a row, the reasons go there and not
    into `top`, for the slots after the pinned ones.
    """

    @step
    def loop(parameters: Any, job: Job, workspace: Workspace) -> None:
        growing, found, added = workspace.growing, workspace.found, 0
        head = growing.head[0]
        for index in range(len(job.queries)):
            query = job.queries[index]
            while added < query.after:
                add(growing, job.entries[added])
                added += 1
            now = asked(head, query)
            if now.time < head.time:
                query.rank = TOO_EARLY
                continue
            person, noted = so_far(growing), growing.notes[: head.notes]
            count, query.any_launch = score(parameters, person, now, found)
            _conclude(job, index, person, noted, now.time, found, count, workspace.named)
            if job.options & EXPLAINED:
                shown = job.row[_pinned(job.row) :] if len(job.row) else job.top[index]
                explain(parameters, person, now, shown)
                _overrule(job, query, person.apps, noted, now.time, shown)

    return loop


@part
def workspace_for(job: Job) -> Workspace:
    """Allocate what a job needs, with its state in the draft."""
    growing, others = draft(job.state, len(job.entries)), len(job.popularity) + len(job.listed) + 1
    if job.options & NO_LEARNING and len(job.entries):
        growing = without_cells(growing)
    most = len(growing.apps) + len(growing.notes) + others
    memory = np.empty(most * _SUGGESTION_BYTES + others, np.uint8)
    clear(memory, most * _SUGGESTION_BYTES, others)
    return Workspace(growing, records(memory, SUGGESTION, 0, most), memory[most * _SUGGESTION_BYTES :])
