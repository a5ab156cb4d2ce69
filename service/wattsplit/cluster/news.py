"""What partitions tell the fleet process as it happens. It is not stored.

Whoever misses some has the rest from the buckets' headers, and from each meter's next reading.
"""

import zlib
from contextlib import suppress
from typing import Any

import orjson
from nats import errors

from wattsplit.cluster.session import Session
from wattsplit.core.jobs import JobOutput

NEWS = "wattsplit-news"
HEARD, LIVE, EXPIRED, FAULTS = (f"{NEWS}.{kind}" for kind in ("heard", "live", "expired", "faults"))
AT_ONCE = 100  # a message must stay under 1 MB

Faults = dict[str, list[dict[str, Any]]]  # of sources, by meter


async def tell(session: Session, subject: str, items: list[Any]) -> None:
    for first in range(0, len(items), AT_ONCE):
        await _send(session, subject, orjson.dumps(items[first : first + AT_ONCE]))


async def tell_results(session: Session, output: JobOutput) -> None:
    latest = {meter: data for meter, kind, data in output.messages if kind == "live"}
    await tell(session, HEARD, output.heard)
    await tell(session, LIVE, [(meter, data.decode()) for meter, data in latest.items()])


async def tell_faults(session: Session, partition: int, faults: Faults) -> None:
    """All that the partition has."""
    await _send(session, FAULTS, zlib.compress(orjson.dumps([partition, faults]), 1))


def read(subject: str, data: bytes) -> Any:
    return orjson.loads(zlib.decompress(data) if subject == FAULTS else data)


async def _send(session: Session, subject: str, data: bytes) -> None:
    if session.client.is_connected:  # or it would wait, and arrive stale
        with suppress(errors.Error):
            await session.client.publish(subject, data)
