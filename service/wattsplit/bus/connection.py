"""One connection to the broker. It has no thread: its owner calls `read` and `write`.

Each connection has a paho client of its own, so no acknowledgement or queued packet of one can
leak into the next.
"""

import socket
import ssl
import time
from collections.abc import Callable
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from wattsplit.bus.client import make_client
from wattsplit.bus.queues import Publication
from wattsplit.bus.topics import STATUS
from wattsplit.settings.broker import BrokerSettings

WINDOW = 1000  # messages in flight each way, at most
WINDOW_V3 = 20  # MQTT 3.1.1 cannot agree on one; this is Mosquitto's
_CORK, _QUICKACK = (getattr(socket, name, None) for name in ("TCP_CORK", "TCP_QUICKACK"))  # Linux


class Connection:
    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        is_v5: bool,
        on_message: Callable[[mqtt.MQTTMessage], None],
        on_confirm: Callable[[int, ReasonCode], None],
        *,
        has_will: bool = True,
    ) -> None:
        """Open the socket and ask for the session. Raises OSError."""
        self.is_v5 = is_v5
        self.answer: ReasonCode | None = None  # the broker's, to the request to connect
        self.has_session = False
        self.grants: dict[str, ReasonCode] = {}  # its answers to `subscribe`, by topic
        self._asked: dict[int | None, list[str]] = {}
        self.has_answered = False  # the last `probe`
        self.loss: str | None = None  # why the connection is over
        self.window_in = self.window_out = WINDOW if is_v5 else WINDOW_V3
        self._on_message, self._on_confirm = on_message, on_confirm
        self._packets = 0
        version = {"protocol": mqtt.MQTTv5} if is_v5 else {"clean_session": not client_id}
        client = self._client = make_client(
            settings, client_id, manual_ack=True, reconnect_on_failure=False, **version
        )
        client.max_inflight_messages = 0  # the outbox keeps to the window
        if has_will:
            client.will_set(STATUS, b"offline", qos=1, retain=True)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_subscribe, client.on_unsubscribe = self._subscribed, self._unsubscribed
        client.on_message, client.on_publish = self._received, self._confirmed
        client.on_socket_register_write = lambda *_: None  # with this set, paho waits for `write`
        session: dict[str, Any] = {}
        if is_v5:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = settings.session_expiry_s
            properties.ReceiveMaximum = WINDOW
            session = {"clean_start": False, "properties": properties}
        client.connect(settings.host, settings.port, settings.keepalive_s, **session)
        self.socket: Any = client.socket()
        self.opened_s = time.monotonic()

    @property
    def wants_write(self) -> bool:
        return self._client.want_write()

    @property
    def has_buffered(self) -> bool:
        """TLS may hold bytes that the socket no longer shows."""
        return isinstance(self.socket, ssl.SSLSocket) and self.socket.pending() > 0

    def subscribe(self, topics: list[str], watched: list[str]) -> None:
        """What is only `watched` comes at QoS 0, so it is never queued and needs no window.

        Of the rest, our own retained messages are of no use, but a device's may complete a sum.
        """
        usual: Any = SubscribeOptions(1) if self.is_v5 else 1
        fresh = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        own = fresh if self.is_v5 else usual
        wanted = [(t, own if t.startswith("wattsplit/") else usual) for t in topics]
        wanted += [(t, SubscribeOptions(0) if self.is_v5 else 0) for t in watched]
        self._asked[self._client.subscribe(wanted)[1]] = [*topics, *watched]

    def unsubscribe(self, topics: list[str]) -> None:
        self._client.unsubscribe(topics)
        self.grants = {topic: code for topic, code in self.grants.items() if topic not in topics}

    def probe(self) -> None:
        """Leaving a topic that we never joined is a round trip with no effect."""
        self.has_answered = False
        self._client.unsubscribe(["wattsplit/probe"])

    def publish(self, publication: Publication) -> int | None:
        info = self._client.publish(*publication)
        if info.rc != mqtt.MQTT_ERR_SUCCESS:
            self.loss = self.loss or f"publishing failed: {mqtt.error_string(info.rc)}"
            return None
        return info.mid

    def ack(self, mid: int) -> None:
        self._client.ack(mid, 1)

    def read(self) -> bool:
        """Take the packets that are there, up to a limit. Says whether there were any."""
        first = self._packets
        while not self.loss and self._packets - first < 2 * WINDOW:
            before = self._packets
            self._check(self._client.loop_read())
            if self._packets == before:
                break
        # A broker that keeps Nagle's algorithm holds back its next packets until we do this.
        self._set_option(_QUICKACK, True)
        return self._packets > first

    def write(self) -> None:
        if self.loss or not self._client.want_write():
            return
        # paho sends each packet by itself. Corked, the kernel makes few segments of them.
        self._set_option(_CORK, True)
        self._check(self._client.loop_write())
        self._set_option(_CORK, False)

    def keep_alive(self) -> None:
        self._check(self._client.loop_misc())

    def close(self, *, send_will: bool = True) -> None:
        if not send_will and not self.loss:
            self._client.disconnect()
            self.write()
        self.socket.close()

    def _set_option(self, option: int | None, is_on: bool) -> None:
        if option and self._client.socket():
            self.socket.setsockopt(socket.IPPROTO_TCP, option, is_on)

    def _check(self, code: mqtt.MQTTErrorCode) -> None:
        if code != mqtt.MQTT_ERR_SUCCESS:
            self.loss = self.loss or mqtt.error_string(code)

    def _connected(self, _c: Any, _u: Any, flags: Any, answer: ReasonCode, offer: Any) -> None:
        self._packets += 1
        self.answer, self.has_session = answer, flags.session_present
        self.window_out = min(self.window_out, getattr(offer, "ReceiveMaximum", WINDOW))

    def _disconnected(self, _c: Any, _u: Any, flags: Any, reason: ReasonCode, _p: Any) -> None:
        is_told = flags.is_disconnect_packet_from_server or reason == "Keep alive timeout"
        self.loss = self.loss or (str(reason) if is_told else "the connection was closed")

    def _subscribed(self, _c: Any, _u: Any, mid: int, grants: list[ReasonCode], _p: Any) -> None:
        self._packets += 1
        self.grants = self.grants | dict(zip(self._asked.pop(mid, ()), grants, strict=False))

    def _unsubscribed(self, *_: Any) -> None:
        self._packets += 1
        self.has_answered = True

    def _received(self, _c: Any, _u: Any, message: mqtt.MQTTMessage) -> None:
        self._packets += 1
        self._on_message(message)

    def _confirmed(self, _c: Any, _u: Any, mid: int, reason: ReasonCode, _p: Any) -> None:
        self._packets += 1
        self._on_confirm(mid, reason)
