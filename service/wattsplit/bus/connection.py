"""One connection to the broker. It has no thread: its owner calls `read` and `write`.

Each connection has a paho client of its own, so no acknowledgement or queued packet of one can
leak into the next.
"""

import socket
import ssl
import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, cast

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from wattsplit.bus import packets
from wattsplit.bus.client import make_client
from wattsplit.bus.queues import Delivery, Outbox, Publication
from wattsplit.bus.terms import WINDOW, WINDOW_V3, Terms, in_requests
from wattsplit.bus.topics import STATUS
from wattsplit.bus.wire import WiredClient
from wattsplit.settings.broker import BrokerSettings

_CLOSED = "the connection was closed"
_NEVER_TAKEN = ("Not authorized", "Topic name invalid", "Payload format invalid")
_PINGRESP = b"\xd0\0"
_QUICKACK = getattr(socket, "TCP_QUICKACK", None)  # Linux


class Connection:
    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        is_v5: bool,
        outbox: Outbox,
        on_messages: Callable[[list[Delivery]], None] = lambda deliveries: None,
        on_refused: Callable[[str, str], None] = lambda topic, reason: None,
        *,
        number: int = 0,
        will_terms: Terms | None = None,
    ) -> None:
        """Open the socket and ask for the session. Raises OSError.

        `on_refused` hears of what the broker will never take. It has a will if given `will_terms`.
        """
        self.is_v5, self.number = is_v5, number
        self.answer: ReasonCode | None = None  # the broker's, to the request to connect
        self.has_session = False
        self.terms = Terms()
        self.grants: dict[str, ReasonCode] = {}  # its answers to `subscribe`, by topic
        self._asked: dict[int | None, list[str]] = {}
        self.has_answered = False  # the last `probe`
        self.loss: str | None = None  # why the connection is over
        self.window_in = self.window_out = WINDOW if is_v5 else WINDOW_V3
        self._outbox, self._on_messages, self._on_refused = outbox, on_messages, on_refused
        self._unwritten: list[int] = []  # at QoS 0, where being written is all that confirms
        self._awaited_bytes = 0  # until the next packet can be whole
        version = {"protocol": mqtt.MQTTv5} if is_v5 else {"clean_session": not client_id}
        made = make_client(settings, client_id, WiredClient, reconnect_on_failure=False, **version)
        client = self._client = cast(WiredClient, made)
        if will_terms:
            client.will_set(STATUS, b"offline", will_terms.qos, bool(will_terms.retains))
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_subscribe, client.on_unsubscribe = self._subscribed, self._unsubscribed
        session: dict[str, Any] = {}
        if is_v5:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = settings.session_expiry_s
            properties.ReceiveMaximum = WINDOW
            session = {"clean_start": False, "properties": properties}
        client.connect(settings.host, settings.port, settings.keepalive_s, **session)
        self._wire = client.wire
        self.socket = client.wire.socket
        self.opened_s = time.monotonic()

    @property
    def wants_write(self) -> bool:
        return bool(self._wire.unsent)

    @property
    def has_buffered(self) -> bool:
        """TLS may hold bytes that the socket no longer shows."""
        return isinstance(self.socket, ssl.SSLSocket) and self.socket.pending() > 0

    @property
    def is_granted(self) -> bool:
        """Whether every `subscribe` has its answer."""
        return not self._asked

    def subscribe(self, topics: list[str], watched: list[str]) -> None:
        """What is only `watched` comes at QoS 0, so it is never queued and needs no window.

        Of the rest, our own retained messages are of no use, but a device's may complete a sum.
        Our own topics go first, since a hosted broker grants only so many.
        """
        usual: Any = SubscribeOptions(1) if self.is_v5 else 1
        fresh = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        own = fresh if self.is_v5 else usual
        wanted: list[Any] = [(t, SubscribeOptions(0) if self.is_v5 else 0) for t in watched]
        wanted += [(t, own) for t in topics if t.startswith("wattsplit/")]
        wanted += [(t, usual) for t in topics if not t.startswith("wattsplit/")]
        for request in in_requests(wanted):
            self._asked[self._client.subscribe(request)[1]] = [topic for topic, _ in request]

    def unsubscribe(self, topics: list[str]) -> None:
        for request in in_requests(topics):
            self._client.unsubscribe(request)
        self.grants = {topic: code for topic, code in self.grants.items() if topic not in topics}

    def probe(self) -> None:
        """Leaving a topic that we never joined is a round trip with no effect."""
        self.has_answered = False
        self._client.unsubscribe(["wattsplit/probe"])

    def tell(self, topic: str, payload: bytes, retain: bool) -> None:
        """At QoS 0, and ahead of the outbox."""
        self._wire.send(packets.pack(self._allowed((topic, payload, 0, retain)), 0, self.is_v5))

    def send(self, window: int) -> None:
        """Take from the outbox until this many are in flight."""
        outbox, terms, is_v5, unsent = self._outbox, self.terms, self.is_v5, self._wire.unsent
        if (count := min(len(outbox.waiting), window - len(outbox.flying))) <= 0:
            return
        mids = list(islice(self._client.mids, count))
        if not outbox.flying.keys().isdisjoint(mids):
            self.loss = self.loss or "the broker left a result unconfirmed"
            return
        publications = outbox.take_off(mids)
        if not (terms.qos and terms.retains):
            publications = [self._allowed(each) for each in publications]
        for mid, publication in zip(mids, publications, strict=True):
            packet = packets.pack(publication, mid, is_v5)
            if len(packet) > terms.packet_bytes:
                self._give_up(mid, f"it takes {terms.packet_bytes} bytes, not {len(packet)}")
                continue
            unsent += packet
            if not publication[2]:
                self._unwritten.append(mid)

    def ack(self, mids: Iterable[int]) -> None:
        self._wire.send(packets.pack_acks(mids))

    def read(self) -> bool:
        """Take the packets that are there, up to a limit. Says whether there were any."""
        count, wire = 0, self._wire
        while not self.loss and count < 2 * WINDOW and self._use_socket(wire.fill):
            if len(wire.unread) >= self._awaited_bytes:
                count += self._take_packets()
        if count and not self.loss:
            # paho does not see most packets, and the answer to its ping may be behind a backlog.
            self._hand_over(_PINGRESP)
        if _QUICKACK and not self.loss:
            # A broker that keeps Nagle's algorithm holds back its next packets until we do this.
            self.socket.setsockopt(socket.IPPROTO_TCP, _QUICKACK, True)
        return count > 0

    def write(self) -> None:
        if self._wire.unsent and not self.loss:
            self._use_socket(self._wire.drain)
        if self._unwritten and not self._wire.unsent:
            self._outbox.confirm(self._unwritten)
            self._unwritten = []

    def keep_alive(self) -> None:
        self._check(self._client.loop_misc())

    def close(self, *, send_will: bool = True) -> None:
        if not send_will and not self.loss:
            self._client.disconnect()
        self.socket.close()

    def _allowed(self, publication: Publication) -> Publication:
        topic, payload, qos, retain = publication
        return topic, payload, min(qos, self.terms.qos), retain and bool(self.terms.retains)

    def _use_socket(self, use: Callable[[], bool | None]) -> bool | None:
        try:
            return use()
        except OSError:
            self.loss = self.loss or _CLOSED
            return False

    def _take_packets(self) -> int:
        unread = self._wire.unread
        try:
            found = packets.unpack(bytes(unread), self.is_v5, time.time(), self.number)
            refused = [(m, ReasonCode(PacketTypes.PUBACK, identifier=r)) for m, r in found.refused]
        except (KeyError, ValueError) as error:
            self.loss = f"the broker does not keep to MQTT: {error}"
            return 0
        del unread[: found.size]
        self._awaited_bytes = found.next_size
        self._hand_over(*found.others)
        self._outbox.confirm(found.confirmed)
        for mid, reason in refused:
            if str(reason) in _NEVER_TAKEN:
                self._give_up(mid, f"{reason}: check its ACL")
            else:
                self.loss = self.loss or f"the broker refused a result: {reason}"
        self._on_messages(found.deliveries)
        return len(found.deliveries) + len(found.confirmed) + len(refused) + len(found.others)

    def _hand_over(self, *others: bytes) -> None:
        for packet in others:
            self._wire.for_paho += packet
            self._check(self._client.loop_read())

    def _give_up(self, mid: int, reason: str) -> None:
        """Waiting for it would stop every other meter."""
        if entry := self._outbox.flying.get(mid):
            self._outbox.confirm([mid])
            self._on_refused(entry[1][0], reason)

    def _check(self, code: mqtt.MQTTErrorCode) -> None:
        if code != mqtt.MQTT_ERR_SUCCESS:
            self.loss = self.loss or mqtt.error_string(code)

    def _connected(self, _c: Any, _u: Any, flags: Any, answer: ReasonCode, offer: Any) -> None:
        self.answer, self.has_session, self.terms = answer, flags.session_present, Terms.of(offer)
        self.window_out = min(self.window_out, self.terms.window)

    def _disconnected(self, _c: Any, _u: Any, flags: Any, reason: ReasonCode, _p: Any) -> None:
        is_told = flags.is_disconnect_packet_from_server or reason == "Keep alive timeout"
        self.loss = self.loss or (str(reason) if is_told else _CLOSED)

    def _subscribed(self, _c: Any, _u: Any, mid: int, grants: list[ReasonCode], _p: Any) -> None:
        self.grants = self.grants | dict(zip(self._asked.pop(mid, ()), grants, strict=False))

    def _unsubscribed(self, *_: Any) -> None:
        self.has_answered = True
