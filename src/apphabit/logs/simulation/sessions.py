"""When and where simulated people pick up their phones."""

from typing import NamedTuple

import numpy as np

from apphabit.logs.simulation.city import ROUTINES, City, People
from apphabit.logs.simulation.day import Floats, Integers, Scene, hours_awake, scenes

_LAUNCHES_A_SESSION = 2.2
_ROUTINE_KEPT = 0.9
_ROUTINE_JITTER_HOURS = 0.05
_LIE_IN_HOURS = 1.5
# The chance, in each scene, of being somewhere other than the usual place.
_ROAMING = {Scene.COMMUTE: 0.05, Scene.LUNCH: 0.35, Scene.SHOPS: 0.4, Scene.PARK: 0.3}
_STOPS = 4  # stations on a commute


class Sessions(NamedTuple):
    """One entry a session, by person and then by time."""

    person: Integers
    start: Floats  # seconds from the city's first midnight
    length: Integers  # launches
    scene: Integers
    place: Integers
    routine_app: Integers  # -1 where the session is no routine


def sessions(city: City, people: People, random: np.random.Generator) -> Sessions:
    """Share each person's launches among sessions."""
    routine_person, routine_start, routine_app = _routines(city, people, random)
    free = people.rows - np.bincount(routine_person, minlength=len(people.rows))
    opens = random.random(free.sum()) < 1 / _LAUNCHES_A_SESSION
    opens[free.cumsum() - free] = True
    firsts = np.flatnonzero(opens)
    person = np.repeat(np.arange(len(free)), free)[firsts]
    day = random.integers(city.days, size=len(person))
    hours = day * 24 + _rising(people, person, day) + hours_awake(len(person), random)

    person = np.r_[person, routine_person]
    # The last night's sessions wrap round to the first night, so that the log has exactly its days.
    hours = np.r_[hours % (city.days * 24), routine_start]
    order = np.argsort(person * city.days * 24 + hours)
    person, hours = person[order], hours[order]
    scene, place = _whereabouts(city, people, person, hours, random)
    return Sessions(
        person=person,
        start=hours * 3600,
        length=np.r_[np.diff(firsts, append=len(opens)), np.ones_like(routine_app)][order],
        scene=scene,
        place=place,
        routine_app=np.r_[np.full(len(firsts), -1), routine_app][order],
    )


def _rising(people: People, person: Integers, day: Integers) -> Floats:
    rising: Floats = people.rising[person] + _LIE_IN_HOURS * (day % 7 >= 5)
    return rising


def _routines(city: City, people: People, random: np.random.Generator) -> tuple[Integers, Floats, Integers]:
    """The person, hour and app of each routine launch."""
    found = []
    # Routines would fill the whole log of a person with very few launches.
    active = people.rows > 2 * len(ROUTINES) * city.days
    for number, routine in enumerate(ROUTINES):
        keepers = np.flatnonzero(people.routines[:, number] & active)
        days = np.flatnonzero(np.isin(np.arange(city.days) % 7, routine.weekdays))
        who, when = np.nonzero(random.random((len(keepers), len(days))) < _ROUTINE_KEPT)
        jitter = random.normal(0, _ROUTINE_JITTER_HOURS, len(who))
        hours = days[when] * 24 + people.rising[keepers[who]] + routine.hours + jitter
        found.append((keepers[who], hours, np.full(len(who), city.apps.numbers.get(routine.app, -1))))
    person, hours, app = map(np.concatenate, zip(*found, strict=True))
    return person, hours, app


def _whereabouts(
    city: City, people: People, person: Integers, hours: Floats, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """The scene and the place of each session."""
    day = (hours // 24).astype(np.int64)
    awake = hours % 24 - _rising(people, person, day)
    working = people.employed[person] & (day % 7 < 5)
    scene = scenes(awake % 24, working, people.outings[person, day % 7].astype(np.int64))
    usual = people.haunts[person, scene] - city.first_place[scene]
    # Hashing the day keeps a person in one spot for the whole of a lunch or a walk.
    luck = (random.random(len(people.rows))[person] * (day + 1) * (scene + 1) * 7919) % 1
    roaming = np.array([_ROAMING.get(each, 0) for each in Scene])[scene]
    step = np.where(luck < roaming, luck * 1e9, 0).astype(np.int64)
    stop = (awake % 1 / 0.75 * _STOPS).astype(np.int64)
    step += (scene == Scene.COMMUTE) * np.where(awake < 5, stop, _STOPS - 1 - stop)
    return scene, city.first_place[scene] + (usual + step) % city.place_count[scene]
