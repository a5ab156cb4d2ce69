"""What a kWh costs at each time."""

from datetime import time

import numpy as np

from wattsplit.settings.web import WEEKDAYS, Tariff
from wattsplit.store.history.blocks import QUARTER_S
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S

QUARTERS_PER_DAY = DAY_S // QUARTER_S
A_MONDAY_S = 4 * DAY_S  # 1 January 1970 was a Thursday


def weekly_prices(tariff: Tariff) -> Array:
    """For each quarter hour from Monday's first."""
    week = np.full(7 * QUARTERS_PER_DAY, tariff.price, float)
    for period in tariff.periods:
        first = _quarter(period.start)
        length = (_quarter(period.end) - first) % QUARTERS_PER_DAY or QUARTERS_PER_DAY
        for day in period.days:
            quarters = WEEKDAYS.index(day) * QUARTERS_PER_DAY + first + np.arange(length)
            week[quarters % len(week)] = period.price
    return week


def prices_at(tariff: Tariff, local_s: Array) -> Array:
    week = weekly_prices(tariff)
    return week[(local_s - A_MONDAY_S) // QUARTER_S % len(week)]


def bill(grid: Array, prices: Array, export_price: float) -> Array:
    """Of each minute's kWh from the grid, which is negative for export."""
    return grid * np.where(grid > 0, prices, export_price)


def _quarter(clock: time) -> int:
    return clock.hour * 4 + clock.minute // 15
