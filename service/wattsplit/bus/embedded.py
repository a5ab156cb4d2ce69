"""An MQTT 3.1.1 broker in a thread, for the demo. It has no passwords, so it is loopback only."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from amqtt.broker import Broker

HOST = "127.0.0.1"


def free_port() -> int:
    """A connection is left in TIME_WAIT on it, so for a minute the system offers it to nobody."""
    with socket.create_server((HOST, 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker(port: int) -> Iterator[str]:
    """Serve until the block ends. Gives the broker's URL."""
    for name in ("amqtt", "transitions"):  # they warn of every client that leaves
        logging.getLogger(name).setLevel(logging.CRITICAL)
    socket.create_server((HOST, port)).close()  # a taken port gets a plainer error from this
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()

    def call(coroutine: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    broker = call(_start(port))
    try:
        yield f"mqtt://{HOST}:{port}"
    finally:
        call(_stop(broker))
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(port: int) -> Broker:
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {}},
        }
    )
    await broker.start()
    return broker


async def _stop(broker: Broker) -> None:
    # amqtt's shutdown can wait for ever on a client that has gone.
    await asyncio.wait([asyncio.create_task(broker.shutdown())], timeout=1)
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=1)
