"""Single readings that no home draws: spikes, and registers that wrapped around."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.state import Record

CEILING_W = 36_000.0  # a 22 kW charger with the rest of a house
LARGEST_W = 100_000.0  # above this, only the current can vouch for a reading
_PROOF_S = 300.0
_MODULI = (65_536.0, 167_772.16, 429_496.7296, 655_360.0)  # 16, 24 and 32 bits, in usual steps
_FULL_SCALE = (6553.5, 32_767.0, 32_768.0, 65_535.0)
_POWER, _CURRENT, _VOLTAGE, _PV = 1, 2, 3, 5  # in a reading
_DIVISORS = (60.0, 30.0, 1.0)  # the ceiling in W over those of current, voltage and reactive power


@kernel
def _ceiling_w(s: Record) -> float:
    return max(CEILING_W, 2 * s.peak_w, 2 * abs(s.good_w) if abs(s.good_w) > CEILING_W else 0.0)


@kernel
def is_like_current(watts: float, current_a: float, voltage_v: float) -> bool:
    """The current may be one phase's or the sum, and the load may be reactive."""
    apparent_va = current_a * (voltage_v if voltage_v > 50 else 230.0)
    return 0.2 * apparent_va < abs(watts) < 3.5 * apparent_va


@kernel
def screen(s: Record, reading: Array) -> int:
    """Mend the reading in place, or blank it. Returns the flags of minutes that are unusable."""
    for c in range(_PV, 1 + len(m.FIELDS)):
        is_code = abs(reading[c]) in _FULL_SCALE and abs(reading[c]) > s.pv_w + 3000
        _limit(s, reading, c, 0.0 if is_code else _ceiling_w(s) + s.peak_w)
    watts = reading[_POWER]
    if np.isnan(watts):
        return _lasting(s, reading[0])
    is_full_scale = abs(watts) in _FULL_SCALE and not abs(watts - s.good_w) < 3000
    # In a unit that is far too small, a home's floor may pass for a large load.
    is_still = s.is_huge_varied and _has_lasted(s, reading[0]) and abs(watts) > 15_000 + s.peak_w
    if abs(watts) > CEILING_W or is_full_scale or is_still:
        reading[_POWER] = watts = _unwrapped(s, watts, reading[_PV])
        is_real = (abs(watts) <= _ceiling_w(s) and not is_still) or _is_proven(s, reading)
        if is_full_scale or not is_real:
            reading[_POWER:_PV] = np.nan
            s.flags = int(s.flags) | m.SPIKE
            flags = _lasting(s, reading[0])
            reading[_POWER] = 0.0 if flags else np.nan  # so that there are minutes to say it in
            return flags
    else:
        s.is_wrapped = 0
    # Of two readings the lower, so that spikes under the ceiling do not raise it.
    if abs(s.good_w) > s.peak_w:
        s.peak_w = max(s.peak_w, min(abs(s.good_w), abs(watts)))
    s.good_w, s.huge_ts = watts, -np.inf
    for c in range(_CURRENT, _PV):
        _limit(s, reading, c, _ceiling_w(s) / _DIVISORS[c - _CURRENT])
    return 0


@kernel
def _limit(s: Record, reading: Array, column: int, most: float) -> None:
    if most < abs(reading[column]) < np.inf:
        reading[column], s.flags = np.nan, int(s.flags) | m.SPIKE


@kernel
def _unwrapped(s: Record, watts: float, pv_w: float) -> float:
    """Export in an unsigned register. All bits set is an error code, and not -1."""
    for modulus in _MODULI:
        below_w = watts - modulus
        if abs(pv_w) < np.inf:
            is_near = below_w > -abs(pv_w) - 500 and s.good_w < CEILING_W
        else:  # it has to come through zero
            reach_w = 20_000 if s.is_wrapped else 2500 * (s.huge_ts == -np.inf)
            is_near = below_w > -reach_w and s.good_w < 12_000
        if is_near and below_w < -1.5 * modulus / 65_536:
            s.is_wrapped, s.flags = 1, int(s.flags) | m.SPIKE
            return np.rint(below_w * 1e4) / 1e4
    return watts


@kernel
def _is_proven(s: Record, reading: Array) -> bool:
    """A large building's load has a current to match, is there from the start, or lasts."""
    ts, watts = reading[0], abs(reading[_POWER])
    is_first = np.isnan(s.good_w) and s.huge_ts == -np.inf
    # A glitch in the clamp has a current to match too, so a leap has to come twice.
    is_twice = s.huge_ts > -np.inf and watts != s.huge_w
    if is_like_current(watts, reading[_CURRENT], reading[_VOLTAGE]):
        if is_first or is_twice or watts < 2 * _ceiling_w(s):
            return True
    elif is_first and watts < LARGEST_W:
        return True
    if s.huge_ts == -np.inf:
        s.huge_ts, s.huge_w, s.huge_low_w, s.is_huge_varied, s.is_huge_round = ts, watts, 0, 0, 1
    s.is_huge_varied = s.is_huge_varied or watts != s.huge_w
    s.is_huge_round = s.is_huge_round and watts % 100 == 0  # kW that were W
    if not _has_lasted(s, ts):
        s.huge_low_w = min(s.huge_low_w or watts, watts)
    is_leap = s.huge_low_w > min(LARGEST_W, 10 * s.peak_w)
    is_milli = 400 < s.huge_low_w / abs(s.good_w) < 2500
    is_in_watts = int(s.trusted) & m.WRONG_UNIT or not (s.is_huge_round or is_leap or is_milli)
    if s.is_huge_varied and is_in_watts and _has_lasted(s, ts):
        s.peak_w = s.huge_low_w
        return watts <= _ceiling_w(s)
    return False


@kernel
def _has_lasted(s: Record, ts: float) -> bool:
    return _PROOF_S <= ts - s.huge_ts < np.inf


@kernel
def _lasting(s: Record, ts: float) -> int:
    if not _has_lasted(s, ts):
        return 0
    s.flags = int(s.flags) & ~m.SPIKE
    return m.LEFT_OUT | (m.WRONG_UNIT if s.is_huge_varied else m.SPIKE)
