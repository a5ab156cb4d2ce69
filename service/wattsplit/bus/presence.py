"""Keeps a second copy of the service off the broker, where their counters would take turns.

A service claims the broker whenever it connects, and again whenever another asks. Before it
connects it looks, through a connection that has no will and takes over no session. If two get past
that together, the earlier one sees the later one's claim, looks again, and leaves.
"""

import secrets
import time
from enum import Enum

import orjson

from wattsplit.bus.connection import Connection
from wattsplit.bus.queues import Delivery
from wattsplit.bus.topics import COUNTERS, LIVE, SERVICE, STATUS, covers
from wattsplit_models.errors import InputError

PATIENCE_S = 3.0  # for the answer of a service that the broker takes to be there
STRAGGLE_S = 0.03  # some brokers send retained messages from another thread


class Presence:
    """This run of the service, as other runs see it."""

    def __init__(self) -> None:
        self.run = f"{time.time_ns():020}{secrets.token_hex(4)}"
        self.is_contested = False  # a later run has claimed the broker

    def claim(self, connection: Connection) -> None:
        connection.tell(SERVICE, orjson.dumps({"serves": self.run}), retain=True)

    def ask(self, connection: Connection) -> None:
        connection.tell(SERVICE, orjson.dumps({"asks": self.run}), retain=False)

    def hear(self, connection: Connection, payload: bytes) -> None:
        """A fresh message on SERVICE, while we serve."""
        says, run = _read(payload)
        if says == "serves" and run > self.run:
            self.is_contested = True
        elif says and run != self.run:
            self.claim(connection)


class _Step(Enum):
    SUBSCRIBING = 1
    ASKING = 2  # the answer to a probe comes after the retained messages
    LISTENING = 3


class Look:
    """One look at the broker. Unless we were the last to serve, it fetches the counters there."""

    def __init__(self, connection: Connection, presence: Presence, url: str) -> None:
        self.counters: dict[str, bytes] | None = None  # by meter
        self._connection, self._presence, self._url = connection, presence, url
        self._claimant = ""
        self._may_be_served, self._is_served = presence.is_contested, False
        self._topics: list[str] = []
        self._step, self._heard_s = _Step.SUBSCRIBING, 0.0
        self._watch([STATUS, SERVICE])

    def hear(self, message: Delivery) -> None:
        topic = message.topic
        if topic == STATUS:
            self._may_be_served |= message.payload == b"online"
        elif topic == SERVICE:
            says, run = _read(message.payload)
            if says == "serves":
                self._claimant = run
                self._may_be_served |= run > self._presence.run
                self._is_served |= not message.is_retained and run != self._presence.run
        elif topic.endswith("/live"):  # a busy service may be slow to answer
            self._is_served |= self._may_be_served and not message.is_retained
        elif self.counters is not None and covers(COUNTERS, topic):
            self.counters[topic.split("/")[1]] = message.payload
        else:
            return
        if message.is_retained:
            self._heard_s = time.monotonic()

    def is_over(self) -> bool:
        """Raises InputError if another service is there."""
        if self._is_served:
            self.end()
            raise InputError(
                f"another wattsplit serves {self._url}: stop it first, or use another broker"
            )
        now_s = time.monotonic()
        if self._step is _Step.SUBSCRIBING:
            if self._connection.is_granted:
                self._presence.ask(self._connection)
                self._connection.probe()
                self._step = _Step.ASKING
            return False
        if self._step is _Step.ASKING:
            if not self._connection.has_answered:
                return False
            self._step, self._heard_s = _Step.LISTENING, now_s
        if self.counters is not None:
            return now_s - self._heard_s >= (PATIENCE_S if self._may_be_served else STRAGGLE_S)
        if self._claimant == self._presence.run and not self._presence.is_contested:
            return True
        self.counters = {}
        self._watch([COUNTERS, LIVE])
        return False

    def end(self) -> None:
        self._presence.is_contested = False
        self._connection.unsubscribe(self._topics)
        self._connection.close(send_will=False)

    def _watch(self, topics: list[str]) -> None:
        self._topics += topics
        self._connection.subscribe([], topics)
        self._step = _Step.SUBSCRIBING


def _read(payload: bytes) -> tuple[str, str]:
    try:
        [(says, run)] = orjson.loads(payload).items()
    except (AttributeError, ValueError):
        return "", ""
    return (says, run) if says in ("serves", "asks") and isinstance(run, str) else ("", "")
