"""Notices an unmetered battery that holds the grid at zero.

Zero alone proves nothing: an empty house or a power cut reads the same. There must also be a sign
of life: the home generates, the meter dips into export, or reactive power moves while watts do not.
"""

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

_SCORE, _LIFE, _LAST_VAR, KNOWN_MIN = range(4)
WATCH_SIZE = 4

_ZERO_W, _NEAR_ZERO_W = 3.0, 30.0
_ZERO_POINTS = 4  # a minute near zero scores 1: a slow dawn can stay there for a while
_SUSPECT, _SURE, _AGAIN = 32, 120, 3  # points
_MEMORY_MIN = 14 * 1440


@kernel
def holds_grid(
    watch: Array, grid_w: float, nonactive_var: float, supply_w: float, generates: bool
) -> bool:
    """`supply_w` is metered generation."""
    stirred = abs(nonactive_var - watch[_LAST_VAR]) > 30 and abs(grid_w) <= _ZERO_W
    watch[_LAST_VAR] = nonactive_var
    watch[KNOWN_MIN] = max(watch[KNOWN_MIN] - 1, 0.0)
    if abs(grid_w) > _NEAR_ZERO_W:  # a battery takes a moment to follow a large step
        watch[_SCORE] = watch[_SCORE] / 4 if watch[_SCORE] >= 1 else 0.0
        if watch[_SCORE] == 0:
            watch[_LIFE] = 0.0
        return False
    if watch[_SCORE] > 0:
        watch[_LIFE] += stirred or grid_w < -2 * _ZERO_W
    watch[_SCORE] = min(watch[_SCORE] + (_ZERO_POINTS if abs(grid_w) <= _ZERO_W else 1), _SURE)
    # An inverter that may not export also holds the grid at zero, but hides nothing.
    is_alive = (generates or watch[_LIFE] >= 2) and supply_w <= _NEAR_ZERO_W
    if is_alive and watch[_SCORE] >= _SURE:
        watch[KNOWN_MIN] = _MEMORY_MIN
    if watch[KNOWN_MIN] > 0:
        return watch[_SCORE] >= _AGAIN
    return is_alive and watch[_SCORE] >= _SUSPECT
