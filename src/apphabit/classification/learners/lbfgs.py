"""Minimising a smooth convex function by L-BFGS (Nocedal and Wright, "Numerical Optimization", Algorithm 7.4).

SciPy's L-BFGS-B works in double precision and prepares for bounds on every weight. On the tens of thousands of
weights of a MaxEnt model, that takes it longer than the loss does.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

_MAX_STEPS = 200
_REMEMBERED_STEPS = 5
_MAX_SHORTENINGS = 20
# A step must gain this share of what the slope promises (Armijo's condition).
_SUFFICIENT = 1e-4


class _Step(NamedTuple):
    """A past move, the change of the gradient along it, and the product of the two."""

    move: Vector
    change: Vector
    curvature: float


def minimise(loss: Callable[[Vector], tuple[float, Vector]], start: Vector, floors: Vector, tolerance: float) -> Vector:
    """The point of least `loss`, which gives a value and its gradient, and should curve by about 1 along each axis.

    The last coordinates stay at or above their `floors`. The search ends when a step gains less than the share
    `tolerance` of the value.
    """
    bounded = np.arange(len(start) - len(floors), len(start))

    def allowed(point: Vector) -> Vector:
        point[bounded] = np.maximum(point[bounded], floors)
        return point

    point = allowed(start.copy())
    value, gradient = loss(point)
    steps: deque[_Step] = deque(maxlen=_REMEMBERED_STEPS)
    for _ in range(_MAX_STEPS):
        pinned = bounded[(point[bounded] <= floors) & (gradient[bounded] > 0)]
        direction, length = _direction(gradient, steps, pinned), 1.0
        for _ in range(_MAX_SHORTENINGS):
            trial = allowed(point + length * direction)
            move = trial - point
            (found, new_gradient), promised = loss(trial), -float(gradient @ move)
            if value - found >= _SUFFICIENT * promised >= 0:
                break
            length *= _shortening(promised, value - found)
        else:
            break  # Rounding hides whatever is left to gain.
        change = new_gradient - gradient
        change[pinned] = 0
        if (curvature := float(move @ change)) > 0:
            steps.append(_Step(move, change, curvature))
        # A shortened step may gain little because it was short, and says nothing of how much is left.
        settled = value - found <= (tolerance * max(abs(value), 1) if length == 1 else 0)
        point, value, gradient = trial, found, new_gradient
        if settled:
            break
    return point


def _direction(gradient: Vector, steps: Sequence[_Step], pinned: NDArray[np.intp]) -> Vector:
    """Newton's step for the curvature that past steps have shown. `pinned` coordinates stay where they are."""
    direction, shares = -gradient, []
    direction[pinned] = 0
    for step in reversed(steps):
        shares.append(float(step.move @ direction) / step.curvature)
        direction -= shares[-1] * step.change
    if steps:
        direction *= steps[-1].curvature / float(steps[-1].change @ steps[-1].change)
    for step, share in zip(steps, reversed(shares), strict=True):
        direction += (share - float(step.change @ direction) / step.curvature) * step.move
    direction[pinned] = 0
    return direction


def _shortening(promised: float, gained: float) -> float:
    """Where a parabola has its least value, as a share of a step that gained less than its slope promised."""
    return min(max(promised / (promised - gained) / 2, 0.1), 0.5) if promised > gained else 0.5
