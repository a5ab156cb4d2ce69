"""What the network is shown: the load on an unbroken grid of minutes."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

TOKEN_MIN = 10  # a view is a whole number of tokens
FLOORS_MIN = (4, 12, 45, 240)
KNOTS, LOWEST_W, HIGHEST_W = 28, 15.0, 11_000.0  # evenly spaced in log watts
_PLAIN = 14
INPUTS = _PLAIN + 5 * KNOTS
MOST_W = 30_000  # one wild reading must not swamp the attention of a whole view


def unbroken(minutes: Array, lead: int = 0) -> tuple[Array, Array]:
    """The row that stands for each minute of a view, and each row's place in the view.

    A gap holds the last row, as in training. `lead` repeats the first, which moves the tokens.
    """
    places = ((minutes[:, m.TS] - minutes[0, m.TS]) // m.MINUTE_S).astype(int) + lead
    length = -(-(places[-1] + 1) // TOKEN_MIN) * TOKEN_MIN
    return (places.searchsorted(np.arange(length), "right") - 1).clip(min=0), places


def describe(load_w: Array, clock_min: float) -> Array:
    """(n, INPUTS) for unbroken minutes, the first of which is `clock_min` after midnight."""
    load_w = np.minimum(load_w, MOST_W).astype(np.float32)
    before = np.concatenate([load_w[:1], load_w[:1], load_w])
    step_w, stride_w = load_w - before[1:-1], load_w - before[:-2]
    heights_w = [load_w - floor(load_w, length) for length in FLOORS_MIN]
    angle = (clock_min + np.arange(len(load_w))) * (2 * np.pi * m.MINUTE_S / m.DAY_S)
    inputs = np.zeros((len(load_w), INPUTS), np.float32)
    inputs[:, :_PLAIN] = np.transpose(
        [
            *map(root, (load_w, step_w, stride_w)),
            *(step_w / 2000, np.tanh(step_w / 30), load_w / 3000),
            *map(root, heights_w),
            *(np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)),
        ]
    )
    for i, watts in enumerate((step_w, -step_w, stride_w, -stride_w, heights_w[2])):
        _spread(knot(watts), inputs, _PLAIN + i * KNOTS)
    return inputs


def root(watts: Array) -> Array:
    return np.sign(watts) * np.sqrt(np.abs(watts) / 1000)


def knot(watts: Array) -> Array:
    """Where these watts fall among the knots, from 0 at the lowest."""
    spacing = np.log(HIGHEST_W / LOWEST_W) / (KNOTS - 1)
    return np.log(np.maximum(watts, 1) / LOWEST_W) / float(spacing)


def floor(values: Array, length: int) -> Array:
    """The least of each value and the `length - 1` before it."""
    lowest, covered = values.copy(), 1
    while covered < length:
        step = min(covered, length - covered)
        lowest[step:] = np.minimum(lowest[step:], lowest[:-step])
        covered += step
    return lowest


@kernel
def _spread(places: Array, inputs: Array, first: int) -> None:
    """Share each minute's unit weight between the two knots around its place."""
    for t in range(len(places)):
        below = int(np.floor(places[t]))
        for k in range(max(below, 0), min(below + 2, KNOTS)):
            inputs[t, first + k] = 1 - abs(places[t] - k)
