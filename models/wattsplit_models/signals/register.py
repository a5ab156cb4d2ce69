"""The meter's own kWh registers: they fill outages, and vouch for its power.

Energies here are in watt-minutes. `s.expected` is what the registers should show by now.
"""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.sign import turn_sign
from wattsplit_models.signals.spikes import LARGEST_W
from wattsplit_models.signals.state import Record

# Until it is checked, a row ends with the newest registers and the time at which they were read.
IMPORT, EXPORT, READ_TS = STAMP = (-3, -2, -1)
LONGEST_FILL_S = 7 * m.DAY_S

_KWH = float(m.WATT_MINUTES_PER_KWH)
_FALLS = 3  # readings in a row, to believe that a register was reset
_LEAST_W = 5.0  # less than this over an outage was a power cut, or a step of a clock
_STRIKES = 2


@kernel
def take_registers(s: Record, reading: Array) -> None:
    """A reading ends with REGISTERS. Some meters send 0 while they start."""
    ts, imported, exported = reading[0], reading[-2] * _KWH, reading[-1] * _KWH
    if ts < s.register_ts or not (0 <= imported < np.inf or 0 <= exported < np.inf):
        return
    has_fallen = imported < s.registers[0] or exported < s.registers[1]
    s.falls = s.falls + 1 if has_fallen else 0
    if s.falls % _FALLS == 0:
        s.registers[0] = imported if imported >= 0 else s.registers[0]
        s.registers[1] = exported if exported >= 0 else s.registers[1]
        s.register_ts = ts


@kernel
def can_fill(s: Record, ts: float) -> bool:
    """Whether the registers can be trusted for an outage that ends at `ts`."""
    is_fresh = s.minute_ts - s.registered_ts <= 3600
    return is_fresh and not s.strikes and ts - s.minute_ts <= LONGEST_FILL_S


@kernel
def missed(s: Record, held: Array, after: Array) -> tuple[float, float]:
    """An outage's import and export, by the last row `after` it. Zeros if there is no need to
    fill it, since the rows that were `held` over it are right, or if there is no telling."""
    last, count = after[-1], (after[0, m.TS] - s.minute_ts) / m.MINUTE_S - 1
    imported, exported = last[IMPORT] - s.expected[0], last[EXPORT] - s.expected[1]
    if s.register_sign < 0:
        imported, exported = exported, imported
    for row in after:
        share = min(max((last[READ_TS] - row[m.TS]) / m.MINUTE_S, 0.0), 1.0)
        watts = share * s.sign * s.scale * row[m.POWER_W]
        imported, exported = imported - max(watts, 0.0), exported + min(watts, 0.0)
    imported, exported = imported if imported > 0 else 0.0, exported if exported > 0 else 0.0
    held_w = 0.0
    for row in held:
        held_w += s.sign * s.scale * row[m.POWER_W]
    is_right = abs(imported - exported - held_w) < 0.2 * abs(held_w) + _step(s)
    is_sound = (
        last[READ_TS] >= after[0, m.TS] and _LEAST_W < (imported + exported) / count < LARGEST_W
    )
    return (
        (imported, exported) if is_sound and not (is_right and len(held) == count) else (0.0, 0.0)
    )


@kernel
def count(s: Record, watts: float) -> int:
    """Expect this minute's power of the registers. Returns which of them should move."""
    side = int((watts < 0) != (s.register_sign < 0))
    s.expected[side] += abs(watts)
    return side


@kernel
def check_registers(s: Record, row: Array, flags: int) -> int:
    """Count a mended minute that has these flags, and compare it if its registers are new."""
    watts = row[m.POWER_W]
    side = count(s, watts)
    s.compared_min, s.net_w = s.compared_min + 1, s.net_w + watts
    s.gross_w += abs(watts)
    if not np.isnan(s.expected[side]):
        s.read_w += watts
    if row[READ_TS] > s.registered_ts:
        is_new = row[m.TS] - s.registered_ts > 3600 or flags & (m.FROZEN | m.AFTER_GAP) > 0
        rest = min((row[m.TS] + m.MINUTE_S - row[READ_TS]) / m.MINUTE_S, 1.0)
        for i in range(2):
            now = row[IMPORT + i] + (abs(watts) * rest if i == side else 0.0)
            if not np.isnan(now - s.expected[i]):
                is_new = is_new or abs(now - s.expected[i]) > 60 * LARGEST_W  # it was reset
                s.read_w += s.register_sign * (1 - 2 * i) * (now - s.expected[i])
                s.surplus_w += s.register_sign * (1 - 2 * i) * (now - s.expected[i])
            s.expected[i] = now
            tenths = 10 * row[IMPORT + i] / _KWH
            has_more = abs(tenths - np.rint(tenths)) > 1e-6
            s.decimals = max(s.decimals, 2 if has_more else np.rint(tenths) % 10 > 0)
        s.registered_ts = row[READ_TS]
        if is_new or _compare(s):
            s.compared_min = s.net_w = s.gross_w = s.read_w = s.surplus_w = 0
    return m.COUNTER_MISMATCH if abs(s.strikes) >= _STRIKES else 0


@kernel
def _compare(s: Record) -> bool:
    """Says whether there was enough to judge by."""
    if s.compared_min < 10 or abs(s.read_w) + s.gross_w < 5 * _step(s):
        return False
    ratio = s.read_w / s.net_w
    if s.tiny_min > 0 and s.scale == 1 and 500 < ratio < 2000:
        s.scale = 1000
    elif -1.3 < ratio < -0.7 and abs(s.net_w) > 0.9 * s.gross_w and (s.sign < 0 or s.net_w < 0):
        if s.sign < 0:  # the clamp turned the registers too
            s.register_sign = -s.register_sign
        elif not int(s.trusted) & m.WRONG_SIGN:
            turn_sign(s)
    else:
        larger = max(s.gross_w, abs(s.read_w))
        if larger < 0.5 * _KWH:  # a meter that samples may miss a kettle
            return False
        is_off = abs(s.surplus_w) > 0.35 * larger + 2 * _step(s)
        side = 1 if s.surplus_w > 0 else -1
        s.strikes = (s.strikes + side if s.strikes * side > 0 else side) if is_off else 0
    return True


@kernel
def _step(s: Record) -> float:
    """How finely the registers count."""
    return _KWH * (0.01 if s.decimals > 1 else 0.1 if s.decimals else 1.0)
