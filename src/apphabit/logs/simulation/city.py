"""The simulated city: its size, its places and its people."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from apphabit.errors import ApphabitError
from apphabit.logs.simulation.apps import SimulatedApps, well_known
from apphabit.logs.simulation.day import KINDS, Floats, Integers, Scene

_DAILY_LAUNCHES = 70
_BLOCK_ROWS, _BLOCK_PEOPLE = 500_000, 10_000
_MOST_ROWS_EACH, _MOST_DAILY_LAUNCHES = 10_000_000, 20_000
_RANGES = {
    "users": (1, 10_000_000),
    "days": (1, 3650),
    "rows": (1, 10_000_000_000),
    "seed": (0, 2**64 - 1),
    "apps": (10, 1_000_000),
    "places": (len(KINDS), 10_000_000),
}


@dataclass(frozen=True)
class Settings:
    """The size of a simulation. What is left out is chosen to suit the rest."""

    users: int = 30
    days: int | None = None
    rows: int | None = None
    seed: int = 0
    apps: int | None = None
    places: int | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise ApphabitError(f"Cannot simulate with {name} = {value:,}. Give {least:,} to {most:,}.")
        if self.rows is None:
            return
        if self.rows < self.users:
            raise ApphabitError(
                f"{self.rows:,} rows are too few for {self.users:,} people. Give more rows or fewer users."
            )
        most = min(_MOST_ROWS_EACH, (self.days or _RANGES["days"][1]) * _MOST_DAILY_LAUNCHES)
        if self.rows > most * self.users:
            raise ApphabitError(f"That is over {most:,} launches a person. Give more users or fewer rows.")


class Routine(NamedTuple):
    """An app that some people open at a fixed time."""

    app: str
    share: float  # of people
    weekdays: tuple[int, ...]  # Monday is 0
    hours: float  # after getting up on a working day


# The alarm rings in the hour before the day's other use begins.
ROUTINES = (
    Routine("com.google.android.deskclock", 0.85, (0, 1, 2, 3, 4), -0.25),
    Routine("com.duolingo", 0.4, (0, 1, 2, 3, 4, 5, 6), 13.5),
    Routine("com.myfitnesspal.android", 0.3, (0, 2, 4), 5.25),
)


class People(NamedTuple):
    """One entry a person."""

    rows: Integers
    rising: Floats  # the hour of getting up on a working day
    employed: NDArray[np.bool_]
    haunts: NDArray[np.int32]  # the usual place of each scene
    outings: NDArray[np.int8]  # the scene after work on each weekday
    routines: NDArray[np.bool_]


class City:
    """Everything that is fixed before the first launch, and so what a method should be able to find."""

    def __init__(self, settings: Settings) -> None:
        users, random = settings.users, np.random.default_rng(settings.seed)
        self.settings = settings
        self.days = settings.days or int(np.clip((settings.rows or 0) / users / _DAILY_LAUNCHES, 28, 3650))
        self.rows = settings.rows or users * self.days * _DAILY_LAUNCHES
        # A Monday, early enough for the log to end within 2025.
        self.start = date(2025, 3, 3) - timedelta(weeks=max(0, (self.days - 294) // 7))
        self.apps = SimulatedApps(settings.apps or len(well_known()) + min(2 * users, 1500, self.rows // 200), random)
        places = settings.places or max(len(KINDS), min(20 + 3 * users, 10_000, self.rows // 100))
        sizes = _split(places, np.array([share for share, _ in KINDS.values()]))
        kinds = [next(k for k, (_, scenes) in enumerate(KINDS.values()) if s in scenes) for s in Scene]
        # The places of a kind have consecutive numbers.
        self.first_place, self.place_count = (sizes.cumsum() - sizes)[kinds], sizes[kinds]
        self.places = pl.select(
            place=pl.format("p{}", pl.int_range(1, places + 1)),
            label=pl.Series(list(KINDS)).gather(np.repeat(np.arange(len(KINDS)), sizes)),
        )
        haunts = random.integers(self.place_count, size=(users, len(Scene)), dtype=np.int32)
        haunts += self.first_place.astype(np.int32)
        haunts[:, list(KINDS["residential"][1])] = haunts[:, [Scene.HOME]]
        outings = np.array([Scene.GYM, Scene.GYM, Scene.SHOPS, Scene.EVENING, Scene.EVENING], np.int8)
        shares = [routine.share * (routine.app in self.apps.numbers) for routine in ROUTINES]
        self.people = People(
            rows=_split(self.rows, random.lognormal(0, 0.35, users)),
            rising=random.choice([6.0, 7.0, 8.0], users, p=[0.3, 0.5, 0.2]),
            employed=random.random(users) < 0.87,
            haunts=haunts,
            outings=random.choice(outings, (users, 7)),
            routines=random.random((users, len(ROUTINES))) < shares,
        )
        self.first_row = np.r_[0, self.people.rows.cumsum()]

    def blocks(self) -> Iterator[slice]:
        """Runs of people who are few enough to simulate at once."""
        start, users = 0, len(self.people.rows)
        while start < users:
            full = int(np.searchsorted(self.first_row, self.first_row[start] + _BLOCK_ROWS))
            stop = min(full, start + _BLOCK_PEOPLE, users)
            yield slice(start, stop)
            start = stop

    @cached_property
    def homes(self) -> pl.DataFrame:
        """`user`, `home` and `work`, which is null for a person with no job."""
        place = self.places["place"]
        return pl.select(
            user=user_names(np.arange(len(self.people.rows))),
            home=place.gather(self.people.haunts[:, Scene.HOME]),
            work=pl.when(pl.Series(self.people.employed)).then(place.gather(self.people.haunts[:, Scene.WORK])),
        )

    @cached_property
    def routines(self) -> pl.DataFrame:
        """`user` opens `app` on nine in ten of these `weekdays` (Monday is 0), within minutes of `hour`."""
        person, number = np.nonzero(self.people.routines)
        return pl.DataFrame(ROUTINES)[number].select(
            user=user_names(person),
            app="app",
            weekdays="weekdays",
            hour=pl.col("hours") + self.people.rising[person],
        )

    @cached_property
    def habits(self) -> pl.DataFrame:
        """People who have both apps often go from `app` to `leads_to`."""
        known = well_known().head(self.apps.known)
        return known.filter(pl.col("leads_to").is_in(list(self.apps.numbers))).select("app", "leads_to")

    @cached_property
    def bound_apps(self) -> pl.DataFrame:
        """`app` is hardly used outside its `scene`, which is set at places with this `label`."""
        labels = {scene.name.lower(): label for label, (_, scenes) in KINDS.items() for scene in scenes}
        bound = well_known().head(self.apps.known).filter("bound").select("app", scene="scenes")
        return bound.explode("scene").with_columns(label=pl.col("scene").replace_strict(labels))


def user_names(numbers: Integers) -> pl.Series:
    """u1, u2, ..."""
    return "u" + pl.Series(numbers + 1).cast(pl.String)


def _split(total: int, weights: Floats) -> Integers:
    """Whole parts of at least one, in proportion to the weights."""
    ends = np.rint(weights.cumsum() / weights.sum() * (total - len(weights))).astype(np.int64)
    parts: Integers = np.diff(ends, prepend=0) + 1
    return parts
