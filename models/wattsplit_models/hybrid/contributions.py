"""What the grid meter saw of each appliance, which is not quite what its own meter said."""

import numpy as np
from scipy.ndimage import median_filter

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.home import Home
from wattsplit_models.hybrid.states import States

CHANNELS = [m.LOAD_W, m.NONACTIVE_VAR]
_EDGE_W = 100
_MOST_EDGES = 5000


def last_read(minutes: Array) -> Array:
    """For each row, the row whose reading it holds."""
    is_held = minutes[:, m.FLAGS].astype(int) & m.HELD > 0
    return np.maximum.accumulate(np.where(is_held, 0, np.arange(len(minutes))))


def contributions(home: Home, states: States) -> Array:
    """float32 (appliances, n, CHANNELS); 0 in holes, whose power stays in the remainder."""
    read = last_read(home.minutes)
    parts = np.zeros((len(home.names), len(read), len(CHANNELS)), np.float32)
    largest_w, owner = np.zeros(len(read)), np.zeros(len(read), int)
    for a, column in enumerate(home.power_w.T):
        parts[a, :, 0] = _as_seen(np.nan_to_num(column[read]), home.minutes[read, m.LOAD_W])
        jump_w = np.abs(np.nan_to_num(np.diff(column[read], prepend=np.nan, append=np.nan)))
        near_w = np.maximum(jump_w[1:], jump_w[:-1])
        owner[near_w > largest_w] = a
        largest_w = np.maximum(largest_w, near_w)

    rest_var = home.minutes[read, m.NONACTIVE_VAR]
    for _ in range(2 if np.isfinite(rest_var).any() else 0):
        for a, column in enumerate(home.power_w.T):
            rest_var += parts[a, :, 1]
            parts[a, :, 1] = _fit_var(column[read], rest_var, states.level_w[states.of(a)])
            rest_var -= parts[a, :, 1]

    # Two meters disagree on when a switch came. The spike that this leaves belongs with the run.
    for channel, column in enumerate(CHANNELS):
        rest = np.nan_to_num(home.minutes[read, column] - parts[:, :, channel].sum(axis=0))
        spike = rest - median_filter(rest, 7, mode="nearest")
        at = np.flatnonzero((largest_w > _EDGE_W) & (np.abs(spike) < 1.2 * largest_w))
        parts[owner[at], at, channel] += spike[at]
    return parts


def _as_seen(power_w: Array, load_w: Array) -> Array:
    """Smooth away a ripple that the grid meter does not share, such as a coarse counter's."""
    is_calm = np.abs(np.diff(power_w, prepend=power_w[0], append=power_w[-1])) < 1.3 * _EDGE_W
    smooth_w = power_w.astype(float)
    for _ in range(6):  # diffusion, stopped at the edges
        flow_w = np.diff(smooth_w, prepend=smooth_w[0], append=smooth_w[-1])
        smooth_w += np.diff(np.where(is_calm, flow_w, 0)) / 3
    ripple_w = np.where(np.abs(np.diff(load_w)) < 3 * _EDGE_W, np.diff(power_w - smooth_w), 0)
    is_shared = ripple_w @ np.diff(load_w) >= 0.3 * ripple_w @ np.diff(power_w)
    return power_w if is_shared else smooth_w


def _fit_var(power_w: Array, meter_var: Array, levels_w: Array) -> Array:
    """An appliance's var as a function of its watts, by least absolute miss over its switches."""
    if len(levels_w) < 2:
        return np.zeros(len(power_w))
    knots_w, change_var = np.append(levels_w, 2 * levels_w[-1]), np.diff(meter_var)
    is_edge = np.abs(np.diff(power_w)) > max(10, 0.3 * (levels_w[1] - levels_w[0]))
    at = np.flatnonzero(is_edge & np.isfinite(change_var))[-_MOST_EDGES:]
    basis = np.array(
        [
            np.interp(power_w[at + 1], knots_w, unit) - np.interp(power_w[at], knots_w, unit)
            for unit in np.eye(len(knots_w))[1:]
        ]
    )
    ridge, weight = np.diag(3 / (knots_w[1:] + 10)), np.full(len(at), 1 / 30)
    for _ in range(12):
        var = np.linalg.solve(basis * weight @ basis.T + ridge, basis * weight @ change_var[at])
        weight = 1 / (np.abs(var @ basis - change_var[at]) + 5)
    return np.interp(np.nan_to_num(power_w), knots_w, [0, *var])
