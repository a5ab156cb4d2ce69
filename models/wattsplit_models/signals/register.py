"""The meter's own kWh registers: they fill outages, and vouch for its power.

Energies here are in watt-minutes. `s.expected` is what the registers should show by now.
"""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.sign import IDLE_W, turn_sign
from wattsplit_models.signals.spikes import LARGEST_W
from wattsplit_models.signals.state import Record
from wattsplit_models.signals.unit import has_hundredths

# Until it is checked, a row ends with the newest registers and the time at which they were read.
IMPORT, EXPORT, READ_TS = STAMP = (-3, -2, -1)
LONGEST_FILL_S = 7 * m.DAY_S

_KWH = float(m.WATT_MINUTES_PER_KWH)
_FALLS = 3  # readings in a row, to believe that a register was reset
_LEAST_W = 5.0  # less than this over an outage was a power cut, or a step of a clock
_STRIKES = 2
_HOURLY_S = 3900  # some registers are read no more often
_MOST_W = 12_000.0  # or twice the home's peak. More than this over an outage is another meter's.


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
        s.register_ts, s.fell_ts = ts, ts if has_fallen else s.fell_ts


@kernel
def can_fill(s: Record, ts: float) -> bool:
    """Whether the registers can be trusted for an outage that ends at `ts`."""
    is_fresh = s.minute_ts - s.registered_ts <= _HOURLY_S
    is_daily = s.minute_ts - s.fell_ts < m.DAY_S  # it may have been round and passed its old count
    longest_s = m.DAY_S / 2 if is_daily else LONGEST_FILL_S
    return is_fresh and not s.strikes and ts - s.minute_ts <= longest_s


@kernel
def missed(s: Record, held: Array, after: Array) -> tuple[float, float]:
    """An outage's import and export, by the last row `after` it. Zeros if there is no need to
    fill it, since the rows that were `held` over it are right, or if there is no telling."""
    last, count = after[-1], (after[0, m.TS] - s.minute_ts) / m.MINUTE_S - 1
    imported, exported = last[IMPORT] - s.expected[0], last[EXPORT] - s.expected[1]
    if s.register_sign < 0:
        imported, exported = exported, imported
    most_w = max(_MOST_W, 2 * s.peak_w)
    for row in after:
        share = min(max((last[READ_TS] - row[m.TS]) / m.MINUTE_S, 0.0), 1.0)
        watts = share * s.sign * s.scale * row[m.POWER_W]
        imported, exported = imported - max(watts, 0.0), exported + min(watts, 0.0)
        most_w = max(most_w, 2 * abs(watts))
    imported, exported = imported if imported > 0 else 0.0, exported if exported > 0 else 0.0
    held_w = 0.0
    for row in held:
        held_w += s.sign * s.scale * row[m.POWER_W]
    is_right = abs(imported - exported - held_w) < 0.2 * abs(held_w) + _step(s)
    is_sound = last[READ_TS] >= after[0, m.TS] and _LEAST_W < (imported + exported) / count < most_w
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
def follow(s: Record, row: Array) -> None:
    """Note when the registers move, and the power that this shows."""
    moves, net = 0.0, 0.0
    for i in range(2 * (row[READ_TS] > s.moved_ts)):
        move = row[IMPORT + i] - s.shown[i]
        if abs(move) > 0:
            moves, net = moves + abs(move), net + s.register_sign * (1 - 2 * i) * move
            kwh = move / _KWH
            s.decimals = max(s.decimals, has_hundredths(kwh) + has_hundredths(kwh / 10))
        s.shown[i] = row[IMPORT + i]
    if moves:
        # And not just coarse.
        s.is_seldom = moves > 1.5 * _step(s) or row[READ_TS] - s.registered_ts > 2 * m.MINUTE_S
        s.moved_min = min(row[READ_TS] - s.moved_ts, _HOURLY_S) / m.MINUTE_S
        s.moved_w, s.moved_ts = net / s.moved_min, row[READ_TS]


