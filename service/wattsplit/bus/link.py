"""The service's session with the broker, kept up across connections."""

import logging
import random
import selectors
import ssl
import time
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from wattsplit.bus.clock import PROBE_S, ListeningClock
from wattsplit.bus.connection import WINDOW, Connection
from wattsplit.bus.queues import Delivery, Inbox, Outbox
from wattsplit.bus.topics import STATUS
from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError

RETRY_S = 0.1, 3.0  # the first and the longest wait: the broker's queue fills meanwhile
V5_PATIENCE_S = 1.0  # some 3.1.1 brokers never answer an MQTT 5 request
KEPT_BYTES = 1 << 20  # of one payload; more than any parser takes

_BAD_LOGIN = ("Bad user name or password", "Not authorized", "Client identifier not valid")
_NEVER_TAKEN = ("Not authorized", "Topic name invalid", "Payload format invalid")
_PROBE = "wattsplit/probe"  # leaving a topic that we never joined is a round trip with no effect
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

log = logging.getLogger("wattsplit")


class Events(Protocol):
    def on_connect(self, has_session: bool) -> None:
        """The subscriptions are in place."""

    def on_refused(self, topic: str, reason: str) -> None:
        """The broker will never take this message of ours."""

    def on_overload(self, topic: str) -> None:
        """A QoS 0 message found the inbox full."""


