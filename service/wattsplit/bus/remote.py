"""A client of a running service: readings and commands out, replies in."""

import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

import orjson
import paho.mqtt.client as mqtt

from wattsplit.bus.subscription import subscribed
from wattsplit.bus.topics import STATUS
from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError

PATIENCE_S = 180  # a broker may be restarting, or a service compiling its kernels
ASK_AGAIN_S = 3  # a service that had no session yet never saw the command
MAX_UNCONFIRMED = 200

Reply = dict[str, Any]


class Remote:
    """Connected within a `with` block."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.settings = settings
        self.status: bytes | None = None  # what a service last said of itself, if any has
        self._changed = threading.Condition()
        self._published = self._confirmed = 0
        self._prefix, self._asked = secrets.token_hex(4), 0
        self._replies: dict[str, Reply | None] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        topics = [STATUS, "wattsplit/+/reply"]
        client = subscribed(self.settings, topics, self._on_message, self._on_confirm)
        self._client = self._stack.enter_context(client)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        with self._stack:
            if error_type is None:
                self._await_broker(0)

    def publish(self, topic: str, payload: bytes) -> None:
        if self._published - self._confirmed >= MAX_UNCONFIRMED:
            self._await_broker(MAX_UNCONFIRMED // 2)
        self._published += 1
        code = self._client.publish(topic, payload, qos=1).rc
        if code not in (mqtt.MQTT_ERR_SUCCESS, mqtt.MQTT_ERR_NO_CONN):  # the latter is sent later
            raise InputError(f"cannot publish to {self.settings.url}: {mqtt.error_string(code)}")

    def send(self, meter: str, command: str) -> str:
        """Returns the id to give to `reply`."""
        self._asked += 1
        request_id = f"{self._prefix}-{self._asked}"
        self._replies[request_id] = None
        request = orjson.dumps({"command": command, "id": request_id})
        self.publish(f"wattsplit/{meter}/command", request)
        return request_id

    def reply(self, request_id: str, timeout_s: float) -> Reply | None:
        self._wait(lambda: self._replies[request_id], timeout_s)
        return self._replies.pop(request_id)

    def status_of(self, meter: str, timeout_s: float) -> Reply | None:
        """Asks again and again. A reply shows that the service took all that was sent before."""
        requests: list[str] = []
        while len(requests) * ASK_AGAIN_S < timeout_s:
            requests.append(self.send(meter, "status"))
            if self._wait(lambda: any(map(self._replies.get, requests)), ASK_AGAIN_S):
                break
        return next(filter(None, [self._replies.pop(request) for request in requests]), None)

    def order(self, meters: list[str], command: str) -> list[Reply]:
        """Have a running service carry out a command for each meter."""
        replies = []
        for first in range(0, len(meters), MAX_UNCONFIRMED):
            group = meters[first : first + MAX_UNCONFIRMED]
            for meter, request in [(meter, self.send(meter, command)) for meter in group]:
                if (reply := self.reply(request, PATIENCE_S)) is None:
                    raise self.silent()
                if "error" in reply:
                    raise InputError(f"meter {meter}: {reply['error']}")
                replies.append(reply)
        return replies

    def silent(self) -> InputError:
        return InputError(
            f"no wattsplit service answers at {self.settings.url}: check that it runs, "
            "and that this user may publish to wattsplit/<meter>/command"
        )

    def _await_broker(self, most_unconfirmed: int) -> None:
        if not self._wait(
            lambda: self._published - self._confirmed <= most_unconfirmed, PATIENCE_S
        ):
            raise InputError(f"the broker at {self.settings.url} has stopped answering")

    def _wait(self, is_done: Callable[[], Any], timeout_s: float) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(is_done, timeout_s))

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _on_confirm(self) -> None:
        self._confirmed += 1
        if self._published - self._confirmed in (0, MAX_UNCONFIRMED // 2):
            self._notify()

    def _on_message(self, topic: str, payload: bytes, _is_retained: bool) -> None:
        if topic == STATUS:
            self.status = payload
            return
        try:
            reply = orjson.loads(payload)
            if reply["id"] in self._replies:
                self._replies[reply["id"]] = reply
        except (KeyError, TypeError, ValueError):
            return  # someone else's
        self._notify()
