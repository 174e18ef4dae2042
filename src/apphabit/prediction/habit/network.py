"""The ranker: a two-layer network that says how far to trust each head, and gives each row of the candidates a score.

A row's score is the sum, over the heads, of the logarithm and the square root of its share of the votes, each
times a trust that the network gives it, plus the personal model's lift. A softmax of the scores says which app
is next. The same hidden layer also says when each app is opened: see `hazards`. `gradient` holds the backward pass.
"""

from typing import Any

import numpy as np

from apphabit.native import step
from apphabit.native.lanes import WIDTH, exp, load, log, softmax, splat, sqrt, store, total, where_above
from apphabit.native.memory import flat
from apphabit.prediction.engine.units import NEVER, OCTAVE, Record, Records, wide
from apphabit.prediction.habit.attention import BINS, HEADS, LOOKUPS, attend
from apphabit.prediction.habit.candidates import HAZARD_SCALE, NEW, OTHER, PADDED_ROWS, RECENCIES, ROWS, Floats
from apphabit.prediction.habit.signals import MOMENT, MOMENT_SIGNALS, PIECES, RELATIONS, SIGNALS

HIDDEN = 4 * WIDTH
SHARES = 2 * HEADS
assert SHARES == HIDDEN, "one product kernel serves both layers"
assert PIECES == WIDTH, "a row's hazards fill one register"
INPUTS = SHARES + SIGNALS
assert INPUTS % 2 == 0, "the product kernel takes two rows at a time"
# Each head's total votes, then the moment's signals.
CONTEXT = HEADS + MOMENT_SIGNALS
TIME_BIN = OCTAVE // 2
_TIME_BINS = NEVER // TIME_BIN + 1
# What a row and a head get with no votes at all.
ROW_FLOOR, _HEAD_FLOOR = 0.003, 0.1
TRUST_SCALE = 0.2
# After the rows of the candidates, `hazards` has one for a launch of any app.
ANY = ROWS
# Where the weights of `hazards` for each kind of input start, after those of the hidden layer.
FROM_INPUTS, FROM_MOMENT, FROM_ONE = HIDDEN, HIDDEN + INPUTS, HIDDEN + INPUTS + MOMENT_SIGNALS
HAZARD_WEIGHT_SCALE = 0.25
# The share that the personal model has in a score, in the long run, and the launches that earn it half of that.
PERSONAL_SHARE, PERSONAL_LAUNCHES = 0.2, 100

# The weights for one question. `factors` are stored and trained as logarithms: see `weights.for_kernels`.
WEIGHTS = np.dtype(
    [
        (name, "<f4", shape)
        for name, shape in {
            "factors": (RELATIONS, BINS, HEADS),
            "first": (INPUTS, HIDDEN),
            "context": (CONTEXT, HIDDEN),
            "recency": (RECENCIES, HIDDEN),
            "idle": (_TIME_BINS, HIDDEN),
            "gap": (_TIME_BINS, HIDDEN),
            "second": (HIDDEN, SHARES),
            "trust": (SHARES,),  # the second layer's bias
            "hazards": (2, FROM_ONE + 1, PIECES),  # for a row, and for ANY
        }.items()
    ]
)
# What one pass leaves behind.
PASS = np.dtype(
    [
        *(
            (name, "<f4", shape)
            for name, shape in {
                "votes": (ROWS, HEADS),
                "totals": (HEADS,),
                "hidden": (ROWS, HIDDEN),
                "trust": (ROWS, SHARES),
                "scores": (PADDED_ROWS,),
                "chances": (PADDED_ROWS,),
                "hazards": (ROWS + 1, PIECES),
                "inputs": (ROWS, INPUTS),
                "context": (CONTEXT,),
            }.items()
        ),
        ("lookups", LOOKUPS),
    ],
    align=True,
)


