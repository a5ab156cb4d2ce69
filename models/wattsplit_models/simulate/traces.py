"""From the times at which parts are on to what a meter would read of them each minute."""

import numpy as np
from numpy.random import Generator

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.simulate.machine import Part
from wattsplit_models.simulate.routine import Spell

_DRIFT_MEMORY = 0.9  # from one minute to the next
_COLUMNS = 2 + len(Part._fields)


def trace(spells: list[Spell], first: int, count: int, aperture: float, rng: Generator) -> Array:
    """(2, count) watts and vars, from minute `first` on.

    A reading is the mean over the last `aperture` of its minute: 1 for a true mean, and near 0
    for an instantaneous sample.
    """
    rows = [(start, end, *part) for start, end, part in spells if end > first]
    table = np.array(rows, float).reshape(-1, _COLUMNS)
    table[:, :2] -= first
    out = np.zeros((2, count))
    _add_spells(table, aperture, rng, out)
    return out


@kernel
def _add_spells(table: Array, aperture: float, rng: Generator, out: Array) -> None:
    for row in table:
        start, end, watts, var, spread, flutter, drift, surge, settle_min, period_min, duty = row
        watts *= np.exp(spread * rng.standard_normal())
        flutter /= aperture**0.15  # less of it averages out of a short reading
        wander = rng.standard_normal()
        for minute in range(max(int(start), 0), min(int(end) + 1, out.shape[1])):
            since = max(minute + 1 - aperture, start) - start
            until = min(minute + 1, end) - start
            if until <= since:
                continue
            on_min = _time_on(until, period_min, duty) - _time_on(since, period_min, duty)
            wander = _DRIFT_MEMORY * wander + np.sqrt(1 - _DRIFT_MEMORY**2) * rng.standard_normal()
            level = np.exp(drift * wander + flutter * rng.standard_normal())
            excess = surge * np.exp(-(since + until) / (2 * settle_min))
            mean_w = watts * on_min / aperture
            out[0, minute] += mean_w * level * (1 + excess)
            out[1, minute] += mean_w * var * np.sqrt(level)  # a motor's vars follow its load less


@kernel
def _time_on(age_min: float, period_min: float, duty: float) -> float:
    if duty >= 1:
        return age_min
    cycles = np.floor(age_min / period_min)
    return period_min * (cycles * duty + min(age_min / period_min - cycles, duty))
