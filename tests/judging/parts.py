"""A plain simulated home, with loads typed in by hand."""

from functools import cache

import numpy as np
import polars as pl

from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing
from wattsplit_models.signals.signal import Signal
from wattsplit_models.simulate import simulate_home

JANUARY, JULY = 1_767_571_200, 1_783_296_000  # midnights in 2026


@cache
def _fortnight_w():
    home = simulate_home(14, 3, JANUARY)
    return home.minutes[:, m.POWER_W] - home.power_w[:, home.names.index("heat_pump")]


def plain_w(days):
    return np.resize(_fortnight_w(), days * 1440)


def daily_w(days, watts, *spans_h, every=1):
    day, hour = np.divmod(np.arange(days * 1440) / 60, 24)
    hour = hour + 0.07 * (day % 5)
    return watts * (day % every == 0) * sum((a <= hour) & (hour < b) for a, b in spans_h)


def car_w(days, watts=7200, every=2):
    return daily_w(days, watts, (1.3, 4.9), every=every)


def sun_w(days, watts=3000):
    return watts * np.cos((np.arange(days * 1440) % 1440 - 720) / 720 * np.pi * 1.1).clip(0) ** 2


def readings(power_w, period_min, first_ts=JANUARY):
    """Each interval's start and mean."""
    means_w = power_w.reshape(-1, period_min).mean(axis=1).round(1)
    return first_ts + 60 * period_min * np.arange(len(means_w)), means_w


def checked(power_w, period_min, first_ts=JANUARY):
    rows = np.full((len(power_w) // period_min, 3 + len(m.FIELDS)), np.nan)
    rows[:, 0], rows[:, 1] = readings(power_w, period_min, first_ts)
    return Signal(Timing(is_learned=True)).push(rows, end=True)[0]


def saved(power_w, period_min, folder):
    ts, means_w = readings(power_w, period_min)
    pl.DataFrame({"ts": ts, "power_w": means_w}).write_csv(folder / "home.csv")
    return folder / "home.csv"
