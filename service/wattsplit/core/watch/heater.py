"""`left_on`: an oven, iron or heater that runs for far longer than it ever does."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from wattsplit.core.watch.watcher import Minutes, Notice, Records, in_words
from wattsplit_models.minutes import MINUTE_S

LEAST_W = 100  # over the whole run; a clock or a fan alone is less
LEAST_RUN_MIN = 10


class HeaterRule(NamedTuple):
    pause_min: int  # a thermostat may stay open this long
    least_min: int  # no limit is shorter
    known_runs: int
    first_min: float = math.inf  # the same, until it has had that many
    too_long_min: int = 0  # no limit is longer, unless its runs come within an hour of this


RULES = {
    "cooking": HeaterRule(20, 180, 5, 240, 320),
    "iron": HeaterRule(10, 90, 5, 120),
    "space_heater": HeaterRule(20, 240, 8),  # some are meant to run all day
}
LOAD = HeaterRule(10, 270, 10, too_long_min=320)


@dataclass(slots=True)
class Heater(Records):
    start: int = 0  # 0 between runs
    end: int = 0
    watt_minutes: int = 0
    is_told: bool = False

    @property
    def is_open(self) -> bool:
        return bool(self.start)

    def doubt(self, now: int) -> None:
        """A run goes by what was seen, so nothing changes."""

    def settled(self, minutes: Minutes, rule: HeaterRule) -> Notice | None:
        for ts, (power_w, state, _) in minutes:
            if self.start and not 0 <= ts - self.end <= rule.pause_min * MINUTE_S:
                if self.length_min >= LEAST_RUN_MIN:
                    self.note(ts, self.length_min)
                self.start, self.watt_minutes, self.is_told = 0, 0, False
            if state:
                self.start, self.end = self.start or ts, ts + MINUTE_S
                self.watt_minutes += round(power_w)
        least_min = rule.least_min if self.spells >= rule.known_runs else rule.first_min
        limit_min = self.limit_min(0)
        if self.second_min + 60 <= rule.too_long_min:
            limit_min = min(limit_min, rule.too_long_min)
        is_long = self.length_min >= max(limit_min, least_min)
        if self.is_told or not is_long or self.watt_minutes < LEAST_W * self.length_min:
            return None
        self.is_told = True
        text = f"has been on for {in_words(self.length_min)}. Was it left on?"
        return Notice("left_on", self.start, text)

    @property
    def length_min(self) -> int:
        return (self.end - self.start) // MINUTE_S if self.start else 0
