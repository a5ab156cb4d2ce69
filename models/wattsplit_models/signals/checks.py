"""Runs the checks over minutes, and fills outages. A row may have to wait for later ones."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.grid import copy_row, with_room
from wattsplit_models.kernels import kernel
from wattsplit_models.signals import register
from wattsplit_models.signals.balance import check_balance
from wattsplit_models.signals.frozen import check_frozen
from wattsplit_models.signals.inverter import check_stuck, learn_lag
from wattsplit_models.signals.register import READ_TS
from wattsplit_models.signals.sign import check_sign
from wattsplit_models.signals.state import Record
from wattsplit_models.signals.unit import check_unit

STALE = m.SIGN_IN_DOUBT << 1  # a flag: this minute was held over an outage
_STAMP = len(register.STAMP)
_WAIT_MIN = 6  # after an outage, for the registers; longer if they are read seldom


@kernel
def check(s: Record, rows: Array, end: bool) -> tuple[Array, int]:
    """The minutes that are ready, and how many of the stamped `rows` they took."""
    minutes = np.empty((len(rows), rows.shape[1] - _STAMP))
    count = i = 0
    while i < len(rows):
        ts = rows[i, m.TS]
        is_outage = int(rows[i, m.FLAGS]) & (STALE | m.AFTER_GAP) and ts > s.outage_ts
        if is_outage and register.can_fill(s, ts):
            first, stop = _after_outage(s, rows, i, end)
            if stop == first:
                break
            s.outage_ts = rows[first, m.TS]
            imported, exported = register.missed(s, rows[i:first], rows[first:stop])
            if imported or exported:
                minutes, count = _fill(s, minutes, count, imported, exported)
                i = first
                rows[i, m.FLAGS] = int(rows[i, m.FLAGS]) & ~m.AFTER_GAP
        elif end or rows[-1, m.TS] >= ts + s.lag * m.MINUTE_S:
            _check_row(s, rows, i)
            minutes = with_room(minutes, count + 1)
            copy_row(minutes[count], rows[i])
            count, i = count + 1, i + 1
        else:
            break
    return minutes[:count], i


@kernel
def _check_row(s: Record, rows: Array, i: int) -> None:
    row, trusted = rows[i], int(s.trusted)
    flags = int(row[m.FLAGS]) & ~STALE
    if not flags & m.LEFT_OUT:
        # A held minute is mended like the others, but is no evidence: its reading stands for it.
        minutes = 0.0 if flags & m.HELD else 1 + s.held_min
        s.held_min = s.held_min + 1 if flags & m.HELD else 0
        s.minutes += 1
        if not trusted & m.FROZEN:
            flags |= check_frozen(s, row, minutes)
        if not trusted & m.WRONG_UNIT:
            flags |= check_unit(s, row, minutes)
        if not trusted & m.PV_OUT_OF_STEP and (s.lag_count or row[m.PV_W] == row[m.PV_W]):
            flags |= _align(s, rows, i)
        has_registers = row[READ_TS] > -np.inf or s.registered_ts > -np.inf
        if has_registers:
            register.follow(s, row)
            flags |= register.mend(s, row, flags)
        minutes = 0.0 if flags & (m.FROZEN | m.LEFT_OUT) else minutes
        if not trusted & m.PV_WRONG:
            flags |= check_stuck(s, row, _supply_w(row))
        if not trusted & m.WRONG_SIGN:
            flags |= check_sign(s, row, _supply_w(row), minutes)
        flags |= check_balance(s, row, _supply_w(row), minutes)
        if has_registers:
            flags |= register.check_registers(s, row, flags) & ~trusted
    if flags & m.LEFT_OUT:
        row[m.POWER_W : m.PV_W] = np.nan
    row[m.FLAGS], s.minute_ts = flags, row[m.TS]


@kernel
def _supply_w(row: Array) -> float:
    """Generation's own sign is mended later, so only the battery's counts here."""
    supply_w = row[m.BATTERY_W] if abs(row[m.BATTERY_W]) > 0 else 0.0
    for column in (m.PV_W, m.WIND_W):
        supply_w += abs(row[column]) if abs(row[column]) > 0 else 0.0
    return supply_w


@kernel
def _align(s: Record, rows: Array, i: int) -> int:
    lag, row = int(s.lag), rows[i]
    learn_lag(s, row)
    if lag < 0 and s.lag_count > -lag:
        row[m.PV_W] = s.pv_ring[lag - 1]
    elif 0 < lag < len(rows) - i and rows[i + lag, m.TS] == row[m.TS] + lag * m.MINUTE_S:
        row[m.PV_W] = rows[i + lag, m.PV_W]
    return m.PV_OUT_OF_STEP if lag else 0


@kernel
def _after_outage(s: Record, rows: Array, i: int, end: bool) -> tuple[int, int]:
    """The rows after it, up to one whose registers are surely newer. None, to wait for more.

    A backlog without times arrives in the first minute, oldest first, so that one will not do.
    Nor will a count that has not moved since.
    """
    first = i
    while first < len(rows) - 1 and int(rows[first, m.FLAGS]) & STALE:
        first += 1
    outage_min = (rows[first, m.TS] - s.minute_ts) / m.MINUTE_S
    wait_min, newest = max(_WAIT_MIN, min(s.is_seldom * s.moved_min + 2, outage_min)), first
    for last in range(first, len(rows)):
        if last > first and int(rows[last, m.FLAGS]) & (STALE | m.AFTER_GAP):
            return first, newest + 1
        newest = last if rows[last, READ_TS] > rows[newest, READ_TS] else newest
        has_moved = False
        for c in (register.IMPORT, register.EXPORT):
            has_moved |= rows[newest, c] > rows[first, c]
        is_newer = has_moved and rows[newest, READ_TS] >= rows[first, m.TS] + m.MINUTE_S
        if is_newer or last - first >= wait_min:
            return first, newest + 1
    return first, newest + 1 if end else first


@kernel
def _fill(
    s: Record, minutes: Array, count: int, imported: float, exported: float
) -> tuple[Array, int]:
    """Flat minutes up to the outage's end: import first, then export, each as long as its share."""
    length = int((s.outage_ts - s.minute_ts) / m.MINUTE_S) - 1
    if length == 1:
        imported, exported = max(imported - exported, 0.0), max(exported - imported, 0.0)
    share = imported / (imported + exported) if imported else 0.0
    importing = min(max(round(length * share), int(imported > 0)), length - int(exported > 0))
    minutes = with_room(minutes, count + length)
    for k in range(length):
        row, s.minute_ts = minutes[count + k], s.minute_ts + m.MINUTE_S
        row[:] = np.nan
        row[m.TS], row[m.FLAGS] = s.minute_ts, m.FILLED
        row[m.POWER_W] = imported / importing if k < importing else exported / (importing - length)
        register.count(s, row[m.POWER_W])
    s.registered_ts = s.minute_ts
    return minutes, count + length
