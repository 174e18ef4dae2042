"""Why an app is suggested: the most telling plain fact of the person's history that speaks for it.

A reason is counted from the launches and events, not read off the network, so it is true whatever the weights are.
"""

from apphabit.logs import event_names
from apphabit.native import step
from apphabit.prediction.engine.history import slot_of
from apphabit.prediction.engine.reasons import FIRST_OWN, POPULAR
from apphabit.prediction.engine.units import (
    DAY,
    DAY_MINUTES,
    HOUR,
    NO_PLACE,
    NOBODY,
    SHUTDOWN,
    Moment,
    Person,
    Record,
    Records,
    wide,
)
from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.habit.candidates import Floats, earlier, last_in_tail
from apphabit.prediction.habit.population import KINDS, rows_of
from apphabit.prediction.habit.routines import routine_of
from apphabit.prediction.habit.signals import SIGNAL

# In the order of their codes, from FIRST_OWN. What stands in braces says how the detail is put into words: it is the
# seconds since something happened, a minute of the day, an app's code or an event's key.
WORDINGS = {
    "routine": "your {minute} routine",
    "usually_follows": "usually follows {app}",
    "often_follows": "often follows {app}",
    "reopened": "you often open it again",
    "here": "you mostly use it here",
    "favourite": "one of your most used apps",
    "last_used": "used {age} ago",
    # These three are in the order of the population's contexts.
    "popular_now": "popular at this hour",
    "popular_here": "popular at this place",
    "popular_after": "others open it after {app}",
    "notified": "a notification {age} ago",
    "usually_after_event": "you usually open it after {event}",
    "often_after_event": "you often open it after {event}",
    "resumed": "you often go back to your last app after {event}",
}
_CODES = {name: code for code, name in enumerate(WORDINGS, FIRST_OWN)}
_ROUTINE, _HERE, _FAVOURITE, _LAST_USED = (_CODES[name] for name in ("routine", "here", "favourite", "last_used"))
_USUALLY_FOLLOWS, _OFTEN_FOLLOWS, _REOPENED = (
    _CODES[name] for name in ("usually_follows", "often_follows", "reopened")
)
_POPULAR_IN_CONTEXT, _NOTIFIED, _RESUMED = (_CODES[name] for name in ("popular_now", "notified", "resumed"))
_USUALLY_AFTER, _OFTEN_AFTER = _CODES["usually_after_event"], _CODES["often_after_event"]
# How an event reads after the word "after". Any other goes by its own name.
EVENT_WORDS = {
    event_names.SCREEN_ON: "turning the screen on",
    event_names.UNLOCK: "unlocking",
    event_names.SCREEN_OFF: "the screen was off",
    event_names.HOME: "the home screen",
    event_names.AWAY: "being away",
    event_names.BACK: "coming back",
    event_names.BOOT: "starting up",
    event_names.SHUTDOWN: "shutting down",
}

_LOOK_BACK = 12
_MOST_CUED = 100
_RECENT = 200
_CUE_DEPTH = 2048
_LEAST = 3
_OFTEN = 0.15
_FAVOURITES = 5
# A notification is a reason while it is this fresh, and for an hour if it has the personal model's backing.
_FRESH_SECONDS, _BACKING = 120, 0.3


@step
def _rounded(seconds: float) -> int:
    """An age, down to the unit that its words have. A batch puts each distinct detail into words once."""
    unit = 1 if seconds < 60 else 60 if seconds < HOUR else HOUR if seconds < 2 * DAY else DAY
    return int(min(seconds, 2.0**31 - 1)) // unit * unit


@step
def _event_reason(person: Person, now: Moment, candidates: Record, slot: int) -> tuple[int, int]:
    """The reason and its detail, or two zeros."""
    usage, tail, lift = person.apps[slot], person.tail, 0.0
    for row in range(candidates.count):
        lift += candidates.signals[row, SIGNAL.lift] * (candidates.slots[row] == slot)
    if now.time - usage.notified < (HOUR if lift > _BACKING else _FRESH_SECONDS if lift >= 0 else 0):
        return _NOTIFIED, _rounded(now.time - usage.notified)
    index, cued, opened, resumed = len(tail) - 1, 0, 0, 0
    while candidates.cue and index >= max(0, len(tail) - _CUE_DEPTH) and cued < _MOST_CUED:
        past = tail[index]
        if past.cue == candidates.cue and (past.cue > SHUTDOWN or abs(past.cue_age - candidates.cue_age) < 2):
            cued, opened, resumed = cued + 1, opened + (past.slot == slot), resumed + (past.recency == 0)
        index -= 1
    if slot == person.latest and resumed >= max(_LEAST, opened + 1, 2 * _OFTEN * cued):
        return _RESUMED, wide(person.kinds[candidates.cue].key)
    if opened >= _LEAST and opened >= cued * max(_OFTEN, min(1.25 * usage.count / person.launches, 0.9)):
        return _USUALLY_AFTER if 2 * opened > cued else _OFTEN_AFTER, wide(person.kinds[candidates.cue].key)
    return 0, 0


