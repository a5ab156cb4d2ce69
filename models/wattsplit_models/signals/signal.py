"""One meter's readings in, checked minutes out. Files, the bus and the cluster all use this.

A reading is a row as `Grid` takes it, and then REGISTERS. Splitting readings over several calls
changes nothing.
"""

import numpy as np

from wattsplit_models import grid
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.grid import Grid, Timing
from wattsplit_models.kernels import kernel
from wattsplit_models.packing import pack, unpack
from wattsplit_models.signals import rate, register, spikes
from wattsplit_models.signals.checks import STALE, check
from wattsplit_models.signals.state import DTYPE, Record, new_state
from wattsplit_models.signals.unit import has_hundredths

COLUMNS = (*m.FIELDS, *m.REGISTERS)  # of a reading, after its time
_CHECKS = DTYPE.itemsize // 8
_STAMP = len(register.STAMP)
_NO_ROWS = np.empty((0, m.WIDTH + _STAMP))


class Signal:
    __slots__ = ("_holds_s", "_packed", "_timing", "hold_s", "period_s", "waiting")
    _packed: bytes  # the checks' state, and then the grid's

    def __init__(self, timing: Timing, further: int = 0) -> None:
        """`further` columns, after FIELDS, go along unchecked."""
        own = Grid(timing, np.full(further, timing.holds_s[1]) if further else None)
        self._timing, self._holds_s = timing, own.holds_s
        self.period_s, self.hold_s = float(timing.period_s), timing.holds_s.item(0)  # as learned
        self._keep(new_state(self.period_s, self.hold_s), own.state)
        self.waiting = np.empty((0, _NO_ROWS.shape[1] + further)) if further else _NO_ROWS

    @property
    def answered_until(self) -> float:
        return grid.answered_until(self._parts()[1])

    def push(self, readings: Array, *, end: bool = False, flags: int = 0) -> tuple[Array, int]:
        """As `Grid.push`, but it mends `readings` in place. The next minute gets `flags`."""
        timing = self._timing
        packed, minutes, waiting, late, self.period_s, self.hold_s = _push(
            self._packed, self._holds_s, float(timing.period_s), timing.is_learned, timing.trusted,
            self.waiting, readings, end, flags,
        )  # fmt: skip
        self._packed = packed.tobytes()
        self.waiting = waiting if len(waiting) or waiting.shape[1] > _NO_ROWS.shape[1] else _NO_ROWS
        return minutes, late

    def finish(self) -> Array:
        return self.push(np.empty((0, len(self._holds_s) + 3)), end=True)[0]

    def reverse(self) -> None:
        """Start from knowing that the sign is wrong."""
        state, cells = self._parts()
        state["sign"] = -1
        self._keep(state, cells)

    def rewind(self) -> None:
        """After `finish`: take earlier times again. What it has learned stays."""
        state = self._parts()[0]
        state[[name for name in DTYPE.names or () if name.endswith("_ts")]] = -np.inf
        self._keep(state, Grid(self._timing).state)

    def to_bytes(self) -> tuple[bytes, bytes]:
        """The grid's state, and the checks'."""
        state, cells = self._parts()
        return cells.tobytes(), state.tobytes() + self.waiting.tobytes()

    def restore(self, cells: bytes, checks: bytes = b"") -> None:
        state, fresh = self._parts()
        state = np.frombuffer(checks, DTYPE, 1) if checks else state
        self._keep(state, np.frombuffer(cells).reshape(fresh.shape))
        if self._timing.is_learned:
            self.period_s, self.hold_s = state[["period_s", "hold_s"]].item()
        if waiting := checks[state.nbytes :]:
            self.waiting = np.frombuffer(waiting).reshape(-1, _NO_ROWS.shape[1]).copy()

    def _parts(self) -> tuple[Array, Array]:
        values = unpack(self._packed, 1, _CHECKS + 4 * (1 + len(self._holds_s)))[0]
        return values[:_CHECKS].view(DTYPE), values[_CHECKS:].reshape(-1, 4)

    def _keep(self, state: Array, cells: Array) -> None:
        self._packed = pack(np.concatenate([state.view(float), cells.ravel()])[None]).tobytes()


