"""Readings at any rate in, one row per minute out. Training and serving both use this.

A reading is a row: its time, then FIELDS, then any further columns (appliances, in training).
NaN means that this reading says nothing of that column. In any but power, inf ends its hold.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import (
    AFTER_GAP,
    FIELDS,
    FLAGS,
    HELD,
    MINUTE_S,
    POWER_W,
    PV_HELD,
    PV_W,
    TS,
)

JITTER_S = 15  # how far a once-a-minute reading may stray into the next or the last minute
GRACE_S = 5  # how long a minute stays open for the grid meter after other clocks have passed it

# State row 0 is the head; then each column has a row.
_OPEN, _LAST_ROW, _LAST_READ = range(3)  # minutes: first unanswered, last written, last with power
_LAST_TS = 3  # of the last reading with power
_VALUE, _SINCE, _SUM, _SECONDS = range(4)


@dataclass(frozen=True)
class Timing:
    """How a source reports."""

    period_s: float = MINUTE_S
    hold_s: float | None = None  # how long power stands without a new reading
    generation_hold_s: float = 600
    is_learned: bool = False  # the period and the hold are only where `Signal` starts from
    trusted: int = 0  # the flags of the checks that `Signal` is not to make

    @cached_property
    def holds_s(self) -> Array:
        """(FIELDS,) how long each field's value stands."""
        power_s = self.hold_s or max(180, 2 * self.period_s + 30)
        # A slow meter's old current does not belong with its new power.
        beside_s = power_s if self.period_s < MINUTE_S else 30
        return np.array([power_s, *[beside_s] * 3, *[self.generation_hold_s] * 3], float)


class Grid:
    """One meter's place on the minute grid."""

    __slots__ = ("holds_s", "period_s", "state")

    def __init__(self, timing: Timing, further_holds_s: Array | None = None) -> None:
        self.period_s = float(timing.period_s)
        self.holds_s = timing.holds_s
        if further_holds_s is not None:
            self.holds_s = np.concatenate([self.holds_s, further_holds_s])
        self.state = np.zeros((1 + len(self.holds_s), 4))
        self.state[0] = self.state[1:, _SINCE] = -np.inf

    def push(self, readings: Array, *, end: bool = False) -> tuple[Array, int]:
        """The minutes that these readings complete, and how many readings came too late.

        A reading with no values only tells the time. `end` answers what is open and ends all holds.
        """
        return _push(self.state, self.holds_s, self.period_s, readings, end)

    def finish(self) -> Array:
        return self.push(np.empty((0, 1 + len(self.holds_s))), end=True)[0]


def answered_until(state: Array) -> float:
    """The end of the last minute that was answered; -inf for a new meter."""
    return float(state[0, _OPEN])


def reading_row(ts: float, values: dict[str, float], names: tuple[str, ...] = FIELDS) -> Array:
    """One reading, for `push`."""
    return np.array([(ts, *map(values.get, names, repeat(np.nan)))], np.float64)


@kernel
def _push(
    state: Array, holds_s: Array, period_s: float, readings: Array, end: bool
) -> tuple[Array, int]:
    rows = np.empty((1, POWER_W + len(holds_s)))
    count = late = 0
    for reading in readings:
        rows, count, is_late = place(state, holds_s, period_s, reading, rows, count)
        late += is_late
    if end:
        rows, count = close(state, holds_s, period_s, rows, count)
    return rows[:count], late


@kernel
def place(
    state: Array, holds_s: Array, period_s: float, reading: Array, rows: Array, count: int
) -> tuple[Array, int, bool]:
    """Take one reading. Its minutes follow the `count` in `rows`. Says whether it came too late."""
    head, cells = state[0], state[1:]
    ts, has_power, is_fast = reading[0], not np.isnan(reading[1]), period_s < MINUTE_S
    if is_fast:
        minute = _minute_of(ts) if has_power else _minute_of(ts - GRACE_S)
        stop = min(minute, cells[0, _SINCE] + holds_s[0])
    elif has_power:
        minute = _slow_minute(ts, cells[0, _SINCE], head[_OPEN], period_s)
        # Across a long gap, the last reading stands for its own period only.
        is_held = ts - cells[0, _SINCE] <= holds_s[0]
        stop = minute if is_held else min(minute, head[_LAST_READ] + period_s - JITTER_S)
    else:
        minute = stop = -np.inf
    # Jitter may have moved a slow reading out of its own minute, so compare times too.
    if has_power and (minute < head[_OPEN] or (not is_fast and ts <= head[_LAST_TS])):
        if is_fast and ts > head[_LAST_TS]:  # its minute is gone, but its value stands from now on
            head[_LAST_TS] = ts
            _take(cells, holds_s, reading, head[_OPEN], is_fast)
        return rows, count, True
    rows, count = _answer(state, holds_s, is_fast, stop, rows, count)
    if has_power:
        if minute > head[_OPEN] and is_fast:
            cells[:, _SUM:] = 0
        head[_OPEN] = head[_LAST_READ] = minute
        head[_LAST_TS] = ts
    _take(cells, holds_s, reading, head[_OPEN], is_fast)
    if has_power and not is_fast:
        for c in range(len(cells)):
            is_fresh = abs(ts - cells[c, _SINCE]) <= holds_s[c]
            cells[c, _SUM] = cells[c, _VALUE] if is_fresh else np.nan
        return _write(rows, count, head, cells), count + 1, False
    return rows, count, False


