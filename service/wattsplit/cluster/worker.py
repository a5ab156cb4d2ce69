"""A worker holds its share of the leases, and serves those partitions."""

import asyncio
import logging
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from nats import errors
from nats.aio.msg import Msg

from wattsplit.bus.topics import STATUS
from wattsplit.cluster.layout import LEASES, input_stream
from wattsplit.cluster.leases import Leases, fair_share
from wattsplit.cluster.partition import Partition, Shared
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.session import Outdated, explain
from wattsplit.settings.cluster import mqtt_listeners

ROUNDS_A_LEASE = 5
REOPEN_S = 1.0
LAG_EVERY_S = 3.0
HAND_OVER_S, FAREWELL_S = 6.0, 2.0  # Docker allows 10 in all

log = logging.getLogger("wattsplit")


@dataclass
class Holding:
    task: asyncio.Task[None] = field(init=False)
    partition: Partition | None = None
    is_leaving: bool = False
    opening_s: float = 0.0  # how long it took to be ready
    lag: int = 0  # messages in its input stream that are not in the journal
    progress_s: float = field(default_factory=time.monotonic)

    @property
    def serving(self) -> Partition | None:
        partition = self.partition
        return partition if partition and partition.is_open else None

    def note_progress(self) -> None:
        self.progress_s = time.monotonic()


class Worker:
    def __init__(self, shared: Shared, count: int) -> None:
        self.count = count  # of the cluster's partitions
        self.holdings: dict[int, Holding] = {}
        self.workers: list[str] = []
        self.heard_s = time.monotonic()  # when the leases were last renewed
        self.status = self._publisher(shared)
        self._shared = shared
        self._announced = 0  # the connection on which we last said `online`

    @property
    def is_connected(self) -> bool:
        client = self._shared.session.client
        return client.is_connected and self.status.is_connected and bool(self.workers)

    async def run(self, stop: threading.Event) -> None:
        session = self._shared.session
        bucket = await session.patiently(session.js.key_value, LEASES)
        lease_s = (await session.patiently(bucket.status)).ttl or 1
        leases = Leases(session, bucket, self._shared.worker)
        await session.client.subscribe(session.subjects.of_topic(STATUS), cb=self._on_status)
        async with asyncio.TaskGroup() as chores:
            tasks = [
                chores.create_task(self._keep_leases(leases, lease_s / ROUNDS_A_LEASE, stop)),
                chores.create_task(self._keep_status()),
                chores.create_task(self._measure_lag()),
            ]
            while not stop.is_set():
                await asyncio.sleep(0.2)
            for holding in self.holdings.values():
                holding.is_leaving = True
            if serving := [holding.task for holding in self.holdings.values()]:
                await asyncio.wait(serving, timeout=HAND_OVER_S)
            await _end(*tasks, *serving)
        leaving = asyncio.create_task(self._leave(leases))
        await asyncio.wait([leaving], timeout=FAREWELL_S)
        await _end(leaving)
        self.status.close()

    async def _keep_leases(self, leases: Leases, every_s: float, stop: threading.Event) -> None:
        """Without an answer we carry on serving: the journal, not the lease, keeps that safe."""
        while not self.status.is_connected:  # a worker that cannot publish must take no share
            await asyncio.sleep(0.05)
        while True:
            try:
                await self._renew(leases)
                await leases.attend()
                workers, held = await leases.survey()
                self.workers = sorted({self._shared.worker, *workers})
                if not stop.is_set():
                    await self._balance(leases, held)
                self.heard_s = time.monotonic()
            except (errors.Error, TimeoutError) as error:
                self._shared.session.warn(f"waiting for JetStream ({explain(error)})")
            await asyncio.sleep(every_s)

    async def _renew(self, leases: Leases) -> None:
        for number in [number for number, each in self.holdings.items() if each.task.done()]:
            del self.holdings[number]
            await leases.release(number)
        numbers = list(self.holdings)
        answers = await asyncio.gather(*map(leases.hold, numbers), return_exceptions=True)
        for number, answer in zip(numbers, answers, strict=True):
            if answer is False:
                log.warning("partition %d: another worker has its lease", number)
                await _end(self.holdings.pop(number).task)

    async def _balance(self, leases: Leases, held: set[int]) -> None:
        share = fair_share(self.count, self.workers, self._shared.worker)
        staying = [each for each in self.holdings.values() if not each.is_leaving]
        for holding in staying[share:]:
            holding.is_leaving = True
        free = list(set(range(self.count)) - held - set(self.holdings))
        random.shuffle(free)  # so that workers seldom reach for the same one
        for number in free[: max(share - len(staying), 0)]:
            if await leases.hold(number):
                holding = self.holdings[number] = Holding()
                holding.task = asyncio.create_task(self._serve(number, holding))

    async def _serve(self, number: int, holding: Holding) -> None:
        while not holding.is_leaving:
            start_s = time.monotonic()
            partition = Partition(number, self._shared, self._publisher(self._shared))
            holding.partition = partition
            try:
                await partition.open(holding.note_progress)
                holding.opening_s = time.monotonic() - start_s
                meters = len(partition.intake.models)
                log.info("partition %d: serving %d meters", number, meters)
                while not holding.is_leaving:
                    await partition.turn()
                    holding.note_progress()
                await partition.hand_over()
                log.info("partition %d: handed over", number)
                return
            except Outdated as error:
                log.warning("partition %d: %s", number, error)
            except Exception as error:
                log.debug("in a partition", exc_info=True)
                self._shared.metrics.error("storage", f"partition {number}: {explain(error)}")
            finally:
                await partition.close()
            await asyncio.sleep(REOPEN_S)

    async def _measure_lag(self) -> None:
        """Apart from the partitions' own work, so that a stuck one shows."""
        js = self._shared.session.js
        while True:
            for number, holding in list(self.holdings.items()):
                if partition := holding.serving:
                    position = partition.journal.position
                    with suppress(errors.Error, TimeoutError):
                        state = (await js.stream_info(input_stream(number))).state
                        holding.lag = state.last_seq - position
            await asyncio.sleep(LAG_EVERY_S)

    async def _keep_status(self) -> None:
        """Any worker's last will says `offline`. While others are left, they put that right."""
        while True:
            await self.status.send()
            if self._announced != self.status.connections:
                self._announced = self.status.connections
                await self.status.send([(STATUS, b"online", 1, True)])
            await asyncio.sleep(0.5)

    async def _on_status(self, message: Msg) -> None:
        if message.data == b"offline":
            self._announced = 0

    async def _leave(self, leases: Leases) -> None:
        with suppress(errors.Error, TimeoutError):  # the leases then expire
            await leases.leave()
            await asyncio.gather(*map(leases.release, self.holdings))
            others, _ = await leases.survey()
            if not others:
                await self.status.send([(STATUS, b"offline", 1, True)])

    @staticmethod
    def _publisher(shared: Shared) -> Publisher:
        listeners = mqtt_listeners(shared.config.broker, shared.config.cluster)
        return Publisher(listeners, partial(shared.metrics.warn, "mqtt"))


async def _end(*tasks: asyncio.Task[None]) -> None:
    """In Python 3.11, `wait_for` swallows a cancellation that arrives together with its answer."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.1)
