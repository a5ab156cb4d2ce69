"""Orders a meter's partition to forget it, and waits for whichever worker has that."""

import asyncio
from collections.abc import Callable

from wattsplit.cluster import erasure, layout
from wattsplit.cluster.session import connected
from wattsplit.cluster.states import key_subject
from wattsplit.settings.config import Config
from wattsplit.web.backend import UnknownMeter

PATIENCE_S = 45  # the command waits for 60
POLL_S = 0.1


def forget(config: Config, warn: Callable[[str], None], meter: str) -> None:
    """Raises UnknownMeter, or an OSError that says how far it got."""
    asyncio.run(_forget(config, warn, meter))


async def _forget(config: Config, warn: Callable[[str], None], meter: str) -> None:
    delay = "JetStream does not answer: ask again"
    try:
        async with asyncio.timeout(PATIENCE_S), connected(config, warn) as session:
            (partition,) = await session.patiently(layout.locate, session, [meter])
            bucket = f"KV_{layout.state_bucket(partition)}"
            order = key_subject(partition, "forget", meter)
            if not await session.last(bucket, order):
                if not await erasure.traces(session, config, partition, meter):
                    raise UnknownMeter
                await session.patiently(session.js.publish, order, b"")
            delay = (
                f"the order is stored, and partition {partition} has yet to finish it: it will, "
                "once a worker has worked off its backlog. Ask again to see"
            )
            while await session.last(bucket, order):
                await asyncio.sleep(POLL_S)
    except TimeoutError:
        raise OSError(delay) from None
