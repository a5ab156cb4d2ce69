"""A connection of its own for messages that are sent every so often, and never late."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import paho.mqtt.client as mqtt

from wattsplit.settings.broker import BrokerSettings


@contextmanager
def repeating(
    client: mqtt.Client, settings: BrokerSettings, every_s: float, send: Callable[[], None]
) -> Iterator[None]:
    """Keeps the client connected, and calls `send` on a thread of its own."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(every_s):
            send()

    client.reconnect_delay_set(1, 5)
    client.connect_async(settings.host, settings.port)
    client.loop_start()
    threading.Thread(target=repeat, name="repeating", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        client.disconnect()
