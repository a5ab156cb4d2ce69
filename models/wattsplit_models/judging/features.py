"""What a day shows of large loads and of the sun, from the load alone.

A day comes as SPAN_MIN minutes, from LEAD_MIN before its midnight. Many may come at once.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.judging import blocks as b

LEAD_MIN, DAY_MIN, SPAN_MIN = 180, 1440, 1980

# Blocks are tallied in bands of power. A socket, 16 A, 32 A and three phases each have their own.
BANDS_W = np.array([b.LEAST_W, 900, 1250, 1700, 2150, 2650, 3300, 4150, 5800, 8500])
(
    SHORT,  # how many
    RUNS,  # how many last RUN_MIN or more
    HOURS,  # of those runs
    KWH,
    NIGHT_HOURS,
    CLEAN_HOURS,  # of those that are flat, with matching steps, as from an element or a charger
    CLEAN_DAY,  # whether there was one
    LONG,  # how many lasted LONG_MIN or more
    CLIMBING,  # how many built up slowly
    TALLIES,
) = range(10)
RUN_MIN, LONG_MIN = 20, 100

BANDED = len(BANDS_W) * TALLIES  # the day's levels follow
EXPORT_KWH, ZERO_HOURS, DIP_KW, PERIOD = range(BANDED, BANDED + 4)
COUNT = BANDED + 26

_NIGHT, _NOON = slice(2, 20), slice(38, 62)  # in quarter hours
_IDLE_KW = 0.008


def day_features(net_w: Array, period_min: int) -> Array:
    """(days, COUNT) from (days, SPAN_MIN). The meter's intervals begin with the first minute."""
    return np.hstack([_tallies(net_w, period_min), _levels(net_w, period_min)])


def means(power_w: Array, period_min: int) -> Array:
    return power_w.reshape(*power_w.shape[:-1], -1, period_min) @ np.full(
        period_min, 1 / period_min
    )


def _tallies(net_w: Array, period_min: int) -> Array:
    found = [b.find_blocks(day) for day in means(net_w, period_min)]
    day = np.repeat(np.arange(len(found)), list(map(len, found)))
    start, stop, watts, mismatch, roughness, climb = np.concatenate(found).T
    start, stop = (period_min * edge - LEAD_MIN for edge in (start, stop))
    minutes, hours = stop - start, (stop - start) / 60
    is_run = minutes >= RUN_MIN
    is_clean = is_run & (mismatch < 0.1) & (roughness < (0.012 if period_min < 5 else 0.03))
    tallies = np.zeros((len(start), TALLIES))
    tallies[:, SHORT] = ~is_run & (minutes >= 5)
    tallies[:, RUNS], tallies[:, HOURS] = is_run, is_run * hours
    tallies[:, KWH] = is_run * hours * watts / 1000
    tallies[:, NIGHT_HOURS] = hours * ((start + 60) % DAY_MIN < 360)
    tallies[:, CLEAN_HOURS], tallies[:, CLEAN_DAY] = is_clean * hours, is_clean
    tallies[:, LONG] = (minutes >= LONG_MIN) & (roughness < 0.06)
    tallies[:, CLIMBING] = (minutes >= 8) & (climb > 0.015) & (climb < 0.25)
    # One that begins before midnight is whole only in the next day's view.
    is_own = (start >= -60) & (start < DAY_MIN - 60)
    banded = np.zeros((len(net_w), len(BANDS_W), TALLIES))
    np.add.at(
        banded, (day[is_own], BANDS_W.searchsorted(watts[is_own], "right") - 1), tallies[is_own]
    )
    banded[..., CLEAN_DAY] = banded[..., CLEAN_DAY] > 0
    return banded.reshape(len(net_w), -1)


def _levels(net_w: Array, period_min: int) -> Array:
    """In kW, by quarter hours. Few of them go by the clock, since a meter's zone may be wrong."""
    span = means(net_w, 15) / 1000
    own = slice(LEAD_MIN // 15, (LEAD_MIN + DAY_MIN) // 15)
    day, moves = span[:, own], np.abs(np.diff(span))
    least, low, lower, third, middle, high = np.sort(day)[:, [0, 5, 14, 34, 56, 86]].T
    night, noon = (np.sort(day[:, hours])[:, 2] for hours in (_NIGHT, _NOON))
    floor = np.maximum(lower, 0)
    held, sums, held_for = span, np.stack([span, np.pad(moves, ((0, 0), (0, 1)))]), []
    for reach in (1, 2, 4, 8):  # doubling, up to 4 hours
        held = np.minimum(held[:, reach:], held[:, :-reach])
        sums = sums[..., reach:] + sums[..., :-reach]
        held_for.append(held[:, own].max(axis=1) - floor)
    quietest, calmest = sums[..., own].min(axis=2) / 16
    sunny_hours = (day < _IDLE_KW).sum(axis=1) / 4
    has_night = (sunny_hours < 20) & (high > 0.03)  # else the supply or the clamp is off
    scale = np.maximum(third, 0.05)
    columns = [
        has_night * -day.clip(max=0).sum(axis=1) / 4,
        has_night * (np.abs(day) < _IDLE_KW).sum(axis=1) / 4,
        night - noon,
        np.full(len(day), np.log(period_min)),
        has_night & (sunny_hours > 0),
        *(((third - level) / scale).clip(max=1.5) for level in (least, low, lower)),
        ((night - noon) / np.maximum(night, 0.05)).clip(-0.3, 1.5),
        noon < 0.7 * night,
        *held_for,
        held_for[2] ** 2 / 8,
        floor,
        *(level - floor for level in (third, middle, high, day.mean(axis=1), quietest)),
        day[:, _NIGHT].mean(axis=1) - floor,
        calmest,
        moves[:, own][:, _NIGHT].mean(axis=1),
        *np.sort(moves[:, own])[:, [38, 72]].T,
    ]
    return np.column_stack(columns)
