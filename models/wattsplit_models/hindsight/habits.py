"""The power at which each of a home's appliances works, and the hours that it keeps.

The network tells powers apart only coarsely, and knows only the hours of homes in general.
"""

from functools import cache

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.kinds import KINDS

LOWEST_W, BIN_WIDTH, BINS = 400, 0.02, 170  # in log watts; motors below that are too unsteady
POWER_WEIGHT, HOUR_WEIGHT = 0.6, 0.4
_MOST = 255
_HOUR_UNIT = 1000  # watt-minutes
_STATED_MIN = 100  # what a user's word counts for

HABITS = np.dtype([("powers", "u1", (len(KINDS), BINS)), ("hours", "u1", (len(KINDS), 24))])


def familiarity(habits: Array, view: View, guess: Guess) -> Array:
    """(n, kinds) to add to the log odds: above 0 where a minute is as that kind has been."""
    bins, is_large = _bins(guess)
    powers = habits["powers"] @ _blur(BINS, 1.5, is_round=False) + 0.3
    fits = np.log(powers / powers.max(axis=1, keepdims=True) + 0.03) + 0.7
    fits *= 1 - 0.3 / powers.max(axis=1, keepdims=True)  # nothing is known at first
    hours = habits["hours"] @ _blur(24, 1.2, is_round=True) + 3
    by_hour = np.log(hours / hours.mean(axis=1, keepdims=True)).T[_hours(view)]
    return POWER_WEIGHT * fits[np.arange(len(KINDS)), bins] * is_large + HOUR_WEIGHT * by_hour


def learn(habits: Array, view: View, guess: Guess) -> None:
    (bins, is_large), hours, chance = _bins(guess), _hours(view), guess.chance
    for k in range(len(KINDS)):
        used = chance[:, k] * guess.watts[:, k] / _HOUR_UNIT
        _count(
            habits["powers"][k], np.bincount(bins[:, k], chance[:, k] ** 2 * is_large[:, k], BINS)
        )
        _count(habits["hours"][k], np.bincount(hours, used, 24))


def state_power(habits: Array, kind: int, watts: float) -> None:
    """A rating is good to a few percent, since voltage differs."""
    if watts > LOWEST_W:
        distance = np.arange(BINS) - np.log(watts / LOWEST_W) / BIN_WIDTH
        _count(habits["powers"][kind], _STATED_MIN / 7.5 * np.exp(-0.5 * (distance / 3) ** 2))


def _count(counts: Array, more: Array) -> None:
    """Once a count is full, all shrink, and so the old fades."""
    total = counts + more
    counts[:] = np.rint(total * _MOST / max(total.max(), _MOST))


def _bins(guess: Guess) -> tuple[Array, Array]:
    """A run's first and last minutes are partial, so each minute takes the peak around it."""
    chance = guess.chance
    peak_w = _peaks(guess.watts * (chance > 0.5 * _peaks(chance)))
    bins = np.log(peak_w.clip(min=LOWEST_W) / LOWEST_W) / BIN_WIDTH
    return bins.astype(int).clip(max=BINS - 1), peak_w > LOWEST_W


def _peaks(values: Array) -> Array:
    padded = np.pad(values, ((2, 2), (0, 0)))
    return np.maximum.reduce([padded[i : i + len(values)] for i in range(5)])


def _hours(view: View) -> Array:
    return view.clock_min[view.wanted].astype(int) // 60


@cache
def _blur(size: int, deviation: float, is_round: bool) -> Array:
    distance = np.abs(np.arange(size) - np.arange(size)[:, None])
    distance = np.minimum(distance, size - distance) if is_round else distance
    weights = np.exp(-0.5 * (distance.clip(max=12) / deviation) ** 2)
    return weights / weights[size // 2].sum()
