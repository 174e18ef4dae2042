"""The personal model: a softmax regression for each person, which learns from every launch as it comes in.

It is how `habit` adapts with no fitting, and learns what each event means for each person. An app's score is a sum
of cells, one for each of the `TERMS`. A cell is found by hashing a fact of the app with some cues of the moment.
The cells are part of the state's layout, and so of the model file format. They depend on no other weights, so
launches give the same cells however they arrive. Whenever a history is rewritten, they are learnt again.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np

from apphabit.native import step
from apphabit.native.lanes import softmax
from apphabit.native.memory import flat, local
from apphabit.prediction.engine.cues import CUE, CUES, OLDEST, age_bin, leading_cue, read_cues, rough
from apphabit.prediction.engine.units import NOBODY, Moment, Person, Record, Records, real, unsigned, wide


class AppFacts(NamedTuple):
    """Where each fact of an app lies in its row. As with cues, a fact that does not apply is 0."""

    app: int
    recency: int  # how many other apps were used since
    repeat: int  # whether it is the last app, the one before, or another
    app_repeat: int
    idle: int  # the age of its last launch
    app_idle: int
    notified: int  # the age of its waiting notification, apart for the last app
    rough_notified: int
    app_notified: int
    notifier: int  # whether its notification is the latest


FACT = AppFacts(*range(len(AppFacts._fields)))
FACTS = len(FACT)

# The stages. Each learns what the earlier ones left unexplained. HABITS alone say which app is next whenever that
# will be, and EVENTS_AHEAD follows them. TIMING and then EVENTS follow them for a launch at this moment.
HABITS, TIMING, EVENTS, EVENTS_AHEAD = range(4)
# The stage, the app's fact, the cues, and the precision of the prior: with less evidence, a cell stays near zero.
TERMS = (
    (HABITS, "app", "", 10),
    (HABITS, "recency", "", 6),
    (HABITS, "app_repeat", "", 10),
    (HABITS, "app", "last_app", 8),
    (HABITS, "app", "last_app app_before", 10),
    (HABITS, "app", "hour", 16),
    (HABITS, "app", "place", 16),
    (TIMING, "recency", "gap", 6),
    (TIMING, "app", "rough_gap", 10),
    (TIMING, "idle", "", 6),
    (TIMING, "app_idle", "", 10),
    *(
        (stage, *term)
        for stage in (EVENTS, EVENTS_AHEAD)
        for term in (
            ("repeat", "screen screen_age", 3),
            ("repeat", "pause", 3),
            ("repeat", "rough_pause screen rough_screen_age", 3),
            ("repeat", "stay screen", 3),
            ("repeat", "kinds", 3),
            ("notified", "", 3),
            ("app_notified", "", 10),
            ("rough_notified", "screen screen_before", 3),
            ("notifier", "latest latest_age", 3),
            ("app", "kinds", 16),
            ("app", "screen rough_screen_age", 16),
            ("app", "own own_age", 10),
            ("app", "other_own other_own_age", 10),
        )
    ),
)


def _term(stage: int, fact: str, cues: str, precision: float) -> tuple[Any, ...]:
    # An own event has the same cells whether or not it is the latest.
    seed = zlib.crc32(f"{stage} {fact} {cues.replace('other_', '')}".encode())
    return (
        seed,
        getattr(FACT, fact),
        *(getattr(CUE, cue) for cue in f"{cues} always always always".split()[:3]),
        precision,
    )


_SEEDS, _FACT_OF, *_cues_of, _PRECISIONS = np.array([_term(*term) for term in TERMS], np.int64).T.copy()
_EXTRA_PRECISIONS = (_PRECISIONS - 1).astype(np.float32)
_CUES_OF = np.stack(_cues_of, axis=1)
_FIRST_TERM = np.searchsorted([term[0] for term in TERMS], range(EVENTS_AHEAD + 2))
_MOST_TERMS = int(np.diff(_FIRST_TERM).max())
_MIXER = 0x2545F4914F6CDD1D

# Both in fixed point. `evidence` is the curvature so far. It has a ceiling, so that a cell never stops adapting.
CELL = np.dtype([("weight", "<i2"), ("evidence", "<u2")])
_WEIGHT_UNIT, _EVIDENCE_UNIT, _MOST_EVIDENCE = 2.0**-12, 2.0**-10, 60
_MOST_EVIDENCE_UNITS = int(_MOST_EVIDENCE / _EVIDENCE_UNIT)
MOST_CELLS = 16384
_FEWEST_CELLS, _FIRST_LAUNCHES, _CELLS_A_LAUNCH = 512, 16, 4
# What `leading_cue` gave at the launch, and a running mean of `_sequence_weight` over the launched apps up to it.
PAST_FIELDS: list[Any] = [("cue", "u1"), ("cue_age", "u1"), ("sequence", "u1")]
_SEQUENCE_TERM = [term[:3] for term in TERMS].index((HABITS, "app", "last_app app_before"))
_SEQUENCE_MEMORY, _SEQUENCE_UNIT = 100, 2.0**-9
# The running mean is about 0.1 on the phones that were measured, where the ranker leaves nothing for this term to add.
_USUAL_SEQUENCE, _SEQUENCE_SLOPE, _MOST_SEQUENCE_TRUST = 0.2, 5.0, 0.7

MOST_ROWS = 24
# In place of a slot: the rows for all apps that have no row of their own, and for an app that is new to the person.
UNLISTED, NEW_APP = -2, NOBODY
# The apps that are being compared, a row each. `cells` holds where each term of one stage found each row's cell.
SHEET = np.dtype(
    [
        ("scores", "<f4", (MOST_ROWS,)),
        ("chances", "<f4", (MOST_ROWS,)),
        ("slots", "<i4", (MOST_ROWS,)),
        ("recency", "<i4", (MOST_ROWS,)),
        ("facts", "<i4", (FACTS, MOST_ROWS)),
        ("cells", "<i4", (_MOST_TERMS, MOST_ROWS)),
        ("cues", "<i4", (CUES,)),
        ("rows", "<i4"),
    ]
)
# A launch is compared with the latest apps, and with the older ones among the apps of so many random launches.
_LATEST, _DRAWS = 11, 24
_NEGLIGIBLE = 0.002
# How long after an event the moments of EVENTS_AHEAD lie, in turn.
_DELAYS = np.array([0.0, 2.0, 0.0, 15.0, 0.0, 120.0, 1000.0])
_MOST_MOMENTS = 3


@step
def cell_count(launches: int) -> int:
    """How many cells someone with so many launches has: none, or a power of two up to MOST_CELLS."""
    count = _FEWEST_CELLS
    while count < min(launches * _CELLS_A_LAUNCH, MOST_CELLS):
        count *= 2
    return count if launches >= _FIRST_LAUNCHES else 0


@step
def describe(person: Person, now: Moment, sheet: Record) -> None:
    """Fill in the facts of a sheet that has its `cues`, `rows`, `slots` and `recency`."""
    time, facts, notifier = now.time, sheet.facts, sheet.cues[CUE.notifier] - 1
    for row in range(sheet.rows):
        slot, recency, idle, notified = sheet.slots[row], min(sheet.recency[row], _LATEST), 0, 0
        if slot >= 0:
            usage = person.apps[slot]
            idle = age_bin((time - usage.last) / 16)
            notified = age_bin(time - usage.notified) if -np.inf < usage.notified <= time else 0
        app, repeat = slot - UNLISTED + 1, min(recency, 2) + 1
        facts[FACT.app, row], facts[FACT.recency, row] = app, recency + 1
        facts[FACT.repeat, row], facts[FACT.app_repeat, row] = repeat, 4 * app + repeat
        facts[FACT.idle, row], facts[FACT.app_idle, row] = idle, (OLDEST * app + idle // 2) * (idle > 0)
        facts[FACT.notified, row] = notified * 2 - (notified > 0 and recency == 0)
        facts[FACT.rough_notified, row] = rough(notified)
        facts[FACT.app_notified, row] = (OLDEST * app + notified // 4) * (notified > 0)
        facts[FACT.notifier, row] = slot >= 0 and slot == notifier


@step
def start_scores(person: Person, sheet: Record) -> None:
    """Before any stage, an app's score rises with its count."""
    for row in range(MOST_ROWS):
        sheet.scores[row] = 0 if row < sheet.rows else -np.inf
        if row < sheet.rows and sheet.slots[row] >= 0:
            sheet.scores[row] = np.float32(0.28) * age_bin(float(person.apps[sheet.slots[row]].count)) - 0.7


