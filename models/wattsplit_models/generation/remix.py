"""Training data that the home might have given: another load, under another sky."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.generation.envelope import KNOT_S, KNOTS, NOON_S, PEAK_W
from wattsplit_models.generation.sky import clouds

_DAYLIGHT_H = (8, 16)
_BRIGHTNESS = (0.55, 1.25)
_HEADROOM = (1.0, 1.3)  # a tracked envelope lies above the clear sky, lifted by bright cloud edges
_SURPRISE_CHANCE = 0.15  # that the envelope has not caught up with the season


def other_sun_w(ts: Array, shape: Array, rng: np.random.Generator) -> Array:
    """What this array might give at another time of year. Moves `shape` to that time, in place."""
    daylight_h, noon_s = rng.uniform(*_DAYLIGHT_H), shape[NOON_S] + rng.normal(0, 1200)
    peak_w, fullness = shape[PEAK_W] * rng.uniform(*_BRIGHTNESS), rng.uniform(1, 1.6)
    inverter_w = peak_w * rng.uniform(0.85, 1.6)

    def clear_w(at: Array, hours: float) -> Array:
        sunset = np.cos(np.pi * hours / 24)
        height = (np.cos(2 * np.pi * (at - noon_s) / m.DAY_S) - sunset) / (1 - sunset)
        return peak_w * np.maximum(height, 0) ** fullness

    if rng.random() > _SURPRISE_CHANCE:
        seen_w = clear_w(np.arange(KNOTS) * KNOT_S, daylight_h + rng.uniform(-0.3, 1.5))
        seen_w *= rng.uniform(*_HEADROOM) * rng.normal(1, 0.02, KNOTS)
        shape[:KNOTS] = np.minimum(seen_w, inverter_w)
        shape[PEAK_W] = shape[:KNOTS].max()
    return np.minimum(clear_w(ts, daylight_h) * clouds(ts, rng), inverter_w)


def shift_grid(minutes: Array, change_w: Array, change_var: Array | float = 0.0) -> None:
    """Add to the grid's power in place, and keep its current consistent."""
    power_w, current_a, voltage_v = minutes[:, m.POWER_W : m.REACTIVE_VAR].T
    flows = current_a > 0
    if flows.any():
        if not (voltage_v > 0).all():  # watts per amp come near the voltage when a heater runs
            usual_v = max(np.quantile(np.abs(power_w[flows]) / current_a[flows], 0.98), 1)
            voltage_v = np.where(voltage_v > 0, voltage_v, usual_v)
        nonactive_var = np.sqrt(np.maximum((current_a * voltage_v) ** 2 - power_w**2, 0))
        current_a[:] = np.hypot(power_w + change_w, nonactive_var + change_var) / voltage_v
    power_w += change_w
    minutes[:, m.REACTIVE_VAR] += change_var


def with_load(minutes: Array, added_w: Array) -> Array:
    """The minutes as the meter would give them with a resistive load added."""
    more = minutes.copy()
    shift_grid(more, added_w)
    return more
