"""A partition's messages, from its input stream and its feed, in the order of their arrival."""

import asyncio
import time
from collections import deque

from wattsplit.cluster.feeds import KEPT_STREAM
from wattsplit.cluster.layout import input_stream
from wattsplit.cluster.reader import Stored, StreamReader
from wattsplit.cluster.session import Session

AHEAD_S = 0.2  # a direct copy goes first, though servers' clocks differ by this much
LINGER_S, POLL_S = 0.5, 0.05  # the feed's copy follows a direct one soon


class Incoming:
    def __init__(self, session: Session, partition: int) -> None:
        name = input_stream(partition)
        self._direct = StreamReader(session, name, 0)
        self._feed = StreamReader(session, KEPT_STREAM, 0, durable=name)
        self._waiting = {self._feed: deque[Stored](), self._direct: deque[Stored]()}
        self._session, self._heard_s = session, 0.0

    def __len__(self) -> int:
        return sum(len(waiting) + reader.pending for reader, waiting in self._waiting.items())

    def start_after(self, position: int, fed: int) -> None:
        self._direct.position, self._feed.position = position, fed

    async def fill(self, count: int, wait_s: float) -> None:
        """The feed first, so that the direct copies of its messages are here too."""
        fed, direct = self._waiting.values()
        if not fed:
            fed += await self._feed.fetch(count)
        if not direct:
            is_lingering = time.monotonic() - self._heard_s < LINGER_S
            direct += await self._direct.fetch(count, 0 if fed or is_lingering else wait_s)
            if direct:
                self._heard_s = time.monotonic()
            elif wait_s and is_lingering and not fed:
                await asyncio.sleep(POLL_S)

    def pop(self) -> Stored | None:
        """None if the next one has yet to be fetched."""
        if any(reader.pending and not waiting for reader, waiting in self._waiting.items()):
            return None
        fed, direct = self._waiting.values()
        if direct and not (fed and fed[0].stored_s + AHEAD_S < direct[0].stored_s):
            return direct.popleft()
        return fed.popleft() if fed else None

    async def release(self, last: Stored) -> None:
        """The feed's messages up to this one are in the journal."""
        await self._session.client.publish(last.message.reply)

    async def close(self) -> None:
        for reader in self._waiting:
            await reader.close()