@step
def add_product(out: Floats, left: Floats, row_step: int, inner_step: int, right: Floats) -> None:
    """`out += left @ right` for an even number of HIDDEN-wide rows. The steps let `left` be read transposed."""
    for row in range(0, len(out) // HIDDEN, 2):
        at = row * HIDDEN
        a0, a1, a2, a3 = load(out, at), load(out, at + 8), load(out, at + 16), load(out, at + 24)
        b0, b1, b2, b3 = load(out, at + 32), load(out, at + 40), load(out, at + 48), load(out, at + 56)
        for inner in range(len(right) // HIDDEN):
            first = np.uint64(row * row_step + inner * inner_step)
            a, b, by = splat(left[first]), splat(left[first + np.uint64(row_step)]), inner * HIDDEN
            r0, r1, r2, r3 = load(right, by), load(right, by + 8), load(right, by + 16), load(right, by + 24)
            a0, a1, a2, a3 = a0 + a * r0, a1 + a * r1, a2 + a * r2, a3 + a * r3
            b0, b1, b2, b3 = b0 + b * r0, b1 + b * r1, b2 + b * r2, b3 + b * r3
        for lane, sums in enumerate((a0, a1, a2, a3, b0, b1, b2, b3)):
            store(out, at + lane * WIDTH, sums)


@step
def _fill_inputs(candidates: Record, work: Record) -> None:
    votes, inputs, context = flat(work.votes), flat(work.inputs), work.context
    for lane in range(0, HEADS, WIDTH):
        whole = splat(_HEAD_FLOOR)
        for row in range(NEW):
            whole += load(votes, row * HEADS + lane)
        store(work.totals, lane, whole)
        store(context, lane, log(whole) * splat(1 / 3) - splat(0.5))
        for row in range(ROWS):
            share = (load(votes, row * HEADS + lane) + splat(ROW_FLOOR)) / whole
            store(inputs, row * INPUTS + lane, log(share) * splat(0.5) + splat(2))
            store(inputs, row * INPUTS + HEADS + lane, sqrt(share) * splat(4) - splat(1))
    for row in range(ROWS):
        for signal in range(SIGNALS):
            inputs[row * INPUTS + SHARES + signal] = candidates.signals[row, signal]
    for signal in range(MOMENT_SIGNALS):
        context[HEADS + signal] = candidates.moment[signal]


@step
def is_used(candidates: Record, row: int) -> bool:
    """Whether a row stands for any app at all."""
    return row < candidates.count or row == NEW or (row == OTHER and candidates.apps > candidates.count)


@step
def forward(weights: Record, tail: Records, candidates: Record, work: Record, recalled: Any) -> None:
    """Leave each row's score in `work.scores`, and their softmax in `work.chances`. See `attend` for `recalled`."""
    votes, inputs, hidden, trust = flat(work.votes), flat(work.inputs), flat(work.hidden), flat(work.trust)
    for at in range(0, ROWS * HEADS, WIDTH):
        store(votes, at, splat(0))
    attend(flat(weights.factors), tail, candidates, work.lookups, votes, recalled)
    _fill_inputs(candidates, work)
    for lane in range(0, HIDDEN, WIDTH):
        common = load(weights.gap, candidates.gap // TIME_BIN * HIDDEN + lane)
        for i in range(CONTEXT):
            common += splat(work.context[i]) * load(weights.context, i * HIDDEN + lane)
        for row in range(ROWS):
            recency = load(weights.recency, candidates.recency[row] * HIDDEN + lane)
            idle = load(weights.idle, candidates.idle[row] // TIME_BIN * HIDDEN + lane)
            store(hidden, row * HIDDEN + lane, common + recency + idle)
            store(trust, row * SHARES + lane, load(weights.trust, lane))
    add_product(hidden, inputs, wide(INPUTS), wide(1), flat(weights.first))
    for at in range(0, ROWS * HIDDEN, WIDTH):
        store(hidden, at, where_above(load(hidden, at), splat(0), load(hidden, at), splat(0)))
    add_product(trust, hidden, wide(HIDDEN), wide(1), flat(weights.second))
    for row in range(PADDED_ROWS):
        work.scores[row] = -np.inf
        if is_used(candidates, row):
            sums = splat(0)
            for lane in range(0, SHARES, WIDTH):
                sums += load(trust, row * SHARES + lane) * load(inputs, row * INPUTS + lane)
            work.scores[row] = total(sums) * TRUST_SCALE + candidates.lift[row]
    softmax(flat(work.scores), flat(work.chances))


@step
def blend(candidates: Record, work: Record) -> None:
    """After `forward`: move the shortlist's scores towards the personal model's, keeping about their total chance.

    The ranker learns from other people and the personal model from this one alone, so where a log is unlike those
    that the ranker knows, it is the personal model that holds.
    """
    share = PERSONAL_SHARE * candidates.launches / (candidates.launches + PERSONAL_LAUNCHES)
    mean, whole = 0.0, 1e-30
    for row in range(candidates.count):
        mean += work.chances[row] * (candidates.personal[row] + candidates.lift[row] - work.scores[row])
        whole += work.chances[row]
    for row in range(candidates.count):
        work.scores[row] += share * (candidates.personal[row] + candidates.lift[row] - work.scores[row] - mean / whole)


@step
def hazards(weights: Record, candidates: Record, work: Record) -> None:
    """After `forward`: for each row and piece of time, the chance of a launch in that piece if there was none before.

    They go into `work.hazards`. The row ANY corrects the counted hazards, from what is known of the last app.
    """
    hidden, inputs, matrix = flat(work.hidden), flat(work.inputs), flat(weights.hazards)
    for row in range(ROWS + 1):
        source, start = row % ROWS, row // ROWS * (FROM_ONE + 1)
        first, second = load(matrix, (start + FROM_ONE) * PIECES), splat(0)
        for i in range(HIDDEN):
            first += splat(hidden[source * HIDDEN + i]) * load(matrix, (start + i) * PIECES)
        for i in range(INPUTS):
            second += splat(inputs[source * INPUTS + i]) * load(matrix, (start + FROM_INPUTS + i) * PIECES)
        for i in range(MOMENT_SIGNALS):
            first += splat(candidates.moment[i]) * load(matrix, (start + FROM_MOMENT + i) * PIECES)
        counted = load(candidates.moment, MOMENT.hazard) * splat(HAZARD_SCALE) if row == ANY else splat(0)
        odds = exp((first + second) * splat(HAZARD_WEIGHT_SCALE) + counted)
        store(work.hazards, row * PIECES, odds / (odds + splat(1)))
