"""A model that has learnt from no log."""

import numpy as np

from apphabit.prediction.engine.vocabulary import Vocabulary
from apphabit.prediction.habit import biases, population, weights
from apphabit.prediction.habit.method import Habit
from apphabit.prediction.model import Model
from apphabit.prediction.settings import FitSettings


def unfitted() -> Model:
    """A model of nobody with the shipped weights. Unlike `apphabit.fit()`, making it does not import Polars."""
    method = Habit(weights.shipped(), biases.NO_BIASES, population.NO_SHARES)
    return Model("pretrained", method, Vocabulary([], np.empty(0, np.float32), FitSettings.min_users), {})
