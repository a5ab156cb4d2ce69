"""The observation alphabet: cells of (P, I), or of P alone where current is not known.

A cell's row is its power, in steps that widen with the load. P and I are nearly collinear, so its
column is how far the current lies from what that power implies. Its key is row * COLUMNS + column.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

STEP_W = 8.0  # of a row, at no load
GROWTH = 0.008  # a row is wider by this share of the load
ROWS_PER_COLUMN = 4
COLUMNS = 1024
MARGIN = 8  # keeps a cell's neighbours in range
POWER_ONLY = 1 << 30  # added to the key of a reading with no current


@kernel
def cell_keys(load_w: Array, current_a: Array, volts: float) -> Array:
    """Each reading's cell. `volts` scales amps to watts; NaN leaves current out."""
    keys = np.empty(len(load_w), np.int64)
    for t in range(len(keys)):
        row = _steps(load_w[t])
        keys[t] = int(row + MARGIN) * COLUMNS
        if np.isnan(current_a[t] * volts):
            keys[t] += POWER_ONLY
        else:
            column = (_steps(abs(current_a[t]) * volts) - row) / ROWS_PER_COLUMN + COLUMNS / 2
            keys[t] += int(min(max(column, MARGIN), COLUMNS - MARGIN))
    return keys


@kernel
def _steps(power_w: float) -> float:
    return np.log(1 + min(power_w, 1e12) * (GROWTH / STEP_W)) / GROWTH if power_w > 0 else 0.0


@kernel
def nearest_symbol(alphabet: Array, key: int) -> int:
    """The index in the sorted `alphabet` of the known cell nearest to `key`."""
    low, high = 0, len(alphabet)
    while low < high:
        middle = (low + high) // 2
        if alphabet[middle] < key:
            low = middle + 1
        else:
            high = middle
    best, least = 0, 1 << 62
    for direction in (1, -1):
        k = low if direction > 0 else low - 1
        while 0 <= k < len(alphabet):
            rows = alphabet[k] // COLUMNS - key // COLUMNS
            if rows * rows >= least:
                break
            distance = rows * rows + (alphabet[k] % COLUMNS - key % COLUMNS) ** 2
            if distance < least:
                best, least = k, distance
            k += direction
    return best