@step
def add_stage(cells: Records, stage: int, sheet: Record) -> None:
    """Add each row's cells of one stage to its score."""
    scores, facts, found, cues, rows = sheet.scores, sheet.facts, sheet.cells, sheet.cues, sheet.rows
    for at in range(_FIRST_TERM[stage + 1] - _FIRST_TERM[stage]):
        term = _FIRST_TERM[stage] + at
        key, applies = _SEEDS[term], len(cells) > 0
        for i in range(3):
            key, applies = (key + cues[_CUES_OF[term, i]]) * _MIXER, applies and cues[_CUES_OF[term, i]] != 0
            key ^= key >> 32
        own = facts[_FACT_OF[term]]
        for row in range(rows):
            found[at, row], fact = NOBODY, own[row]
            if applies and fact:
                found[at, row] = cell = ((key ^ fact * _MIXER) * _MIXER >> 40) & len(cells) - 1
                scores[row] += cells[unsigned(cell)].weight * np.float32(_WEIGHT_UNIT)


@step
def _sequence_weight(cells: Records, sheet: Record, row: int) -> int:
    """Straight after the stage HABITS: the weight of a row's app after the last two apps."""
    cell = sheet.cells[_SEQUENCE_TERM, row]
    return wide(cells[cell].weight) if cell != NOBODY else 0


