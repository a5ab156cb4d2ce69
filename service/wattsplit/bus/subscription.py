"""A client for commands that listen for a while: it connects, subscribes, or says why not."""

import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import paho.mqtt.client as mqtt

from wattsplit.bus.client import hang_up, make_client
from wattsplit.bus.terms import in_requests
from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError

CONNECT_S = 10


class Denied(InputError):
    """The login is good, but may not read a topic."""


@contextmanager
def subscribed(
    settings: BrokerSettings,
    topics: list[str],
    on_message: Callable[[str, bytes, bool], None],
    on_confirm: Callable[[], None] = lambda: None,
) -> Iterator[mqtt.Client]:
    """The callbacks run on the client's own thread. `on_message` gets topic, payload, retained."""
    answers: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
    requests = in_requests(topics)

    def on_connect(_client: Any, _data: Any, _flags: Any, code: Any, _more: Any) -> None:
        if code.is_failure:
            for _ in requests:
                answers.put([code])
        else:
            for request in requests:
                client.subscribe([(topic, 1) for topic in request])

    client = make_client(settings)
    client.reconnect_delay_set(1, 5)
    client.on_connect = on_connect
    client.on_subscribe = lambda _client, _data, _id, codes, _more: answers.put(codes)
    client.on_message = lambda _client, _data, m: on_message(m.topic, bytes(m.payload), m.retain)
    client.on_publish = lambda *_: on_confirm()
    try:
        client.connect(settings.host, settings.port)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot reach {settings.url} ({cause}): name it with --broker") from None
    client.loop_start()
    try:
        try:
            codes = [code for _ in requests for code in answers.get(timeout=CONNECT_S)]
        except queue.Empty:
            raise InputError(
                f"{settings.url} did not answer as an MQTT broker: check port and scheme"
            ) from None
        if refusals := [str(code) for code in codes if code.is_failure]:
            raise (Denied if client.is_connected() else InputError)(
                f"{settings.url} said {refusals[0]!r}: "
                f"give the username and password of a login that may read {topics[-1]}"
            )
        yield client
    finally:
        hang_up(client)
