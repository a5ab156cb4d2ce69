"""Publishes recorded readings as one meter or many would, no faster than the service takes them."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import orjson

from wattsplit.bus.remote import PATIENCE_S, Remote
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S, FIELDS, FLAGS, HELD, MINUTE_S, POWER_W, REGISTERS, TS

LOOK_FOR_SERVICE_S = 6
LONGEST_GAP_S = 900  # in the file's time; a longer one is not waited out
# At most 600 readings are unanswered, and Mosquitto queues 1,000 by default.
CHECKPOINT_EVERY, CHECKPOINTS_AHEAD = 200, 2
_COLUMNS = (*FIELDS, *REGISTERS)  # of a row, which may lack the last

log = logging.getLogger(__name__)


def as_readings(minutes: Array, *, with_held: bool = False) -> Array:
    """Rows of ts and FIELDS that give these minutes back."""
    if not with_held:
        minutes = minutes[minutes[:, FLAGS].astype(int) & HELD == 0]
    minutes = minutes[~np.isnan(minutes[:, POWER_W])]
    return np.column_stack([minutes[:, TS], minutes[:, POWER_W:]])


def unanswered(rows: Array, until: list[float]) -> tuple[Array, str]:
    """The readings that any of these meters still has a use for, and a word on the others."""
    if rows[0, 0] > time.time() + DAY_S:
        raise InputError(f"has readings that start in the future, at {_spell(rows[0, 0])}")
    first, latest = min(until), max(until)
    if rows[0, 0] >= latest:
        return rows, ""
    past = f"is already at {_spell(latest)}"
    if rows[-1, 0] < first:
        raise InputError(
            f"{past}, past the file's last reading ({_spell(rows[-1, 0])}): add --reset to have "
            "it in its history but not in its counters, or use another --meter"
        )
    return rows[rows[:, 0] >= first], f"{past}: carrying on from there. --reset starts over."


class Replay:
    def __init__(self, remote: Remote, meters: list[str]) -> None:
        self.remote, self.meters = remote, meters
        self._checkpoints: deque[tuple[str, str]] = deque()
        self._sent = 0
        self.has_service = remote.status_of(meters[0], LOOK_FOR_SERVICE_S) is not None
        if not self.has_service and remote.status is None:
            log.warning("No service has used this broker: only others will hear these readings.")
        elif not self.has_service:
            log.warning("The service does not answer: the broker keeps these readings for it.")

    def answered_until(self) -> list[float]:
        """Of each meter: the time before which the service has no use for readings."""
        if not self.has_service:
            return [-math.inf] * len(self.meters)
        replies = self.remote.order(self.meters, "status")
        return [reply["answered_until"] or -math.inf for reply in replies]

    def play(self, rows: Array, speed: float, owners: Array | None = None) -> Iterator[int]:
        """Yields the count of rows sent, at least once a second. `speed` may be infinite.

        Every meter sends every row, unless `owners` has the place of each row's own meter.
        """
        # Many meters take turns over the minute, as a fleet does.
        turn_s = MINUTE_S / speed / len(self.meters)
        due_s, last_ts = time.time(), rows[0, 0]
        for done, row in enumerate(rows):
            ts, *values = row.tolist()
            # No reading is sent before its time.
            due_s = max(due_s + min(ts - last_ts, LONGEST_GAP_S) / speed, ts)
            known = {
                name: v for name, v in zip(_COLUMNS, values, strict=False) if not math.isnan(v)
            }
            payload = orjson.dumps({"ts": int(ts) if ts.is_integer() else ts, **known})
            senders = self.meters if owners is None else [self.meters[owners[done]]]
            for turn, meter in enumerate(senders):
                while (wait_s := due_s + turn * turn_s - time.time()) > 0.002:
                    time.sleep(min(wait_s, 0.25))
                    yield done
                self.remote.publish(f"wattsplit/{meter}/reading", payload)
                self._sent += 1
                if self._sent % CHECKPOINT_EVERY == 0 and (self.has_service or self.remote.status):
                    self._keep_pace(meter)
            last_ts = ts
            yield done + 1

    def finish(self, *, settle: bool) -> None:
        """Returns once a running service has answered every reading."""
        if self.has_service:
            self.remote.order(self.meters, "settle" if settle else "status")
        elif settle and self.remote.status is not None:
            for meter in self.meters:
                self.remote.send(meter, "settle")

    def _keep_pace(self, meter: str) -> None:
        """The service takes commands in order with readings, so a reply shows how far it is."""
        self._checkpoints.append((meter, self.remote.send(meter, "status")))
        if len(self._checkpoints) > CHECKPOINTS_AHEAD:
            meter, request = self._checkpoints.popleft()
            if not self.remote.reply(request, LOOK_FOR_SERVICE_S):
                log.warning("Waiting for the service, so that the broker's queue cannot overflow.")
                if not self.remote.status_of(meter, PATIENCE_S):
                    raise self.remote.silent()
            self.has_service = True


def _spell(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, UTC):%Y-%m-%d %H:%M} UTC"
