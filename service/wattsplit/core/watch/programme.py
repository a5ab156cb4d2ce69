"""`finished` and the time left, for a dishwasher, washer or dryer.

Both go by the settled minutes, which mistake one machine for another far less than the live ones.
A run's marks are its start and the end of each heating: machines heat for as long as the water
needs, and then go by the clock.
"""

from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from wattsplit.core.kinds import HEAT_MIN, HEAT_W, heats
from wattsplit.core.watch.watcher import Minutes, Notice, in_words
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import MINUTE_S, WATT_MINUTES_PER_KWH

QUIET_S = 12 * MINUTE_S  # before it is called finished
RINSE_S = 28 * MINUTE_S  # between a dishwasher's heatings, when its pump is easily missed
SOAK_S = 20 * MINUTE_S  # for which it may draw nothing
SEEN_S = 10 * MINUTE_S  # of a run's end, after anything that hid it
LIVE_SURE, TAIL_SURE = 0.7, 0.85
QUIET_RATE = 0.15  # a minute's weight in `chance_percent`
LEAST_MEASURED_MIN = 12
KEPT_RUNS, MOST_MARKS = 5, 5
KEPT_MIN = 1000  # of `usual_percent`
OVERDUE_S = 3 * MINUTE_S

Marks = list[int]  # of a whole run: the minutes from each mark to its end


class RunRule(NamedTuple):
    """What a real run has. The percents are of confidence."""

    pause_min: int
    least_min: int
    heats: int
    run_percent: int
    usual_percent: int  # over all its runs; with less, the home probably has none
    chance_percent: int  # at most, that it is still on
    default_min: int  # its length, until some runs are known
    taught: tuple[Marks, ...] = ()  # the runs that its model was trained on


RULES = {
    "dishwasher": RunRule(35, 30, 2, 68, 73, 25, 110),  # one heating and a pump may be a washer
    "washing_machine": RunRule(20, 25, 0, 55, 66, 15, 90),
    "tumble_dryer": RunRule(20, 25, 0, 72, 73, 20, 70),
}


def marks_of(run_w: Array) -> Marks:
    return [len(run_w) - minute for minute in (0, *(stop for _, stop in heats(run_w)))][:MOST_MARKS]