@kernel
def close(
    state: Array, holds_s: Array, period_s: float, rows: Array, count: int
) -> tuple[Array, int]:
    """Answer what is open, and end the hold."""
    head, power = state[0], state[1]
    stop = head[_LAST_READ] + period_s - JITTER_S
    if period_s < MINUTE_S:
        stop = min(head[_LAST_READ] + MINUTE_S, power[_SINCE] + holds_s[0])
    rows, count = _answer(state, holds_s, period_s < MINUTE_S, stop, rows, count)
    power[_SINCE] = head[_LAST_READ] = -np.inf
    return rows, count


@kernel
def hold_again(state: Array) -> None:
    """What was taken for the end was only a long wait for the next reading."""
    head, power = state[0], state[1]
    if power[_SINCE] == -np.inf:
        power[_SINCE], head[_LAST_READ] = head[_LAST_TS], _minute_of(head[_LAST_TS])


@kernel
def start_averaging(state: Array) -> None:
    """A slow source has turned out to be fast."""
    state[1:, _SUM:] = 0


@kernel
def stop_averaging(
    state: Array, holds_s: Array, ts: float, rows: Array, count: int
) -> tuple[Array, int]:
    """A fast source has turned slow: answer its minutes before that of `ts`."""
    stop = min(_minute_of(ts), state[1, _SINCE] + holds_s[0])
    rows, count = _answer(state, holds_s, True, stop, rows, count)
    for cell in state[1:]:
        cell[_SUM] = cell[_VALUE]
    return rows, count


@kernel
def _answer(
    state: Array, holds_s: Array, is_fast: bool, stop: float, rows: Array, count: int
) -> tuple[Array, int]:
    head, cells = state[0], state[1:]
    while head[_OPEN] < stop:
        if is_fast:
            _average(cells, holds_s, head[_OPEN])
        rows = _write(rows, count, head, cells)
        count += 1
        if is_fast:
            cells[:, _SUM:] = 0
    return rows, count


@kernel
def _minute_of(ts: float) -> float:
    return np.floor(ts / MINUTE_S) * MINUTE_S


@kernel
def _slow_minute(ts: float, last_ts: float, expected: float, period_s: float) -> float:
    """The reading's own minute, unless it is on the beat and only jitter moved it out."""
    on_beat = period_s < 1.5 * MINUTE_S and abs(ts - last_ts - MINUTE_S) <= JITTER_S
    if on_beat and expected - JITTER_S <= ts < expected + MINUTE_S + JITTER_S:
        return expected
    return _minute_of(ts)


@kernel
def _take(cells: Array, holds_s: Array, reading: Array, minute: float, is_fast: bool) -> None:
    for c in range(len(cells)):
        if not np.isnan(reading[1 + c]) and reading[0] >= cells[c, _SINCE]:
            if is_fast:
                _integrate(cells[c], holds_s[c], minute, min(reading[0], minute + MINUTE_S))
            cells[c, _VALUE] = reading[1 + c]
            cells[c, _SINCE] = reading[0] if np.isfinite(reading[1 + c]) else -np.inf


@kernel
def _integrate(cell: Array, hold_s: float, start: float, stop: float) -> None:
    seconds = min(stop, cell[_SINCE] + hold_s) - max(start, cell[_SINCE])
    if seconds > 0:
        cell[_SUM] += cell[_VALUE] * seconds
        cell[_SECONDS] += seconds


@kernel
def _average(cells: Array, holds_s: Array, minute: float) -> None:
    """Turn each sum into the mean over the time for which that column was known."""
    for c in range(len(cells)):
        _integrate(cells[c], holds_s[c], minute, minute + MINUTE_S)
        cells[c, _SUM] = cells[c, _SUM] / cells[c, _SECONDS] if cells[c, _SECONDS] else np.nan


@kernel
def _write(rows: Array, count: int, head: Array, cells: Array) -> Array:
    """Answer the open minute with the values in `_SUM`. Returns `rows`, grown if it was full."""
    rows = with_room(rows, count + 1)
    minute = head[_OPEN]
    rows[count] = np.nan
    rows[count, TS] = minute
    flags, pv = HELD if minute > head[_LAST_READ] else 0, cells[PV_W - POWER_W]
    if -np.inf < head[_LAST_ROW] < minute - MINUTE_S:
        flags |= AFTER_GAP
    if pv[_SINCE] < minute and not np.isnan(pv[_SUM]):
        flags |= PV_HELD
    rows[count, FLAGS] = flags
    for c in range(len(cells)):
        rows[count, POWER_W + c] = cells[c, _SUM]
    head[_LAST_ROW], head[_OPEN] = minute, minute + MINUTE_S
    return rows


@kernel
def with_room(rows: Array, count: int) -> Array:
    """`rows`, or a longer copy if they are fewer than `count`."""
    if count <= len(rows):
        return rows
    grown = np.empty((2 * count, rows.shape[1]))
    for i in range(len(rows)):
        copy_row(grown[i], rows[i])
    return grown


@kernel
def copy_row(target: Array, source: Array) -> None:
    for c in range(min(len(target), len(source))):  # a slice takes far longer to compile
        target[c] = source[c]
