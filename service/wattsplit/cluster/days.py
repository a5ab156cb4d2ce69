"""The stream of every meter's `day`.

Among them are marks that tell whoever keeps a copy to erase a meter. A mark holds a digest of the
id, so that the stream keeps no id that was forgotten.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from nats.js.errors import APIError

from wattsplit.cluster.layout import DAYS
from wattsplit.cluster.reader import read_all
from wattsplit.cluster.session import Session
from wattsplit.cluster.subjects import subject_of, topic_of
from wattsplit.core.jobs import Message

FORGOTTEN = f"{DAYS}.forgotten"
POSITION = "wattsplit-fleet.position"  # the fleet process answers how far it has read


def day_subject(meter: str) -> str:
    return f"{DAYS}.{subject_of(meter)}.day"


def meter_of(subject: str) -> str:
    return topic_of(subject).split("/")[1]


def digest(meter: str) -> bytes:
    return hashlib.sha256(meter.encode()).hexdigest().encode()


async def add(session: Session, messages: Iterable[Message]) -> None:
    for meter, kind, payload in messages:
        if kind == "day":
            await session.patiently(session.js.publish, day_subject(meter), payload)


async def erase(session: Session, meter: str, last: int) -> None:
    """Its days up to this message. Deleting overwrites one on the disk, and purging would not."""
    async for seq, *_ in read_all(session, DAYS, day_subject(meter), headers_only=True):
        if seq <= last:
            with suppress(APIError):  # an earlier try may have got through
                await session.ask(f"STREAM.MSG.DELETE.{DAYS}", {"seq": seq})
