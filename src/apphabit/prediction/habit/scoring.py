"""From a person's state to the probability of each app. Nothing here but `answer_job` allocates."""

from typing import Any, NamedTuple

import numpy as np

from apphabit.native import kernel, part, step
from apphabit.native.arrays import CACHE_LINE
from apphabit.native.lanes import exp, load, log, softmax, splat, total
from apphabit.native.memory import flat, records, scratch
from apphabit.prediction.engine import timing
from apphabit.prediction.engine.ranking import Job, answer_loop, workspace_for
from apphabit.prediction.engine.units import (
    AHEAD,
    DAY,
    HOUR,
    NOBODY,
    WITHIN,
    Moment,
    Person,
    Record,
    Records,
    real,
    unsigned,
    wide,
)
from apphabit.prediction.habit.biases import add_biases
from apphabit.prediction.habit.candidates import (
    CANDIDATES,
    NEW,
    OTHER,
    PADDED_ROWS,
    ROWS,
    SURVEY,
    Floats,
    find_candidates,
)
from apphabit.prediction.habit.network import ANY, PASS, blend, forward, hazards
from apphabit.prediction.habit.population import MOST_CODES, add_new_apps
from apphabit.prediction.habit.reasons import give_reasons
from apphabit.prediction.habit.routines import weigh_routines
from apphabit.prediction.habit.signals import PIECES, SIGNAL

# The memory that one job's queries take in turn. It may start with anything in it.
WORK = np.dtype(
    [("ranker", PASS), ("candidates", CANDIDATES), ("survey", SURVEY), ("listed_at", "<u2", (MOST_CODES,))],
    align=True,
)
_WORK_BYTES = WORK.itemsize
# Part of a piece of time counts by the square root of the time, since launches come in bursts.
_PIECE_ENDS = np.sqrt(np.append(np.float32(0), timing.HORIZONS))
# How far what the personal model and the biases say of the next launch holds in each piece.
_CARRY_OVER = np.array([0.8, 0.7, 0.5, 0.3, 0.2, 0.1, 0.0, 0.0], np.float32)
# For the rate of an app that is not shortlisted: the share of launches that begin a new burst of its use, and how much
# of the time that it has been idle is added to the wait for the next.
_SEPARATE_LAUNCHES, _STALENESS = 0.7, 0.4
# One app plausibly has this share of a small chance of any launch, and more of a large one. Chosen on validation data.
_MOST_SHARE = 0.7


class Scorer(NamedTuple):
    """What `habit` has learnt, and its memory."""

    weights: Records  # two of `network.WEIGHTS`, from `weights.for_kernels`
    biases: Floats  # a table for each
    population: Records
    popularity: Floats
    work: Records  # one of WORK


@part
def new_work() -> Records:
    """Allocate a `Scorer`'s memory."""
    memory = np.empty(_WORK_BYTES + CACHE_LINE, np.uint8)
    return records(memory, WORK, -wide(memory.ctypes.data) % CACHE_LINE, 1)  # type: ignore[no-any-return]


@step
def _chances_within(seconds: float, work: Record, unadjusted: Floats) -> float:
    """Replace the rows' chances of being next by those of being opened in time. Returns that of any launch."""
    covered = scratch(PIECES)
    for piece in range(PIECES):
        start, end = _PIECE_ENDS[piece], _PIECE_ENDS[piece + 1]
        covered[piece] = min(max((np.sqrt(seconds) - start) / (end - start), 0.0), 1.0)
    for row in range(ROWS + 1):
        rates = log(splat(1) - load(work.hazards, row * PIECES)) * load(covered, 0)
        if row != ANY:
            change = (work.chances[row] + 1e-3) / (unadjusted[row] + 1e-3)
            rates *= exp(log(splat(change)) * load(_CARRY_OVER, 0))
        work.chances[row] = 1 - np.exp(min(total(rates), 0.0)) if row == ANY or work.scores[row] > -np.inf else 0
    return real(work.chances[ANY])


@step
def _reconcile(chances: Floats, apps: int, any_launch: float, seconds: float) -> float:
    """Where an app's chance is too high for that of any launch, the two meet at their geometric mean.

    They are estimated apart. In a long pause the apps' chances are too high, but less so the longer the time that is
    asked about, so an app gives way the less. Returns the new chance of any launch.
    """
    most, excess = any_launch * (_MOST_SHARE + (1 - _MOST_SHARE) * any_launch) + 1e-30, 1.0
    for row in range(apps):
        if chances[row] > most:
            ratio = np.sqrt(chances[row] / most)
            chances[row] -= (chances[row] - most * ratio) * (1 - seconds / DAY)
            excess = max(excess, ratio)
    return any_launch * excess


