"""Calls that compile the kernels of a first prediction. `hatch_build.py` makes each in a process of its own.

They import neither Polars nor a log, so that building the wheel has little to install.
"""

from datetime import datetime

import numpy as np

from apphabit.prediction.engine.history import ENTRY, advance
from apphabit.prediction.engine.state import EMPTY
from apphabit.prediction.methods.baselines import MostUsed
from apphabit.prediction.model import Model
from apphabit.prediction.unfitted import unfitted

_TIME = datetime(2025, 3, 1, 8)


def habit() -> None:
    """The largest kernel, which takes about as long to compile as `the_rest`."""
    unfitted().predict(at=_TIME)


def the_rest() -> None:
    """Adding a log's launches and single ones to a state, and the rules."""
    advance(EMPTY, np.zeros(1, ENTRY))
    model = Model("sta", MostUsed(), unfitted().vocabulary, {})
    model.observe(app="mail", at=_TIME)
    model.predict()
