"""Publishes over MQTT: what is published on the NATS side reaches subscribers only at QoS 0."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from wattsplit.bus.connection import Connection
from wattsplit.bus.queues import Outbox, Publication
from wattsplit.bus.terms import WINDOW, Terms
from wattsplit.cluster.session import RETRY_S
from wattsplit.settings.cluster import mqtt_listeners
from wattsplit.settings.config import Config

PATIENCE_S = 6.0  # NATS itself gives up on storing a message after 5 s
# Waking for each answer would cost more than sending does, so they are collected after a pause.
PAUSE_S, PAUSE_EACH_S, LONGEST_PAUSE_S = 0.002, 0.0005, 0.1


class Publisher:
    """One connection, to whichever listener works.

    NATS closes any other connection with the same `client_id`. `check` is awaited around each
    connecting, and raises if this publisher has no more right to publish.
    """

    def __init__(
        self,
        config: Config,
        warn: Callable[[str], None],
        check: Callable[[], Awaitable[None]] | None = None,
        *,
        has_will: bool = False,
    ) -> None:
        self.outbox, self.client_id = Outbox(), ""
        self._listeners = deque(mqtt_listeners(config.broker, config.cluster))
        self._warn, self._has_will = warn, has_will
        self._check = check or partial(asyncio.sleep, 0)
        self._connection: Connection | None = None

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.answer == "Success"

    async def send(self, publications: Iterable[Publication] = ()) -> None:
        """Returns when connected, and all are confirmed. Call it often, to keep alive."""
        self.outbox.add(*publications)
        while True:
            if connection := self._connection or await self._connect():
                await self._exchange(connection)
            if self.is_connected and not len(self.outbox):
                return
            pause_s = min(PAUSE_S + PAUSE_EACH_S * len(self.outbox), LONGEST_PAUSE_S)
            await asyncio.sleep(pause_s if self._connection else RETRY_S)

    def close(self) -> None:
        if self._connection:
            self._connection.close(send_will=False)
        self._connection = None
        self.outbox.rewind()

    async def _connect(self) -> Connection | None:
        await self._check()
        details = self._listeners[0], self.client_id, False, self.outbox
        will_terms = Terms() if self._has_will else None
        try:
            self._connection = await asyncio.to_thread(Connection, *details, will_terms=will_terms)
        except OSError as error:
            self._move_on(error.strerror or str(error))
        return self._connection

    async def _exchange(self, connection: Connection) -> None:
        was_connected = self.is_connected
        connection.read()
        if self.is_connected:
            if not was_connected:
                await self._check()
            connection.send(WINDOW)
        connection.write()
        if not connection.loss:
            connection.keep_alive()
        is_waiting = not self.is_connected or self.outbox.stuck_s > PATIENCE_S
        if connection.answer and connection.answer.is_failure:
            self._move_on(str(connection.answer))
        elif connection.loss:
            self._move_on(connection.loss)
        elif is_waiting and time.monotonic() - connection.opened_s > PATIENCE_S:
            self._move_on("no answer")

    def _move_on(self, trouble: str) -> None:
        self._warn(f"no connection to {self._listeners[0].url} ({trouble}); see cluster.mqtt")
        self._listeners.rotate(-1)
        self.close()