@step
def _habit_reason(person: Person, now: Moment, survey: Record, slot: int) -> tuple[int, int]:
    usage, tail, routine = person.apps[slot], person.tail, routine_of(person, now, slot)
    if routine.share and not routine.done and 60 * routine.offset <= max(now.within, HOUR):
        return _ROUTINE, int((now.clock // 60 + routine.offset + DAY_MINUTES) / 5 + 0.5) * 5 % DAY_MINUTES
    follows, followers = wide(survey.follows[slot]), survey.followers
    if follows >= _LEAST and follows >= _OFTEN * followers:
        kind = _REOPENED if slot == person.latest else _USUALLY_FOLLOWS if 2 * follows > followers else _OFTEN_FOLLOWS
        return kind, wide(person.apps[person.latest].app)
    index, seen, here = last_in_tail(person, slot), 0, 0
    while now.place != NO_PLACE and index >= 0 and seen < _LOOK_BACK:
        index, seen, here = earlier(tail, index), seen + 1, here + (tail[index].place == now.place)
    if here >= _LEAST and here >= 0.6 * seen:
        recent, all_here = min(len(tail), _RECENT), 0
        for index in range(len(tail) - recent, len(tail)):
            all_here += tail[index].place == now.place
        if here / seen >= 1.5 * all_here / recent:
            return _HERE, 0
    rank, is_idle = 0, now.time - usage.last > HOUR
    for other in range(len(person.apps) if is_idle else 0):
        rank += person.apps[other].count >= usage.count
    if is_idle and usage.count >= _LEAST and rank <= min(_FAVOURITES, (len(person.apps) + 1) // 2):
        return _FAVOURITE, 0
    return _LAST_USED, _rounded(now.time - usage.last) if now.time - usage.last >= 60 else 0


@step
def _population_reason(shares: Records, now: Moment, app: int, last_app: int, popularity: float) -> int:
    reason, best = wide(POPULAR), 1.5 * popularity
    for kind in range(KINDS):
        start, end = rows_of(shares, kind, now, last_app)
        for row in range(start, end):
            if shares[row].app == app and shares[row].share > best:
                reason, best = _POPULAR_IN_CONTEXT + kind, shares[row].share
    return reason


@step
def give_reasons(
    shares: Records, popularity: Floats, survey: Record, candidates: Record, person: Person, now: Moment, top: Records
) -> None:
    """Fill in each reason and detail. The survey and the candidates are this query's, if there are launches."""
    last_app = wide(person.apps[person.latest].app) if len(person.tail) else NOBODY
    for i in range(len(top)):
        app = wide(top[i].app)
        slot = slot_of(person.apps, person.latest, app) if len(person.tail) else NOBODY
        if slot == NOBODY:
            usual = popularity[app] if 0 <= app < len(popularity) else 1.0
            reason, detail = _population_reason(shares, now, app, last_app, usual), last_app
        else:
            reason, detail = _event_reason(person, now, candidates, slot)
            if reason == 0:
                reason, detail = _habit_reason(person, now, survey, slot)
        top[i].reason, top[i].detail = reason, detail


def _age(seconds: int) -> str:
    if seconds < HOUR:
        return f"{seconds // 60} min" if seconds >= 60 else f"{seconds} s" if seconds else "moments"
    return f"{seconds // HOUR} h" if seconds < 2 * DAY else f"{seconds // DAY} days"


def _event(key: int, vocabulary: Vocabulary) -> str:
    name = vocabulary.event_name(key)
    return EVENT_WORDS.get(name, name)


_DETAILS = {
    "": lambda detail, vocabulary: "",
    "age": lambda seconds, vocabulary: _age(seconds),
    "minute": lambda minute, vocabulary: f"{minute // 60:02}:{minute % 60:02}",
    "app": lambda code, vocabulary: vocabulary.name(code),
    "event": _event,
}
# By code: the words before the detail, its kind, and the words after it.
_PARTS = {_CODES[name]: [*words.replace("}", "{").split("{"), "", ""][:3] for name, words in WORDINGS.items()}


def words_of(reason: int, detail: int, vocabulary: Vocabulary) -> str:
    """See `Method.wording`."""
    before, kind, after = _PARTS[reason]
    return f"{before}{_DETAILS[kind](detail, vocabulary)}{after}"