@kernel
def mend(s: Record, row: Array, flags: int) -> int:
    """Take from the registers the sign that power lacks, or the power if it is frozen."""
    watts, is_moving = row[m.POWER_W], row[m.TS] - s.moved_ts < 2 * s.moved_min * m.MINUTE_S
    if watts < -IDLE_W:
        s.negative_ts, s.unsigned_min = row[m.TS], 0
    if not (s.is_vouched and is_moving and abs(s.moved_w) < max(_MOST_W, 2 * s.peak_w)):
        return 0
    may_be_unsigned = row[m.TS] - s.negative_ts > m.DAY_S / 2 and not int(s.trusted) & m.NO_SIGN
    if may_be_unsigned and s.moved_w < -IDLE_W and s.shown[1] >= 0:
        s.unsigned_min += s.moved_ts == row[READ_TS]
        if s.unsigned_min >= 10:
            row[m.POWER_W] = -watts if watts else s.moved_w
            return m.NO_SIGN
    is_off = abs(s.moved_w - s.sign * watts) > 0.2 * abs(watts) + _step(s) / s.moved_min
    s.is_contradicted = flags & m.FROZEN > 0 and (s.is_contradicted or is_off)
    if s.is_contradicted:
        row[m.POWER_W] = s.sign * s.moved_w
    return 0


@kernel
def check_registers(s: Record, row: Array, flags: int) -> int:
    """Count a mended minute that has these flags, and compare it if its registers are new."""
    watts = row[m.POWER_W]
    side = count(s, watts)
    s.compared_min, s.net_w = s.compared_min + (not flags & m.HELD), s.net_w + watts
    s.gross_w += abs(watts)
    if not np.isnan(s.expected[side]):
        s.read_w += watts
    s.is_void = s.is_void or flags & (m.FROZEN | m.AFTER_GAP) > 0
    is_new = s.is_void or row[m.TS] - s.registered_ts > _HOURLY_S
    # A count that is only repeated may be an old one.
    is_news = is_new or not 0 < row[READ_TS] - s.moved_ts <= _HOURLY_S
    if row[READ_TS] > s.registered_ts and is_news:
        rest = min((row[m.TS] + m.MINUTE_S - row[READ_TS]) / m.MINUTE_S, 1.0)
        for i in range(2):
            now = row[IMPORT + i] + (abs(watts) * rest if i == side else 0.0)
            if not np.isnan(now - s.expected[i]):
                is_new = is_new or abs(now - s.expected[i]) > 60 * LARGEST_W  # it was reset
                s.read_w += s.register_sign * (1 - 2 * i) * (now - s.expected[i])
                s.surplus_w += s.register_sign * (1 - 2 * i) * (now - s.expected[i])
            s.expected[i] = now
        if is_new or _compare(s):
            s.compared_min = s.net_w = s.gross_w = s.read_w = s.surplus_w = s.is_void = 0
    s.registered_ts = max(s.registered_ts, row[READ_TS])
    return m.COUNTER_MISMATCH if abs(s.strikes) >= _STRIKES else 0


@kernel
def _compare(s: Record) -> bool:
    """Says whether there was enough to judge by."""
    if s.compared_min < 10 or abs(s.read_w) + s.gross_w < 5 * _step(s):
        return False
    ratio, is_one_way = s.read_w / s.net_w, abs(s.net_w) > 0.9 * s.gross_w
    s.is_vouched = s.is_vouched or (0.8 < ratio < 1.2 and is_one_way)
    s.opposed = s.opposed + 1 if -1.3 < ratio < -0.7 and is_one_way else 0
    if s.tiny_min > 0 and s.scale == 1 and 500 < ratio < 2000:
        s.scale = 1000
    elif s.opposed and (s.sign < 0 or s.net_w < 0):
        # A register that has agreed may be one that counts both ways.
        is_sure = not s.is_vouched or (s.opposed > 1 and (s.doubt or s.shown[1] >= 0))
        if s.sign < 0:  # the clamp turned the registers too
            s.register_sign = -s.register_sign
        elif is_sure and not int(s.trusted) & m.WRONG_SIGN:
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
