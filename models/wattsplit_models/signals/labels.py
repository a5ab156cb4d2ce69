"""Labels that cannot be true: no appliance draws more than its whole home."""

from dataclasses import replace

import numpy as np

from wattsplit_models.appliance import stretches
from wattsplit_models.arrays import Array
from wattsplit_models.home import Home
from wattsplit_models.minutes import DAY_S, MINUTE_S, POWER_W, PV_W, TS

GAIN, NOISE_W = 1.15, 50  # how far a sound plug and a sound meter may differ
_SPIKE_W = 4000  # more than a plug could draw between two of the meter's readings
_NO_LOAD_W = 10  # a home that seems to draw less has a supply that is not metered
_BATTERY_W = 12_000  # the most that such a supply gives, where the grid shows no export
_SLOTS = 48  # of the day


def without_impossible(home: Home) -> tuple[Home, dict[str, int]]:
    """The home with NaN for each label above its load, and how many each appliance had."""
    if not home.names or not len(home.minutes):
        return home, {}
    # Generation counts whatever its sign, which may yet be found to be reversed.
    load_w = home.minutes[:, POWER_W] + np.nansum(np.abs(home.minutes[:, PV_W:]), axis=1)
    reach = round(home.period_s / MINUTE_S) or 1  # minutes by which a plug may be out of step
    most_w = _highest(load_w + _unmetered_w(home.minutes[:, TS], load_w), reach)
    most_w = GAIN * most_w + NOISE_W
    power_w = home.power_w
    counts: dict[str, int] = {}
    for column, name in enumerate(home.names):
        label_w = home.power_w[:, column]
        if not (is_over := label_w > most_w).any():
            continue
        # A short burst may fall between the meter's readings.
        is_sure = _lasting(is_over, 2 * reach + 1) | (label_w > most_w + _SPIKE_W)
        is_wrong = _around(is_sure, label_w > np.maximum(load_w, 0))
        if count := int(is_wrong.sum()):
            power_w = power_w if counts else power_w.copy()
            power_w[is_wrong, column], counts[name] = np.nan, count
    return replace(home, power_w=power_w), counts


def explain(count: int) -> str:
    return (
        f"left out {count:,} minute(s) in which it reads more than the whole home: "
        "check that its plug is not stuck, and has the right unit and clock"
    )


def _unmetered_w(ts: Array, load_w: Array) -> Array:
    """(n,) the most that unmetered panels or a battery may give, by the time of day."""
    slot = (ts % DAY_S * _SLOTS // DAY_S).astype(int)
    enough = np.maximum(0.005 * np.bincount(slot, minlength=_SLOTS), 2)
    is_supplied = np.bincount(slot, load_w < _NO_LOAD_W, _SLOTS) > enough
    is_balanced = np.bincount(slot, np.abs(load_w) < _NO_LOAD_W, _SLOTS) > 20 * enough
    export_w = np.zeros(_SLOTS)
    np.fmax.at(export_w, slot, -load_w)
    supply_w = np.where(is_balanced, _BATTERY_W, is_supplied * (2 * export_w + 500))
    return np.max([np.roll(supply_w, shift) for shift in range(-2, 3)], axis=0)[slot]


def _highest(values: Array, reach: int) -> Array:
    padded = np.pad(values, reach, mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1).max(axis=1)


def _lasting(is_set: Array, length: int) -> Array:
    """The first minute of each stretch that is at least so long."""
    starts, stops = stretches(is_set)
    is_first = np.zeros(len(is_set), bool)
    is_first[starts[stops - starts >= length]] = True
    return is_first


def _around(is_seed: Array, is_set: Array) -> Array:
    """The stretches of `is_set` that hold a seed."""
    stretch = np.cumsum(~is_set)
    return is_set & np.isin(stretch, stretch[is_seed & is_set])
