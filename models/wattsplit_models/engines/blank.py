"""The engine of a meter that has no appliances yet: all of the load is `other`."""

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.engine import Settled


class Blank:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def start(self) -> Array:
        return np.zeros(0)

    def step(self, state: Array, minutes: Array) -> Array:
        return np.zeros((len(minutes), 0, 3))

    def settle(self, state: Array, minutes: Array, count: int, match: bool = True) -> Settled:
        return Settled(np.zeros((count, 0, 3)))
