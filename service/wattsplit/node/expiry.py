"""Finds the meters that have been silent for so long that they can go. Their counters stay.

Its clock is the time for which the service has heard the broker, added up over its runs. So neither
a wrong date nor a month switched off makes anything expire.
"""

from collections.abc import Callable, Iterable

from wattsplit.bus import topics
from wattsplit.bus.clock import ListeningClock
from wattsplit.bus.queues import Publication
from wattsplit.core.lifetime import LOOKS
from wattsplit.settings.config import Config
from wattsplit.store.copies import Copies
from wattsplit_models.minutes import DAY_S

MOST_AT_ONCE = 2000


class Expiry:
    """Its methods raise OSError."""

    def __init__(
        self, config: Config, copies: Copies, clock: ListeningClock, is_real: Callable[[str], bool]
    ) -> None:
        """`is_real` says whether a meter is more than a stray, however little it has counted."""
        self._copies, self._clock, self._is_real = copies, clock, is_real
        self._limits, self._retention_s = config.limits, config.history.retention_days * DAY_S
        self._named = {*config.meters, *config.homeassistant.meters, *config.history.meters}
        earlier_s = copies.note("listened_s")
        self._earlier_s = earlier_s if isinstance(earlier_s, float) else 0.0
        self._look_at_s = 0.0

    def now_s(self) -> float:
        return self._earlier_s + self._clock.now_s

    def store_clock(self) -> None:
        self._copies.store_note("listened_s", self.now_s())

    def due(self) -> list[str]:
        """Each meter is given once."""
        now_s, meters = self.now_s(), []
        if now_s < self._look_at_s:
            return []
        self.store_clock()
        unheard = self._copies.unheard(now_s - self._limits.stray_s, now_s - self._retention_s)
        for meter, is_as_stray in unheard:
            if not (meter in self._named or (is_as_stray and self._is_real(meter))):
                meters.append(meter)
                if len(meters) == MOST_AT_ONCE:
                    break
        else:
            self._look_at_s = now_s + self._limits.stray_s / LOOKS
        if meters:
            self._copies.limit_strays(self._limits.max_meters)
            self._copies.set_heard(meters, None)
        return meters

    def clearings(self, expired: Iterable[str]) -> list[Publication]:
        """The broker is not left with a message for every stray."""
        copies = filter(None, map(self._copies.of, expired))
        return [topics.of_counters(c.meter, b"") for c in copies if c.is_gone and c.counters]
