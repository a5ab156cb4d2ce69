"""Reads a stream in order. The position is ours, so the server keeps nothing that matters."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from nats import errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from wattsplit.cluster.session import REQUEST_S, Session

FETCH_BYTES = 4 << 20
PAGE = 2000
UNUSED_S = 30  # the server then forgets the consumer

_ENDS = ("404", "408")  # no more messages for now
_UNSENT = "Nats-Pending-Messages"  # how many of those asked for will not come


class Stored(NamedTuple):
    seq: int
    stored_s: float
    message: Msg


class StreamReader:
    """nats-py's own `fetch` holds messages back until its batch is full, and has no `max_bytes`."""

    def __init__(
        self, session: Session, stream: str, position: int, durable: str = "", **options: Any
    ) -> None:
        """A `durable` consumer is read from its first unacknowledged message."""
        self._durable = durable
        self.position = position  # the last message that was given
        self.pending = 0  # after that one
        self._session, self._stream, self._options = session, stream, options
        self._subscription: Subscription | None = None
        self._next = ""  # the subject on which the consumer takes requests
        self._delivered = 0
        self._taken: list[Stored] = []
        self._count = 0
        self._ended: asyncio.Future[bool] = asyncio.Future()  # whether all went well

    async def fetch(self, count: int, wait_s: float = 0) -> list[Stored]:
        """Up to `count` of those that are there, or else the next to come within `wait_s`."""
        taken: list[Stored] = []
        if self._taken or not wait_s:  # after an empty answer, one request will do
            taken = await self._session.patiently(self._pull, count, {"no_wait": True})
        if not taken and wait_s:
            taken = await self._session.patiently(self._pull, 1, {"expires": int(wait_s * 1e9)})
        return taken

    async def close(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription:
            with suppress(errors.Error):
                await subscription.unsubscribe()

    async def _open(self) -> Subscription:
        if name := self._durable:
            await self._session.ask(f"CONSUMER.INFO.{self._stream}.{name}")  # it may have gone
            await self._session.ask(f"CONSUMER.RESET.{self._stream}.{name}")
        else:
            name = await self._add_consumer()
        client = self._session.client
        self._next = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{name}"
        self._delivered = 0
        self._subscription = await client.subscribe(client.new_inbox(), cb=self._take)
        return self._subscription

    async def _add_consumer(self) -> str:
        config = ConsumerConfig(
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self.position + 1,
            ack_policy=AckPolicy.NONE,
            num_replicas=1,
            mem_storage=True,
            inactive_threshold=UNUSED_S,
            **self._options,
        )
        return (await self._session.js.add_consumer(self._stream, config)).name

    async def _pull(self, count: int, terms: dict[str, Any]) -> list[Stored]:
        inbox = (self._subscription or await self._open()).subject
        self._taken, self._count, self._ended = [], count, asyncio.Future()
        request = orjson.dumps({"batch": count, "max_bytes": FETCH_BYTES, **terms})
        await self._session.client.publish(self._next, request, inbox)
        await asyncio.wait([self._ended], timeout=terms.get("expires", 0) / 1e9 + REQUEST_S)
        if not (self._ended.done() and self._ended.result()):
            self._ended.cancel()
            await self.close()
            if not self._taken:
                raise ConnectionError(f"the reader of {self._stream} was interrupted")
        return self._taken

    async def _take(self, message: Msg) -> None:
        if self._ended.done():
            return
        if not message.reply:
            self._take_status(message.headers or {})
            return
        # $JS.ACK.<stream>.<consumer>.<tries>.<seq>.<delivery>.<nanoseconds>.<pending>; the long
        # form has two more levels at the front. `Msg.metadata` costs several times as much.
        levels = message.reply.split(".")
        seq, delivery, stored_ns, pending = map(
            int, levels[5:] if len(levels) == 9 else levels[7:11]
        )
        if delivery != self._delivered + 1:  # one was lost on the way
            self._ended.set_result(False)
            return
        self._delivered, self.pending = delivery, pending
        if seq > self.position:  # a replica that lags starts earlier than it was asked to
            self.position = seq
            self._taken.append(Stored(seq, stored_ns / 1e9, message))
        self._count_down(1)

    def _take_status(self, status: dict[str, str]) -> None:
        """It may overtake the messages, which a replicated consumer holds until it has a quorum."""
        if is_end := status.get("Status") in _ENDS:
            self.pending = 0
        if _UNSENT in status:
            self._count_down(int(status[_UNSENT]))
        else:
            self._ended.set_result(is_end)

    def _count_down(self, count: int) -> None:
        self._count -= count
        if self._count <= 0:
            self._ended.set_result(True)


async def read_all(
    session: Session, stream: str, subject: str = ">", *, headers_only: bool = False
) -> AsyncIterator[Stored]:
    """All that a stream holds on a subject, and perhaps some that come meanwhile."""

    async def last() -> int:
        """For `>` NATS looks at the last number alone, and finds nothing if that was deleted."""
        filters = ["*", "*.>"] if subject == ">" else [subject]
        found = [await session.last(stream, each) for each in filters]
        return max((each.seq or 0 for each in found if each), default=0)

    reader = StreamReader(session, stream, 0, filter_subject=subject, headers_only=headers_only)
    end = await last()
    try:
        # A replica may lag, and a key that is written meanwhile moves to the end.
        while reader.position < end or reader.pending:
            page = await reader.fetch(PAGE, wait_s=1)
            for stored in page:
                yield stored
            if not page:
                end = await last()
    finally:
        await reader.close()
