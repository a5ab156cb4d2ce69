"""Whether to believe a plug in this minute, from the past alone. `labels` does so in hindsight."""

import math
from dataclasses import dataclass

from wattsplit_models import minutes as m
from wattsplit_models.signals.labels import GAIN, NOISE_W

CAUGHT_MIN = 3  # in a row above the load; fewer may be a plug that is out of step
CLEARED_MIN = 180  # in a row within it, for one that was caught and never falls
STUCK_MIN, STUCK_W = 360, 50  # no larger load draws the very same watts for longer


@dataclass(slots=True)
class Trust:
    """Plain values, so that it is saved as JSON."""

    load_w: float = 0.0  # in the minute before
    streak_min: int = 0  # above the load, or if negative within it
    caught_w: float = 0.0  # what it read then; 0 while it is believed
    last_w: float = 0.0
    same_min: int = 0

    def believed_w(self, plug_w: float, load_w: float, flags: int) -> float:
        """NaN if the estimate is to stand."""
        if flags & m.UNSPLIT or math.isnan(load_w):
            return math.nan
        most_w, self.load_w = GAIN * max(load_w, self.load_w) + NOISE_W, load_w
        if math.isnan(plug_w):
            return plug_w
        self.same_min = self.same_min + 1 if abs(plug_w - self.last_w) < 1e-3 else 0
        self.last_w = plug_w
        if plug_w > most_w:
            if not flags & (m.HELD | m.BATTERY_SUSPECTED):  # or the load is no evidence
                self.streak_min = max(self.streak_min, 0) + 1
            if self.streak_min >= CAUGHT_MIN:
                self.caught_w = plug_w
            return math.nan
        self.streak_min = min(self.streak_min, 0) - 1
        if plug_w < self.caught_w / 2 or -self.streak_min > CLEARED_MIN:
            self.caught_w = 0.0
        is_stuck = self.same_min > STUCK_MIN and plug_w >= STUCK_W
        return math.nan if self.caught_w or is_stuck else plug_w
