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
from nats.js.errors import NotFoundError

from wattsplit.bus.topics import STATUS
from wattsplit.cluster.feeds import KEPT_STREAM, keep_apart
from wattsplit.cluster.layout import MODELS, input_stream
from wattsplit.cluster.leases import Leases, fair_share
from wattsplit.cluster.partition import Partition
from wattsplit.cluster.pruning import PRUNE_EVERY_S, Pruner, stored_models
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.session import Outdated, end, explain
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.subjects import RETAINED, RETAINED_STREAM, subject_of

ROUNDS_A_LEASE = 5
REOPEN_S = 1.0
WATCH_EVERY_S = STATUS_EVERY_S = 1.0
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
    fed_lag: int = 0  # and those in its feed
    failures: int = 0  # since it last served
    trouble: str = ""  # the last of them

    @property
    def serving(self) -> Partition | None:
        partition = self.partition
        return partition if partition and partition.is_open else None

    def note_progress(self) -> None:
        self.progress_s = time.monotonic()

    def note_failure(self, error: Exception) -> None:
        self.failures, self.trouble = self.failures + 1, explain(error)


class Worker:
    def __init__(self, shared: Shared) -> None:
        self.count = shared.count
        self.holdings: dict[int, Holding] = {}
        self.workers: list[str] = []
        self.heard_s = time.monotonic()  # when the leases were last renewed
        self.status = Publisher(shared.config, partial(shared.metrics.warn, "mqtt"), has_will=True)
        self._shared = shared

    @property
    def is_connected(self) -> bool:
        client = self._shared.session.client
        return client.is_connected and self.status.is_connected and bool(self.workers)

    async def run(self, leases: Leases, stop: threading.Event) -> None:
        async with asyncio.TaskGroup() as chores:
            tasks = [
                chores.create_task(self._keep_leases(leases, stop)),
                chores.create_task(self._keep_status()),
                chores.create_task(self._watch_streams()),
                chores.create_task(self._keep_models()),
                chores.create_task(self._follow_deletions()),
            ]
            while not stop.is_set():
                await asyncio.sleep(0.2)
            for holding in self.holdings.values():
                holding.is_leaving = True
            if serving := [holding.task for holding in self.holdings.values()]:
                await asyncio.wait(serving, timeout=HAND_OVER_S)
            await end(*tasks, *serving)
        leaving = asyncio.create_task(self._leave(leases))
        await asyncio.wait([leaving], timeout=FAREWELL_S)
        await end(leaving)
        self.status.close()

    async def _keep_leases(self, leases: Leases, stop: threading.Event) -> None:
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
            await asyncio.sleep(leases.lease_s / ROUNDS_A_LEASE)

    async def _renew(self, leases: Leases) -> None:
        for number in [number for number, each in self.holdings.items() if each.task.done()]:
            del self.holdings[number]
            await leases.release(number)
        numbers = list(self.holdings)
        answers = await asyncio.gather(*map(leases.hold, numbers), return_exceptions=True)
        for number, answer in zip(numbers, answers, strict=True):
            if answer is False:
                log.warning("partition %d: another worker has its lease", number)
                await end(self.holdings.pop(number).task)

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
            partition = holding.partition = Partition(number, self._shared)
            try:
                await partition.open(holding.note_progress)
                holding.opening_s = time.monotonic() - start_s
                meters = len(partition.intake.models)
                log.info("partition %d: serving %d meters", number, meters)
                while not holding.is_leaving:
                    await partition.turn()
                    holding.note_progress()
                    holding.failures = 0
                await partition.hand_over()
                log.info("partition %d: handed over", number)
                return
            except Outdated as error:
                log.warning("partition %d: %s", number, error)
                holding.note_failure(error)
            except Exception as error:
                log.debug("in a partition", exc_info=True)
                self._shared.metrics.error("storage", f"partition {number}: {explain(error)}")
                holding.note_failure(error)
            finally:
                await partition.close()
            await asyncio.sleep(REOPEN_S)

    async def _watch_streams(self) -> None:
        """Apart from the partitions' own work, so that a stuck one shows."""
        while True:
            watches = [self._watch(input_stream(n), each) for n, each in self.holdings.items()]
            await asyncio.gather(*watches)
            await asyncio.sleep(WATCH_EVERY_S)

    async def _watch(self, stream: str, holding: Holding) -> None:
        session, serving = self._shared.session, holding.serving
        position = serving.journal.position if serving else 0
        with suppress(errors.Error):
            info = await session.stream(stream)
            holding.lag = info["state"]["last_seq"] - position
            await keep_apart(session, info)
            feed = await session.ask(f"CONSUMER.INFO.{KEPT_STREAM}.{stream}")
            holding.fed_lag = feed["num_pending"]

    async def _keep_status(self) -> None:
        """Any worker's last will says `offline`. While others are left, they put that right.

        They go by what is retained: an answer to the will itself could be stored before it.
        """
        js, subject = self._shared.session.js, RETAINED + subject_of(STATUS)
        while True:
            await self.status.send()
            with suppress(errors.Error, TimeoutError):
                retained = None
                with suppress(NotFoundError):
                    retained = (await js.get_last_msg(RETAINED_STREAM, subject)).data
                if retained != b"online":
                    await self.status.send([(STATUS, b"online", 1, True)])
            await asyncio.sleep(STATUS_EVERY_S)

    async def _keep_models(self) -> None:
        """Each worker renews its own. One prunes the store."""
        session, models = self._shared.session, self._shared.models
        pruner = Pruner(session, range(self.count))
        while True:
            await asyncio.sleep(PRUNE_EVERY_S)
            try:
                await models.upload_named(session)
                await pruner.prune(await stored_models(session) if 0 in self.holdings else {})
            except (errors.Error, OSError, ValueError) as error:
                self._shared.metrics.error("storage", f"pruning models: {explain(error)}")

    async def _follow_deletions(self) -> None:
        """A model that leaves the store leaves this disk too."""
        session, seen = self._shared.session, -1
        while True:
            try:
                state = (await session.stream(f"OBJ_{MODELS}"))["state"]
                if (deleted := state["last_seq"] - state["messages"]) != seen:
                    await self._shared.models.keep_only(stored_models(session))
                    seen = deleted
            except (errors.Error, OSError, ValueError) as error:
                self._shared.metrics.error("storage", f"pruning models: {explain(error)}")
            await asyncio.sleep(WATCH_EVERY_S)

    async def _leave(self, leases: Leases) -> None:
        with suppress(errors.Error, TimeoutError):  # the leases then expire
            await leases.leave()
            await asyncio.gather(*map(leases.release, self.holdings))
            others, _ = await leases.survey()
            if not others:
                await self.status.send([(STATUS, b"offline", 1, True)])
