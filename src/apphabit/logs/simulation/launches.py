"""Which apps simulated people open in each session, and for how long."""

import numpy as np
import polars as pl

from apphabit.logs.log import as_launches
from apphabit.logs.simulation.apps import SimulatedApps
from apphabit.logs.simulation.city import City, People, user_names
from apphabit.logs.simulation.day import Floats, Integers, Scene
from apphabit.logs.simulation.sessions import Sessions, sessions

# Within a session, the chances of following a habit, and of going back to the app before last.
_HABIT, _BACK = 0.45, 0.15
_RESUME = 0.3  # the chance that a glance at the phone reopens the last app
_RESUME_SECONDS = (180, 2700)
_MADE_UP_USE = 4.0  # the weight of all of a person's made-up apps, beside `use` in the table of apps
_GOLDEN = (5**0.5 - 1) / 2


class _Tastes:
    """Each person's apps, and how likely each one is in each scene."""

    def __init__(self, city: City, people: int, visits: Sessions, random: np.random.Generator) -> None:
        apps = city.apps
        self.has = random.random((people, apps.known)) < apps.reach
        known = self.has * apps.use * random.gamma(2, 0.5, self.has.shape)
        rare = min(apps.made_up, 3 + 2 * apps.made_up // len(city.people.rows))
        made_up = apps.known + (apps.made_up * random.random((people, rare)) ** 2).astype(np.int64)
        falling = 1 / np.arange(1, rare + 1) ** 0.8
        weights = np.c_[known, np.tile(_MADE_UP_USE * falling / falling.sum(), (people, 1))]
        self.owned = np.c_[np.tile(np.arange(apps.known), (people, 1)), made_up]
        self.quirk = random.random(people)
        # Only the pairs that occur get a row, which matters when there are many people with few launches.
        occurs = np.zeros((people, len(Scene)), bool)
        occurs[:, Scene.HOME] = occurs[visits.person, visits.scene] = True
        self.row = occurs.cumsum().reshape(occurs.shape) - 1
        person, scene = np.nonzero(occurs)
        shares = (weights[person] * apps.affinity[scene[:, None], self.owned[person]]).cumsum(axis=1)
        self.ladder = (shares / shares[:, -1:] + np.arange(len(person))[:, None]).ravel()

    def draw(self, person: Integers, scene: Integers | Scene, luck: Floats) -> Integers:
        """The app at this quantile of the person's use in the scene."""
        rung = np.searchsorted(self.ladder, self.row[person, scene] + luck, side="right")
        apps: Integers = self.owned[person, rung % self.owned.shape[1]]
        return apps

    def habit(self, apps: SimulatedApps, person: Integers, last: Integers) -> Integers:
        """What follows an app: the same for all who have its partner, and otherwise the person's own choice."""
        partner = apps.leads_to[last]
        own = self.draw(person, Scene.HOME, (self.quirk[person] + last * _GOLDEN) % 1)
        return np.where((partner >= 0) & self.has[person, partner], partner, own)


def launches(city: City, block: slice) -> pl.DataFrame:
    """The launches of a run of people."""
    random = np.random.default_rng([city.settings.seed, block.start, 1])
    people = People._make(column[block] for column in city.people)
    visits = sessions(city, people, random)
    first = visits.length.cumsum() - visits.length
    session = np.repeat(np.arange(len(first)), visits.length)
    person, place = visits.person[session], visits.place[session]
    app = _choose(city.apps, _Tastes(city, len(people.rows), visits, random), visits, first, random)
    for column, count in ((app, city.settings.apps), (place, city.settings.places)):
        if count:
            _sprinkle(column, count, city.first_row[block.start], city.rows)
    milliseconds, duration = _time(city, visits, first, session, app, random)
    number = np.arange(len(first)) - np.searchsorted(visits.person, visits.person) + 1
    return pl.select(
        user=user_names(np.arange(block.start, block.stop)).gather(person),
        time=pl.Series(np.datetime64(city.start, "ms") + milliseconds),
        app=city.apps.table["app"].gather(app),
        place=city.places["place"].gather(place),
        utc_offset=None,
        duration=pl.Series(duration),
        session=pl.Series(number).cast(pl.String).gather(session),
    ).pipe(as_launches)


def _choose(
    apps: SimulatedApps, tastes: _Tastes, visits: Sessions, first: Integers, random: np.random.Generator
) -> Integers:
    """The app of each launch. Each round fills one position of every session that is long enough."""
    chosen = np.empty(visits.length.sum(), np.int64)
    opening = tastes.draw(visits.person, visits.scene, random.random(len(first)))
    chosen[first] = np.where(visits.routine_app < 0, opening, visits.routine_app)
    going = np.arange(len(first))
    for position in range(1, visits.length.max()):
        going = going[visits.length[going] > position]
        rows, person, scene = first[going] + position, visits.person[going], visits.scene[going]
        last, luck = chosen[rows - 1], random.random(len(going))
        app = last.copy()
        by_habit, back = luck < _HABIT, (luck > 1 - _BACK) & (position > 1)
        app[by_habit] = tastes.habit(apps, person[by_habit], last[by_habit])
        app[back] = chosen[rows[back] - 2]
        while len(open_ := np.flatnonzero(app == last)):
            app[open_] = tastes.draw(person[open_], scene[open_], random.random(len(open_)))
        chosen[rows] = app
    pause = np.diff(visits.start, prepend=np.inf)
    resumes = (visits.length == 1) & (visits.routine_app < 0) & (random.random(len(first)) < _RESUME)
    resumes &= (_RESUME_SECONDS[0] < pause) & (pause < _RESUME_SECONDS[1])
    resumes[1:] &= (np.diff(visits.person) == 0) & (np.diff(visits.scene) == 0) & (visits.routine_app[:-1] < 0)
    chosen[first[resumes]] = chosen[first[resumes] - 1]
    return chosen


def _sprinkle(column: Integers, count: int, first_row: int, all_rows: int) -> None:
    """Put each of `count` values in one row of the whole log, so that none of them is missing from it."""
    rows = ((np.arange(count) + 0.5) * (all_rows / count)).astype(np.int64) - first_row
    values = np.flatnonzero((rows >= 0) & (rows < len(column)))
    column[rows[values]] = values


def _time(
    city: City, visits: Sessions, first: Integers, session: Integers, app: Integers, random: np.random.Generator
) -> tuple[Integers, Floats]:
    """The start and the duration of each launch. A session is squeezed to end before the next one begins."""
    seconds = city.apps.seconds[app] * random.lognormal(0, 0.8, len(app))
    last_of_person = np.diff(visits.person, append=-1) != 0
    room = np.where(last_of_person, city.days * 86_400, np.roll(visits.start, -1)) - visits.start
    seconds *= np.minimum(1, 0.9 * room / np.add.reduceat(seconds, first))[session]
    before = seconds.cumsum() - seconds
    start = ((visits.start[session] + before - before[first][session]) * 1000).astype(np.int64)
    # Launches that rounding put in one millisecond are nudged apart.
    shift = visits.person[session] * (city.days + 1) * 86_400_000 - np.arange(len(app))
    start = np.maximum.accumulate(start + shift) - shift
    gap = np.where(np.diff(visits.person[session], append=-1) == 0, np.roll(start, -1) - start, np.inf)
    return start, np.clip(np.floor(seconds * 1000), 1, gap) / 1000
