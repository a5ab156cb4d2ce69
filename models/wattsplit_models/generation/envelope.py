"""The most that the panels can give at each time of day, and the load's floor, as seasons move.

The envelope rises at once to what the panels are seen to give, and sinks a little each day.
The floor is the least load of the night, the hours opposite the envelope's middle.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.generation.sky import YEAR_S
from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import DAY_S

KNOTS = 48
KNOT_S = DAY_S // KNOTS
WEEKS = 52  # a `season` is (WEEKS, KNOTS), clear-sky output at a site, or (0, KNOTS) with no site

# `shape` is the envelope's knots in watts, then today's excess over each, then these.
_EXCESS = KNOTS
PEAK_W, NOON_S, FLOOR_W, _NIGHT_LOW_W, _LIFT_W, DAY = range(2 * KNOTS, 2 * KNOTS + 6)
SHAPE_SIZE = DAY + 1

_NIGHT_S = 3.5 * 3600  # either side of midnight; the floor is read then
_DARK_S = 2.5 * 3600  # and the panels give nothing
_FADE, _FADE_WITH_SITE = 0.02, 0.007  # a day
_FADE_OF_PEAK = 0.004  # a day; this is what shortens the days in autumn
_LIFT_KEEP = 0.99  # a minute
_NOISE_W = 25.0


def new_shape() -> Array:
    shape = np.zeros(SHAPE_SIZE)
    shape[[NOON_S, FLOOR_W, _NIGHT_LOW_W, DAY]] = np.nan
    return shape


@kernel
def clear_at(shape: Array, ts: float) -> tuple[float, float]:
    """The envelope's watts, and their ratio to those of a minute before."""
    if _from_midnight_s(shape, ts) < _DARK_S:
        return 0.0, 1.0
    place = ts % DAY_S / KNOT_S
    knot = int(place)
    climb_w = shape[(knot + 1) % KNOTS] - shape[knot]
    clear_w = shape[knot] + (place - knot) * climb_w + shape[_LIFT_W]
    if clear_w < _NOISE_W / 2:
        return 0.0, 1.0
    return clear_w, 1 + climb_w * 60 / KNOT_S / (clear_w + 0.03 * shape[PEAK_W])


@kernel
def see_output(shape: Array, ts: float, least_w: float, last_w: float) -> None:
    """The panels gave at least `least_w`. `last_w` is their output a minute ago, or NaN."""
    place = ts % DAY_S / KNOT_S
    knot = int(place)
    excess_w = least_w - shape[knot] - (place - knot) * (shape[(knot + 1) % KNOTS] - shape[knot])
    # The lift covers for the excess until tomorrow, but must not outlast the daylight.
    lift_w = 5 * last_w if shape[_LIFT_W] > 5 * last_w else shape[_LIFT_W] * _LIFT_KEEP
    shape[_LIFT_W] = lift_w if lift_w > 1 else 0.0
    if excess_w > 0 and least_w > _NOISE_W:
        nearest = _EXCESS + int(place + 0.5) % KNOTS
        shape[nearest] = max(shape[nearest], excess_w)
        shape[_LIFT_W] = max(shape[_LIFT_W], excess_w)


@kernel
def see_load(shape: Array, ts: float, load_w: float, is_dark: bool) -> None:
    """Until the envelope has a middle every hour counts, which errs on the low side."""
    if (is_dark or not _from_midnight_s(shape, ts) > _NIGHT_S) and load_w >= 0:
        if not shape[_NIGHT_LOW_W] <= load_w:
            shape[_NIGHT_LOW_W] = load_w
        if not shape[FLOOR_W] <= load_w:
            shape[FLOOR_W] = load_w


@kernel
def turn_day(shape: Array, season: Array, ts: float) -> None:
    """On a new day, take in the last one's excess and move with the season."""
    day = ts // DAY_S
    if day == shape[DAY]:
        return
    # A car that charges all night must not pass for the floor.
    if shape[_NIGHT_LOW_W] > shape[FLOOR_W]:
        shape[FLOOR_W] = min(shape[_NIGHT_LOW_W], 1.15 * shape[FLOOR_W] + 30)
    shape[_NIGHT_LOW_W] = np.nan
    total_w = 0.0
    for k in range(KNOTS):
        shape[_EXCESS + k] += shape[k]
        total_w += shape[_EXCESS + k]
    if total_w > 0 and len(season) and not np.isnan(shape[DAY]):
        old = season[int(shape[DAY] * DAY_S % YEAR_S / YEAR_S * WEEKS)]
        new = season[int(day * DAY_S % YEAR_S / YEAR_S * WEEKS)]
        old_total = 0.0
        for k in range(KNOTS):
            old_total += old[k]
        for k in range(KNOTS):
            shape[_EXCESS + k] += total_w / max(old_total, 1.0) * (new[k] - old[k])
    keep = 1 - (_FADE_WITH_SITE if len(season) else _FADE)
    drop_w = _FADE_OF_PEAK * shape[PEAK_W]
    peak_w = east = north = 0.0
    for k in range(KNOTS):
        here_w = shape[_EXCESS + k]
        beside_w = (shape[_EXCESS + (k + 1) % KNOTS] + shape[_EXCESS + (k - 1) % KNOTS]) / 2
        # Fill what clouds hid quickly, and wear down what a bright edge added slowly.
        rate = 0.7 if beside_w > here_w > 0.1 * shape[PEAK_W] else 0.15
        shape[k] = max(keep * (here_w + rate * (beside_w - here_w)) - drop_w, 0.0)
        peak_w = max(peak_w, shape[k])
        if shape[k] > 0:
            east += shape[k] * np.sin(2 * np.pi * k / KNOTS)
            north += shape[k] * np.cos(2 * np.pi * k / KNOTS)
    for k in range(KNOTS):
        shape[_EXCESS + k] = 0.0
    shape[PEAK_W], shape[DAY], shape[_LIFT_W] = peak_w, day, 0.0
    shape[NOON_S] = np.arctan2(east, north) / (2 * np.pi) % 1 * DAY_S if peak_w else np.nan


@kernel
def _from_midnight_s(shape: Array, ts: float) -> float:
    """NaN until the envelope has a middle."""
    return abs((ts - shape[NOON_S]) % DAY_S - DAY_S / 2)
