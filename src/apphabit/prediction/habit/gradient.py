"""The backward pass of `network`: the exact gradient of one example's loss.

The loss is −log of the true row's chance. An example that is asked ahead adds, times `WHEN_WEIGHT`, −log of the
chance that `network.hazards` gave to when each row, and any app, was first opened.
"""

from typing import Any

import numpy as np

from apphabit.native import step
from apphabit.native.lanes import WIDTH, load, splat, store, total, where_above
from apphabit.native.memory import flat
from apphabit.prediction.engine.units import AT_LAUNCH, Record, wide
from apphabit.prediction.habit.attention import HEADS, attend_back
from apphabit.prediction.habit.candidates import NEW, ROWS, Floats
from apphabit.prediction.habit.network import (
    ANY,
    CONTEXT,
    FROM_INPUTS,
    FROM_MOMENT,
    FROM_ONE,
    HAZARD_WEIGHT_SCALE,
    HIDDEN,
    INPUTS,
    ROW_FLOOR,
    SHARES,
    TIME_BIN,
    TRUST_SCALE,
    add_product,
    is_used,
)
from apphabit.prediction.habit.signals import MOMENT_SIGNALS, PIECES

WHEN_WEIGHT = 0.2
# Some weights transposed, and room for the gradients of one pass.
BACKWARD = np.dtype(
    [
        (name, "<f4", shape)
        for name, shape in {
            "first": (HIDDEN, SHARES),  # of the rows that take the shares
            "second": (SHARES, HIDDEN),
            "hazards": (2, PIECES, HIDDEN + SHARES),
            "d_shares": (ROWS, SHARES),
            "d_hidden": (ROWS, HIDDEN),
            "d_trust": (ROWS, SHARES),
            "d_common": (HIDDEN,),
        }.items()
    ]
)


def backward_for(weights: Record, count: int) -> Record:
    """`count` records of BACKWARD for one question's weights."""
    back = np.zeros(count, BACKWARD)
    back["first"], back["second"] = weights["first"][:SHARES].T, weights["second"].T
    back["hazards"] = weights["hazards"][:, : HIDDEN + SHARES].swapaxes(1, 2)
    return back


@step
def when_loss(candidates: Record, case: Record, work: Record) -> float:
    """The part of an example's loss that comes from its hazards, which is 0 at a launch."""
    loss = 0.0
    for row in range(ROWS + 1):
        if row == ANY or is_used(candidates, row):
            for piece in range(min(case.opened[row] + 1, wide(case.pieces))):
                hazard = work.hazards[row, piece]
                loss -= np.log(1e-9 + (hazard if piece == case.opened[row] else 1 - hazard))
    return WHEN_WEIGHT * loss


@step
def _add_at(array: Floats, at: int, lanes: Any) -> None:
    store(array, at, load(array, at) + lanes)


@step
def _hazards_back(candidates: Record, case: Record, work: Record, back: Record, gradient: Record) -> None:
    """The hazards in `work` give way to the gradient of their log odds."""
    hidden, inputs, d_matrix = flat(work.hidden), flat(work.inputs), flat(gradient.hazards)
    for row in range(ROWS + 1):
        if row != ANY and not is_used(candidates, row):
            continue
        source, which, opened = row % ROWS, row // ROWS, case.opened[row]
        for piece in range(PIECES):
            error = work.hazards[row, piece] - (piece == opened) if piece <= opened and piece < case.pieces else 0
            work.hazards[row, piece] = error * WHEN_WEIGHT * HAZARD_WEIGHT_SCALE
        d_odds, start = load(work.hazards, row * PIECES), which * (FROM_ONE + 1)
        for i in range(HIDDEN):
            _add_at(d_matrix, (start + i) * PIECES, splat(hidden[source * HIDDEN + i]) * d_odds)
        for i in range(INPUTS):
            _add_at(d_matrix, (start + FROM_INPUTS + i) * PIECES, splat(inputs[source * INPUTS + i]) * d_odds)
        for i in range(MOMENT_SIGNALS):
            _add_at(d_matrix, (start + FROM_MOMENT + i) * PIECES, splat(candidates.moment[i]) * d_odds)
        _add_at(d_matrix, (start + FROM_ONE) * PIECES, d_odds)
        for lane in range(0, HIDDEN, WIDTH):
            d_hidden = d_shares = splat(0)
            for piece in range(PIECES):
                at = (which * PIECES + piece) * (HIDDEN + SHARES) + lane
                d_hidden += splat(work.hazards[row, piece]) * load(back.hazards, at)
                d_shares += splat(work.hazards[row, piece]) * load(back.hazards, at + HIDDEN)
            _add_at(flat(back.d_hidden), source * HIDDEN + lane, d_hidden)
            _add_at(flat(back.d_shares), source * SHARES + lane, d_shares)


