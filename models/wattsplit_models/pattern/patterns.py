"""Every appliance's pattern sequence, and the search for where a window lies in each (Eq. 5-7)."""

from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.kernels import kernel, vector_kernel
from wattsplit_models.pattern.swarm import LENGTH, fly

_COLD = np.empty((0, 0), np.int64)


class Budget(NamedTuple):
    birds: int = 30
    iterations: int = 500
    patience: int = 500  # stop after this many iterations with no gain
    optimised: bool = True  # OBSA; otherwise plain BSA


PAPER_BUDGET = Budget()


class Match(NamedTuple):
    time_coefficients: Array  # (appliances,) from 1, which is idle
    watts: Array  # (LENGTH, appliances)
    distance_w: float  # Eq. 6, after the remainder's offset
    curve: Array  # the best fitness at the start and after each iteration


class Patterns:
    """Its arrays:

    watts: the sequences, end to end; appliance a's is watts[starts[a] : starts[a + 1]].
    cost: beside `watts`, in W^2: the price of starting a window there, higher where that is rare.
    remainder: the usual watts of what no pattern explains, and a stiffness from 0 to 1.

    With r the load less the patterns over n known minutes, the squared fitness is the costs plus
    sum (r - mean r)^2 + n stiffness (mean r - usual)^2 + n (1 - stiffness) min(mean r, 0)^2.
    With no remainder, the stiffness is 1 and the rest 0, which leaves Eq. 6.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.watts, self.starts = arrays["watts"], arrays["starts"]
        self.cost, self.remainder = arrays["cost"], arrays["remainder"]

    def match(
        self, load_w: Array, seed: int, budget: Budget = PAPER_BUDGET, warm: Array = _COLD
    ) -> Match:
        """Fit (LENGTH,) watts, NaN where missing. `warm` is (k, appliances) guesses to start at."""
        problem = load_w, self.watts, self.cost, self.starts, self.remainder
        coefficients, curve = fly(*problem, warm, seed, *budget)
        watts, distance_w = place(load_w, self.watts, self.starts, self.remainder, coefficients)
        return Match(coefficients, watts, distance_w, curve)

    def nearest(self, power_w: Array) -> Array:
        """(1, appliances) the time coefficients nearest to (LENGTH, appliances) known watts."""
        return nearest(power_w, self.watts, self.starts)


def window_seed(minutes: Array) -> int:
    return int(minutes.item(0, m.TS) // m.WINDOW_S)


def window_slots(minutes: Array) -> Array:
    """Where each minute lies in its window."""
    return minutes[:, m.TS].astype(np.int64) % m.WINDOW_S // m.MINUTE_S


def spread(values: Array, slots: Array) -> Array:
    """`values` at their slots in a whole window, with NaN elsewhere."""
    whole = np.full((LENGTH, *values.shape[1:]), np.nan)
    whole[slots] = values
    return whole


@kernel
def place(
    load_w: Array, watts: Array, starts: Array, remainder: Array, coefficients: Array
) -> tuple[Array, float]:
    """Each appliance's watts at these time coefficients (Eq. 5), and the distance (Eq. 6)."""
    parts = np.empty((LENGTH, len(coefficients)))
    known = total = squares = 0.0
    for k in range(LENGTH):
        left = load_w[k]
        for a in range(len(coefficients)):
            parts[k, a] = watts[starts[a] + coefficients[a] - 1 + k]
            left -= parts[k, a]
        if not np.isnan(left):
            known, total, squares = known + 1, total + left, squares + left * left
    offset = max(total / known + remainder[1] * (remainder[0] - total / known), 0.0)
    return parts, np.sqrt(max(squares - 2 * offset * total + known * offset**2, 0.0))


@vector_kernel
def nearest(power_w: Array, watts: Array, starts: Array) -> Array:
    coefficients = np.empty((1, len(starts) - 1), np.int64)
    squares = np.empty(len(watts), np.float32)
    for a in range(len(starts) - 1):
        positions = starts[a + 1] - starts[a] - LENGTH + 1
        for h in range(positions):
            squares[h] = 0
        for k in range(LENGTH):
            value, sequence = np.float32(power_w[k, a]), watts[starts[a] + k :]
            for h in range(0 if np.isnan(value) else positions):
                squares[h] += (sequence[h] - value) * (sequence[h] - value)
        best, least = 0, squares[0]
        for h in range(positions):
            if squares[h] < least:
                best, least = h, squares[h]
        coefficients[0, a] = best + 1
    return coefficients
