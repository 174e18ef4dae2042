"""How a simulated person spends a day."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Scene(IntEnum):
    """What a person is doing, which decides where they are and which apps they favour."""

    HOME = 0
    MORNING = 1
    EVENING = 2
    BEDTIME = 3
    COMMUTE = 4
    WORK = 5
    LUNCH = 6
    GYM = 7
    SHOPS = 8
    PARK = 9


# Each kind of place, its share of the city, and the scenes that are set there.
KINDS = {
    "residential": (0.4, (Scene.HOME, Scene.MORNING, Scene.EVENING, Scene.BEDTIME)),
    "station": (0.16, (Scene.COMMUTE,)),
    "office": (0.14, (Scene.WORK,)),
    "restaurant": (0.1, (Scene.LUNCH,)),
    "gym": (0.05, (Scene.GYM,)),
    "shops": (0.1, (Scene.SHOPS,)),
    "park": (0.05, (Scene.PARK,)),
}

# Hours after getting up, and the scene that starts then. None is the day's outing.
_WORKDAY = {
    0: Scene.MORNING,
    1: Scene.COMMUTE,
    1.75: Scene.WORK,
    5: Scene.LUNCH,
    5.75: Scene.WORK,
    10: Scene.COMMUTE,
    10.75: None,
    12: Scene.EVENING,
    15: Scene.BEDTIME,
}
_DAY_OFF: dict[float, Scene | None] = {
    0: Scene.MORNING,
    1.5: Scene.HOME,
    3: Scene.SHOPS,
    4: Scene.HOME,
    6: Scene.PARK,
    8: Scene.HOME,
    11: Scene.EVENING,
    14: Scene.BEDTIME,
}
_QUARTERS = 24 * 4
# The relative number of sessions in each hour after getting up.
_BUSY = np.array([8, 10, 7, 6, 7, 10, 7, 6, 6, 7, 10, 9, 10, 11, 10, 7, 2.5, 0.7, 0.2, 0.1, 0.05, 0.05, 0.05, 0.05])


def _timetable(plan: dict[float, Scene | None]) -> Integers:
    starts = np.searchsorted(list(plan), np.arange(_QUARTERS) / 4, side="right") - 1
    return np.array([-1 if scene is None else scene for scene in plan.values()])[starts]


_TIMETABLES = np.stack([_timetable(_DAY_OFF), _timetable(_WORKDAY)])


def hours_awake(count: int, random: np.random.Generator) -> Floats:
    """Draw the starts of sessions, in hours after getting up."""
    return np.interp(random.random(count), np.r_[0, _BUSY.cumsum()] / _BUSY.sum(), np.arange(25))


def scenes(hours: Floats, working: NDArray[np.bool_], outing: Integers) -> Integers:
    """The scene at so many hours after getting up."""
    scene = _TIMETABLES[working.astype(np.int64), (hours * 4).astype(np.int64) % _QUARTERS]
    return np.where(scene < 0, outing, scene)
