"""A home of 0.2 W is a meter that sends kW."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.spikes import is_like_current
from wattsplit_models.signals.state import Record

KW_PEAK = 30.0
_USUAL_KW = 3.0
_NAME_MIN = 10
_PLATEAUS = 3  # an unclamped meter's noise has no appliances in it


@kernel
def check_unit(s: Record, row: Array, minutes: float) -> int:
    """Mend the row's power, once that is safe. `minutes` is 0 for a held row. Returns flags."""
    value = row[m.POWER_W]
    if abs(value) > 2 * KW_PEAK or (s.scale == 1 and not _may_be_kw(s, row)):
        s.scale, s.tiny_min, s.plateaus, s.is_tiny_varied = 1, 0, 0, 0
        s.plateau_w, s.plateau_min, s.counted_w = value, 0, 0
        return 0
    if s.scale == 1 and minutes:
        pace = 1 / 3 if s.floor_w > KW_PEAK else 1  # one that sent watts may be balanced by sun
        is_agreed = is_like_current(1000 * value, row[m.CURRENT_A], row[m.VOLTAGE_V])
        # An empty home, or a battery, may leave 2 W. But few meters give those to a hundredth.
        is_tiny = abs(value) < (_USUAL_KW if s.is_fine or is_agreed else 1)
        s.tiny_min += minutes * (pace if is_tiny or s.tiny_min >= _NAME_MIN else -1)
        is_level = abs(value - s.plateau_w) <= 0.1 * abs(value)
        s.is_tiny_varied = s.is_tiny_varied or (s.plateau_min > 0 and value != s.plateau_w)
        s.plateau_min = s.plateau_min + minutes if is_level else 0
        s.plateau_w = s.plateau_w if is_level else value
        s.plateaus += 0.3 * is_agreed
        if s.plateau_min >= 8 and abs(value - s.counted_w) > 0.2 * abs(value):
            s.plateaus, s.counted_w = s.plateaus + 1, value
    if s.scale == 1 and (s.tiny_min < _NAME_MIN or not s.is_tiny_varied):
        return 0
    if s.plateaus >= _PLATEAUS:
        s.scale = 1000
    if s.scale == 1:
        return m.WRONG_UNIT | m.LEFT_OUT
    row[m.POWER_W] = np.rint(value * s.scale * 1e6) / 1e6
    return m.WRONG_UNIT


@kernel
def has_hundredths(value: float) -> bool:
    return abs(10 * value - np.rint(10 * value)) > 1e-6


@kernel
def _may_be_kw(s: Record, row: Array) -> bool:
    """A battery also holds the grid near zero, but on both sides of it, or in whole watts."""
    value = row[m.POWER_W]
    if abs(row[m.BATTERY_W]) > KW_PEAK or value == 0 or value * s.plateau_w < 0:
        return False
    if s.tiny_min > 0:
        return abs(value) < KW_PEAK
    return abs(value) < _USUAL_KW and value != np.rint(value)
