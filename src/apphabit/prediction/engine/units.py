"""The units, codes and array types in which every kernel of prediction speaks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apphabit.native import step

State = NDArray[np.uint8]
Records = NDArray[Any]
Record = Any

# A step is compiled anew for each width of its arguments, and for each constant. These give it the one width.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]
real: Callable[[Any], float] = np.float64
# As an index, this spares Numba's check for a negative one, which shows where each load waits for the one before.
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

NO_OFFSET = -(2**31)
NO_PLACE = 0
NOBODY = -1  # in place of an app's code or slot

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
DAY_MINUTES = DAY // 60

# What an entry of a person's history is. The events are in the order of `logs.event_names.KNOWN_EVENTS`.
OPENED, SCREEN_ON, UNLOCK, SCREEN_OFF, HOME, NOTIFICATION, AWAY, BACK, BOOT, SHUTDOWN = range(10)
# Entries that say something about an app, and have no place on the timeline.
INSTALLED, DISMISSED, RESTORED, REMOVED, RENAMED, PICKED = range(16, 22)
# The key of a user's own event is at least this: see `vocabulary.event_key`.
OWN_EVENT = 256

# The three questions: which app is next if one is opened now, which is next whenever that will be, and which are
# opened within some time.
AT_LAUNCH, AHEAD, WITHIN = range(3)

# Steps of `log_scale` in a doubling, and its value for what never happened.
OCTAVE = 128
NEVER = 24 * OCTAVE
_FLOOR_SECONDS = 4
_FLOOR_BITS = int(np.float32(_FLOOR_SECONDS).view(np.int32)) >> 16


class Person(NamedTuple):
    """What a method reads of a `state`. The tails are oldest first. `latest` is the last app's slot, or NOBODY."""

    apps: Records
    tail: Records
    launches: int
    latest: int
    events: Records
    kinds: Records
    cells: Records


class Moment(NamedTuple):
    """When and where something happens or is asked, in the terms of one person's state."""

    time: float
    clock: int  # local seconds since Monday began
    place: int
    since_use: float  # seconds since the last launch's use ended; -1 while it goes on, or if its end is unknown
    question: int  # AT_LAUNCH, AHEAD or WITHIN
    within: float  # in seconds, for WITHIN


@step
def log_scale(seconds: float) -> int:
    """About `OCTAVE * log2(1 + seconds / 4)`, read off a float's bits so that every machine agrees on it."""
    return min(int(np.float32(seconds + _FLOOR_SECONDS).view(np.int32) >> 16) - _FLOOR_BITS, NEVER - 1)


@step
def seconds_of(scaled: int) -> float:
    """The middle of the times whose `log_scale` is `scaled`."""
    return float(np.int32((scaled + _FLOOR_BITS << 16) + (1 << 15)).view(np.float32)) - _FLOOR_SECONDS
