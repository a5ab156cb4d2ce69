"""Reads the stream of days into the store, and erases the meters that it marks as forgotten."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import orjson
from nats import errors
from nats.aio.msg import Msg

from wattsplit.cluster import days, news
from wattsplit.cluster.fleet.bookmark import Bookmark
from wattsplit.cluster.fleet.rolling import Rolling
from wattsplit.cluster.layout import DAYS
from wattsplit.cluster.leases import Leases
from wattsplit.cluster.reader import PAGE, Stored, StreamReader
from wattsplit.cluster.session import Session, end
from wattsplit.outputs.metrics import Metrics
from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.config import Config

LOOK_EVERY_S = 1.0
CALL_EVERY_S = 3600
RETRY_S = 2


class Follower:
    """Other threads may ask what is wrong with it."""

    def __init__(self, config: Config, roll: Roll, metrics: Metrics) -> None:
        self.rolling = Rolling(config, roll)
        self.behind = 0  # messages of the stream
        self._roll, self._metrics, self._stall_s = roll, metrics, config.limits.stall_s
        self._folder = roll.days.folder.path
        self._bookmark = Bookmark.read(self._folder)
        self._session: Session | None = None
        self._is_whole = False
        self._unserved = 0  # partitions
        self._heard_s = time.monotonic()
        self._storage_problem: str | None = None

    @property
    def is_connected(self) -> bool:
        return self._session is not None and self._session.client.is_connected

    def incomplete(self) -> str | None:
        """Why its answers would lack what NATS had when it started."""
        if self._is_whole:
            return None
        if not self.is_connected:
            return "not connected to NATS"
        return f"reading the fleet from NATS, with {self.behind:,} days to go: ask again shortly"

    def unhealthy(self) -> str | None:
        if time.monotonic() - self._heard_s > self._stall_s:
            return "nothing is heard from JetStream"
        return self._storage_problem or self._roll.days.problem

    def unready(self) -> str | None:
        if not self.is_connected:
            return "not connected to NATS"
        unserved = f"no worker serves {self._unserved} of the partitions, so their readings wait"
        return self.unhealthy() or self.incomplete() or (unserved if self._unserved else None)

    async def run(self, session: Session, count: int, stop: threading.Event) -> None:
        self._session = session
        await session.client.subscribe(f"{news.NEWS}.*", cb=self.rolling.take)
        await session.client.subscribe(days.POSITION, cb=self._tell_position)
        async with asyncio.TaskGroup() as chores:
            tasks = [
                chores.create_task(self._watch_leases(session, count)),
                chores.create_task(self._keep_days(session, count)),
            ]
            while not stop.is_set():
                await asyncio.sleep(0.1)
            await end(*tasks)

    async def _keep_days(self, session: Session, count: int) -> None:
        await self._erase(self._bookmark.erasing)
        while True:
            await self._follow(session, count)

    async def _follow(self, session: Session, count: int) -> None:
        """Returns if the stream has been made anew."""
        reader, call_at_s = StreamReader(session, DAYS, self._bookmark.position), 0.0
        while (await session.stream(DAYS))["state"]["last_seq"] >= reader.position:
            if page := await reader.fetch(PAGE, LOOK_EVERY_S if self._is_whole else 0):
                for stored in page:
                    await self._take(stored)
                await self._write(self._roll.days.flush)
                await self._mark(Bookmark(reader.position))
            self.behind = reader.pending
            if not self.behind and time.monotonic() >= call_at_s:
                await self.rolling.call(session, count)
                self._is_whole, call_at_s = True, time.monotonic() + CALL_EVERY_S
        await reader.close()
        await self._mark(Bookmark())

    async def _take(self, stored: Stored) -> None:
        roll, message = self._roll, stored.message
        if message.subject == days.FORGOTTEN:
            marked = (meter for meter in roll.table.rows if days.digest(meter) == message.data)
            await self._erase(next(marked, ""))
            return
        meter = days.meter_of(message.subject)
        try:
            roll.take_day(meter, day := orjson.loads(message.data))
        except Exception as error:
            self._metrics.error("observer", f"skipped message {stored.seq} of {DAYS}: {error!r}")
            return
        if roll.heard_s(meter) is None:  # until its bucket or a reading says more
            roll.on_heard([(meter, min(day["stop_ts"], stored.stored_s), 0)])

    async def _erase(self, meter: str) -> None:
        if meter:
            await self._mark(self._bookmark._replace(erasing=meter))
            async with self.rolling.turn:
                await self._write(partial(self._roll.on_forget, meter))
            await self._write(partial(self._roll.days.erase, meter))
            await self._mark(self._bookmark._replace(erasing=""))

    async def _mark(self, bookmark: Bookmark) -> None:
        await self._write(partial(bookmark.write, self._folder))
        self._bookmark = bookmark

    async def _write(self, work: Callable[[], None]) -> None:
        """Until the disk lets it. The days wait in the stream meanwhile."""
        while True:
            try:
                await asyncio.to_thread(work)
            except OSError as error:
                self._storage_problem = str(error)
                self._metrics.error("storage", str(error))
                await asyncio.sleep(RETRY_S)
            else:
                self._storage_problem = None
                return

    async def _tell_position(self, request: Msg) -> None:
        await request.respond(str(self._bookmark.position).encode())

    async def _watch_leases(self, session: Session, count: int) -> None:
        leases = await Leases.open(session)
        while True:
            with suppress(errors.Error, TimeoutError):
                self._unserved = count - len((await leases.survey())[1])
                self._heard_s = time.monotonic()
            await asyncio.sleep(LOOK_EVERY_S)
