"""Rules that learn nothing: the baselines. Each lists apps by last use, so the more recent wins a tie."""

from typing import ClassVar

import numpy as np

from apphabit.native import kernel, part
from apphabit.prediction.engine.method import Method
from apphabit.prediction.engine.ranking import Job, answer_loop, workspace_for
from apphabit.prediction.engine.reasons import own_or_popular
from apphabit.prediction.engine.timing import for_question
from apphabit.prediction.engine.units import NOBODY, Moment, Person, Records, unsigned, wide

_MOST_USED, _MOST_RECENT, _FRECENCY, _MARKOV = range(4)
_FRECENCY_DECAY = 0.93
# After this many launches, a launch weighs under 1e-9 of the latest.
_FRECENCY_DEPTH = 300
_FIRST_ORDER_PRIOR, _SECOND_ORDER_PRIOR = 2.0, 3.0


@part
def _frecency(person: Person, shares: Records) -> None:
    weight = 1.0 - _FRECENCY_DECAY
    for age in range(min(len(person.tail), _FRECENCY_DEPTH)):
        shares[person.tail[unsigned(len(person.tail) - 1 - age)].slot] += weight
        weight *= _FRECENCY_DECAY
    whole = 1.0 - weight / (1.0 - _FRECENCY_DECAY)
    for slot in range(len(shares)):
        shares[slot] /= whole


@part
def _markov(person: Person, shares: Records) -> None:
    """Second-order transitions in the tail, backing off to first-order ones and then to shares of use."""
    tail = person.tail
    first, second = np.zeros(len(shares), np.int32), np.zeros(len(shares), np.int32)
    firsts = seconds = 0
    i = len(tail) - 1  # goes back through the launches of the last app
    back, before = (wide(tail[i].back), wide(tail[max(i - 1, 0)].slot)) if len(tail) else (0, 0)
    while 0 < back <= i:
        i -= back
        back, follower = tail[unsigned(i)].back, tail[unsigned(i + 1)].slot
        is_second = i > 0 and tail[unsigned(i - 1)].slot == before
        first[follower], second[follower] = first[follower] + 1, second[follower] + is_second
        firsts, seconds = firsts + 1, seconds + is_second
    for slot in range(len(shares)):
        p0 = person.apps[slot].count / person.launches
        p1 = (first[slot] + _FIRST_ORDER_PRIOR * p0) / (firsts + _FIRST_ORDER_PRIOR)
        shares[slot] = (second[slot] + _SECOND_ORDER_PRIOR * p1) / (seconds + _SECOND_ORDER_PRIOR)


@part
def _score(rule: int, person: Person, now: Moment, found: Records) -> tuple[int, float]:
    shares = np.zeros(len(person.apps))
    if rule == _FRECENCY:
        _frecency(person, shares)
    elif rule == _MARKOV:
        _markov(person, shares)
    slot, count = person.latest, 0
    while slot != NOBODY:
        if rule == _MOST_USED:
            shares[slot] = person.apps[slot].count / person.launches
        elif rule == _MOST_RECENT:
            shares[slot] = (1 + 1 / len(shares)) / ((count + 1) * (count + 2))
        found[count].app, found[count].probability = person.apps[slot].app, shares[slot]
        slot, count = person.apps[slot].older, count + 1
    return for_question(person, now, found, count)


_loop = answer_loop(_score, own_or_popular)


@kernel
def _answer(rule: int, job: Job) -> None:
    _loop(rule, job, workspace_for(job))


class _Rule(Method):
    rule: ClassVar[int]
    reads_the_moment = reads_cells = False

    def answer(self, job: Job) -> None:
        _answer(self.rule, job)


class MostUsed(_Rule):
    """`sta`: the person's most used apps, counted up to the query."""

    rule, ranked_by = _MOST_USED, "ranked by how often you use it"


class MostRecent(_Rule):
    """`mru`: the person's apps by last use."""

    rule, ranked_by = _MOST_RECENT, "ranked by when you last used it"


class Frecency(_Rule):
    """`frecency`: each launch multiplies all scores by 0.93 and adds 1 to its app."""

    rule, ranked_by = _FRECENCY, "ranked by how much you used it lately"


class Markov(_Rule):
    """`markov`: what followed the last two apps before."""

    rule, ranked_by = _MARKOV, "ranked by what follows your last apps"
