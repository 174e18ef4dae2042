"""Attention over a person's earlier launches, built only from how each relates to the present moment.

Each head gives a launch the product of one learnt factor for each relation, and the launch votes for its app with
that weight. A head can so become a share of use with some half-life, a transition count of any order up to three,
an hour-of-day profile, a match of intervals or of events, or any blend of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from apphabit.native import step
from apphabit.native.copying import move
from apphabit.native.lanes import load16, store
from apphabit.native.memory import flat
from apphabit.prediction.engine.cues import OLDEST
from apphabit.prediction.engine.state import MAX_APPS, TAIL
from apphabit.prediction.engine.units import (
    AT_LAUNCH,
    DAY_MINUTES,
    NEVER,
    NO_PLACE,
    OCTAVE,
    Record,
    Records,
    log_scale,
    seconds_of,
    unsigned,
    wide,
)
from apphabit.prediction.habit.candidates import (
    LATEST,
    MINUTES_APART,
    NEW,
    OLD_FOLLOWERS,
    OTHER,
    RECALL_SPANS,
    ROWS,
    Floats,
)
from apphabit.prediction.habit.signals import RELATION, RELATIONS

HEADS = 16
BINS = 64
_MOST_RECALLED = max(RECALL_SPANS) + OLD_FOLLOWERS
# The memory that `attend` works in: where in the tail the recalled launches are and, by slot, each app's row and a
# bit for being the last, second or third last app.
LOOKUPS = np.dtype(
    [("recalled_index", "<u2", (_MOST_RECALLED,)), ("row_of", "u1", (MAX_APPS,)), ("latest_bits", "u1", (MAX_APPS,))]
)
# What training needs of the `count` recalled launches: each one's weight in each head, its bin in each relation, the
# row that it voted for, and whether it was its app's first.
RECALLED = np.dtype(
    [
        ("weights", "<f4", (_MOST_RECALLED, HEADS)),
        ("bins", "<u2", (_MOST_RECALLED, RELATIONS)),
        ("row", "u1", (_MOST_RECALLED,)),
        ("was_new", "u1", (_MOST_RECALLED,)),
        ("count", "<i8"),
    ]
)


def _starts(bins: Any) -> NDArray[np.uint16]:
    """Bins as where their factors start within the relation's, which saves the loop a product."""
    return np.asarray(bins).astype(np.uint16) * np.uint16(HEADS)


FOLLOWER_BINS = 12
_AGE = (2 * np.log2(np.arange(TAIL) + 1)).astype(np.uint8)

_LAST, _SECOND_LAST, _THIRD_LAST = 1, 2, 4
_THREE_BEFORE, _TWO_BEFORE, _ONE_BEFORE = np.indices((8, 8, 8)).reshape(3, -1)
# The bin has a bit for each of these matches between the apps before a recalled launch and those before now.
_MATCHES = [
    _ONE_BEFORE & _LAST,
    _TWO_BEFORE & _SECOND_LAST,
    _THREE_BEFORE & _THIRD_LAST,
    _ONE_BEFORE & _SECOND_LAST,
    _TWO_BEFORE & _LAST,
]
# By the `latest_bits` of the three apps before, as the digits of an octal number.
_SEQUENCE = _starts(np.packbits(np.array(_MATCHES, bool), axis=0, bitorder="little")[0])

_RATIO_EDGES = OCTAVE * np.array([1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 4, 6, 8])
EQUAL = len(_RATIO_EDGES)
_RATIOS = 2 * EQUAL + 1
_STEPS = np.arange(-NEVER, NEVER + 1)
# By the difference of two `log_scale` values, plus NEVER.
_RATIO = _starts(EQUAL + np.sign(_STEPS) * np.searchsorted(_RATIO_EDGES, np.abs(_STEPS), "right"))

_CLOCK_EDGES = [1, 2, 4, 8, 15, 30, 60, 90, 120, 180, 240, 360, 480]
CLOCK_BINS = len(_CLOCK_EDGES) + 1
_CLOCK = _starts(np.searchsorted(_CLOCK_EDGES, MINUTES_APART, "right"))
_DAY, _TODAY = np.ogrid[:7, :7]
# For two weekdays: the same, both working days or both at the weekend, or neither.
_DAY_KIND = _starts(CLOCK_BINS * np.sum([_DAY != _TODAY, (_DAY > 4) != (_TODAY > 4)], axis=0))

# By how many other apps had come since a launch's app was last opened, and by that app's row now.
_RECENCY = _starts(np.arange(LATEST)[:, None] * LATEST + np.minimum(np.arange(ROWS), LATEST - 1))

