"""Serves one partition. For each batch of its input stream, in this order:

1. Its messages become inputs, joined by the ticks, silences and model swaps that are due.
2. Those are appended to the journal. A worker that another has overtaken fails here.
3. They are applied. The MQTT listener confirms the results, and the stream of days takes those.
4. Some meters' states are stored, and only then is the journal trimmed.

Days are revised between batches, unless inputs pile up in any of the worker's partitions.
"""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial

from wattsplit.bus import topics
from wattsplit.bus.clock import ListeningClock
from wattsplit.cluster import days, news
from wattsplit.cluster.batching import BATCH, Batcher
from wattsplit.cluster.expiry import PartitionExpiry
from wattsplit.cluster.forgetting import Forgetter
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.layout import journal_stream, state_bucket
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.roster import Roster
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.states import StateBucket
from wattsplit.cluster.watching import Watching
from wattsplit.core.fleet import Fleet
from wattsplit.core.jobs import BLANK, FORGET, Entry, Job, JobOutput, make_input, swaps
from wattsplit.core.pacing import REVISE_SLICE_S, may_revise
from wattsplit.store.shelf import DiskShelf
from wattsplit_models.errors import InputError

GATHER_S = 0.1  # short of a backlog, batches are this far apart: each has a cost of its own
IDLE_S = 1.0
SETTLE_SLICE_S = 0.02
BREATH_S = 0.001  # after a slice of revision, for the leases and the other partitions
ASSIGNMENTS_S = 1.0
# A meter is saved when its oldest unsaved input is this far back. A new owner replays as much.
JOURNAL_PER_METER, JOURNAL_LEAST = 10, 500


