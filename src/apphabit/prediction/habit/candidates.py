"""The candidates: a shortlist of a person's likely apps at one moment, with the signals that need no weights."""

import numpy as np
from numpy.typing import NDArray

from apphabit.native import step
from apphabit.native.lanes import load, log, splat, store
from apphabit.native.memory import flat, local, scratch
from apphabit.prediction.engine import online, timing
from apphabit.prediction.engine.cues import leading_cue, read_cues
from apphabit.prediction.engine.state import MAX_APPS, OWN_TAIL
from apphabit.prediction.engine.units import (
    AT_LAUNCH,
    DAY,
    DAY_MINUTES,
    HOUR,
    NEVER,
    NOBODY,
    OCTAVE,
    SHUTDOWN,
    Moment,
    Person,
    Record,
    Records,
    log_scale,
    real,
    seconds_of,
    unsigned,
    wide,
)
from apphabit.prediction.habit.signals import MOMENT, MOMENT_SIGNALS, PIECES, SIGNAL, SIGNALS

Floats = NDArray[np.float32]

# A row for each shortlisted app, one for all of the person's other apps, and one for an app new to them.
SHORTLIST = 18
OTHER, NEW = SHORTLIST, SHORTLIST + 1
ROWS = SHORTLIST + 2
PADDED_ROWS = online.MOST_ROWS
# The latest apps are always shortlisted, in order, so attention can tell them apart.
LATEST = 6
# The values of `recency`: the last two are those of the rows OTHER and NEW.
RECENCIES = 16
# Attention reads so many of the latest launches, at a launch and ahead of one. Of older ones it reads the followers:
# those that came straight after the app that is now the last.
RECALL_SPANS = (384, 768)
OLD_FOLLOWERS = 256
# The person has `apps` apps, and `count` of them are shortlisted. `gap` and `idle` are the `log_scale` of the time
# since the last launch of any app and of each. `cue` and `cue_age` are the `cues.leading_cue`. `personal` is each
# row's score in the personal model without events, and `lift` is what events and fixed sequences add in full.
# `follower_index` says where in the tail the `old_followers` are. `quiet` is the `timing.survival`, unless at a launch.
CANDIDATES = np.dtype(
    [
        ("launches", "<i8"),
        ("place", "<u4"),
        *((name, "<i2") for name in ("question", "minute", "weekday", "gap", "cue", "cue_age", "apps", "count")),
        ("old_followers", "<i2"),
        ("has_events", "?"),
        ("follower_index", "<u2", (OLD_FOLLOWERS,)),
        ("codes", "<i4", (ROWS,)),
        ("slots", "<u2", (ROWS,)),
        ("recency", "<u2", (ROWS,)),
        ("idle", "<i2", (ROWS,)),
        ("personal", "<f4", (ROWS,)),
        ("lift", "<f4", (ROWS,)),
        ("signals", "<f4", (ROWS, SIGNALS)),
        ("moment", "<f4", (MOMENT_SIGNALS,)),
        ("quiet", "<f4", (PIECES,)),
    ],
    align=True,
)
# All of the person's apps: their slots from the latest on and, by slot, a rough chance and how many of the latest
# `followers` each one was. `unlisted` is the sum of the chances of the apps that are not shortlisted.
SURVEY = np.dtype(
    [
        ("by_recency", "<u2", (MAX_APPS,)),
        ("prior", "<f4", (MAX_APPS,)),
        ("follows", "u1", (MAX_APPS,)),
        ("followers", "<i8"),
        ("unlisted", "<f8"),
    ],
    align=True,
)
# A counted log odds is divided by this to make a signal.
HAZARD_SCALE = 2

_DUE_SECONDS = 60
_RECENT = 200
# So many followers count towards the rough chances, and towards the survey's counts.
_FOLLOWERS, _COUNTED_FOLLOWERS = 64, 100
# Launches after the same own event are looked for this far back.
_CUE_DEPTH = 2048
# Routines are looked for among this many of the latest apps, if they were used within a week and a day.
_ROUTINE_DEPTH, _ROUTINE_IDLE = 200, 8 * DAY
_BY_AGE = (0.1 * 0.9 ** np.arange(_RECENT) + 0.005 * 0.995 ** np.arange(_RECENT)).astype(np.float32)
# Beyond the longest histories that weights are trained on, more launches say nothing new.
_LONG_HISTORY = 2**13


