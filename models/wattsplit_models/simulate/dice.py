"""Random numbers one at a time. NumPy is slow at that, so they are drawn ahead in bulk."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from wattsplit_models.arrays import Array

Item = TypeVar("Item")
_AHEAD = 512


class Dice:
    def __init__(self, seed: int | Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)  # for whole arrays
        self.even = _stream(self.rng.random).__next__  # from 0 to 1
        self.normal = _stream(self.rng.standard_normal).__next__

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.even()

    def whole(self, mean: float) -> int:
        """One of the two whole numbers around `mean`."""
        return int(mean + self.even())

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(len(items) * self.even())]


def _stream(draw: Callable[[int], Array]) -> Iterator[float]:
    while True:
        yield from draw(_AHEAD).tolist()
