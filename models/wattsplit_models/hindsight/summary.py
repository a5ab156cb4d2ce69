"""What all earlier days have shown of a home."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.said import HAS, UNSAID
from wattsplit_models.hindsight.shared import Guess
from wattsplit_models.kinds import KINDS

_SURE_MIN = 5


def new_summary() -> Array:
    return np.zeros(len(KINDS), np.float32)


def with_day(summary: Array, day: Guess) -> Array:
    return summary + (day.log_odds > 2).sum(axis=0, dtype=np.float32)


def found(summary: Array, said: Array) -> Array:
    """(kinds,) whether the home has shown each. What the user said wins."""
    return np.where(said == UNSAID, summary >= _SURE_MIN, said == HAS)
