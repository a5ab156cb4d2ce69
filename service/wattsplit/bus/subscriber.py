"""A connection with no session, whose subscriptions may change. It connects once it has some."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

import paho.mqtt.client as mqtt

from wattsplit.bus.client import make_client
from wattsplit.bus.topics import covers, without_overlaps
from wattsplit.settings.broker import BrokerSettings

KEPT_BYTES = 1 << 17  # of one payload: too many for a parser, by default


class Subscriber:
    def __init__(self, settings: BrokerSettings, most_waiting: int) -> None:
        self._settings, self._client = settings, make_client(settings)
        self._waiting: deque[tuple[str, bytes, float]] = deque(maxlen=most_waiting)
        self._topics: list[str] = []
        self._trouble = "connecting"
        self._grants: dict[str, Any] = {}  # the broker's answer for each topic
        self._asked: dict[int | None, list[str]] = {}
        self._lock = threading.Lock()  # an answer may come before its request is noted
        client = self._client
        client.reconnect_delay_set(1, 5)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        client.on_connect_fail = client.on_disconnect = self._on_loss

    def listen(self, topics: Iterable[str]) -> None:
        former, self._topics = self._topics, without_overlaps(topics)
        if self._topics and not self._client.host:
            self._client.connect_async(self._settings.host, self._settings.port)
            self._client.loop_start()
        self._subscribe([topic for topic in self._topics if topic not in former])
        for topic in set(former) - set(self._topics):
            self._client.unsubscribe(topic)

    def take(self) -> list[tuple[str, bytes, float]]:
        """Each message's topic, payload and time of arrival."""
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def problem(self, topics: list[str]) -> str | None:
        """What keeps these topics from being heard."""
        for ours in self._topics:
            if any(covers(ours, topic) for topic in topics):
                if (grant := self._grants.get(ours)) is None:
                    return self._trouble
                if grant.is_failure:
                    return f"{self._settings.url} said {str(grant)!r}"
        return None

    def close(self) -> None:
        self._client.disconnect()

    def _subscribe(self, topics: list[str]) -> None:
        if topics:
            with self._lock:
                self._asked[self._client.subscribe([(topic, 1) for topic in topics])[1]] = topics

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, code: Any, _more: Any) -> None:
        if code.is_failure:
            self._trouble = f"{self._settings.url} said {str(code)!r}"
        else:
            self._trouble = "connecting"
            self._subscribe(self._topics)

    def _on_subscribe(self, _client: Any, _data: Any, mid: int, codes: Any, _more: Any) -> None:
        with self._lock:
            self._grants |= zip(self._asked.pop(mid, []), codes, strict=False)

    def _on_loss(self, *_: Any) -> None:
        self._grants = {}
        if self._trouble == "connecting":
            self._trouble = f"cannot reach {self._settings.url}"

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        if not message.retain:  # its age is unknown
            self._waiting.append((message.topic, bytes(message.payload[:KEPT_BYTES]), time.time()))
