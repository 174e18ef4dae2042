"""Attention over a person's earlier launches, built only from how each relates to the present moment.

Each head gives a launch the product of one learnt factor for each relation, and the launch votes for its app with
that weight. A head can so become a share of use with some half-life, a transition count of any order up to three,
an hour-of-day profile, a match of intervals, or any blend of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.native import step
from apphabit.native.lanes import WIDTH, load, splat, store
from apphabit.prediction.habit.scene import LATEST, MINUTES_APART, NEW, OTHER, Floats, earlier
from apphabit.prediction.history import DAY_MINUTES, NEVER, NO_PLACE, OCTAVE, TAIL, Record, Records

HEADS = 2 * WIDTH
BINS = 64
# Attention reads the latest launches, and of older ones those that followed the present last app.
_RECENT = 512
_FOLLOWERS = 256
MOST_RECALLED = _RECENT + _FOLLOWERS
Bytes = NDArray[np.uint8]


class Relations(NamedTuple):
    """Where the bin of each relation lies in a recalled launch's row."""

    age: int  # launches since, in half octaves; older followers have bins of their own
    sequence: int  # which of the three apps before it match those before now
    company: int  # how lately the two apps before it were used
    gap: int  # its gap after the launch before, against the gap now
    interval: int  # the time since its app's launch before, against that app's idle time now
    recency: int  # how many other apps came since its app's launch before, and how many have now
    clock: int  # time of day and kind of day, against now
    place: int  # unknown, same or other


RELATION = Relations(*range(len(Relations._fields)))
RELATIONS = len(RELATION)
# After the relations: the scene's row that the launch votes for, and whether its app was new then.
_VOTE, _WAS_NEW = RELATIONS, RELATIONS + 1
RECALLED = RELATIONS + 2

FOLLOWER_BINS = 12
_AGE = (2 * np.log2(np.arange(1, TAIL + 1))).astype(np.uint8) + FOLLOWER_BINS * (np.arange(TAIL) >= _RECENT).astype(
    "u1"
)
_RATIO_EDGES = OCTAVE * np.array([1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 4, 6, 8])
EQUAL = len(_RATIO_EDGES)
_STEPS = np.arange(-NEVER, NEVER + 1)
_RATIO = (EQUAL + np.sign(_STEPS) * np.searchsorted(_RATIO_EDGES, np.abs(_STEPS), "right")).astype(np.uint8)
_CLOCK_EDGES = [1, 2, 4, 8, 15, 30, 60, 90, 120, 180, 240, 360, 480]
CLOCK_BINS = len(_CLOCK_EDGES) + 1
_CLOCK = np.searchsorted(_CLOCK_EDGES, MINUTES_APART, "right").astype(np.uint8)
_DAYS = np.arange(7)
# For two weekdays: the same, both working days or both at the weekend, or neither.
_DAY_KIND = (CLOCK_BINS * ((_DAYS[:, None] != _DAYS).astype(int) + ((_DAYS[:, None] > 4) != (_DAYS > 4)))).astype("u1")
_UNKNOWN = BINS - 1
_RECENCIES = 6
_unsigned = np.uint64  # spares Numba's check for a negative index


@step
def recall(tail: Records, scene: Record, rows: Bytes, recalled: Bytes) -> int:
    """Relate earlier launches to the scene, and return how many. `rows` is scratch space, by slot."""
    for slot in range(len(rows)):
        rows[slot] = OTHER
    for row in range(scene.count):
        rows[scene.slots[row]] = row
    last = len(tail) - 1
    one, two, three = tail[last].slot, tail[max(last - 1, 0)].slot, tail[max(last - 2, 0)].slot
    today, minute = divmod(scene.minute, DAY_MINUTES)
    gap, here = scene.gap, scene.place
    follower = earlier(tail, last)
    index, count = last, 0
    while index >= 0 and count < MOST_RECALLED:
        past, out = tail[_unsigned(index)], recalled[_unsigned(count)]
        row = rows[past.slot]
        out[_VOTE], out[_WAS_NEW] = row, past.interval == NEVER
        out[RELATION.age] = _AGE[_unsigned(last - index)]
        if index >= 3:
            a, b, c = tail[_unsigned(index - 1)].slot, tail[_unsigned(index - 2)].slot, tail[_unsigned(index - 3)].slot
            out[RELATION.sequence] = (a == one) + 2 * (b == two) + 4 * (c == three) + 8 * (a == two) + 16 * (b == one)
            out[RELATION.company] = min(rows[a], LATEST) * (LATEST + 1) + min(rows[b], LATEST)
        else:
            out[RELATION.sequence] = index > 0 and tail[index - 1].slot == one
            out[RELATION.company] = _UNKNOWN
        out[RELATION.gap] = _RATIO[_unsigned(NEVER + past.gap - gap)]
        out[RELATION.interval] = (
            _UNKNOWN if row == OTHER else _RATIO[_unsigned(NEVER + past.interval - scene.idle[row])]
        )
        out[RELATION.recency] = min(past.recency, _RECENCIES - 1) * _RECENCIES + min(row, _RECENCIES - 1)
        day = _unsigned(past.minute) // _unsigned(DAY_MINUTES)
        apart = _unsigned(past.minute + DAY_MINUTES - minute) - day * _unsigned(DAY_MINUTES)
        out[RELATION.clock] = _CLOCK[apart] + _DAY_KIND[_unsigned(today), day]
        out[RELATION.place] = ((past.place != NO_PLACE) & (here != NO_PLACE)) * (1 + (past.place != here))
        count += 1
        if count < _RECENT:
            index -= 1
        else:
            while follower + 1 >= index and follower >= 0:
                follower = earlier(tail, follower)
            index = follower + 1 if follower >= 0 else -1
    return count


@step
def _weigh(factors: Floats, launch: Bytes) -> tuple[Any, Any]:
    """A recalled launch's weight in the first and the second eight heads."""
    low = high = splat(1)
    for relation in range(RELATIONS):
        at = (relation * BINS + launch[relation]) * HEADS
        low, high = low * load(factors, at), high * load(factors, at + WIDTH)
    return low, high


@step
def _add(array: Floats, row: int, low: Any, high: Any) -> None:
    store(array, row * HEADS, load(array, row * HEADS) + low)
    store(array, row * HEADS + WIDTH, load(array, row * HEADS + WIDTH) + high)


@step
def attend(factors: Floats, recalled: Bytes, votes: Floats) -> None:
    """Add each head's votes to each row of the scene. An app's first launch also votes for a new app."""
    for i in range(len(recalled)):
        launch = recalled[i]
        low, high = _weigh(factors, launch)
        _add(votes, np.int64(launch[_VOTE]), low, high)
        if launch[_WAS_NEW]:
            _add(votes, NEW, low, high)


@step
def attend_back(factors: Floats, recalled: Bytes, d_votes: Floats, d_log_factors: Floats) -> None:
    """Add to the gradient of the factors' logarithms, given that of the votes."""
    for i in range(len(recalled)):
        launch = recalled[i]
        d_low, d_high = load(d_votes, launch[_VOTE] * HEADS), load(d_votes, launch[_VOTE] * HEADS + WIDTH)
        if launch[_WAS_NEW]:
            d_low, d_high = d_low + load(d_votes, NEW * HEADS), d_high + load(d_votes, NEW * HEADS + WIDTH)
        low, high = _weigh(factors, launch)
        low, high = low * d_low, high * d_high
        for relation in range(RELATIONS):
            _add(d_log_factors, relation * BINS + launch[relation], low, high)
