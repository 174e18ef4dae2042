"""The model of when, by counting: the chance of a launch, and WITHIN for a method that ranks only the next app."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from apphabit.native import part, step
from apphabit.native.lanes import load, splat, sqrt, store, where_above
from apphabit.prediction.engine.units import DAY, HOUR, NOBODY, WITHIN, Moment, Person, Records, unsigned, wide

HORIZONS = np.array([60, 180, 600, 1800, 3600, 10800, 28800, 86400], np.float32)
_LOG_HORIZONS = np.log(HORIZONS)
_PAUSES = 400
_DEPTH = 1000
# An earlier pause counts by how many of two things hold: it followed the same app, and began at about this time of day.
_PAUSE_WEIGHTS = np.array([1, 4, 16], np.float32)
_NEAR = 1.5 * HOUR
_SAME_HOUR_SPAN = np.uint64(2 * _NEAR)
# Before a person's own pauses say otherwise, the share that last over t seconds is sqrt(scale / (scale + t)).
_PRIOR_SCALE, _PRIOR_PAUSES = 100.0, 4.0


@step
def _count_pause(age: float, pause: float, is_same_app: bool, lasted: Any, whole: float) -> tuple[Any, float]:
    """Add an earlier pause, which was as old as the present one `age` seconds ago, to the weighted counts."""
    is_same_hour = unsigned(wide(age + _NEAR)) % unsigned(DAY) < _SAME_HOUR_SPAN
    weight = _PAUSE_WEIGHTS[unsigned(is_same_hour + is_same_app)]
    return lasted + where_above(splat(pause), load(HORIZONS, 0), splat(weight), splat(0)), whole + weight


@step
def survival(person: Person, now: Moment, chances: NDArray[np.float32]) -> None:
    """The chance of no launch within each of the `HORIZONS`, which is never 0 or 1.

    It counts the person's earlier pauses that began as this one did, with a launch or with the same kind of event,
    and in which nothing happened for as long as now.
    """
    tail, events = person.tail, person.events
    first = person.launches - len(tail)
    after_event = len(events) > 0 and events[len(events) - 1].after == person.launches
    began = events[len(events) - 1].time if after_event else tail[len(tail) - 1].time if len(tail) else now.time
    elapsed, whole = now.time - began, _PRIOR_PAUSES
    lasted = splat(_PRIOR_PAUSES) * sqrt(
        splat(_PRIOR_SCALE + elapsed) / (splat(_PRIOR_SCALE + elapsed) + load(HORIZONS, 0))
    )
    if after_event:
        for i in range(max(0, len(events) - 2 * _PAUSES), len(events) - 1):
            event, following = events[i], events[i].after - first
            if event.kind == events[len(events) - 1].kind and 0 < following < len(tail):
                then = event.time + elapsed
                if min(events[i + 1].time, tail[following].time) >= then:
                    is_same_app = tail[following - 1].slot == person.latest
                    lasted, whole = _count_pause(
                        now.time - then, tail[following].time - then, is_same_app, lasted, whole
                    )
    else:
        event = len(events)  # the first after launch i
        for i in range(len(tail) - 2, max(-1, len(tail) - _PAUSES), -1):
            while event > 0 and events[event - 1].after > first + i:
                event -= 1
            past, ended = tail[unsigned(i)], tail[unsigned(i + 1)].time
            then = past.time + elapsed
            if ended >= then and (event == len(events) or events[event].time >= then):
                lasted, whole = _count_pause(now.time - then, ended - then, past.slot == person.latest, lasted, whole)
    store(chances, 0, lasted / splat(whole))


@step
def any_launch(chances: NDArray[np.float32], seconds: float) -> float:
    """The chance of a launch within so many seconds, between the two nearest horizons of a `survival`."""
    above = 1
    while above < len(HORIZONS) - 1 and HORIZONS[above] < seconds:
        above += 1
    share = (np.log(np.float32(seconds)) - _LOG_HORIZONS[above - 1]) / (_LOG_HORIZONS[above] - _LOG_HORIZONS[above - 1])
    return float(1 - chances[above - 1] - share * (chances[above] - chances[above - 1]))


@step
def _count_followers(person: Person, seconds: float, shares: NDArray[np.float32]) -> None:
    """By slot: after what share of the latest launches the app was opened within so many seconds."""
    tail = person.tail
    first = start = max(0, len(tail) - _DEPTH)
    for i in range(start + 1, len(tail)):
        while tail[i].time - tail[first].time > seconds:
            first += 1
        # This is the app's first launch after each of the launches from its previous one on.
        since = max(first, i - tail[i].back) if tail[i].back else first
        shares[tail[i].slot] += (i - since) / (len(tail) - start)


@part
def for_question(person: Person, now: Moment, found: Records, count: int) -> tuple[int, float]:
    """Finish a score whose `found` are the chances of being next, with the person's own apps first, latest first.

    For WITHIN, an app is opened if there is a launch at all, and it is that launch or follows soon after it.
    """
    if now.question != WITHIN:
        return count, 1.0
    quiet, follows = np.empty(len(HORIZONS), np.float32), np.zeros(len(person.apps), np.float32)
    survival(person, now, quiet)
    chance = any_launch(quiet, now.within)
    _count_followers(person, now.within, follows)
    slot = person.latest
    for each in found[:count]:
        if slot != NOBODY:
            each.probability += (1 - each.probability) * follows[slot]
            slot = person.apps[slot].older
        each.probability *= chance
    return count, chance
