"""When each meter was last heard, and whether it is silent: one verdict for page and metrics."""

import time

from wattsplit.core.jobs import Heard
from wattsplit.core.timers import silence_after_s
from wattsplit.outputs.observer import Observer

USUAL_QUIET_S = silence_after_s(None, 180)


class Hearing(Observer):
    """It may be asked from any thread."""

    def __init__(self, heard_s: dict[str, float]) -> None:
        """It keeps `heard_s` up to date: when each meter's last reading arrived."""
        self.heard_s = heard_s
        self._quiet_s: dict[str, float] = {}

    def on_heard(self, news: list[Heard]) -> None:
        for meter, arrival_s, quiet_s in news:
            self._quiet_s[meter] = quiet_s
            if arrival_s is not None:
                self.heard_s[meter] = arrival_s

    def on_expire(self, meters: list[str]) -> None:
        for meter in meters:
            self._quiet_s.pop(meter, None)
            self.heard_s.pop(meter, None)

    def has_heard(self, meter: str) -> bool:
        return meter in self._quiet_s

    def is_silent(self, meter: str, stored_s: float | None = None) -> bool:
        """The fleet's timers stand still while the broker is away, so the age counts too.

        `stored_s` is when it was heard before this process began.
        """
        quiet_s = self._quiet_s.get(meter, USUAL_QUIET_S)
        heard_s = self.heard_s.get(meter, stored_s)
        return not quiet_s or (heard_s is not None and time.time() - heard_s > quiet_s)
