"""Gives each reading its time, from the meter's clock and ours, and trusts neither alone.

A meter's times stand while they follow on from each other, whatever our clock says: so a backlog
or a replay keeps them. After a jump, readings wait. If they then come at the pace of real time, a
clock has stepped, and they are placed at the present. If not, they were strays or repeats.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from wattsplit_models.minutes import DAY_S

SET_S = 1.5e9  # our clock has not heard the time while it is before this, in 2017
AGREE_S = 120
BACK_S = 90  # a smaller step back only makes readings late
STEADY_S, SAME_SKEW_S = 120, 5
LONGEST_STEP_S = 3660
LONGEST_BATCH_S = 960  # a longer burst is a backlog
MOST_WAITING = 200
STUCK_S = 3  # the parts of one measurement, which share a time, arrive within this
HOUR_S = 3600
_NO_BURSTS = 0.0, 0.0

Values = dict[str, float]


class Placed(NamedTuple):
    readings: list[tuple[float, Values]]
    restarts: bool = False  # the minutes so far were placed by a wrong clock
    refusal: str = ""  # why there are none, for now


@dataclass(slots=True)
class Clock:
    """Plain values, so that it is saved as JSON."""

    ts: float | None = None  # where the last reading was placed
    arrival_s: float = 0.0
    step_s: float = 0.0
    offset_s: float = 0.0  # added to the readings' times
    is_wrong: bool = False
    has_agreed: bool = False
    skew_s: float = 0.0  # the readings' times less ours, since `skewed_s` by ours
    skewed_s: float = 0.0
    gap: Sequence[float] = ()  # the ends of the last long one
    bursts_s: Sequence[float] = _NO_BURSTS  # the last, and this one
    waiting: Sequence[Any] = ()  # of (ts, arrival_s, values)
    stamp: Sequence[Any] = (0, 0, 0)  # a time's first (ts, arrival_s, W)

    @property
    def batch_s(self) -> float:
        """How much time a meter's readings cover, if it sends them in batches."""
        span_s = max(self.bursts_s)
        return span_s if span_s <= LONGEST_BATCH_S else 0.0

    def now(self, arrival_s: float) -> float:
        """For a value with no time of its own, that must not move the minutes on."""
        return (
            arrival_s if self.ts is None else self.ts + min(max(arrival_s - self.arrival_s, 0), 60)
        )

    def stuck_s(self, ts: float, arrival_s: float) -> int:
        """For how long a clock that is stuck, or has no seconds, has given this time."""
        is_stuck = ts == self.stamp[0] and self.stamp[2] is None
        return round(arrival_s - self.stamp[1]) if is_stuck else 0

    def place(
        self,
        ts: float,
        arrival_s: float,
        values: Values,
        ahead_s: float,
        is_device: bool,
        zone: tzinfo = UTC,
    ) -> Placed:
        """`ts` equals `arrival_s` if the reading has no time. A device never replays old data."""
        if ts == arrival_s:
            return self._untimed(ts, values)
        self._note_stamp(ts, arrival_s, values["power_w"])
        ts += (stuck_s := self.stuck_s(ts, arrival_s))
        is_off = abs(ts + self.offset_s - arrival_s) > AGREE_S
        if is_off and self.ts is not None and abs(ts + self.offset_s - self.ts) > LONGEST_BATCH_S:
            self._follow_known_step(ts - self.ts - self.step_s, self.ts, zone)
        placed = ts + self.offset_s
        step_s = math.inf if self.ts is None else placed - self.ts
        is_ahead = placed > arrival_s + ahead_s and arrival_s > SET_S
        is_in_step = abs(ts - arrival_s - self.skew_s) <= AGREE_S  # so a leap was only an outage
        is_leap = step_s > 1.5 * self.step_s + AGREE_S and not is_in_step
        if step_s < -BACK_S or (is_ahead and is_leap):
            return self._after_jump(ts, arrival_s, values, is_ahead and step_s > 0)
        self.waiting, is_now = (), abs(placed - arrival_s) <= AGREE_S
        if abs(ts - arrival_s - self.skew_s) > SAME_SKEW_S:
            self.skew_s, self.skewed_s = ts - arrival_s, arrival_s
            was_heard = self.is_wrong and 0 <= arrival_s - self.arrival_s < step_s - LONGEST_BATCH_S
            if was_heard and is_now:  # it was put right: that is no gap
                return self._accept([(placed, values)], arrival_s)._replace(restarts=True)
        elif arrival_s - self.skewed_s >= STEADY_S and arrival_s > SET_S:
            self._judge_skew(ahead_s, stuck_s)
            is_astray = is_device and self.is_wrong and not self.has_agreed
            if (self.offset_s or is_astray) and not is_now:
                return self._shift([[ts, arrival_s, values]])
        return self._accept([(placed, values)], arrival_s)

    def _note_stamp(self, ts: float, arrival_s: float, power_w: float) -> None:
        if ts != self.stamp[0]:
            self.stamp = ts, arrival_s, power_w
        elif power_w != self.stamp[2] and arrival_s - self.stamp[1] >= STUCK_S:
            self.stamp = *self.stamp[:2], None  # it is not just a message that is repeated

    def _judge_skew(self, ahead_s: float, stuck_s: int) -> None:
        """One that has held steady is the clock's own: a backlog's shrinks."""
        allowed_s = ahead_s if self.skew_s > 0 else LONGEST_BATCH_S
        self.is_wrong = abs(self.skew_s) > allowed_s or stuck_s > AGREE_S
        self.has_agreed |= abs(self.skew_s) <= AGREE_S

    def _follow_known_step(self, early_s: float, last_ts: float, zone: tzinfo) -> None:
        """Summer time, and a wrong clock that is put right, need no proof by a live pace.

        So they are followed in a backlog too. `early_s` is the meter's time less the expected one.
        """
        for offset_s in (0.0, self.offset_s - HOUR_S, self.offset_s + HOUR_S):
            if abs(early_s + offset_s) < BACK_S and (
                (self.offset_s and not offset_s) or _is_near_change(last_ts, zone)
            ):
                self.offset_s, self.is_wrong = offset_s, bool(offset_s)
                return

    def _untimed(self, ts: float, values: Values) -> Placed:
        """Our clock is the only one. While it is behind the meter's minutes, those go on."""
        if self.ts is None or ts >= self.ts - BACK_S:
            self.offset_s, self.is_wrong = 0.0, False
            return self._accept([(ts, values)], ts)
        if self._undoes_jump(ts) or (self.offset_s and ts - self.skewed_s > DAY_S and ts > SET_S):
            return self._shift([[ts, ts, values]])
        if ts + self.offset_s < self.ts - BACK_S:
            self.offset_s = self.ts + min(self.step_s, 60) - ts
            self.is_wrong, self.skewed_s = True, ts
        return self._accept([(ts + self.offset_s, values)], ts)

    def _after_jump(self, ts: float, arrival_s: float, values: Values, is_ahead: bool) -> Placed:
        follows_on = self.waiting and 0 < ts - self.waiting[-1][0] <= LONGEST_STEP_S
        waiting = self.waiting if follows_on else ()
        has_waited = bool(waiting) and arrival_s - waiting[0][1] > 1
        is_live = has_waited and any(
            ts - then >= 2 and abs(ts - then - (arrival_s - came_s)) <= 0.1 * (ts - then) + 0.5
            for then, came_s, _ in waiting[: None if is_ahead else -1]
        )
        waiting = self.waiting = (*waiting, (ts, arrival_s, values))[-MOST_WAITING:]
        if is_live:
            return self._shift(waiting, self.batch_s)
        is_due = 0 < arrival_s - self.arrival_s < 3 * self.batch_s  # so it is only the next batch
        least_s = 2 * self.batch_s + self.step_s if is_due else 2
        is_backlog = ts - waiting[0][0] >= least_s and ts + self.offset_s - arrival_s < DAY_S
        was_ahead = self.ts is not None and self.ts > arrival_s + AGREE_S > SET_S
        if is_backlog if is_ahead else was_ahead and self._undoes_jump(ts + self.offset_s):
            return self._accept([(t + self.offset_s, each) for t, _, each in waiting], arrival_s)
        return Placed([], refusal="future" if is_ahead else "late")

    def _undoes_jump(self, ts: float) -> bool:
        return bool(self.gap) and max(self.gap[0], SET_S) <= ts < self.gap[1]

    def _shift(self, waiting: Sequence[Any], age_s: float = 0) -> Placed:
        """Place these readings so that the last is `age_s` before the present."""
        ts, arrival_s, _ = waiting[-1]
        offset_s = arrival_s - age_s - ts
        quarters_s = round(offset_s / 900) * 900  # as time zones differ
        self.offset_s = quarters_s if abs(offset_s - quarters_s) <= AGREE_S else offset_s
        self.is_wrong = bool(self.offset_s)
        last = -math.inf if self.ts is None or arrival_s < self.ts - BACK_S else self.ts
        readings = [(t + self.offset_s, values) for t, _, values in waiting]
        readings = [each for each in readings[:-1] if each[0] > last] + readings[-1:]
        is_far = readings[0][0] - last > LONGEST_BATCH_S and arrival_s - self.arrival_s < STEADY_S
        placed = self._accept(readings, arrival_s)
        return placed._replace(restarts=True) if is_far and last > -math.inf else placed

    def _accept(self, readings: list[tuple[float, Values]], arrival_s: float) -> Placed:
        first, last = readings[0][0], readings[-1][0]
        step_s = math.inf if self.ts is None else first - self.ts
        if step_s >= -BACK_S and self.ts is not None and last <= self.ts:
            return Placed(readings)  # a repeat, which the grid refuses
        if not -BACK_S <= step_s <= LONGEST_STEP_S:
            self.gap = self.ts or 0.0 if step_s > 0 else 0.0, first
        elif arrival_s - self.arrival_s < min(1, step_s / 2):
            self.bursts_s = self.bursts_s[0], self.bursts_s[1] + step_s
        else:
            self.bursts_s = (self.bursts_s[1], 0.0) if self.bursts_s[1] else _NO_BURSTS
        self.step_s = step_s if 0 < step_s <= LONGEST_STEP_S else self.step_s
        self.ts, self.arrival_s, self.waiting = last, arrival_s, ()
        return Placed(readings, step_s < -BACK_S)


def _is_near_change(ts: float, zone: tzinfo) -> bool:
    """Whether summer time starts or ends within two hours."""
    before, after = (datetime.fromtimestamp(ts + hours * HOUR_S, zone) for hours in (-2, 2))
    return before.utcoffset() != after.utcoffset()