@kernel
def _push(
    packed: bytes,
    stated_holds_s: Array,
    stated_period_s: float,
    is_learned: bool,
    trusted: int,
    waiting: Array,
    readings: Array,
    end: bool,
    flags: int,
) -> tuple[Array, Array, Array, int, float, float]:
    holds_s = stated_holds_s.copy()
    values = unpack(packed, 1, _CHECKS + 4 * (1 + len(holds_s)))
    s, cells = values[0][:_CHECKS].view(DTYPE)[0], values[0][_CHECKS:].reshape(-1, 4)
    s.trusted, s.flags = trusted, int(s.flags) | flags
    if not is_learned:
        s.period_s, s.hold_s = stated_period_s, holds_s[0]
    rows, count, late = grid.with_room(waiting, len(waiting) + 1), len(waiting), 0
    for reading in readings:
        ts, first = reading[0], count
        register.take_registers(s, reading)
        if _has_only_registers(reading):
            continue
        if reading[1] == reading[1]:
            s.is_fine = has_hundredths(reading[1])
        flags = 0 if trusted & m.SPIKE else spikes.screen(s, reading)
        step_s = ts - s.read_ts if reading[1] == reading[1] else 0.0
        is_outage = max(180, 2 * s.beat_s + 30) < step_s < np.inf
        if is_learned:
            rows, count, is_late = _place_learning(
                s, cells, holds_s, stated_holds_s, stated_period_s, reading, step_s, rows, count
            )
        else:
            rows, count, is_late = grid.place(cells, holds_s, s.period_s, reading, rows, count)
        late += is_late
        if step_s > 0 and not is_late:
            s.read_ts = ts
        _stamp(s, rows[first:count], flags, ts if is_outage else -np.inf)
    if end:
        first = count
        _set_holds(s, holds_s, stated_holds_s)
        rows, count = grid.close(cells, holds_s, s.period_s, rows, count)
        _stamp(s, rows[first:count], 0, -np.inf)
    minutes, taken = check(s, rows[:count], end)
    period_s, hold_s = s.period_s, s.hold_s  # `s` does not keep `values` alive
    return pack(values), minutes, rows[taken:count].copy(), late, period_s, hold_s


@kernel
def _has_only_registers(reading: Array) -> bool:
    """These must not pass for a word of the time, as a reading with no values does."""
    for c in range(1, len(reading) - 2):
        if not np.isnan(reading[c]):
            return False
    return not (np.isnan(reading[-2]) and np.isnan(reading[-1]))


@kernel
def _place_learning(
    s: Record,
    cells: Array,
    holds_s: Array,
    stated_holds_s: Array,
    stated_period_s: float,
    reading: Array,
    step_s: float,
    rows: Array,
    count: int,
) -> tuple[Array, int, bool]:
    ts, was_fast, held_s = reading[0], s.period_s < m.MINUTE_S, s.hold_s
    is_step = rate.SHORTEST_S <= step_s < np.inf
    if is_step and (was_fast or step_s >= m.MINUTE_S - grid.JITTER_S):
        rate.learn_step(s, step_s, stated_holds_s[0], stated_period_s >= m.MINUTE_S)
        if held_s < step_s <= s.hold_s:
            grid.hold_again(cells)
    _set_holds(s, holds_s, stated_holds_s)
    if was_fast and s.period_s >= m.MINUTE_S:
        rows, count = grid.stop_averaging(cells, holds_s, ts, rows, count)
    for _ in range(2):
        rows, count, is_late = grid.place(cells, holds_s, s.period_s, reading, rows, count)
        if not (is_late and is_step and s.period_s >= m.MINUTE_S and rate.is_faster(s, step_s)):
            break
        s.period_s, s.switched_ts = rate.FAST_S, cells[0, 0]
        _set_holds(s, holds_s, stated_holds_s)
        grid.start_averaging(cells)
    # The minute that showed it to be fast was answered already, from its first reading.
    return rows, count, is_late and not (step_s > 0 and ts < s.switched_ts)


@kernel
def _set_holds(s: Record, holds_s: Array, stated_holds_s: Array) -> None:
    """As `Timing.holds_s`, with what was learned."""
    for c in range(len(holds_s)):
        is_generation = m.PV_W <= m.POWER_W + c < m.WIDTH
        is_averaged = s.period_s < m.MINUTE_S
        if is_generation:
            holds_s[c] = max(stated_holds_s[c], s.hold_s if is_averaged and s.beat_s > 90 else 0.0)
        else:
            holds_s[c] = s.hold_s if is_averaged or not c else stated_holds_s[c]


@kernel
def _stamp(s: Record, rows: Array, flags: int, outage_end_ts: float) -> None:
    for row in rows:
        own = int(row[m.FLAGS])
        is_before = row[m.TS] + m.MINUTE_S + grid.JITTER_S <= outage_end_ts or own & m.HELD > 0
        is_stale = own & m.HELD > 0 and outage_end_ts > -np.inf
        row[m.FLAGS], s.flags = own | flags | int(s.flags) | (STALE if is_stale else 0), 0
        row[register.IMPORT], row[register.EXPORT] = s.registers[0], s.registers[1]
        is_early = s.register_ts >= row[m.TS] + 2 * m.MINUTE_S or (is_before and outage_end_ts > 0)
        row[register.READ_TS] = -np.inf if is_early else s.register_ts
