"""A meter's place in the fleet: its pipeline, awake or parked as bytes, and its bookkeeping."""

import zlib
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any

import orjson

from wattsplit.core import lifetime
from wattsplit.core.counters import Counters
from wattsplit.core.jobs import BLANK, Saved
from wattsplit.core.meter import Meter, Result, is_intact
from wattsplit.core.payloads import compact
from wattsplit_models.grid import Timing
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.model import Model

_ANY_TIMING = Timing()


@dataclass(slots=True, eq=False)
class Member:
    name: str
    timing: Timing
    zone: tzinfo
    model: str = BLANK
    meter: Meter | None = None
    parked: bytes = b""  # what `save` gave, while `meter` is None; empty for a new meter
    restored_seq: int = -1
    seq: int = -1

    last_ts: float | None = None  # of the newest reading with power
    is_active: bool = False  # it has had one since the last silence
    rate_minute: float = 0.0
    rate_count: int = 0
    pace: tuple[float, ...] = (MINUTE_S, 0, 0, 0)  # period, hold, last step and batch, in seconds
    owes_day: bool = False  # as it was restored

    # For the timers, which start afresh in each process.
    heard_s: float = 0.0
    ticked_ts: float = 0.0
    has_timer: bool = False

    @classmethod
    def restore(cls, saved: Saved, timing: Timing, zone: tzinfo) -> "Member":
        member = cls(
            saved.meter, timing, zone, saved.model, None, saved.state, saved.seq, saved.seq
        )
        if head := _head(saved.state):
            member.last_ts, member.is_active, member.rate_minute, member.rate_count = head["slot"]
            member.owes_day = head.get("owes_day", False)
            member.pace = tuple(head.get("pace", (timing.period_s, timing.holds_s.item(0), 0, 0)))
        return member

    def save(self) -> Saved:
        """The head, with its checksum, repeats the counters: damage to one copy loses none."""
        state = self.parked
        if self.meter:
            own = self.last_ts, self.is_active, self.rate_minute, self.rate_count
            kwh = lifetime.of(self.meter.counters)
            owes_day = self.meter.past.is_due
            head = orjson.dumps(
                {"slot": own, "counters": kwh, "owes_day": owes_day, "pace": self.pace}
            )
            state = b"".join([_frame(head), head, self.meter.save()])
        return Saved(self.name, self.seq, self.model, state)

    def park(self) -> None:
        self.parked, self.meter = self.save().state, None

    def wake(self, model: Model) -> str | None:
        """Make `meter`. Says what was wrong with the saved state, if anything."""
        parked, self.parked = self.parked, b""
        if not parked:
            self.meter = Meter(model, self.timing, self.zone)
            return None
        try:
            self.meter = Meter.restore(parked[_head_end(parked) :], model, self.timing, self.zone)
        except Exception as error:
            head = _head(parked)
            self._start_over(model, head["counters"] if head else {})
            return f"{error}; it starts afresh, {'with' if head else 'without'} its counters"
        return None

    def silence(self) -> list[Result]:
        assert self.meter
        self.is_active = False
        return self.meter.silence()

    def reset(self) -> None:
        """Forget times and state. The lifetime counters stay, so that they never fall."""
        assert self.meter
        counters, until = self.meter.counters, self.meter.signal.answered_until
        counters.counted_until = int(max(counters.counted_until, until))
        self._start_over(self.meter.model, lifetime.of(counters))

    def count_reading(self, ts: float) -> int:
        """How many readings in a row have been for this minute."""
        minute = ts // MINUTE_S
        self.rate_count = self.rate_count + 1 if minute == self.rate_minute else 1
        self.rate_minute = minute
        return self.rate_count

    def hear(self, ts: float, clock_s: float) -> bool:
        """Note a reading of power. Says whether one is missing before it."""
        assert self.meter
        signal, clock = self.meter.signal, self.meter.clock
        self.pace = signal.period_s, signal.hold_s, clock.step_s, clock.batch_s
        is_steady = signal.period_s >= MINUTE_S and not self.timing.hold_s
        longest_s = 1.5 * signal.period_s if is_steady else signal.hold_s
        last_ts = ts if self.last_ts is None else self.last_ts
        self.last_ts, self.is_active, self.heard_s = max(ts, last_ts), True, clock_s
        return ts - last_ts > longest_s

    def rewind(self, ts: float) -> list[Result]:
        assert self.meter
        self.last_ts, self.ticked_ts = None, 0.0
        return self.meter.rewind(ts)

    def _start_over(self, model: Model, counters: dict[str, Any]) -> None:
        self.meter = Meter(model, self.timing, self.zone)
        self.meter.counters = Counters(**counters)
        self.last_ts, self.is_active, self.rate_count, self.ticked_ts = None, False, 0, 0.0


def has_work(saved: Saved) -> bool:
    """Whether the meter's silence has yet to be noticed, or its day to be revised."""
    member = Member.restore(saved, _ANY_TIMING, UTC)
    return member.is_active or member.owes_day


def is_whole(saved: Saved) -> bool:
    """Whether the meter would wake as it was saved."""
    return is_intact(saved.state[_head_end(saved.state) :])


def saved_counters(saved: Saved) -> bytes:
    """Empty if they are damaged."""
    head = _head(saved.state)
    return compact(head["counters"]) if head else b""


def _frame(head: bytes) -> bytes:
    return len(head).to_bytes(4) + zlib.crc32(head).to_bytes(4)


def _head_end(state: bytes) -> int:
    return 8 + int.from_bytes(state[:4])


def _head(state: bytes) -> dict[str, Any] | None:
    head = state[8 : _head_end(state)]
    return orjson.loads(head) if head and _frame(head) == state[:8] else None
