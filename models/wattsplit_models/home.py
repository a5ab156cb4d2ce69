"""What training and scoring take: a home's minutes, and what its appliances really drew."""

from dataclasses import dataclass, field, replace

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.minutes import FLAGS, FROZEN, POWER_W, SIGN_IN_DOUBT, UNSPLIT, WRONG_SIGN


@dataclass(frozen=True)
class Home:
    minutes: Array  # (n, WIDTH)
    names: tuple[str, ...]
    power_w: Array  # (n, appliances) float32; NaN where an appliance was not measured
    current_a: Arrays = field(default_factory=dict)  # name -> (n,), for those that have it
    reactive_var: Arrays = field(default_factory=dict)
    period_s: float = 60  # how often the grid meter reported

    def usable(self) -> "Home":
        """Without the minutes that must not be trained on. A fault began before it showed."""
        flags, watts = self.minutes[:, FLAGS].astype(int), self.minutes[:, POWER_W]
        if not (flags & (UNSPLIT | SIGN_IN_DOUBT)).any():
            return self
        is_doubted = flags & SIGN_IN_DOUBT > 0
        repeats = np.cumsum(~(np.abs(np.diff(watts, prepend=np.nan)) < 1e-6))
        doubts = np.cumsum(~is_doubted) - ~is_doubted  # each with the minute that ended it
        is_frozen = np.isin(repeats, repeats[flags & FROZEN > 0])
        is_turned = np.diff(flags & WRONG_SIGN, prepend=0) != 0
        is_reversed = is_doubted & np.isin(doubts, doubts[is_turned])
        home = self.rows((flags & UNSPLIT == 0) & ~is_frozen & ~is_reversed)
        home.minutes[:, FLAGS] = home.minutes[:, FLAGS].astype(int) & ~SIGN_IN_DOUBT
        return home

    def rows(self, keep: Array | slice) -> "Home":
        """The same home over some of its minutes."""
        return replace(
            self,
            minutes=self.minutes[keep],
            power_w=self.power_w[keep],
            current_a={name: values[keep] for name, values in self.current_a.items()},
            reactive_var={name: values[keep] for name, values in self.reactive_var.items()},
        )
