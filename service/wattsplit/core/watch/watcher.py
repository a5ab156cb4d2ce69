"""What watchers share. Each follows one appliance, and is plain values, saved as a JSON list."""

from dataclasses import dataclass
from typing import NamedTuple

from wattsplit_models.minutes import DAY_S

HALF_LIFE_S = 90 * DAY_S  # of a record

Estimate = list[float]  # watts, state and confidence
Minutes = list[tuple[int, Estimate]]  # by time


class Notice(NamedTuple):
    kind: str
    ts: int  # which makes the alert's id
    text: str  # follows the appliance's name


@dataclass(slots=True)
class Records:
    """The two longest spells. Limits go by the second, so that one fault teaches nothing."""

    spells: int = 0
    noted_ts: int = 0
    longest_min: int = 0
    second_min: int = 0

    def note(self, ts: int, minutes: int) -> None:
        self.spells += 1
        if abs(ts - self.noted_ts) > HALF_LIFE_S // 10:
            self.noted_ts = ts
            self.longest_min -= self.longest_min // 15
            self.second_min -= self.second_min // 15
        self.second_min, self.longest_min = sorted((self.longest_min, self.second_min, minutes))[1:]

    def limit_min(self, least_min: int) -> int:
        return max(least_min, 2 * self.second_min)


def in_words(minutes: float) -> str:
    return f"{minutes:.0f} minutes" if minutes < 120 else f"{round(minutes / 30) / 2:g} hours"
