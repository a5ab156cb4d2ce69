"""Finds a partition's meters that have been silent for so long that they can give up their place.

Their states stay in the bucket, so that the counters of one that comes back go on.
"""

import math
import time
from collections.abc import Container

from wattsplit.cluster.states import StateBucket
from wattsplit.core.lifetime import LOOKS
from wattsplit.settings.config import Config
from wattsplit_models.minutes import DAY_S

MOST_AT_ONCE = 500


class PartitionExpiry:
    def __init__(self, config: Config, states: StateBucket) -> None:
        self._config, self._states = config, states
        self._look_at_s = 0.0

    def expires_s(self, meter: str) -> float:
        """In Unix seconds, going by its saved state."""
        config, idle = self._config, self._states.idle.get(meter)
        if not idle or meter in config.meters:
            return math.inf
        if self._is_stray(meter):
            return idle.since_s + config.limits.stray_s
        return idle.since_s + config.history.retention_days * DAY_S

    def is_due(self, meter: str) -> bool:
        return self.expires_s(meter) <= time.time()

    def due(self, present: Container[str]) -> list[str]:
        if time.monotonic() < self._look_at_s:
            return []
        due = [meter for meter in self._states.idle if meter in present and self.is_due(meter)]
        if len(due) <= MOST_AT_ONCE:
            self._look_at_s = time.monotonic() + self._config.limits.stray_s / LOOKS
        return due[:MOST_AT_ONCE]

    def surplus(self, present: Container[str]) -> list[str]:
        """The strays that have expired, but for the latest: their states can go too."""
        gone = [each for each in self._states.idle if each not in present and self._is_stray(each)]
        return gone[: -self._config.limits.max_meters]

    def _is_stray(self, meter: str) -> bool:
        return self._states.idle[meter].is_stray and meter not in self._states.assigned
