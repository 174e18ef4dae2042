"""Intervals on one integer axis, and their overlaps. Each includes its start and excludes its end."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Booleans = NDArray[np.bool_]

# The axis counts microseconds.
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def ticks(span: timedelta) -> int:
    """A length of time on the axis."""
    return span // timedelta(microseconds=1)


class Intervals(NamedTuple):
    """Intervals in order of `start`. One whose length is unknown is not `timed`, and ends where it starts."""

    start: Integers
    end: Integers
    timed: Booleans

    @classmethod
    def between(cls, start: Integers, end: Integers) -> "Intervals":
        """Intervals whose lengths are all known."""
        return cls(start, end, np.ones(len(start), bool))

    @classmethod
    def at(cls, moments: Integers) -> "Intervals":
        """Moments, as intervals with no length."""
        return cls(moments, moments, np.zeros(len(moments), bool))

    def where(self, chosen: Booleans | Integers) -> "Intervals":
        """Some of the intervals."""
        return Intervals(self.start[chosen], self.end[chosen], self.timed[chosen])


class Overlaps(NamedTuple):
    """The pieces into which ranges cut intervals, by range and then by interval."""

    interval: Integers
    range: Integers
    start: Integers
    end: Integers
    begins: Booleans  # whether the piece holds the start of its interval


def in_order(*some: Intervals) -> Intervals:
    """Several sets of intervals as one."""
    joined = Intervals(*map(np.concatenate, zip(*some, strict=True)))
    return joined.where(np.argsort(joined.start, kind="stable"))


def counted_out(firsts: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """For each `i`, the `counts[i]` whole numbers from `firsts[i]` on. Returns each number's `i`, and the numbers."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + np.repeat(firsts - (counts.cumsum() - counts), counts)


def overlaps(intervals: Intervals, starts: Integers, ends: Integers) -> Overlaps:
    """Every overlap of an interval with one of the ranges from `starts` to `ends`, which may overlap each other."""
    reach = np.maximum.accumulate(intervals.end)
    first = np.minimum(np.searchsorted(reach, starts, side="right"), np.searchsorted(intervals.start, starts))
    counts = np.searchsorted(intervals.start, ends) - first
    range_, interval = counted_out(first, counts)
    start, end, range_start = intervals.start[interval], intervals.end[interval], np.repeat(starts, counts)
    begins = start >= range_start
    # Short intervals that lie within a long one are found with it, though they may have ended before the range.
    real = begins | (end > range_start)
    pieces = interval, range_, np.maximum(start, range_start), np.minimum(end, np.repeat(ends, counts)), begins
    return Overlaps(*pieces) if real.all() else Overlaps._make(column[real] for column in pieces)


def merged(intervals: Intervals, joins: Booleans) -> Intervals:
    """Each run of intervals as one. `joins` marks those that continue a run. A run is timed if its last is."""
    firsts = np.flatnonzero(~joins)
    timed = intervals.timed[np.roll(~joins, -1)]
    start = intervals.start[firsts]
    return Intervals(start, np.where(timed, np.maximum.reduceat(intervals.end, firsts), start), timed)


def follows(intervals: Intervals, person: Integers, gap: int) -> Booleans:
    """Whether each interval starts at most `gap` after all of its person's earlier ones have ended."""
    joins = np.zeros(len(person), bool)
    joins[1:] = (intervals.start[1:] - np.maximum.accumulate(intervals.end)[:-1] <= gap) & (person[1:] == person[:-1])
    return joins


def same_as_previous(values: Integers) -> Booleans:
    """Whether each value equals the one before it."""
    same = np.zeros(len(values), bool)
    same[1:] = values[1:] == values[:-1]
    return same


def marked(numbers: Integers, count: int) -> Booleans:
    """For each of `count` numbers, whether it is among `numbers`."""
    marks = np.zeros(count, bool)
    marks[numbers] = True
    return marks


def totals(numbers: Integers, values: Integers | Floats, count: int) -> Floats:
    """For each of `count` numbers, the sum of the values that go with it."""
    return np.bincount(numbers, values, count).astype(np.float64, copy=False)


def renumbered(codes: Integers, count: int) -> tuple[Integers, Integers]:
    """The distinct codes, each below `count`, in order, and each code's position among them."""
    if count > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    present = marked(codes, count)
    return np.flatnonzero(present), (present.cumsum() - 1)[codes]
