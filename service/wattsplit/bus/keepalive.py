"""Keeps Victron's GX devices publishing: they stop a minute after the last request."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from wattsplit.bus.client import make_client
from wattsplit.bus.repeating import repeating
from wattsplit.settings.broker import BrokerSettings

EVERY_S = 25
REPUBLISH_EVERY = 24  # requests. A value that does not change is sent only when all are asked for.
CHANGES_ONLY = b'{"keepalive-options": ["suppress-republish"]}'


def requests() -> Iterator[bytes]:
    return cycle([b"", *[CHANGES_ONLY] * (REPUBLISH_EVERY - 1)])


@contextmanager
def keeping_alive(settings: BrokerSettings, topics: list[str]) -> Iterator[None]:
    """On a connection of its own, so that no request is queued and sent late."""
    if not topics:
        yield
        return
    client, payloads = make_client(settings), requests()

    def ask(payload: bytes) -> None:
        for topic in topics:
            client.publish(topic, payload)

    def on_connect(*_: Any) -> None:
        ask(b"")

    def again() -> None:
        ask(next(payloads))

    client.on_connect = on_connect
    with repeating(client, settings, EVERY_S, again):
        yield