class Link:
    def __init__(
        self, settings: BrokerSettings, client_id: str, former_topics: list[str], events: Events
    ) -> None:
        self.inbox, self.outbox, self.clock = Inbox(), Outbox(), ListeningClock()
        self.is_subscribed = False
        self.is_caught_up = False
        self.denied: list[str] = []  # subscriptions that the broker refused
        self._settings, self._client_id, self._events = settings, client_id, events
        self.topics: list[str] = []  # to subscribe to; set before the first `pump`
        self._former_topics = former_topics  # a persistent session still has these
        self._connection: Connection | None = None
        self._number = 0  # of the connection
        self._is_accepted = self._was_accepted = self._was_v5 = False
        self._tries_v5 = settings.protocol != "3.1.1"
        self._is_skipping = False
        self._retry_s, self._retry_at_s, self._probed_s = RETRY_S[0], 0.0, 0.0
        self._trouble = ""

    def pump(self, timeout_s: float, wake: Sequence[Any] = (), *, must_read: bool) -> None:
        """Send and receive, waiting until that is possible or one of `wake` is readable.

        With a long inbox the rest stays in the socket, unless `must_read`.
        """
        if not self._connection and time.monotonic() >= self._retry_at_s:
            self._connect()
        self.flush()
        connection = self._connection
        reads = must_read or len(self.inbox.waiting) < 2 * WINDOW
        with _Selector() as selector:
            for source in wake:
                selector.register(source, selectors.EVENT_READ)
            if connection and not connection.loss:
                mask = selectors.EVENT_READ if reads else 0
                mask |= selectors.EVENT_WRITE if connection.wants_write else 0
                if mask:
                    selector.register(connection.socket, mask)
            if timeout_s and not (connection and (connection.loss or connection.has_buffered)):
                selector.select(timeout_s)
        if not connection:
            return
        if reads and connection.read() and connection.answer == "Success":
            is_short = len(self.inbox.waiting) < connection.window_in / 2
            self.is_caught_up = self.is_subscribed and is_short and not must_read
            self.clock.heard(self.is_caught_up)
        self._supervise(connection)
        self.flush()

    def flush(self) -> None:
        while (connection := self._connection) and not connection.loss:
            if self._is_accepted:
                self.outbox.send(connection.publish, connection.window_out)
            unconfirmed = len(self.outbox)
            connection.write()
            if len(self.outbox) == unconfirmed:  # at QoS 0, writing makes room for more
                return

    def ack(self, deliveries: Iterable[Delivery]) -> None:
        """Those of an earlier connection are skipped: their ids may mean others by now."""
        if self._connection:
            for delivery in deliveries:
                if delivery.mid and delivery.connection == self._number:
                    self._connection.ack(delivery.mid)

    def close(self, deadline_s: float) -> None:
        if self._is_accepted:
            self.outbox.add((STATUS, b"offline", 1, True))
        while self._is_accepted and len(self.outbox) and time.monotonic() < deadline_s:
            self.pump(0.05, must_read=True)
        if self._connection:
            self._connection.close(send_will=len(self.outbox) > 0)
        self._connection, self.is_subscribed = None, False

    def _connect(self) -> None:
        self._number += 1
        try:
            self._connection = Connection(
                self._settings, self._client_id, self._tries_v5, self._receive, self._confirm
            )
        except OSError as error:
            if isinstance(error, ssl.SSLCertVerificationError) and not self._was_accepted:
                raise InputError(
                    f"the certificate of {self._settings.url} is not trusted "
                    f"({error.verify_message}): check the host name and broker.ca_file"
                ) from error
            self._retry_later(error.strerror or str(error))

    def _supervise(self, connection: Connection) -> None:
        now_s = time.monotonic()
        if not self._is_accepted:
            self._await_answer(connection, now_s - connection.opened_s)
        elif not self.is_subscribed and connection.grants is not None:
            self._begin(connection, connection.grants)
        elif self._is_skipping and not self.inbox.waiting and not len(self.outbox):
            connection.loss = "asking again for messages that found no room"
        elif min(self.outbox.stuck_s, now_s - connection.opened_s) > self._settings.keepalive_s:
            connection.loss = "the broker confirms no results"
        elif self.clock.quiet_s >= PROBE_S and now_s - self._probed_s >= PROBE_S:
            self._probed_s = now_s
            connection.unsubscribe([_PROBE])
        if not connection.loss:
            connection.keep_alive()
        if connection.loss:
            connection.close()
            self.outbox.rewind()
            self._connection = None
            self._is_accepted = self._is_skipping = self.is_subscribed = self.is_caught_up = False
            if now_s - connection.opened_s > RETRY_S[1]:
                self._retry_s = RETRY_S[0]
            self._retry_later(connection.loss)

    def _await_answer(self, connection: Connection, waited_s: float) -> None:
        answer = connection.answer
        if answer is not None and not answer.is_failure:
            self._is_accepted = self._was_accepted = True
            self._was_v5 = connection.is_v5
            if unwanted := [topic for topic in self._former_topics if topic not in self.topics]:
                connection.unsubscribe(unwanted)
            connection.subscribe(self.topics)
            return
        if answer is not None:
            connection.loss = str(answer)
        if connection.loss in _BAD_LOGIN and not self._was_accepted:
            raise InputError(
                f"{self._settings.url} refused the login ({answer}): "
                "check broker.username and broker.password"
            )
        if self._settings.protocol != "auto":
            return
        is_unsure = answer is None and not self._was_v5
        if is_unsure and connection.is_v5 and waited_s > V5_PATIENCE_S:
            connection.loss = connection.loss or "no answer"
        if connection.loss and (is_unsure or answer == "Unsupported protocol version"):
            self._tries_v5, self._was_v5 = not connection.is_v5, False
            if connection.is_v5:
                self._trouble = connection.loss  # not worth a warning: 3.1.1 is tried next

    def _begin(self, connection: Connection, grants: list[ReasonCode]) -> None:
        self.is_subscribed, self._trouble = True, ""
        self.denied = [t for t, g in zip(self.topics, grants, strict=False) if g.is_failure]
        if self.denied:
            log.error("the broker's ACL denies reading %s", ", ".join(self.denied))
        version = "5" if connection.is_v5 else "3.1.1"
        log.info("connected to %s over MQTT %s", self._settings.url, version)
        self.outbox.add((STATUS, b"online", 1, True))
        self._events.on_connect(connection.has_session)

    def _retry_later(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("no connection to %s (%s); trying again", self._settings.url, trouble)
        self._trouble = trouble
        self._retry_at_s = time.monotonic() + self._retry_s * random.uniform(0.5, 1)
        self._retry_s = min(2 * self._retry_s, RETRY_S[1])

    def _receive(self, message: mqtt.MQTTMessage) -> None:
        try:
            topic = message.topic
        except UnicodeDecodeError:
            topic = ""
        mid = message.mid if message.qos == 1 else 0
        if mid and self._is_skipping:
            return
        payload = bytes(message.payload[:KEPT_BYTES])
        if not self.inbox.offer(
            Delivery(topic, payload, time.time(), message.retain, message.dup, mid, self._number)
        ):
            # Unacknowledged, this one and those after it come again on the next connection.
            self._is_skipping |= mid > 0
            if not mid:
                self._events.on_overload(topic)

    def _confirm(self, mid: int, reason: ReasonCode) -> None:
        if not reason.is_failure:
            self.outbox.confirm(mid)
        elif str(reason) in _NEVER_TAKEN:  # waiting for it would stop every other meter
            if publication := self.outbox.confirm(mid):
                self._events.on_refused(publication[0], str(reason))
        elif self._connection:
            self._connection.loss = f"the broker refused a result: {reason}"
