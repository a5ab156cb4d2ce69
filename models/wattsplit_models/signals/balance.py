"""The grid against metered PV. When the sun adds 100 W, a grid meter falls by 100 W.

One that rises instead has no sign. One that stays put measures the load, or sends export as 0, or
else the inverter's figure is wrong. Appliances switch meanwhile, so each such step is only a vote.
"""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.sign import IDLE_W, SETPOINT_W, SUN_S
from wattsplit_models.signals.state import Record

_STEP_W = 80.0
_LONGEST_S = 3600
_RISING, _FLAT, _ZERO, _MOST = 3, 5, 3, 12  # votes


@kernel
def check_balance(s: Record, row: Array, supply_w: float, minutes: float) -> int:
    """Mend the row where that can be. Returns flags."""
    ts, watts, pv_w = row[m.TS], row[m.POWER_W], abs(row[m.PV_W])
    has_exported = ts - s.export_ts < m.DAY_S
    if watts < -IDLE_W:
        s.zero_votes = 0
    if row[m.BATTERY_W] == row[m.BATTERY_W] or (watts == 0 and not pv_w > IDLE_W):
        s.battery_ts = ts  # which also holds the grid at zero
    if minutes and pv_w == pv_w:
        _vote(s, ts, watts, pv_w, supply_w)
    if not pv_w > IDLE_W:
        return 0
    fault, may_be_battery = 0, ts - s.battery_ts < SUN_S
    if s.rising >= _RISING and watts >= 0:
        fault = m.NO_SIGN
    elif s.zero_votes >= _ZERO and watts == 0 and not may_be_battery:
        fault = m.NO_SIGN | m.LEFT_OUT
    elif s.flat >= _FLAT:
        fault = m.PV_WRONG if has_exported or watts < s.floor_w / 2 else m.LOAD_SIDE
    if fault & int(s.trusted):
        return 0
    if fault == m.PV_WRONG:
        row[m.PV_W] = np.nan
    elif fault == m.LOAD_SIDE:
        row[m.POWER_W], row[m.CURRENT_A] = watts - supply_w, np.nan
    return _give_sign(s, row, supply_w) if fault == m.NO_SIGN else fault


@kernel
def _vote(s: Record, ts: float, watts: float, pv_w: float, supply_w: float) -> None:
    s.deepest_w = min(0.9999 * s.deepest_w, watts)
    before_w, change_w = s.anchor_w, pv_w - s.anchor_pv_w
    is_recent = ts - s.anchor_ts <= _LONGEST_S
    if is_recent and abs(change_w) < _STEP_W:
        return
    # A battery that took the change hides it.
    if is_recent and abs(supply_w - s.anchor_supply_w - change_w) < abs(change_w) / 4:
        ratio, low_w, high_w = (
            (watts - before_w) / change_w,
            min(watts, before_w),
            max(watts, before_w),
        )
        may_export = min(supply_w - watts, s.anchor_supply_w - before_w) > s.floor_w / 2
        is_limited = low_w < 0.95 * s.deepest_w  # it may export no more than this
        if abs(ratio + 1) < 0.3:
            s.rising = 0 if low_w < -IDLE_W else max(s.rising - may_export, 0)
            s.flat = max(s.flat - 2, 0)
        elif abs(ratio - 1) < 0.2 and may_export and low_w > SETPOINT_W:
            s.rising, s.flat = min(s.rising + 1, _MOST), max(s.flat - 1, 0)
        elif low_w == high_w == 0:
            s.zero_votes += 1
        elif (
            low_w != high_w
            and not is_limited
            and (
                (abs(ratio) < 0.15 and low_w > max(0.7 * s.floor_w, SETPOINT_W))
                # Only a part reaches the grid. Under cloud, a little lag would look like that too.
                or (
                    -0.55 < ratio < -0.05
                    and high_w < -2 * SETPOINT_W
                    and watts + supply_w > 0.4 * pv_w
                )
            )
        ):
            s.flat, s.rising = min(s.flat + 1, _MOST), max(s.rising - 1, 0)
    s.anchor_ts, s.anchor_w, s.anchor_pv_w, s.anchor_supply_w = ts, watts, pv_w, supply_w


@kernel
def _give_sign(s: Record, row: Array, supply_w: float) -> int:
    """It is export if that leaves a resting home, and import if it leaves less than any."""
    load_w = supply_w - row[m.POWER_W]
    if load_w < s.floor_w / 2:
        return m.NO_SIGN
    if load_w > 1.5 * s.floor_w + 250:
        return m.NO_SIGN | m.LEFT_OUT
    row[m.POWER_W] = 0.0 - row[m.POWER_W]
    return m.NO_SIGN
