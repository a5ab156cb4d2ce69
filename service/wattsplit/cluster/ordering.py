"""Orders a meter's partition to forget it, and waits for whichever worker has that."""

import asyncio
import math
from collections.abc import Callable

from nats.errors import NoRespondersError

from wattsplit.cluster import days, erasure, layout
from wattsplit.cluster.session import REQUEST_S, Session, connected
from wattsplit.cluster.states import key_subject
from wattsplit.settings.config import Config
from wattsplit.web.backend import UnknownMeter

PATIENCE_S = 45  # before whoever asked is told how far it has got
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
                f"the order is stored, and partition {partition} has yet to finish it. It will "
                "once a worker has read its backlog: ask again to see"
            )
            while await session.last(bucket, order):
                await asyncio.sleep(POLL_S)
            delay = "it has left NATS, and will leave the fleet process once that has caught up"
            mark = await session.last(layout.DAYS, days.FORGOTTEN)
            while mark and await _read_by_fleet(session) < (mark.seq or 0):
                await asyncio.sleep(POLL_S)
    except TimeoutError:
        raise OSError(delay) from None


async def _read_by_fleet(session: Session) -> float:
    """A fleet process that is not running meets the mark at its start, before it answers anyone."""
    try:
        return int((await session.client.request(days.POSITION, b"", REQUEST_S)).data)
    except NoRespondersError:
        return math.inf
    except TimeoutError:
        return 0
