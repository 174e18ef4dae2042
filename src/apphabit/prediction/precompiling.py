"""Calls that compile the kernels of a first prediction. `hatch_build.py` makes each in a process of its own.

They import neither Polars nor a log, so that building the wheel has little to install.
"""

from datetime import datetime

import numpy as np

from apphabit.prediction.engine.history import ENTRY, advance
from apphabit.prediction.engine.state import EMPTY
from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.habit import biases, population, weights
from apphabit.prediction.habit.method import Habit
from apphabit.prediction.methods.baselines import MostUsed
from apphabit.prediction.model import Model

_TIME = datetime(2025, 3, 1, 8)


def _no_apps() -> Vocabulary:
    return Vocabulary([], np.empty(0, np.float32), min_users=1)


def habit() -> None:
    """The largest kernel, which takes about as long to compile as `the_rest`."""
    Model("habit", Habit(weights.shipped(), biases.NO_BIASES, population.NO_SHARES), _no_apps(), {}).predict(at=_TIME)


def the_rest() -> None:
    """Adding a log's launches and single ones to a state, and the rules."""
    advance(EMPTY, np.zeros(1, ENTRY))
    model = Model("sta", MostUsed(), _no_apps(), {})
    model.observe(app="mail", at=_TIME)
    model.predict()
