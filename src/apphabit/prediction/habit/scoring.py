"""From a person's state to the probability of each app."""

from typing import NamedTuple

import numpy as np

from apphabit.native import kernel, part
from apphabit.prediction.habit.crowd import add_new_apps
from apphabit.prediction.habit.network import Weights, forward, workspace
from apphabit.prediction.habit.quirks import adjust
from apphabit.prediction.habit.routines import lift_routines
from apphabit.prediction.habit.scene import NEW, OTHER, SCENE, Floats, survey
from apphabit.prediction.history import NOBODY, Moment, Person, Record, Records, State
from apphabit.prediction.ranking import Job, answer


class Parameters(NamedTuple):
    """What `habit` has learnt."""

    weights: Weights
    quirks: Floats
    crowd: Records
    popularity: Floats


@part
def score_own(given: Parameters, person: Person, now: Moment, scene: Record, prior: Floats, found: Records) -> float:
    """List all of the person's apps, and return the chance of a new one. `scene` and `prior` are `survey`'s."""
    work = workspace(len(person.apps))
    forward(given.weights, person.tail, scene, work)
    adjust(given.quirks, given.popularity, scene, work.chances)
    lift_routines(person, now, scene, work.chances)
    for row in range(scene.count):
        found[row].app, found[row].probability = scene.apps[row], work.chances[row]
    unlisted = np.float32(1e-30)
    for chance in prior:
        unlisted += chance
    slot, count, scale = person.latest, scene.count, work.chances[OTHER] / unlisted
    while slot != NOBODY:
        if work.roles[slot].row == OTHER:
            found[count].app, found[count].probability = person.apps[slot].app, prior[slot] * scale
            count += 1
        slot = person.apps[slot].older
    return float(work.chances[NEW])


@part
def score(given: Parameters, person: Person, now: Moment, found: Records) -> int:
    """See `ranking.answer`."""
    last_app, new = NOBODY, 1.0
    if person.launches:
        scene, prior = np.empty(1, SCENE), np.empty(len(person.apps), np.float32)
        survey(person, now, prior, scene[0])
        last_app, new = person.apps[person.latest].app, score_own(given, person, now, scene[0], prior, found)
    return add_new_apps(given.crowd, given.popularity, now, last_app, new, found, len(person.apps))


@kernel
def answer_job(given: Parameters, job: Job) -> State:
    """`ranking.answer` with these scores."""
    return answer(score, given, job)