@dataclass(slots=True)
class Programme:
    runs: list[Marks] = field(default_factory=list)
    usual_percent: float = 0
    usual_min: int = 0
    told_ts: int = 0
    hidden_ts: int = 0

    # The open run, in the settled minutes.
    marks: list[int] = field(default_factory=list)  # as times
    end: int = 0
    on_min: int = 0
    percent_min: int = 0  # confidence, summed over those
    watt_minutes: int = 0
    hot_min: int = 0  # in a row

    # The live minutes since.
    live_end: int = 0
    chance_percent: int = 0

    @property
    def is_open(self) -> bool:
        return bool(self.marks)

    def doubt(self, now: int) -> None:
        """A gap, a plug or a new model: the appliance may only seem to stop here."""
        self.hidden_ts = now

    def settled(self, minutes: Minutes, rule: RunRule) -> None:
        for ts, (power_w, state, confidence) in minutes:
            if self.marks and not 0 <= ts - self.end <= rule.pause_min * MINUTE_S:
                self._close()
            is_hot = state > 0 and power_w > HEAT_W
            if not is_hot and self.hot_min >= HEAT_MIN and len(self.marks) < MOST_MARKS:
                self.marks.append(ts)
            self.hot_min = self.hot_min + 1 if is_hot else 0
            if not state:
                continue
            self.usual_min = min(self.usual_min + 1, KEPT_MIN)
            change = (100 * confidence - self.usual_percent) / self.usual_min
            self.usual_percent = round(self.usual_percent + change, 3)
            if is_hot or confidence >= TAIL_SURE or not self._is_through(rule):
                self.marks, self.end = self.marks or [ts], ts + MINUTE_S
                self.on_min += 1
                self.percent_min += round(100 * confidence)
                self.watt_minutes += round(power_w)

    def live(self, now: int, result: dict[str, Any], rule: RunRule) -> None:
        """Take its result in the minute that ends now."""
        chance = result["confidence"] if result["on"] else 1 - result["confidence"]
        self.chance_percent += round(QUIET_RATE * (100 * chance - self.chance_percent))
        is_sure = chance >= LIVE_SURE and ("measured" in result or not self._is_through(rule))
        if is_sure or (result["on"] and result["power_w"] > HEAT_W):
            self.live_end = now

    def finish(
        self, now: int, settled_until: int, rule: RunRule, is_measured: bool
    ) -> Notice | None:
        is_quiet = now - self.end >= QUIET_S and max(self.end + 1, self.live_end) <= settled_until
        if not (self.marks and is_quiet):
            return None
        if is_measured:
            is_over = self.on_min >= LEAST_MEASURED_MIN and (
                not rule.heats or now - self.end >= SOAK_S
            )
        else:
            is_over = self._seems_over(now, rule)
        if not is_over or self.end < self.hidden_ts + SEEN_S:
            return None
        self.told_ts, start, text = now, self.marks[0], "has finished."
        if is_measured and start > self.hidden_ts:  # an estimate often misses a part
            kwh = self.watt_minutes / WATT_MINUTES_PER_KWH
            text = (
                f"has finished, after {in_words((self.end - start) / MINUTE_S)} and {kwh:.1f} kWh."
            )
        self.on_min = self.percent_min = 0
        if not rule.heats:  # the next load may follow at once; a dishwasher may yet heat again
            self._close()
        return Notice("finished", self.end, text)

    def time_left(self, now: int, live_start: int, rule: RunRule) -> tuple[int, float] | None:
        """Seconds, and the share done. `live_start` is that of a run that `event` has told of."""
        marks = self.marks if self.on_min >= 5 and self._is_sure(rule) else [live_start]
        if marks[0] <= self.told_ts or now - max(self.end, self.live_end) > QUIET_S:
            return None
        if self.usual_min and self.usual_percent < rule.usual_percent:
            return None
        ends = []
        for run in [*self.runs, *rule.taught] or [[rule.default_min]]:
            shared = min(len(run), len(marks)) - 1
            ends.append(marks[shared] + run[shared] * MINUTE_S)
        later = [end for end in ends if end > now]
        if not later and self.live_end < now:
            return None
        remaining_s = round(median(later)) - now if later else OVERDUE_S
        return remaining_s, round(1 - remaining_s / (remaining_s + now - marks[0]), 3)

    def _is_sure(self, rule: RunRule) -> bool:
        is_owned = self.usual_percent >= rule.usual_percent
        return is_owned and self.percent_min >= rule.run_percent * self.on_min

    def _seems_over(self, now: int, rule: RunRule) -> bool:
        """Whether an estimated run was real, and has not just been lost under another load."""
        if self.on_min < rule.least_min or len(self.marks) <= rule.heats or not self._is_sure(rule):
            return False
        may_heat = rule.heats and now - self.marks[-1] < RINSE_S
        return self._is_through(rule) or (
            self.chance_percent <= rule.chance_percent and not may_heat
        )

    def _is_through(self, rule: RunRule) -> bool:
        """Whether a dishwasher has had its last heating. Engines then wait for one more."""
        if not rule.heats or len(self.marks) <= rule.heats:
            return False
        counts = sorted(map(len, [*self.runs, *rule.taught]))
        return len(counts) >= 3 and len(self.marks) >= counts[len(counts) * 2 // 3]

    def _close(self) -> None:
        if self.hidden_ts < self.marks[0] < self.told_ts:
            run = [max(self.end - ts, 0) // MINUTE_S for ts in self.marks]
            self.runs = [*self.runs, run][-KEPT_RUNS:]
        self.marks, self.on_min, self.percent_min = [], 0, 0
        self.watt_minutes = self.hot_min = 0