@step
def sequence_lift(person: Person, sheet: Record, row: int) -> float:
    """Straight after the stage HABITS: what to add to a row's score for following the last two apps.

    It is 0 unless this person keeps to fixed sequences far more than the people that the ranker has learnt from.
    """
    excess = person.tail[len(person.tail) - 1].sequence * _SEQUENCE_UNIT - _USUAL_SEQUENCE
    trust = min(max(_SEQUENCE_SLOPE * excess, 0.0), _MOST_SEQUENCE_TRUST)
    return real(trust * _WEIGHT_UNIT * _sequence_weight(person.cells, sheet, row))


@step
def _learn_stage(cells: Records, stage: int, sheet: Record, target: int, rate: float) -> None:
    """After `add_stage`: move its cells by one Newton step on the diagonal of the curvature so far."""
    softmax(flat(sheet.scores), flat(sheet.chances))
    first = _FIRST_TERM[stage]
    terms = _FIRST_TERM[stage + 1] - first
    for row in range(sheet.rows):
        chance = sheet.chances[row]
        if chance < _NEGLIGIBLE and row != target:
            continue
        push = np.float32(rate * ((row == target) - chance) / _WEIGHT_UNIT)
        curvature = int(rate * chance * (1 - chance) / _EVIDENCE_UNIT + 0.5)
        half = np.float32((row == target) - 0.5)  # rounds a change, which is upwards for the target alone
        for at in range(terms):
            if sheet.cells[at, row] != NOBODY:
                cell = cells[unsigned(sheet.cells[at, row])]
                weight, evidence = wide(cell.weight), min(cell.evidence + curvature, _MOST_EVIDENCE_UNITS)
                # Most cells should stay near zero and a few go far, so the prior weakens as a cell leaves it:
                # its precision is 1 + (the term's - 1) / distance.
                distance = np.float32(1) + np.float32(abs(weight)) * np.float32(2 * _WEIGHT_UNIT)
                known = np.float32(1) + np.float32(evidence) * np.float32(_EVIDENCE_UNIT)
                change = push * distance / (known * distance + _EXTRA_PRECISIONS[unsigned(first + at)])
                cell.weight, cell.evidence = min(max(weight + int(change + half), -32767), 32767), evidence


@step
def _list_rivals(person: Person, launched: int, sheet: Record) -> tuple[int, int]:
    """Give rows to the latest apps, a new one, and older ones: the launched app, and those of some earlier launches.

    Returns the launched app's row, and the first row of an older app.
    """
    slots, tail, slot, rows, oldest = sheet.slots, person.tail, person.latest, 0, 0
    while slot != NOBODY and rows < _LATEST:
        slots[rows], oldest = slot, person.apps[slot].last_index
        slot, rows = person.apps[slot].older, rows + 1
    for row in range(MOST_ROWS):
        sheet.recency[row] = row if row < rows else _LATEST
    slots[rows], slots[rows + 1], older, target = NEW_APP, launched, rows + 1, 0
    while slots[target] != launched:
        target += 1
    rows, draws = max(older, target + 1), person.launches * _MIXER
    for _ in range(_DRAWS if slot != NOBODY and len(tail) else 0):
        draws = (draws ^ draws >> 32) * _MIXER
        slot, row = tail[(draws >> 32 & 0xFFFF) * len(tail) >> 16].slot, older
        if person.apps[slot].last_index < oldest and rows < MOST_ROWS:
            slots[rows] = slot
            while slots[row] != slot:
                row += 1
            rows += row == rows
    sheet.rows = rows
    return target, older


