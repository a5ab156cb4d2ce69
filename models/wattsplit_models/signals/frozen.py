"""A gateway that goes on sending its meter's last value."""

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.sign import IDLE_W, SUN_S
from wattsplit_models.signals.state import Record

_HIGH_W = 500.0
_COARSE = 0.2  # the share of repeats in a meter with coarse steps, or one that reports on change


@kernel
def check_frozen(s: Record, row: Array, minutes: float) -> int:
    watts = row[m.POWER_W]
    if minutes and abs(watts - s.frozen_w) < 1e-6:
        s.frozen_min, s.frozen_count = s.frozen_min + minutes, s.frozen_count + 1
    elif minutes:  # a run counts once it is over, so that it does not excuse itself
        count = min(s.frozen_count, 10) + 1
        s.repeats += (1 - 1 / count - s.repeats) * min(count / min(s.minutes + 1, 1000), 1)
        s.zero_ts = row[m.TS] if s.frozen_w == 0 and s.frozen_min >= 5 else s.zero_ts
        s.frozen_w, s.frozen_min, s.frozen_count = watts, 0, 0
        s.frozen_a = row[m.CURRENT_A]
    is_empty = 0 < abs(s.scale * watts) < IDLE_W  # a home with nothing on that could vary
    if is_empty or (watts == 0 and _may_be_battery(s, row)):
        return 0
    is_coarse = s.repeats > _COARSE or s.minutes - s.frozen_min < 30
    if abs(watts) > _HIGH_W:
        needed_min, needed_count = (80, 16) if is_coarse else (30, 5)
    else:
        needed_min, needed_count = (240, 48) if is_coarse else (60, 12)
    return m.FROZEN if s.frozen_min >= needed_min and s.frozen_count >= needed_count else 0


@kernel
def _may_be_battery(s: Record, row: Array) -> bool:
    """One holds the grid at zero too: day after day, and while the current moves."""
    if abs(row[m.CURRENT_A] - s.frozen_a) > 1e-6:
        s.zero_ts = row[m.TS]
    is_generating = row[m.TS] - s.export_ts < SUN_S or row[m.PV_W] >= 0
    is_new = s.minutes - s.frozen_min < m.DAY_S / m.MINUTE_S
    is_habit = row[m.TS] - s.zero_ts < SUN_S
    return is_habit or (is_generating and is_new) or row[m.BATTERY_W] == row[m.BATTERY_W]