class Partition:
    """Good for one spell of ownership: after an exception, make another."""

    def __init__(self, number: int, shared: Shared) -> None:
        config, session, metrics = shared.config, shared.session, shared.metrics
        self.output = JobOutput()  # the last job's
        self.is_open = False
        self.journal = JournalStream(session, number, shared.worker)
        self._states = states = StateBucket(session, number, self.journal.check)
        self.batcher = Batcher(number, shared, self.journal, states)
        self.intake = self.batcher.intake
        self.publisher = Publisher(config, partial(metrics.warn, "mqtt"), self.journal.check)
        self.roster = Roster(states, metrics, self._drop_model)
        self._number, self._shared = number, shared
        self._fleet = Fleet(config, shared.router, shared.models.load, DiskShelf(config.state_dir))
        self._expiry = PartitionExpiry(config, states)
        self._forgetter = Forgetter(number, shared, self.journal, states, self.batcher)
        self._clock = ListeningClock()
        self._watching = Watching(number, shared, states, lambda: self._clock.now_s)
        self.intake.watch = self._watching.sources.take
        self._refresh_at_s = 0.0

    async def open(self, on_progress: Callable[[], None]) -> None:
        await self.journal.open()
        self.intake.models = await self.roster.open()
        self._watching.open()
        async for entries, is_confirmed in self.journal.replay():
            output = self._work(Job(entries=await self._admit(entries, wake=False)))
            if not is_confirmed:
                await self._check_stores()
                await self._publish(output)
            on_progress()
            await asyncio.sleep(0)
        await self._check_stores()
        await self.batcher.open()
        self.is_open = True

    async def turn(self) -> None:
        start_s, batcher = time.monotonic(), self.batcher
        is_due = self.output.windows_due or self.output.days_due or self._forgetter.is_waiting
        is_busy = is_due or batcher.timers or self.roster.sleepers or not batcher.is_confirmed
        await batcher.incoming.fill(BATCH, 0 if is_busy else IDLE_S)
        if time.monotonic() >= self._refresh_at_s:
            await self._states.refresh()
            self._refresh_at_s = time.monotonic() + ASSIGNMENTS_S
        is_caught_up = len(batcher.incoming) < BATCH
        self._clock.heard(is_caught_up)
        entries = await self._admit(await batcher.commit(), wake=True)
        self._shared.piled_up[self._number] = len(batcher.incoming)
        kept = max(JOURNAL_PER_METER * len(self.intake.models), JOURNAL_LEAST)
        save_count = len(entries) // 4 + (100 if self._forgetter.is_waiting else 20)
        save_before = max(self.journal.last - kept, self.journal.overdue, self._forgetter.mark)
        job = Job([], entries, SETTLE_SLICE_S, save_before, save_count, self._clock.now_s)
        await self._finish(self._work(job))
        await self._forgetter.advance(self.output.first_unsaved, self._forget)
        await self._expire()
        if (alerts := await self._watching.look(is_caught_up=is_caught_up)).messages:
            await self._publish(alerts)
            self._shared.metrics.record(alerts)
        if requests := self._watching.requests():
            await self.publisher.send(requests)
        if is_caught_up:
            await self._revise(start_s + GATHER_S)
            if entries or (self.output.days_due and not self.output.windows_due):
                await asyncio.sleep(start_s + GATHER_S - time.monotonic())

    async def hand_over(self) -> None:
        """Save every meter, so that the next owner has nothing to replay."""
        while self.output.first_unsaved < math.inf:
            await self._finish(self._work(Job(save_before=self.journal.last + 1, save_count=BATCH)))
        await self.batcher.append([])
        await self.journal.trim(math.inf, now=True)

    async def close(self) -> None:
        self.is_open = False
        self._shared.piled_up.pop(self._number, None)
        self.publisher.close()
        await self._forgetter.close()
        await self.batcher.incoming.close()
        await self._states.close()

    async def _check_stores(self) -> None:
        """Neither the journal nor the bucket may be older than the other remembers it."""
        journal, states, number = self.journal, self._states, self._number
        if journal.is_emptied or journal.last < states.last_entry:
            await journal.check()  # or it is we who are behind
            lacking = f"stream {journal_stream(number)}"
        elif journal.revision > (states.revision if states.known or states.orders else 0):
            lacking = f"bucket {state_bucket(number)}"
        else:
            return
        raise InputError(
            f"{lacking} has lost data, so counters would fall: restore its journal and bucket "
            "from one backup, or delete both to count from zero, and restart the workers"
        )

    async def _revise(self, until_s: float) -> None:
        """One slice at least, unless another partition is at it."""
        if not self._may_revise() or self._shared.revising.locked():
            return
        async with self._shared.revising:
            while True:
                output = self._work(Job(revise_s=REVISE_SLICE_S, clock_s=self._clock.now_s))
                await (self._finish(output) if output.messages else asyncio.sleep(BREATH_S))
                if not self._may_revise() or time.monotonic() >= until_s:
                    return

    def _may_revise(self) -> bool:
        """Batches are gathered here, so their size tells of no backlog. What they leave does."""
        return may_revise(self.output, sum(self._shared.piled_up.values()))

    async def _expire(self) -> None:
        if due := self._expiry.due(self.intake.models):
            await self._save(due)  # one that has been heard since is no longer due
            for meter in (due := list(filter(self._expiry.is_due, due))):
                self._drop(meter)
                self.roster.unload(meter)
            await news.tell(self._shared.session, news.EXPIRED, due)
            for meter in self._expiry.surplus(self.intake.models):
                await self._states.delete(meter)
                self.roster.remove(meter)

    async def _forget(self, meter: str) -> None:
        self._drop(meter)
        self.roster.remove(meter)
        await self._watching.forget(meter)

    def _drop(self, meter: str) -> None:
        """From memory alone. The journal needs no entry: the bucket tells the next owner."""
        self.batcher.drop(meter)
        self._work(Job(entries=[Entry(self.journal.last + 1, *make_input(FORGET, meter, 0.0))]))

    def _drop_model(self, meter: str) -> None:
        """Its next reading swaps, if the model that it is given is good."""
        self.intake.models[meter] = BLANK

    async def _admit(self, entries: list[Entry], *, wake: bool) -> list[Entry]:
        """Bring in the states and models that they need. Gives those that can be applied."""
        states, entries = await self.roster.admit(entries, wake=wake)
        swapped = swaps(entries)
        self.intake.models.update(swapped)
        keys = [key for _, key in swapped] + [saved.model for saved in states]
        await self._shared.models.fetch(self._shared.session, keys)
        if states:
            self._work(Job(restore=states, clock_s=self._clock.now_s))
        return entries

    def _work(self, job: Job) -> JobOutput:
        output = self.output = self._fleet.work(job)
        self._shared.models.check()
        for kind, meter, text in output.problems:
            if kind == "model":
                self._drop_model(meter)
            self._shared.metrics.error(kind, f"meter {meter}: {text}")
        self.batcher.timers += output.timers
        self._states.note_heard(output.heard)
        return output

    async def _finish(self, output: JobOutput) -> None:
        """Steps 3 and 4. No entry says that a day is out, so its meter is saved at once."""
        await self._publish(output)
        self._shared.metrics.record(output)
        await self._states.store(output.saved)
        await self.journal.trim(output.first_unsaved)
        revised = [meter for meter, kind, _ in output.messages if kind == "day"]
        silenced = [meter for meter, _, quiet_s in output.heard if not quiet_s]
        if revised or silenced:
            await self._save(revised + silenced)

    async def _save(self, meters: list[str]) -> None:
        await self._finish(self._work(Job(save_also=meters, clock_s=self._clock.now_s)))

    async def _publish(self, output: JobOutput) -> None:
        results, self.publisher.client_id = self._shared.config.results, self.journal.client_id
        await self.publisher.send(topics.of_results(output.messages, results.qos, results.retain))
        await news.tell_results(self._shared.session, output)
        await days.add(self._shared.session, output.messages)
