"""The other homes of a demo's fleet, with interval meters."""

import time
from collections.abc import Iterator
from itertools import islice

import numpy as np
import orjson

from wattsplit.bus.remote import PATIENCE_S, Remote
from wattsplit_models.minutes import DAY_S, MINUTE_S, POWER_W, TS
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.planting import panels_w
from wattsplit_models.simulate.population import random_home

STEP_MIN = 15
STEP_S = STEP_MIN * MINUTE_S
DAYS_BEFORE = 3  # it takes two whole days to judge a home
DAYS = 14  # which then repeat
AT_ONCE = 100  # readings
LULL_S = 0.1  # between batches: only a service that has caught up forgets a meter
PANELS_EVERY, PANELS_W = 7, 4000


class Neighbours:
    def __init__(self, count: int, start_ts: float) -> None:
        self._first_ts = int(start_ts) - DAYS_BEFORE * DAY_S
        self._power_w = [self._draw(seed) for seed in range(count)]
        self._sent = [0] * count  # readings

    def send(self, remote: Remote, until_ts: float) -> None:
        """Some more of the readings up to that time. Returns when the service has taken them."""
        batch = list(islice(self._unsent(until_ts), AT_ONCE))
        if not batch:
            return
        time.sleep(LULL_S)
        for home, step in batch:
            meter, power_w = f"home-{home + 1}", self._power_w[home]
            reading = {
                "ts": self._first_ts + step * STEP_S,
                "power_w": power_w[step % len(power_w)],
            }
            remote.publish(f"wattsplit/{meter}/reading", orjson.dumps(reading))
            self._sent[home] = step + 1
        # This asks again, since a meter that is being forgotten gives no reply.
        if not remote.status_of(meter, PATIENCE_S):
            raise remote.silent()

    def _unsent(self, until_ts: float) -> Iterator[tuple[int, int]]:
        """Home by home, so that the first are judged while the others wait."""
        due = int(until_ts - self._first_ts) // STEP_S
        return ((home, step) for home, sent in enumerate(self._sent) for step in range(sent, due))

    def _draw(self, seed: int) -> list[float]:
        day_min = DAY_S // MINUTE_S
        home = random_home((DAYS + 1) * day_min, seed, volts=230, zone_hours=0, meter=Metering())
        midnight = int(-home.minutes[0, TS] % DAY_S) // MINUTE_S
        power_w = home.minutes[midnight : midnight + DAYS * day_min, POWER_W]
        if (seed + 1) % PANELS_EVERY == 0:
            rng = np.random.default_rng(seed)
            power_w = power_w - panels_w(self._first_ts, DAYS, PANELS_W, rng)
        return power_w.reshape(-1, STEP_MIN).mean(axis=1).round(1).tolist()