_SAME_KIND, _AGE_NOW, _AGE_THEN = np.ogrid[:2, : OLDEST + 1, : OLDEST + 1]
# By whether two cues are of one kind, and their ages, which are 0 for no cue. Bin 0 is for none then or now.
_CUE = _starts(
    np.where(
        _AGE_NOW == 0,
        np.minimum(_AGE_THEN, 6),
        np.where(_AGE_THEN == 0, 0, 1 + _SAME_KIND * (1 + np.minimum(abs(_AGE_NOW - _AGE_THEN), 2)))
        + 7
        + 5 * np.minimum((_AGE_NOW - 1) // 2, 2),
    )
)


@step
def _fill_rows(tail: Records, candidates: Record, lookups: Record) -> None:
    for slot in range(candidates.apps):
        lookups.row_of[slot], lookups.latest_bits[slot] = OTHER, 0
    for row in range(candidates.count):
        lookups.row_of[candidates.slots[row]] = row
    for back in range(3):
        lookups.latest_bits[tail[max(len(tail) - 1 - back, 0)].slot] |= _LAST << back


@step
def _add(array: Floats, at: int, heads: Any) -> None:
    store(array, at, load16(array, at) + heads)


@step
def attend(factors: Floats, tail: Records, candidates: Record, lookups: Record, votes: Floats, recalled: Any) -> None:
    """Relate earlier launches to the present moment, and add each head's votes to each row of the candidates.

    An app's first launch also votes for a new app. `recalled` is None, or a record for `attend_back`.
    """
    _fill_rows(tail, candidates, lookups)
    row_of, latest, idle, last = lookups.row_of, lookups.latest_bits, candidates.idle, len(tail) - 1
    here, minute, gap = candidates.place, DAY_MINUTES - candidates.minute, NEVER - candidates.gap
    days, cue, cue_age = _DAY_KIND[candidates.weekday], candidates.cue, unsigned(candidates.cue_age)
    is_ahead, just_opened, uses_cues = candidates.question != AT_LAUNCH, candidates.gap < OCTAVE, candidates.has_events
    elapsed, last_gap = seconds_of(candidates.gap), NEVER - tail[last].gap
    unplaced = HEADS * (2 + (here == NO_PLACE))
    recent = min(len(tail), RECALL_SPANS[wide(is_ahead)])
    count, indices = recent + candidates.old_followers, lookups.recalled_index
    for i in range(recent):
        indices[i] = last - i
    move(flat(indices), recent, flat(candidates.follower_index), 0, candidates.old_followers)
    if recalled is not None:
        recalled.count = count
    for i in range(count):
        index = wide(indices[i])
        past, before = tail[unsigned(index)], 0
        row, interval, gap_bin = row_of[past.slot], wide(past.interval), wide(_RATIO[unsigned(gap + past.gap)])
        if index >= 3:
            before = latest[tail[unsigned(index - 1)].slot] + 8 * latest[tail[unsigned(index - 2)].slot]
            before += 64 * latest[tail[unsigned(index - 3)].slot]
        if is_ahead and index:
            # Its own time was not known ahead, so it is compared as things stood at the launch before it.
            previous = tail[unsigned(index - 1)]
            if just_opened:
                gap_bin = _RATIOS * HEADS + _RATIO[unsigned(last_gap + previous.gap)]
            if 0 < past.back <= index:
                interval = log_scale(previous.time - tail[unsigned(index - past.back)].time + elapsed)
        # In the order of `Relations`.
        bins = (
            wide(_AGE[unsigned(last - index)] + FOLLOWER_BINS * (i >= recent)) * HEADS,
            wide(_SEQUENCE[unsigned(before)]),
            wide(gap_bin),
            wide(_RATIO[unsigned(NEVER + interval - idle[row])]),
            wide(_RECENCY[min(wide(past.recency), LATEST - 1), row]),
            wide(_CLOCK[unsigned(minute + past.minute)] + days[past.weekday]),
            wide(unplaced if past.place == NO_PLACE else HEADS * (past.place == here)),
            wide(_CUE[unsigned(past.cue == cue), cue_age, past.cue_age] if uses_cues else 0),
        )
        weight = load16(factors, bins[0])
        for relation in range(1, RELATIONS):
            if relation != RELATION.cue or uses_cues:
                weight *= load16(factors, relation * BINS * HEADS + bins[relation])
        _add(votes, row * HEADS, weight)
        if past.interval == NEVER:
            _add(votes, wide(NEW * HEADS), weight)
        if recalled is not None:
            store(flat(recalled.weights), i * HEADS, weight)
            recalled.row[i], recalled.was_new[i] = row, past.interval == NEVER
            for relation in range(RELATIONS):
                recalled.bins[i, relation] = bins[relation]


@step
def attend_back(candidates: Record, recalled: Record, d_votes: Floats, d_log_factors: Floats) -> None:
    """Add to the gradient of the factors' logarithms, given that of the votes."""
    uses_cues = candidates.has_events
    for i in range(recalled.count):
        d_weight = load16(d_votes, recalled.row[i] * HEADS)
        if recalled.was_new[i]:
            d_weight += load16(d_votes, NEW * HEADS)
        d_log_weight = load16(flat(recalled.weights), i * HEADS) * d_weight
        for relation in range(RELATIONS):
            if relation != RELATION.cue or uses_cues:
                _add(d_log_factors, relation * BINS * HEADS + recalled.bins[i, relation], d_log_weight)
