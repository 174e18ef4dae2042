"""Apps that are opened at one time of day.

Training logs hold too few strict routines for the network to learn how sure they are, so their chance is worked
out directly, from how often and how punctually the routine was kept.
"""

from typing import NamedTuple

import numpy as np

from apphabit.native import step
from apphabit.native.memory import flat
from apphabit.prediction.engine import timing
from apphabit.prediction.engine.units import (
    AT_LAUNCH,
    DAY,
    DAY_MINUTES,
    HOUR,
    WITHIN,
    Moment,
    Person,
    Record,
    real,
    unsigned,
    wide,
)
from apphabit.prediction.habit.candidates import MINUTE_OFFSETS, MINUTES_APART, ROWS, Floats, earlier, last_in_tail
from apphabit.prediction.habit.signals import SIGNAL

_LOOK_BACK = 12
_NEAR_MINUTES = 30
_DONE_SECONDS = 45 * 60
_LEAST_DAYS = 3
_LEAST_SPREAD_MINUTES = 4.0
_PACE_LAUNCHES = 200
_WAKING_SHARE = 2 / 3
_SUREST = 0.95
_IS_NEAR = MINUTES_APART <= _NEAR_MINUTES


class Routine(NamedTuple):
    """An app's last launches near one time of day. Without a routine, `share` is 0."""

    share: float  # of the launches looked at
    offset: float  # their mean, in minutes from now
    spread: float  # in minutes
    due: float  # the chance that this is one of its days
    done: bool  # whether it has been opened this time round
    again: float  # the chance that it is opened a second time in one round


@step
def _routine_near(person: Person, now: Moment, slot: int, minutes_ahead: int) -> Routine:
    """A routine takes three earlier days."""
    tail, index = person.tail, last_in_tail(person, slot)
    time, minute = now.time + 60 * minutes_ahead, (now.clock // 60 + minutes_ahead) % DAY_MINUTES
    seen = near = days = same_weekday = offsets = squares = 0
    counted, done = time, False
    while index >= 0 and seen < _LOOK_BACK:
        past = tail[unsigned(index)]
        offset = wide(MINUTE_OFFSETS[unsigned(past.minute - minute + DAY_MINUTES)])
        done |= time - past.time < _DONE_SECONDS
        if abs(offset) <= _NEAR_MINUTES:
            near, offsets, squares = near + 1, offsets + offset, squares + offset * offset
            if counted - past.time > DAY / 2:
                days, counted = days + 1, past.time
                same_weekday += int((time - past.time) / DAY + 0.5) % 7 == 0
        index, seen = earlier(tail, index), seen + 1
    if days < _LEAST_DAYS:
        return Routine(0.0, 0.0, 0.0, 0.0, done, 0.0)
    mean, span = offsets / near, int((time - counted) / DAY + 0.5)
    due = (same_weekday + 0.5 * days / span) / (span // 7 + 0.5)
    spread = np.sqrt(squares / near - mean * mean + _LEAST_SPREAD_MINUTES**2)
    return Routine(near / seen, mean + minutes_ahead, spread, due, done, (max(near - days - done, 0) + 0.5) / near)


@step
def _may_be_routine(near: int, seen: int) -> bool:
    """A routine takes a third of the app's last launches."""
    return near >= _LEAST_DAYS and 3 * near >= seen


@step
def routine_of(person: Person, now: Moment, slot: int) -> Routine:
    """An app's routine at this time of day or, when asked ahead, the next one at the time of its last launch."""
    tail, index, routine = person.tail, last_in_tail(person, slot), Routine(0.0, 0.0, 0.0, 0.0, False, 0.0)
    minute, last_minute = now.clock % DAY // 60, wide(tail[max(index, 0)].minute)
    # Few apps have a routine, which a mere count shows.
    seen = near_now = near_last = 0
    while index >= 0 and seen < _LOOK_BACK:
        then = tail[unsigned(index)].minute + DAY_MINUTES
        near_now += _IS_NEAR[unsigned(then - minute)]
        near_last += _IS_NEAR[unsigned(then - last_minute)]
        index, seen = earlier(tail, index), seen + 1
    if _may_be_routine(near_now, seen):
        routine = _routine_near(person, now, slot, wide(0))
    if not routine.share and now.question != AT_LAUNCH and _may_be_routine(near_last, seen):
        routine = _routine_near(person, now, slot, (last_minute - minute) % DAY_MINUTES)
    return routine


@step
def _by(routine: Routine, minutes: float) -> float:
    """The chance that the routine happens up to so many minutes from now. A logistic curve stands for the normal."""
    curve = 1 / (1 + np.exp(min(1.7 * (routine.offset - minutes) / routine.spread, 50.0)))
    return float(min(routine.due, _SUREST) * routine.share * curve)


@step
def _own_chance(person: Person, now: Moment, quiet: Floats, routine: Routine) -> float:
    """The answer to the question that a routine alone gives, if it is not done yet."""
    if now.question == AT_LAUNCH:
        # Its rate of launches, against the person's rate of launching anything.
        density = np.exp(-0.5 * (routine.offset / routine.spread) ** 2) / (np.sqrt(2 * np.pi) * routine.spread)
        rate, recent = routine.share**2 * routine.due * density, min(len(person.tail), _PACE_LAUNCHES)
        pace = recent * 60 / (_WAKING_SHARE * (now.time - person.tail[len(person.tail) - recent].time))
        return float(rate / (rate + pace))
    missed = _by(routine, 0.0)
    chance = (_by(routine, now.within / 60 if now.question == WITHIN else np.inf) - missed) / (1 - missed)
    if now.question == WITHIN:
        return chance
    return chance * (1 - timing.any_launch(quiet, min(60 * max(routine.offset, routine.spread), DAY)))


@step
def weigh_routines(person: Person, now: Moment, candidates: Record, chances: Floats) -> None:
    """Raise a routine that is due to its own chance, and sink one that is done.

    Unless the question is WITHIN, the other rows make up the difference.
    """
    for row in range(candidates.count):
        if now.question == AT_LAUNCH and candidates.signals[row, SIGNAL.same_hour] < 1:
            continue
        routine, before = routine_of(person, now, wide(candidates.slots[row])), chances[row]
        if routine.share == 0:
            continue
        if not routine.done:
            chance = max(real(before), _own_chance(person, now, flat(candidates.quiet), routine))
        elif now.question != WITHIN or now.within <= 12 * HOUR:
            chance = before * (1 - routine.share * (1 - routine.again))
        else:
            continue
        if now.question != WITHIN and before < 1:
            for other in range(ROWS):
                chances[other] *= (1 - chance) / (1 - before)
        chances[row] = chance
