"""Blocks: a step up in the load and the step down that matches it, at any rate of reading."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

LEAST_W = 600.0
(
    START,  # in slots, with the part of a slot that its mean shows
    STOP,
    WATTS,
    MISMATCH,  # between the two steps. It and the next two are shares of the watts.
    ROUGHNESS,  # the usual change from slot to slot
    CLIMB,  # over its first slots, as a compressor's pressure builds
    WIDTH,
) = range(7)

_MATCH = 0.1
_CARRIED = 0.7  # while a block lasts, the load holds this share of it


@kernel
def find_blocks(load_w: Array) -> Array:
    """(blocks, WIDTH) from the means of equal slots. A step may fall within a slot, so it is
    measured across that one. Blocks may overlap, and one that is still on is left out."""
    blocks, count = np.empty((len(load_w), WIDTH)), 0
    for i in range(2, len(load_w) - 3):
        rise_w = _step_w(load_w, i)
        if rise_w < LEAST_W or _step_w(load_w, i - 1) > rise_w or _step_w(load_w, i + 1) >= rise_w:
            continue
        j = _end(load_w, i, rise_w)
        if j < 0:
            continue
        fall_w, block = -_step_w(load_w, j), blocks[count]
        above_w, steady, steps = np.inf, 0.0, 0
        for k in range(i + 1, j):
            above_w = min(above_w, load_w[k] - min(load_w[i - 1], load_w[j + 1]))
            if k > i + 1:  # most changes are small, and the rest are other appliances
                steady += np.log(abs(load_w[k] - load_w[k - 1]) / rise_w + 0.002)
                steps += 1
        block[WATTS] = min(max(above_w, min(rise_w, fall_w)), max(rise_w, fall_w))
        block[START] = i + 1 - min(max((load_w[i] - load_w[i - 1]) / rise_w, 0.0), 1.0)
        block[STOP] = j + min(max((load_w[j] - load_w[j + 1]) / rise_w, 0.0), 1.0)
        block[MISMATCH] = abs(fall_w - rise_w) / rise_w
        block[ROUGHNESS] = np.exp(steady / steps) if steps else np.nan
        block[CLIMB] = (load_w[min(i + 6, j - 1)] - load_w[min(i + 2, j - 1)]) / rise_w
        count += block[WATTS] >= LEAST_W
    return blocks[:count]


@kernel
def _step_w(load_w: Array, i: int) -> float:
    return load_w[i + 1] - load_w[i - 1]


@kernel
def _end(load_w: Array, start: int, rise_w: float) -> int:
    """The slot in which it ends, or -1: at a like step, or where the load no longer holds it."""
    for j in range(start + 1, len(load_w) - 2):
        fall_w = -_step_w(load_w, j)
        is_over = load_w[j + 1] < load_w[start - 1] + _CARRIED * rise_w
        if is_over or abs(fall_w - rise_w) < _MATCH * rise_w:
            is_halfway = -_step_w(load_w, j + 1) > fall_w and fall_w < (1 - _MATCH) * rise_w
            return j + 1 if is_halfway or j == start + 1 else j
    return -1