@step
def _share_out(person: Person, now: Moment, work: Record, any_launch: float, found: Records) -> None:
    """After the shortlist, list the person's other apps, which share the chance of the row OTHER.

    Within a long time several of them are opened. So none then falls below the chance that its own rate of use gives.
    """
    count, prior = wide(work.candidates.count), work.survey.prior
    share = min(real(work.ranker.chances[OTHER]), any_launch) / work.survey.unlisted
    pace = _SEPARATE_LAUNCHES * len(person.tail) / (now.time - person.tail[0].time + HOUR) / person.launches
    for slot in work.survey.by_recency[: len(person.apps)]:
        usage, chance = person.apps[slot], share * prior[slot]
        if now.question == WITHIN:
            rate = 1 / (1 / (pace * usage.count) + _STALENESS * (now.time - usage.last))
            chance = max(chance, any_launch * (1 - np.exp(-rate * now.within)))
        if count < len(person.apps):
            found[unsigned(count)].app, found[unsigned(count)].probability = usage.app, chance
        count += work.ranker.lookups.row_of[slot] == OTHER


@step
def score_own(scorer: Scorer, person: Person, now: Moment, found: Records) -> tuple[float, float]:
    """After `find_candidates`: list all of the person's apps. Returns the chances of a new one, and of any launch."""
    work, which = scorer.work[0], min(now.question, AHEAD)
    ranker, candidates, weights = work.ranker, work.candidates, scorer.weights[which]
    scores, chances, unadjusted, any_launch = flat(ranker.scores), flat(ranker.chances), scratch(PADDED_ROWS), 1.0
    forward(weights, person.tail, candidates, ranker, None)
    if now.question == WITHIN:
        hazards(weights, candidates, ranker)
        for row in range(PADDED_ROWS):
            unadjusted[row] = scores[row] - candidates.signals[row, SIGNAL.lift] if row < ROWS else -np.inf
        softmax(unadjusted, unadjusted)
    blend(candidates, ranker)
    add_biases(scorer.biases[which], scorer.popularity, candidates, scores)
    softmax(scores, chances)
    if now.question == WITHIN:
        any_launch = _chances_within(now.within, ranker, unadjusted)
        any_launch = _reconcile(chances, wide(candidates.count), any_launch, now.within)
    weigh_routines(person, now, candidates, chances)
    for row in range(candidates.count):
        found[row].app, found[row].probability = candidates.codes[row], chances[row]
        any_launch = max(any_launch, real(chances[row]))
    _share_out(person, now, work, any_launch, found)
    return min(real(chances[NEW]), any_launch), any_launch


@step
def score(scorer: Scorer, person: Person, now: Moment, found: Records) -> tuple[int, float]:
    """See `ranking.Score`."""
    work, own, last_app, new, any_launch = scorer.work[0], len(person.apps), wide(NOBODY), 1.0, 1.0
    if len(person.tail):
        find_candidates(person, now, work.survey, work.candidates)
        new, any_launch = score_own(scorer, person, now, found)
        last_app = person.apps[person.latest].app
    else:
        own = 0
        if now.question == WITHIN:
            quiet = scratch(PIECES)
            timing.survival(person, now, quiet)
            new = any_launch = timing.any_launch(quiet, now.within)
    count = add_new_apps(scorer.population, scorer.popularity, now, last_app, found, own, flat(work.listed_at))
    for i in range(own, count):
        found[i].probability *= new
    return count, any_launch


@step
def explain(scorer: Scorer, person: Person, now: Moment, top: Records) -> None:
    """See `ranking.Explain`."""
    work = scorer.work[0]
    give_reasons(scorer.population, scorer.popularity, work.survey, work.candidates, person, now, top)


loop = answer_loop(score, explain)


@kernel
def answer_job(weights: Records, biases: Floats, population: Records, fields: tuple[Any, ...]) -> None:
    """Answer a `Job` with these scores. It comes as a plain tuple, whose type Numba finds a microsecond sooner."""
    job = Job(*fields)
    loop(Scorer(weights, biases, population, job.popularity, new_work()), job, workspace_for(job))