@step
def _layers_back(candidates: Record, case: Record, work: Record, back: Record, gradient: Record) -> None:
    inputs, hidden, one = flat(work.inputs), flat(work.hidden), wide(1)
    d_shares, d_hidden, d_trust = flat(back.d_shares), flat(back.d_hidden), flat(back.d_trust)
    for row in range(ROWS):
        d_score = splat((work.chances[row] - (row == case.target)) * TRUST_SCALE if is_used(candidates, row) else 0)
        for lane in range(0, SHARES, WIDTH):
            at = row * SHARES + lane
            store(d_trust, at, d_score * load(inputs, row * INPUTS + lane))
            store(d_shares, at, d_score * load(work.trust, at))
            store(d_hidden, at, splat(0))
            _add_at(flat(gradient.trust), lane, load(d_trust, at))
    if candidates.question != AT_LAUNCH:
        _hazards_back(candidates, case, work, back, gradient)
    add_product(flat(gradient.second), hidden, one, wide(HIDDEN), d_trust)
    add_product(d_hidden, d_trust, wide(HIDDEN), one, flat(back.second))
    for lane in range(0, HIDDEN, WIDTH):
        d_common = splat(0)
        for row in range(ROWS):
            at = row * HIDDEN + lane
            d_row = where_above(load(hidden, at), splat(0), load(d_hidden, at), splat(0))
            store(d_hidden, at, d_row)
            _add_at(flat(gradient.recency), candidates.recency[row] * HIDDEN + lane, d_row)
            _add_at(flat(gradient.idle), candidates.idle[row] // TIME_BIN * HIDDEN + lane, d_row)
            d_common += d_row
        store(back.d_common, lane, d_common)
        _add_at(flat(gradient.gap), candidates.gap // TIME_BIN * HIDDEN + lane, d_common)
        for i in range(CONTEXT):
            _add_at(flat(gradient.context), i * HIDDEN + lane, splat(work.context[i]) * d_common)
    add_product(flat(gradient.first), inputs, one, wide(INPUTS), d_hidden)
    add_product(d_shares, d_hidden, wide(HIDDEN), one, flat(back.first))


@step
def backward(
    weights: Record, candidates: Record, case: Record, work: Record, recalled: Record, back: Record, gradient: Record
) -> None:
    """Add an example's gradient, after its forward pass. The votes in `work` give way to their gradient."""
    _layers_back(candidates, case, work, back, gradient)
    votes = flat(work.votes)
    for head in range(HEADS):
        sums = splat(0)
        for lane in range(0, HIDDEN, WIDTH):
            sums += load(weights.context, head * HIDDEN + lane) * load(back.d_common, lane)
        work.context[head] = total(sums) / 3
    for lane in range(0, HEADS, WIDTH):
        d_log_whole = load(work.context, lane)
        for row in range(ROWS):
            root = (load(work.inputs, row * INPUTS + HEADS + lane) + splat(1)) * splat(0.5)
            d_log_share = load(back.d_shares, row * SHARES + lane) * splat(0.5)
            d_log_share += load(back.d_shares, row * SHARES + HEADS + lane) * root
            d_log_whole -= d_log_share
            at = row * HEADS + lane
            store(votes, at, d_log_share / (load(votes, at) + splat(ROW_FLOOR)))
        for row in range(NEW):
            _add_at(votes, row * HEADS + lane, d_log_whole / load(work.totals, lane))
    attend_back(candidates, recalled, votes, flat(gradient.factors))
