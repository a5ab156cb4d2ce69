"""Puts what a meter's plugs report on its minutes, as further columns."""

import math
from bisect import bisect_right, insort
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from wattsplit.core.clock import Clock
from wattsplit.sources.sample import Sample
from wattsplit_models.arrays import Array
from wattsplit_models.grid import JITTER_S
from wattsplit_models.minutes import DAY_S, MINUTE_S, TS, WIDTH

MOST_REPORTS = 3000  # that wait for their minutes
SLACK_S = 75  # a plug's own times stand while they are this near to the meter's
FORGOTTEN_S = 14 * DAY_S  # after its last report
IN_STEP_S = 5

_TS = itemgetter(0)


@dataclass(slots=True)
class Plug:
    """Plain values, so that it is saved as JSON. Times are by the meter's clock."""

    reports: list[list[float]] = field(default_factory=list)  # time, watts, seconds they stand
    ts: float = 0.0  # of the last to come
    heard_ts: float = 0.0  # when that came, as `arrival_s` is by our clock
    arrival_s: float = 0.0
    is_timed: bool = False
    has_wrong_clock: bool = False
    skew_s: float = 0.0  # its own times less the meter's, since `skewed_ts` by its own
    skewed_ts: float = 0.0

    def take(self, sample: Sample, now_ts: float) -> None:
        self.is_timed = sample.ts != sample.arrival_s and self._keeps_time(sample.ts, now_ts)
        self.ts = sample.ts if self.is_timed else now_ts
        self.heard_ts, self.arrival_s = now_ts, sample.arrival_s
        insort(self.reports, [self.ts, sample.values["power_w"], sample.values["hold_s"]], key=_TS)
        del self.reports[:-MOST_REPORTS]

    def came_before(self, ts: float) -> None:
        """Reports with no time are no later than the reading that arrives after them."""
        if not self.is_timed and self.ts > ts:
            self.ts = ts
            for report in self.reports:
                report[0] = min(report[0], ts)

    def is_due(self, ts: float, arrival_s: float) -> bool:
        """Whether it reports together with a once-a-minute meter, and has yet to."""
        is_burst = not self.is_timed and arrival_s - self.arrival_s < MINUTE_S / 2
        return abs(self.ts + MINUTE_S - ts) <= IN_STEP_S and not is_burst

    def mean_w(self, start: float) -> float:
        """Over as much as is known of the minute from `start`. Earlier reports are let go."""
        reports, stop = self.reports, start + MINUTE_S
        del reports[: max(bisect_right(reports, start, key=_TS) - 1, 0)]
        joules = seconds = 0.0
        for ts, power_w, hold_s in reversed(reports[: bisect_right(reports, stop, key=_TS)]):
            span_s = max(min(stop, ts + hold_s) - max(start, ts), 0)
            joules, seconds, stop = joules + power_w * span_s, seconds + span_s, ts
        return round(joules / seconds, 3) if seconds else math.nan

    def _keeps_time(self, ts: float, now_ts: float) -> bool:
        """A clock that keeps a steady distance from the meter's is wrong. A backlog keeps none."""
        skew_s = ts - now_ts
        if abs(skew_s - self.skew_s) > SLACK_S:
            self.skew_s, self.skewed_ts = skew_s, ts
        elif ts - self.skewed_ts > 2 * SLACK_S and self.has_wrong_clock != (abs(skew_s) > SLACK_S):
            self.has_wrong_clock, self.reports = not self.has_wrong_clock, []
        return not self.has_wrong_clock


@dataclass(slots=True)
class MeterPlugs:
    """Plain values too."""

    by_name: dict[str, Plug] = field(default_factory=dict)
    read_ts: float | None = None  # of the meter's last reading
    waiting: list[list[float]] = field(default_factory=list)  # its minute, while a plug is due

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "MeterPlugs":
        by_name = {name: Plug(**plug) for name, plug in saved["by_name"].items()}
        return cls(by_name, saved["read_ts"], saved["waiting"])

    def take(self, name: str, sample: Sample, clock: Clock) -> None:
        since_s = max(sample.arrival_s - clock.arrival_s, 0)
        now_ts = sample.arrival_s if clock.ts is None else clock.ts + since_s
        self.by_name.setdefault(name, Plug()).take(sample, now_ts)

    def follow(self, ts: float, clock: Clock) -> None:
        """Note a reading of the meter's."""
        if self.read_ts is None or ts > self.read_ts:
            self.read_ts = ts
            for plug in () if clock.batch_s else self.by_name.values():
                plug.came_before(ts)

    def forgotten(self) -> list[str]:
        return [
            n
            for n, plug in self.by_name.items()
            if (self.read_ts or 0) - plug.heard_ts > FORGOTTEN_S
        ]

    def measure(self, minutes: Array, is_slow: bool, arrival_s: float | None) -> Array:
        """The minutes with a column for each plug. Given its arrival, the last may be kept back."""
        minutes = np.concatenate([np.array(self.waiting, float).reshape(-1, WIDTH), minutes])
        plugs, read_ts, self.waiting = self.by_name.values(), self.read_ts, []
        phase_s = 0.0
        if is_slow and len(minutes) and read_ts is not None:
            # Such a meter gives its power at one moment, and its minute begins with that.
            phase_s = read_ts - minutes.item(-1, TS)
            phase_s = phase_s if -JITTER_S <= phase_s < MINUTE_S + JITTER_S else read_ts % MINUTE_S
            if arrival_s is not None and any(plug.is_due(read_ts, arrival_s) for plug in plugs):
                minutes, self.waiting = minutes[:-1], minutes[-1:].tolist()
        watts = [[plug.mean_w(ts + phase_s) for plug in plugs] for ts in minutes[:, TS].tolist()]
        return np.hstack([minutes, np.reshape(watts, (len(minutes), len(plugs)))])
