"""Finds generation that is metered with the opposite sign: only one choice keeps the load positive.

A choice is three bits, set where `pv_w`, `wind_w` and `battery_w` are reversed.
"""

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import POWER_W, PV_W

CHOICE = 8  # before it, each choice's recent minutes of negative load
SIGNS_SIZE = 9

_NEGATIVE_W = -100.0
_KEEP = 1 - 1 / 2880
_PROOF_MIN = 12.0


@kernel
def mend_signs(signs: Array, row: Array, is_whole: bool) -> None:
    """Turn `row`'s generation the right way. `is_whole`: nothing unmetered is expected."""
    choice = int(signs[CHOICE])
    if is_whole:
        best = 0
        for other in range(8):
            load_w = row[POWER_W]
            for bit in range(3):
                if row[PV_W + bit] == row[PV_W + bit]:
                    load_w += -row[PV_W + bit] if other >> bit & 1 else row[PV_W + bit]
            signs[other] = signs[other] * _KEEP + (load_w < _NEGATIVE_W)
            if signs[other] < signs[best]:
                best = other
        if signs[choice] > _PROOF_MIN + 4 * signs[best]:
            signs[CHOICE] = choice = best
    for bit in range(3):
        if choice >> bit & 1:
            row[PV_W + bit] = 0.0 - row[PV_W + bit]