@step
def _moment_before(person: Person, now: Moment) -> tuple[float, int]:
    """A time at which AHEAD might have been asked since the last launch, and for how many such times it stands.

    It follows that launch or one of the events since, each in turn, and may turn out to lie after `now`.
    """
    events, since = person.events, 0
    while since < min(len(events), 4 * _MOST_MOMENTS) and events[len(events) - 1 - since].after == person.launches:
        since += 1
    back = person.launches // len(_DELAYS) % (since + 1)
    began = events[len(events) - back].time if back else person.apps[person.latest].last
    return began + _DELAYS[person.launches % len(_DELAYS)], min(since + 1, _MOST_MOMENTS)


@step
def on_launch(person: Person, now: Moment, slot: int, cells: Records, past: Record) -> None:
    """Learn from a launch, given the person just before it. `slot` is NOBODY for a new app.

    `cells` has room for MOST_CELLS, of which `person.cells` are in use. `past` is blank but for its own fields here.
    A rewrite of a long history starts with launches and apps, but with an empty tail and cells of zero.
    """
    known, count = len(person.cells), cell_count(person.launches + 1)
    # A hash then has one more bit, which leads to the same cell or to its copy.
    for i in range(known, count):
        cells[i].weight = cells[i - known].weight if known else 0
        cells[i].evidence = cells[i - known].evidence if known else 0
    if person.latest == NOBODY:
        return
    cells, sheet, ahead = cells[:count], local(SHEET), local(SHEET)
    target, older = _list_rivals(person, slot, sheet)
    read_cues(person, now, sheet.cues)
    describe(person, now, sheet)
    past.cue, past.cue_age = leading_cue(sheet.cues)
    start_scores(person, sheet)
    # A sampled softmax is right if each older app's odds are divided by about its chance of being drawn.
    for row in range(older, sheet.rows):
        draws = _DRAWS * person.apps[sheet.slots[row]].count / person.launches
        sheet.scores[row] += np.log(np.float32(max(1 / draws + 0.6, 1.0)))
    add_stage(cells, wide(HABITS), sheet)
    mean = person.tail[len(person.tail) - 1].sequence if len(person.tail) else 0
    change = (_sequence_weight(cells, sheet, target) * (_WEIGHT_UNIT / _SEQUENCE_UNIT) - mean) / _SEQUENCE_MEMORY
    # One byte is coarser than most changes, so the point of rounding varies from launch to launch.
    past.sequence = int(min(max(mean + change + (person.launches * 5 % 8 + 0.5) / 8, 0.0), 255.0))
    _learn_stage(cells, wide(HABITS), sheet, target, 1.0)
    has_cues = len(person.events) > 0 or now.since_use >= 0
    time, moments = _moment_before(person, now)
    if has_cues and time <= now.time:
        for row in range(MOST_ROWS):
            ahead.slots[row], ahead.recency[row] = sheet.slots[row], sheet.recency[row]
            ahead.scores[row], ahead.rows = sheet.scores[row], sheet.rows
        then = Moment(time, now.clock, now.place, now.since_use - (now.time - time), now.question, now.within)
        read_cues(person, then, ahead.cues)
        describe(person, then, ahead)
        add_stage(cells, wide(EVENTS_AHEAD), ahead)
        _learn_stage(cells, wide(EVENTS_AHEAD), ahead, target, 0.5 * moments)
    for stage in range(TIMING, EVENTS + has_cues):
        add_stage(cells, stage, sheet)
        _learn_stage(cells, stage, sheet, target, 1.0)


@step
def is_sound(cells: Records, tail: Records) -> bool:
    """Whether these parts of an untrusted state hold nothing that would lead a kernel astray."""
    sound = True
    for past in tail:
        sound &= past.cue_age <= OLDEST
    return bool(sound)
