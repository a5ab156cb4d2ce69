"""What moving runs that really happened would have taken off the bill.

Each run in turn, with its own minutes, is tried at every quarter hour up to 12 hours away. It stays
where it went, so that two runs cannot both take the same surplus.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wattsplit.web.prices import bill
from wattsplit_models.arrays import Array, Arrays

REACH_MIN, STEP_MIN = 720, 15
LEAST_GAIN = 0.1  # of the run's cost at the grid's price; less is not worth the trouble


class Move(NamedTuple):
    appliance: str
    first: int  # the minute in which it began
    better: int
    kwh: float
    saving: float
    sun_kwh: float  # less that would have been bought


class Minutes(NamedTuple):
    """Arrays with an entry for every minute, in kWh. `grid` is NaN where nothing was read."""

    grid: Array
    appliances: Arrays
    is_discharging: Array
    prices: Array


def moves(
    minutes: Minutes, runs: list[tuple[str, int, int]], export_price: float
) -> Iterator[Move]:
    """`runs` have their appliance, first minute and length."""
    grid, prices = minutes.grid.copy(), minutes.prices
    is_busy = {name: np.zeros(len(grid), bool) for name in minutes.appliances}
    for name, first, length in runs:
        is_busy[name][first : first + length] = True
    for name, first, length in sorted(runs, key=lambda run: run[1]):
        own = slice(first, first + length)
        kwh, before = minutes.appliances[name][own], grid[own].copy()
        if len(kwh) < length or np.isnan(before).any():
            continue
        # What a battery need not have given would have stayed in it, and not been exported.
        grid[own] -= np.where(minutes.is_discharging[own], np.clip(before, 0, kwh), kwh)
        is_busy[name][own] = False
        freed = bill(before, prices[own], export_price) - bill(grid[own], prices[own], export_price)
        starts = first + np.arange(-REACH_MIN, REACH_MIN + 1, STEP_MIN)
        starts = starts[(starts >= 0) & (starts <= len(grid) - length)]
        there, price, is_taken = (
            sliding_window_view(each, length)[starts] for each in (grid, prices, is_busy[name])
        )
        costs = (bill(there + kwh, price, export_price) - bill(there, price, export_price)).sum(1)
        costs[np.isnan(costs) | is_taken.any(1)] = np.inf
        best = np.lexsort((abs(starts - first), costs.round(9)))[0]  # the nearest of equals
        saving, better = float(freed.sum() - costs[best]), int(starts[best])
        if saving > LEAST_GAIN * abs(kwh @ prices[own]):
            sun_kwh = _bought(before) - _bought(grid[own])
            sun_kwh -= _bought(there[best] + kwh) - _bought(there[best])
            yield Move(name, first, better, float(kwh.sum()), saving, sun_kwh)
            own = slice(better, better + length)
            grid[own] += kwh
        else:
            grid[own] = before
        is_busy[name][own] = True


def _bought(grid: Array) -> float:
    return float(np.maximum(grid, 0).sum())
