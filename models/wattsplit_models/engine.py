"""What every engine offers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.errors import InputError

ENGINES = ("hybrid", "bphmm", "obsa")
DEFAULT_ENGINE = "hybrid"

# An estimate is a float64 array (minutes, appliances, 3) with these on its last axis.
WATTS = 0
STATE = 1  # 0 is off, then rising with power
CONFIDENCE = 2  # the probability that `STATE > 0` is right

Progress = Callable[[float], None]  # called with the share of the work done, 0 to 1


class Settled(NamedTuple):
    estimate: Array  # (count, appliances, 3)
    time_coefficients: Array = np.zeros(0, int)  # (appliances,) where OBSA placed the window
    distance_w: float = 0.0


class Engine(Protocol):
    """A trained engine, shared by many meters. All that differs by meter is in `state`."""

    arrays: Arrays  # all that it is made from

    def start(self) -> Array:
        """A new meter's state: one flat array, whose size never changes."""

    def step(self, state: Array, minutes: Array) -> Array:
        """The live estimate of each new minute. May add to the minutes' FLAGS.

        Splitting `minutes` over several calls changes nothing.
        """

    def settle(self, state: Array, minutes: Array, count: int, match: bool = True) -> Settled:
        """Settle the first `count` of `minutes`, which lie in one window.

        `minutes` are the 20 or fewer that are unsettled, ending with the last one stepped.
        Without `match`, OBSA runs only where the estimate comes from it.
        """


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise InputError(f"unknown engine {name!r}: choose {', '.join(ENGINES)}")
