"""The service's session with the broker, kept up across connections."""

import logging
import selectors
import time
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from paho.mqtt.reasoncodes import ReasonCode

from wattsplit.bus.clock import PROBE_S, ListeningClock
from wattsplit.bus.connection import Connection
from wattsplit.bus.dialer import Dialer
from wattsplit.bus.presence import STRAGGLE_S, Look, Presence
from wattsplit.bus.queues import Delivery, Inbox, Outbox
from wattsplit.bus.terms import WINDOW, Terms
from wattsplit.bus.topics import SERVICE, STATUS, covers, without_overlaps
from wattsplit.settings.broker import BrokerSettings

SUBSCRIBING = "subscribing"

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

log = logging.getLogger("wattsplit")


class Events(Protocol):
    def on_counters(self, retained: dict[str, bytes]) -> bool:
        """We were not the last to serve, and the broker has these. Says whether to connect."""

    def on_connect(self, has_session: bool) -> None:
        """The subscriptions are in place."""

    def on_refused(self, topic: str, reason: str) -> None:
        """The broker will never take this message of ours."""

    def on_overload(self, topic: str) -> None:
        """A QoS 0 message found the inbox full."""


class Link:
    def __init__(
        self, settings: BrokerSettings, own_id: str, former_topics: list[str], events: Events
    ) -> None:
        self.inbox, self.outbox, self.clock = Inbox(), Outbox(), ListeningClock()
        self.is_subscribed = False
        self.is_caught_up = False
        self.has_session = False  # the broker knew us when we last connected
        self._settings, self._events = settings, events
        self._client_id = settings.client_id or own_id
        self._look_id = self._client_id if settings.exact_client_id else f"{own_id}-l"
        self.topics: list[str] = []  # that it listens to
        self._former_topics = former_topics  # a persistent session still has these
        self._connection: Connection | None = None
        self._number = 0  # of the connection
        self._dialer, self._presence = Dialer(settings), Presence()
        self._terms = Terms()  # as the last look found them
        self._look: Look | None = None
        self._has_looked = False  # so the next connection is the session's own
        self._is_accepted = self._is_skipping = self._is_closing = False
        self._probed_s = 0.0

    @property
    def denied(self) -> list[str]:
        """The subscriptions that the broker refused."""
        refused = {topic for topic, grant in self._grants.items() if grant.is_failure}
        return [topic for topic in self.topics if topic in refused]

    def why_unheard(self, topics: list[str]) -> str | None:
        """Why these are not listened to, if so. Safe on any thread."""
        if not self.is_subscribed:
            return f"not connected to {self._settings.url}"
        grants = [g for wide, g in self._grants.items() if any(covers(wide, t) for t in topics)]
        if grants and all(grant.is_failure for grant in grants):
            return f"the broker's ACL denies reading {topics[0]}"
        return None if grants else SUBSCRIBING

    def listen(self, topics: list[str]) -> None:
        """To these from now on, and to no others."""
        former, self.topics = self.topics, without_overlaps(topics)
        if self._connection and self._is_accepted:
            if new := [topic for topic in self.topics if topic not in former]:
                self._connection.subscribe(new, [])
            if unwanted := [topic for topic in former if topic not in self.topics]:
                self._connection.unsubscribe(unwanted)
        self._former_topics = list({*self._former_topics, *former})

    @property
    def _grants(self) -> dict[str, ReasonCode]:
        connection = self._connection
        return connection.grants if connection and self._is_accepted else {}

    def pump(self, timeout_s: float, wake: Sequence[Any] = (), *, must_read: bool) -> None:
        """Send and receive, waiting until that is possible or one of `wake` is readable.

        With a long inbox the rest stays in the socket, unless `must_read`.
        """
        if not self._connection:
            self._connection = self._dialer.dial(self._connect)
            self._has_looked &= self._connection is not None
        self.flush()
        connection = self._connection
        reads = must_read or not self._is_accepted or len(self.inbox.waiting) < 2 * WINDOW
        with _Selector() as selector:
            for source in wake:
                selector.register(source, selectors.EVENT_READ)
            if connection and not connection.loss:
                mask = selectors.EVENT_READ if reads else 0
                mask |= selectors.EVENT_WRITE if connection.wants_write else 0
                if mask:
                    selector.register(connection.socket, mask)
            if timeout_s and not (connection and (connection.loss or connection.has_buffered)):
                selector.select(min(timeout_s, STRAGGLE_S) if self._look else timeout_s)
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
            unconfirmed = len(self.outbox)
            if self._is_accepted:
                connection.send(connection.window_out)
            connection.write()
            if len(self.outbox) == unconfirmed:  # at QoS 0, writing makes room for more
                return

    def ack(self, deliveries: Iterable[Delivery]) -> None:
        """Those of an earlier connection are skipped: their ids may mean others by now."""
        if self._connection:
            number = self._number
            self._connection.ack([d.mid for d in deliveries if d.mid and d.connection == number])

    def close(self, deadline_s: float) -> None:
        self._is_closing = True
        if self._is_accepted:
            self.outbox.add((STATUS, b"offline", 1, True))
        while self._is_accepted and len(self.outbox) and time.monotonic() < deadline_s:
            self.pump(0.05, must_read=True)
        if self._connection:
            self._connection.close(send_will=self._has_looked and len(self.outbox) > 0)
        self._connection, self._is_accepted, self.is_subscribed = None, False, False

    def _connect(self, is_v5: bool) -> Connection:
        self._number += 1
        # A look's session is persistent too: a broker that takes the login for the client id
        # would otherwise empty our queue.
        client_id = self._client_id if self._has_looked else self._look_id
        return Connection(
            self._settings,
            client_id,
            is_v5,
            self.outbox,
            self._receive,
            self._events.on_refused,
            number=self._number,
            will_terms=self._terms if self._has_looked else None,
        )

    def _supervise(self, connection: Connection) -> None:
        if self._look:
            if not connection.loss and self._look.is_over():
                self._end_look(self._look, connection)
                return
        elif self._is_accepted:
            self._watch_session(connection)
        elif self._dialer.is_accepted(connection):
            self._subscribe(connection)
        if not connection.loss:
            connection.keep_alive()
        if connection.loss or (self._presence.is_contested and self._is_accepted):
            connection.close(send_will=not self._presence.is_contested)
            self.outbox.rewind()
            self._connection = self._look = None
            self._is_accepted = self._is_skipping = self.is_subscribed = self.is_caught_up = False
            self._has_looked = False
            self._dialer.lost(connection, connection.loss or "another wattsplit has claimed it")

    def _subscribe(self, connection: Connection) -> None:
        if connection.terms != self._terms:
            self._terms = connection.terms
            for shortfall in self._terms.shortfalls(self._settings.session_expiry_s):
                log.warning("%s %s", self._settings.url, shortfall)
        if not self._has_looked:
            self._look = Look(connection, self._presence, self._settings.url)
            return
        self._is_accepted, self.has_session = True, connection.has_session
        if unwanted := [topic for topic in self._former_topics if topic not in self.topics]:
            connection.unsubscribe(unwanted)
        connection.subscribe(self.topics, [STATUS, SERVICE])
        self._presence.claim(connection)

    def _end_look(self, look: Look, connection: Connection) -> None:
        look.end()
        self._connection = self._look = None
        self._has_looked = look.counters is None or self._events.on_counters(look.counters)
        if not self._has_looked:
            self._dialer.lost(connection, "the counters cannot be checked")

    def _watch_session(self, connection: Connection) -> None:
        now_s = time.monotonic()
        if not self.is_subscribed and connection.is_granted:
            self._begin(connection)
        elif self._is_skipping and not self.inbox.waiting and not len(self.outbox):
            connection.loss = "asking again for messages that found no room"
        elif min(self.outbox.stuck_s, now_s - connection.opened_s) > self._settings.keepalive_s:
            connection.loss = "the broker confirms no results"
        elif self.clock.quiet_s >= PROBE_S and now_s - self._probed_s >= PROBE_S:
            self._probed_s = now_s
            connection.probe()

    def _begin(self, connection: Connection) -> None:
        self.is_subscribed, self._dialer.trouble = True, ""
        if denied := self.denied:
            reasons = {str(self._grants[topic]) for topic in denied}
            log.error(
                "the broker denies reading %s (%s): check its ACL, and how many filters it allows",
                ", ".join(denied),
                ", ".join(sorted(reasons)),
            )
        version = "5" if connection.is_v5 else "3.1.1"
        log.info("connected to %s over MQTT %s", self._settings.url, version)
        self.outbox.add((STATUS, b"online", 1, True))
        self._events.on_connect(connection.has_session)

    def _receive(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            if not self._has_looked:
                if self._look:
                    self._look.hear(delivery)
            elif delivery.topic in (STATUS, SERVICE):
                self._overhear(delivery)
            elif (self._is_skipping and delivery.mid) or not self.inbox.offer(delivery):
                # Unacknowledged, this one and those after it come again on the next connection.
                self._is_skipping |= delivery.mid > 0
                if not delivery.mid:
                    self._events.on_overload(delivery.topic)

    def _overhear(self, delivery: Delivery) -> None:
        assert self._connection
        self.ack([delivery])
        if delivery.is_retained or self._is_closing:
            return
        if delivery.topic == SERVICE:
            self._presence.hear(self._connection, delivery.payload)
        elif delivery.payload == b"offline" and self.is_subscribed:  # an earlier run's late will
            self.outbox.add((STATUS, b"online", 1, True))
