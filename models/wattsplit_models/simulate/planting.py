"""Large loads and panels in their plainest form, to plant in any home.

Each is (days * DAY_MIN,) watts from a midnight on, and owes nothing to `appliances.yaml`.
"""

import numpy as np
from numpy.random import Generator

from wattsplit_models.arrays import Array
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.simulate.plant import pv_power_w
from wattsplit_models.simulate.routine import DAY_MIN
from wattsplit_models.simulate.weather import minute_weather


def car_w(days: int, watts: float, rng: Generator) -> Array:
    """From two charges a week to one a day, on a timer or on coming home."""
    chance, kwh = rng.uniform(0.25, 1.1), _between(8, 35, rng)
    hour, within_h = rng.choice([0.5, 2, 18, 20, 22, 23, 12]), rng.choice([0.02, 0.7, 1.5, 3])
    starts = 24 * np.flatnonzero(rng.random(days) < chance) + hour
    starts += rng.normal(0, within_h, len(starts))
    hours = (1000 * kwh / watts * rng.lognormal(0, 0.35, len(starts))).clip(0.7, 10)
    return _runs(days, starts, hours, watts, rng)


def water_heater_w(days: int, watts: float, rng: Generator) -> Array:
    """It heats at a few times of day, and some tanks top up in between."""
    count, kwh = rng.integers(1, 5), _between(3, 13, rng)
    usual = rng.permutation([rng.uniform(-1, 5), 7, 13, 19, 22])[:count] + rng.normal(0, 1, count)
    starts = (24 * np.arange(days)[:, None] + usual).ravel()
    starts += rng.normal(0, rng.choice([0.02, 0.4, 1.2]), len(starts))
    hours = min(1000 * kwh / watts / count, 3.5) * rng.lognormal(0, 0.25, len(starts))
    top_ups = rng.uniform(0, 24 * days, days * rng.choice([0, 0, 2, 5]))
    hours = np.r_[hours, rng.uniform(0.07, 0.25, len(top_ups))]
    return _runs(days, np.r_[starts, top_ups], hours, watts, rng)


def heat_pump_w(days: int, watts: float, rng: Generator) -> Array:
    """It follows the weather, by cycling or by its speed."""
    hours = np.arange(days * DAY_MIN) / 60
    weather = np.interp(hours, 24 * np.arange(days + 1), rng.normal(0, 0.15, days + 1))
    daily = np.cos(2 * np.pi * (hours - rng.choice([5, 5, 16])) / 24)
    demand = (rng.uniform(0.15, 0.6) + weather + rng.uniform(0.05, 0.3) * daily).clip(0, 1)
    cycle_min = _between(30, 240, rng)
    cycles = np.cumsum(rng.lognormal(0, 0.3, days * 24).repeat(60)) / cycle_min
    if rng.random() < 0.3:
        power_w = watts * np.maximum(demand, 0.35) * (cycles % 1 < np.minimum(demand / 0.35, 0.93))
    else:
        power_w = watts * (1 + rng.uniform(0, 0.4) * (demand - 0.5)) * (cycles % 1 < demand)
        power_w *= 1 - rng.uniform(0, 0.25) * np.exp(-(cycles % 1) * cycle_min / rng.uniform(1, 5))
        power_w *= 1 + rng.choice([0, 0.3]) * (cycles % 1 * cycle_min > 45)  # a second stage
    return power_w * rng.normal(1, _between(0.003, 0.04, rng), len(hours))


def panels_w(first_ts: float, days: int, watts: float, rng: Generator) -> Array:
    """Their noon is within an hour or two of UTC's."""
    ts = first_ts + MINUTE_S * np.arange(days * DAY_MIN)
    site = rng.uniform(30, 56), rng.uniform(-25, 15)
    ghi_wm2, air_c, _ = minute_weather(ts, site, None, rng)
    return pv_power_w(watts, ghi_wm2, air_c)


def _between(low: float, high: float, rng: Generator) -> float:
    return low * (high / low) ** rng.random()


def _runs(days: int, starts_h: Array, hours: Array, watts: float, rng: Generator) -> Array:
    power_w = np.zeros(days * DAY_MIN)
    for start, stop in np.rint(60 * np.c_[starts_h, starts_h + hours]).clip(0).astype(int):
        power_w[start:stop] = watts
    return power_w * rng.normal(1, _between(0.0005, 0.015, rng), len(power_w))
