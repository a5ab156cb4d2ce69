"""Prepared minutes in a byte or two each: every column as its change, in whole steps.

A minute is a varint of the load's change and a bit. If the bit is set, a varint follows with a
bit for each other column that changed, and then those changes.
"""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.pile import Pile
from wattsplit_models.kernels import kernel

# What the engines read, with those that change most often first. The rest come back as NaN.
_COLUMNS = (
    *(m.LOAD_W, m.REACTIVE_VAR, m.CURRENT_A, m.VOLTAGE_V, m.POWER_W, m.PV_W, m.PV_CLEAR_W),
    *(m.PV_SD_W, m.LOAD_CURRENT_A, m.FLAGS, m.TS),
)
_STEPS = (1.0, 1.0, 0.01, 0.1, 1.0, 1.0, 1.0, 1.0, 0.01, 1.0, 1.0)
_LOAD, _CURRENT, _POWER, _LOAD_CURRENT, _TS = 0, 2, 4, 8, 10
COUNT = len(_COLUMNS)
_UNKNOWN = -(1 << 40)
_ROW_BYTES = 8 * (COUNT + 1)  # at most


class PackedMinutes:
    """Minutes in time order. One that is not later than the last is left out."""

    __slots__ = ("_last", "pile")

    def __init__(self, data: bytes = b"") -> None:
        self.pile = Pile(data)
        self._last = np.zeros(COUNT + 1, np.int64)  # the last minute's codes, and the count
        _decode(np.frombuffer(data, np.uint8), self._last)

    def __len__(self) -> int:
        return self._last.item(COUNT)

    @property
    def data(self) -> bytes:
        return bytes(self.pile)

    @property
    def last_ts(self) -> int:
        return self._last.item(_TS)

    def add(self, minutes: Array) -> None:
        self.pile.top += _encode(minutes, self._last).data

    def minutes(self) -> Array:
        return _decode(np.frombuffer(self.data, np.uint8), np.zeros_like(self._last))


class PackedWatts(PackedMinutes):
    """The minutes that one plug measured, to a tenth of a watt."""

    __slots__ = ()

    def put(self, ts: Array, power_w: Array) -> None:
        is_known = ~np.isnan(power_w)
        rows = m.make_minutes(ts[is_known], power_w=np.floor(10 * power_w[is_known] + 1e-6))
        rows[:, m.LOAD_W] = rows[:, m.POWER_W]
        self.add(rows)

    def at(self, ts: Array) -> Array:
        """NaN for a minute that it did not measure."""
        rows, power_w = self.minutes(), np.full(len(ts), np.nan)
        _, wanted, own = np.intersect1d(ts, rows[:, m.TS], return_indices=True)
        power_w[wanted] = rows[own, m.LOAD_W] / 10
        return power_w


@kernel
def _encode(minutes: Array, last: Array) -> Array:
    data, size = np.empty(len(minutes) * _ROW_BYTES, np.uint8), 0
    codes = np.empty(COUNT, np.int64)
    for row in minutes:
        if last[COUNT] and row[m.TS] <= last[_TS]:
            continue
        for c in range(COUNT):
            steps = np.rint(row[_COLUMNS[c]] / _STEPS[c])
            codes[c] = int(steps) if abs(steps) < -_UNKNOWN else _UNKNOWN
        codes[_LOAD] = max(codes[_LOAD], 0)
        codes[_POWER] -= codes[_LOAD]  # these pairs differ only with generation
        codes[_LOAD_CURRENT] -= codes[_CURRENT]
        last[_TS] += m.MINUTE_S
        changed = 0
        for c in range(1, COUNT):
            changed |= (codes[c] != last[c]) << (c - 1)
        size = _put(data, size, 2 * _fold(codes[_LOAD] - last[_LOAD]) + (changed > 0))
        if changed:
            size = _put(data, size, changed)
        for c in range(COUNT):
            if c and codes[c] != last[c]:
                size = _put(data, size, _fold(codes[c] - last[c]))
            last[c] = codes[c]
        last[COUNT] += 1
    return data[:size]


@kernel
def _decode(data: Array, last: Array) -> Array:
    count = 0
    at = 0
    while at < len(data):
        at = _advance(data, at, last)
        count += 1
    last[:] = 0
    minutes, at = np.full((count, m.WIDTH), np.nan), 0
    for row in minutes:
        at = _advance(data, at, last)
        for c in range(COUNT):
            code = last[c] + last[_LOAD] * (c == _POWER) + last[_CURRENT] * (c == _LOAD_CURRENT)
            row[_COLUMNS[c]] = np.nan if code == _UNKNOWN else code * _STEPS[c]
    last[COUNT] = count
    return minutes


@kernel
def _advance(data: Array, at: int, codes: Array) -> int:
    """Apply one minute's changes, and return where the next starts."""
    first, at = _get(data, at)
    codes[_LOAD] += _unfold(first >> 1)
    codes[_TS] += m.MINUTE_S
    if first & 1:
        changed, at = _get(data, at)
        for c in range(1, COUNT):
            if changed >> (c - 1) & 1:
                change, at = _get(data, at)
                codes[c] += _unfold(change)
    return at


@kernel
def _fold(signed: int) -> int:
    return 2 * signed if signed >= 0 else -2 * signed - 1


@kernel
def _unfold(folded: int) -> int:
    return -(folded + 1) // 2 if folded & 1 else folded // 2


@kernel
def _put(data: Array, at: int, value: int) -> int:
    while value > 127:
        data[at] = value & 127 | 128
        value >>= 7
        at += 1
    data[at] = value
    return at + 1


@kernel
def _get(data: Array, at: int) -> tuple[int, int]:
    value = shift = 0
    while at < len(data):
        byte = int(data[at])
        value |= (byte & 127) << shift
        at, shift = at + 1, shift + 7
        if byte < 128:
            break
    return value, at
