"""What a pass of the network takes and gives."""

from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.hindsight.layers import sigmoid

ON_FROM = -0.5  # log odds; it leans towards on, since a doubtful minute gets few watts
_STEEPNESS = 4.0


class View(NamedTuple):
    minutes: Array  # prepared: those to be split, and some on either side
    wanted: slice
    utc_offset_s: float = 0.0

    @property
    def load_w(self) -> Array:
        """Of the wanted minutes."""
        return self.minutes[self.wanted, m.LOAD_W]

    @property
    def clock_min(self) -> Array:
        """Each minute's local time of day."""
        return (self.minutes[:, m.TS] + self.utc_offset_s) % m.DAY_S // m.MINUTE_S

    def less(self, power_w: Array) -> "View":
        """With these watts taken off the wanted minutes' load."""
        minutes = self.minutes.copy()
        minutes[self.wanted, m.LOAD_W] = np.maximum(self.load_w - power_w, 0)
        return self._replace(minutes=minutes)


class Guess(NamedTuple):
    log_odds: Array  # (n, appliances), of being on
    watts: Array  # (n, appliances), if on

    @property
    def chance(self) -> Array:
        return sigmoid(self.log_odds)

    def towards(self, other: "Guess", share: Array | float) -> "Guess":
        return Guess(*(own + share * (their - own) for own, their in zip(self, other, strict=True)))

    def estimate(self, calibration: float = 1.0) -> Array:
        """As an engine gives it. Near even odds the median lies between off and `watts`.

        `calibration` scales the log odds that the confidence is taken from.
        """
        is_on, estimate = self.log_odds > ON_FROM, np.empty((*self.watts.shape, 3))
        estimate[..., WATTS] = is_on * self.watts * sigmoid(_STEEPNESS * self.log_odds)
        estimate[..., STATE] = is_on
        estimate[..., CONFIDENCE] = sigmoid(self.log_odds * np.where(is_on, 1, -1) * calibration)
        return estimate


def concatenated(guesses: list[Guess]) -> Guess:
    return Guess(*map(np.concatenate, zip(*guesses, strict=True)))
