"""A clamp the wrong way round.

A home rests at its floor for hours, and sunshine does not. So export that rests at one low level
is the floor, reversed, if appliances take it deeper: an inverter or a battery that holds the grid
at a limit lets nothing past. It is proof sooner in a home that has shown no sun.
"""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.state import Record

IDLE_W = 30.0
SETPOINT_W = 80.0  # an inverter, a battery or a diverter holds the grid within this of zero
_HIGHEST_FLOOR_W = 1000.0
_KNOWN_MIN = 360  # of readings, to know the floor
SUN_S = 7 * m.DAY_S  # for which an export shows that there is generation
_MIRRORED = 2  # a `doubt` that only import ends: the power jumped to its own negative
# Minutes at one level.
_AT_THE_FLOOR, _SUSPECT, _NIGHT, _NEW_METER, _SURE, _ALL_DAY = 10, 30, 120, 150, 200, 720


@kernel
def check_sign(s: Record, row: Array, supply_w: float, minutes: float) -> int:
    """Turn the row's power the right way. `supply_w` is the metered generation. Returns flags."""
    if minutes:
        watts, is_dark = s.sign * row[m.POWER_W], abs(supply_w) < IDLE_W
        _follow(s, row[m.TS], watts, minutes, is_dark)
        if watts < -IDLE_W and _is_reversed(s, row[m.TS], watts + supply_w):
            turn_sign(s)
        s.last_w = s.sign * row[m.POWER_W]
    row[m.POWER_W] = s.sign * row[m.POWER_W] + 0.0
    flags = m.WRONG_SIGN if s.sign < 0 else 0
    if s.doubt and s.matches >= _SUSPECT and (s.rises or s.matches > 0.9 * s.minutes):
        flags |= m.WRONG_SIGN | m.LEFT_OUT
    return flags | (m.SIGN_IN_DOUBT if s.doubt else 0)


@kernel
def turn_sign(s: Record) -> None:
    s.sign, s.level_w, s.last_w = -s.sign, -s.level_w, -s.last_w
    s.was_sudden = s.is_sudden and s.sign < 0
    s.doubt = s.is_sudden = s.matches = s.run_min = s.rising = 0
    s.anchor_ts = s.export_ts = s.registered_ts = -np.inf
    s.register_sign, s.is_vouched = 1, 0


@kernel
def _follow(s: Record, ts: float, watts: float, minutes: float, is_dark: bool) -> None:
    size_w = abs(watts)
    is_dip = s.minutes > 60 and 3 < size_w < s.floor_w / 2
    s.dips = s.dips + minutes if is_dip else 0
    if is_dark and size_w > 3:  # about the 10% quantile
        rate = min(max(0.003, 3 / (s.minutes + 4)) * minutes, 0.5)
        s.floor_w = (s.floor_w or size_w) * (1 + rate * (0.1 - (size_w < s.floor_w)))

    if size_w > IDLE_W and not watts * s.level_w > 0:
        _begin_run(s, ts, watts)
    elif watts != s.last_w and is_dark and size_w > IDLE_W:
        _match_level(s, watts, minutes)

    s.calm_min = s.calm_min + minutes if size_w < SETPOINT_W else 0
    if s.calm_min >= _NIGHT and not s.doubt:  # on a battery
        s.run_min, s.night_ts = 0, ts
    is_high = s.unmatched_min > 30 and min(size_w, abs(s.level_w)) > _HIGHEST_FLOOR_W
    if ((is_dip or is_high) and s.doubt != _MIRRORED) or not is_dark:
        s.doubt = 0
    if watts < -IDLE_W and not s.doubt:
        s.export_ts = ts
    elif s.dips >= 3:
        s.dip_ts = ts
    elif watts > 0 and s.matches >= _NIGHT:
        s.night_ts = ts


@kernel
def _begin_run(s: Record, ts: float, watts: float) -> None:
    """Of import or of export. Export is doubted unless the home has shown sun."""
    has_exported = ts - s.export_ts < SUN_S
    has_sun = has_exported or ts - s.dip_ts < 3 * 3600
    is_negated = abs(watts + s.last_w) < 0.2 * (abs(watts) - IDLE_W)
    is_turned_back = s.sign < 0 and (s.was_sudden > 0 or not has_sun)
    is_mirrored = is_turned_back or (is_negated and (s.sign < 0 or not has_exported))
    s.doubt = 0 if watts > 0 else _MIRRORED if is_mirrored else not has_sun
    s.level_w, s.matches, s.unmatched_min, s.run_min = watts, 0, 0, 0
    s.rises = s.doubt == _MIRRORED
    s.is_sudden = s.doubt and s.minutes > _KNOWN_MIN  # though a high load may end the doubt


@kernel
def _match_level(s: Record, watts: float, minutes: float) -> None:
    """Count the minutes at the run's lowest steady level, and the rises from it."""
    size_w = abs(watts)
    s.run_min += minutes
    s.unmatched_min += minutes
    s.rises += s.matches >= 3 and abs(s.last_w) < 1.12 * abs(s.level_w) < size_w - IDLE_W
    if abs(watts - s.last_w) < 2 + 0.02 * size_w:
        if size_w < 0.88 * abs(s.level_w) or s.unmatched_min > 120:
            s.rises = s.rises if size_w < abs(s.level_w) else s.doubt == _MIRRORED
            s.level_w, s.matches = watts, 0
        if size_w < min(1.12 * abs(s.level_w), _HIGHEST_FLOOR_W):
            s.matches, s.unmatched_min = s.matches + minutes, 0


@kernel
def _is_reversed(s: Record, ts: float, load_w: float) -> bool:
    if s.rising >= 3 and load_w < -2 * IDLE_W:  # all day it rose with the panels
        return True
    if s.run_min >= (60 if s.sign < 0 and s.doubt == _MIRRORED else m.NO_NIGHT_MIN):
        return True
    is_floor = s.minutes > _KNOWN_MIN and -s.level_w < (2.5 if s.doubt else 1.5) * s.floor_w
    if is_floor and s.is_sudden and s.doubt != _MIRRORED and s.rises >= 2:  # or it is new panels
        return s.matches >= 2 * _AT_THE_FLOOR
    if s.doubt:
        is_quick = is_floor and (s.doubt == _MIRRORED or not s.is_sudden)
        return s.matches >= (_ALL_DAY if not s.rises else _AT_THE_FLOOR if is_quick else _NEW_METER)
    has_night = s.sign > 0 and ts - s.night_ts < m.DAY_S  # it has rested at a floor of import
    return s.matches >= _SURE and s.rises >= 3 and not has_night