def _bump(distances: NDArray[np.int64], width: float) -> Floats:
    return (1 / (1 + (distances / width) ** 2)).astype(np.float32)


# By the difference of two minutes of the day, plus a day: that difference the short way round the clock, and its size.
MINUTE_OFFSETS = ((np.arange(2 * DAY_MINUTES) + DAY_MINUTES // 2) % DAY_MINUTES - DAY_MINUTES // 2).astype(np.int16)
MINUTES_APART = np.abs(MINUTE_OFFSETS, dtype=np.int64)
_SAME_MINUTE, _SAME_HOUR = _bump(MINUTES_APART, 2), _bump(MINUTES_APART, 40)
_SAME_INTERVAL, _SIMILAR_INTERVAL = _bump(np.arange(NEVER + 1), 3), _bump(np.arange(NEVER + 1), OCTAVE / 2)


@step
def last_in_tail(person: Person, slot: int) -> int:
    """Where in the tail the app's last launch is; negative if it has left."""
    return len(person.tail) - (person.launches - person.apps[slot].last_index)  # type: ignore[no-any-return]


@step
def earlier(tail: Records, index: int) -> int:
    """Where in the tail the same app's launch before this one is; negative if there is none."""
    back = tail[unsigned(index)].back
    return index - back if back else NOBODY


@step
def octaves(amount: float) -> float:
    """About log2 of a positive amount, quickly."""
    return np.float32(np.float32(amount).view(np.int32) - (127 << 23)) * np.float32(2**-23)  # type: ignore[return-value]


@step
def _follow_last_app(tail: Records, candidates: Record, survey: Record) -> None:
    """Go back through the followers: the latest add to their apps' rough chances, and old ones are noted."""
    index, followers, old = len(tail) - 1, 0, 0
    first_recent = len(tail) - RECALL_SPANS[wide(candidates.question != AT_LAUNCH)]
    back = tail[index].back
    while 0 < back <= index and old < OLD_FOLLOWERS and (followers < _COUNTED_FOLLOWERS or first_recent > 0):
        index -= back
        back = tail[unsigned(index)].back
        if followers < _COUNTED_FOLLOWERS:
            slot = tail[unsigned(index + 1)].slot
            survey.follows[slot] += 1
            survey.prior[slot] += np.float32(1 / _FOLLOWERS if followers < _FOLLOWERS else 0)
        candidates.follower_index[unsigned(old)] = index + 1
        followers, old = followers + 1, old + (index + 1 < first_recent)
    candidates.old_followers, survey.followers = old, min(followers, _COUNTED_FOLLOWERS)


@step
def _estimate(person: Person, time: float, candidates: Record, survey: Record) -> None:
    """A rough chance for each of the person's apps, from use overall and lately, what came before, and routine."""
    tail, apps, last, prior = person.tail, person.apps, len(person.tail) - 1, flat(survey.prior)
    latest = unsigned(person.latest)
    for slot in range(len(apps)):
        # The same count goes down the order of last use, whose every step waits for memory anyway.
        survey.by_recency[slot], latest = latest, unsigned(apps[latest].older)
        prior[slot], survey.follows[slot] = np.float32(0.3 / person.launches) * np.float32(apps[slot].count), 0
        if apps[slot].notified > time - HOUR:
            prior[slot] += 20 / (100 + time - apps[slot].notified)
    for age in range(min(len(tail), _RECENT)):
        prior[tail[unsigned(last - age)].slot] += _BY_AGE[age]
    _follow_last_app(tail, candidates, survey)
    index, followers = last, 0
    while candidates.cue > SHUTDOWN and index >= max(0, last - _CUE_DEPTH) and followers < _FOLLOWERS // 4:
        if tail[index].cue == candidates.cue:
            prior[tail[index].slot] += np.float32(1 / _FOLLOWERS)
            followers += 1
        index -= 1
    for slot in survey.by_recency[: min(len(apps), _ROUTINE_DEPTH)]:
        usage, matches = apps[slot], np.float32(0)
        if time - usage.last > _ROUTINE_IDLE:
            break
        for i in range(OWN_TAIL):
            matches += _SAME_HOUR[np.uint32(usage.minutes[i] + DAY_MINUTES - candidates.minute)]
        matches *= np.float32(min(usage.count, OWN_TAIL) / OWN_TAIL**2)
        prior[slot] += np.float32(0.5) * matches * matches


@step
def _shortlist(survey: Record, candidates: Record) -> None:
    """The latest apps, then the likeliest of the others. Of equals, the more recent comes first."""
    count, priors = min(candidates.apps, SHORTLIST), scratch(SHORTLIST)
    for recency in range(candidates.apps):
        prior = survey.prior[survey.by_recency[recency]]
        if recency < SHORTLIST or prior > priors[SHORTLIST - 1]:
            row = min(recency, SHORTLIST - 1)
            while row > LATEST and priors[unsigned(row - 1)] < prior:
                priors[row], candidates.recency[row] = priors[row - 1], candidates.recency[row - 1]
                row -= 1
            priors[row], candidates.recency[row] = prior, recency
    for row in range(count):
        candidates.slots[row] = survey.by_recency[candidates.recency[row]]
        candidates.recency[row] = min(candidates.recency[row], RECENCIES - 3)
    candidates.count = count


@step
def _describe_app(person: Person, now: Moment, candidates: Record, row: int) -> None:
    """The signals that an app's own last launches give."""
    tail, signals, slot = person.tail, candidates.signals[row], wide(candidates.slots[row])
    usage, index = person.apps[slot], last_in_tail(person, slot)
    candidates.codes[row] = usage.app
    idle = candidates.idle[row] = log_scale(now.time - usage.last)
    signals[SIGNAL.uses] = octaves(real(min(usage.count, _LONG_HISTORY))) / 4 - 1
    if usage.notified > -np.inf:
        signals[SIGNAL.notified] = max(0, 2 - log_scale(now.time - usage.notified) / (6 * OCTAVE))
    if index < 0:
        return
    stay = tail[index].stay if row else log_scale(now.time - usage.last - max(now.since_use, 0.0))
    signals[SIGNAL.last_interval] = tail[index].interval / (4 * OCTAVE) - 2
    signals[SIGNAL.last_stay] = stay / (4 * OCTAVE) - 1
    minute = hour = weekday_hour = same = similar = longer = due = np.float32(0)
    age, seen, lately = 0.0, 0, 0
    while index >= 0 and seen < OWN_TAIL:
        past = tail[unsigned(index)]
        age = now.time - past.time
        if age > DAY / 2:
            apart = np.uint32(past.minute + DAY_MINUTES - candidates.minute)
            minute += _SAME_MINUTE[apart]
            hour += _SAME_HOUR[apart]
            weekday_hour += _SAME_HOUR[apart] * np.float32(past.weekday == candidates.weekday)
        same += _SAME_INTERVAL[np.uint32(abs(past.interval - idle))]
        similar += _SIMILAR_INTERVAL[np.uint32(abs(past.interval - idle))]
        wait = np.float32(seconds_of(past.interval) - (now.time - usage.last))
        due += np.float32(wait > 0) / (1 + abs(wait) * np.float32(1 / _DUE_SECONDS))
        longer += np.float32(idle + 2 * OCTAVE < past.interval < NEVER)
        index, seen, lately = earlier(tail, index), seen + 1, lately + (age < HOUR / 2)
    signals[SIGNAL.usual_interval] = log_scale(age / seen) / (4 * OCTAVE) - 2
    signals[SIGNAL.same_minute], signals[SIGNAL.same_hour] = minute, hour / 2
    signals[SIGNAL.same_weekday_hour], signals[SIGNAL.lately] = weekday_hour, lately / 3
    signals[SIGNAL.same_interval], signals[SIGNAL.similar_interval] = same, similar / 2
    signals[SIGNAL.too_soon], signals[SIGNAL.due] = 2 * (longer * longer / OWN_TAIL**2) ** 2, due / 2


@step
def _describe_moment(person: Person, now: Moment, candidates: Record) -> None:
    signals, tail = candidates.moment, person.tail
    signals[MOMENT.history] = octaves(real(min(person.launches, _LONG_HISTORY))) / 4 - 2
    signals[MOMENT.gap] = candidates.gap / (4 * OCTAVE) - 1
    signals[MOMENT.previous_gap] = tail[len(tail) - 1].gap / (4 * OCTAVE) - 1
    signals[MOMENT.pause] = 2 - log_scale(now.since_use) / (6 * OCTAVE) if now.since_use >= 0 else 0
    for at, launches in ((MOMENT.pace, min(len(tail), 16)), (MOMENT.slow_pace, min(len(tail), 256))):
        signals[at] = log_scale((now.time - tail[len(tail) - launches].time) / launches) / (3 * OCTAVE) - 2
    odds = splat(1)
    if now.question != AT_LAUNCH:
        timing.survival(person, now, flat(candidates.quiet))
        quiet, quiet_before = load(candidates.quiet, 0), scratch(PIECES)
        for piece in range(PIECES):
            quiet_before[piece] = candidates.quiet[piece - 1] if piece else 1
        odds = (load(quiet_before, 0) - quiet + splat(1e-5)) / quiet
    store(signals, MOMENT.hazard, log(odds) * splat(1 / HAZARD_SCALE))


@step
def _ask_personal_model(person: Person, now: Moment, sheet: Record, candidates: Record) -> None:
    count = candidates.count
    for row in range(count):
        sheet.slots[row], sheet.recency[row] = candidates.slots[row], candidates.recency[row]
    sheet.rows, sheet.slots[count], sheet.slots[count + 1] = count + 2, online.UNLISTED, online.NEW_APP
    sheet.recency[count] = sheet.recency[count + 1] = RECENCIES
    online.describe(person, now, sheet)
    online.start_scores(person, sheet)
    online.add_stage(person.cells, wide(online.HABITS), sheet)
    for row in range(count):
        candidates.lift[row] = online.sequence_lift(person, sheet, row)
    if now.question == AT_LAUNCH:
        online.add_stage(person.cells, wide(online.TIMING), sheet)
    for row in range(count):
        candidates.personal[row] = sheet.scores[row]
    if not candidates.has_events and now.since_use < 0:
        return
    for row in range(sheet.rows):
        sheet.scores[row] = 0
    online.add_stage(person.cells, online.EVENTS if now.question == AT_LAUNCH else online.EVENTS_AHEAD, sheet)
    # Only differences between rows mean anything, so the lifts are taken from that of the unlisted apps.
    candidates.lift[NEW] = sheet.scores[count + 1] - sheet.scores[count]
    for row in range(count):
        candidates.signals[row, SIGNAL.lift] = sheet.scores[row] - sheet.scores[count]
        candidates.lift[row] += candidates.signals[row, SIGNAL.lift]


@step
def find_candidates(person: Person, now: Moment, survey: Record, candidates: Record) -> None:
    """Fill in the candidates of a person who has launches, and the SURVEY that they were chosen from."""
    sheet = local(online.SHEET)
    read_cues(person, now, sheet.cues)
    candidates.cue, candidates.cue_age = leading_cue(sheet.cues)
    candidates.launches, candidates.apps, candidates.place = person.launches, len(person.apps), now.place
    candidates.question, candidates.has_events = now.question, len(person.events) > 0
    candidates.weekday, candidates.minute = now.clock // DAY, now.clock % DAY // 60
    candidates.gap = log_scale(now.time - person.apps[person.latest].last)
    for row in range(ROWS):
        candidates.codes[row] = candidates.slots[row] = candidates.personal[row] = candidates.lift[row] = 0
        candidates.recency[row], candidates.idle[row] = RECENCIES - 1 - (row != NEW), NEVER
        for signal in range(SIGNALS):
            candidates.signals[row, signal] = 0
    _estimate(person, now.time, candidates, survey)
    _shortlist(survey, candidates)
    prior = survey.prior
    for row in range(candidates.count):
        _describe_app(person, now, candidates, row)
        candidates.signals[row, SIGNAL.prior] = octaves(real(prior[candidates.slots[row]])) / 4 + 1
        prior[candidates.slots[row]] = 0
    unlisted = 0.0
    for slot in range(len(person.apps)):
        unlisted += prior[slot]
    survey.unlisted = unlisted + 1e-30
    candidates.signals[OTHER, SIGNAL.prior] = octaves(unlisted + 1e-6) / 4 + 1
    candidates.signals[NEW, SIGNAL.prior] = octaves(len(person.apps) / person.launches) / 4 + 1
    _describe_moment(person, now, candidates)
    _ask_personal_model(person, now, sheet, candidates)
