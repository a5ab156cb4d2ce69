"""Serves one partition. For each batch of its input stream, in this order:

1. Its messages become inputs, joined by the ticks, silences and model swaps that are due.
2. Those are appended to the journal. A worker that another has overtaken fails here.
3. They are applied, and the MQTT listener confirms the results.
4. Some meters' states are stored, and only then is the journal trimmed.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from wattsplit.bus import topics
from wattsplit.bus.clock import ListeningClock
from wattsplit.cluster.arrivals import Arrivals
from wattsplit.cluster.feeds import KEPT_STREAM, ensure_feed, unfed_until
from wattsplit.cluster.incoming import Incoming
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.layout import input_stream, journal_stream, state_bucket
from wattsplit.cluster.models import Models
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.roster import Roster
from wattsplit.cluster.session import Session
from wattsplit.cluster.states import EVERY_METER, StateBucket
from wattsplit.cluster.subjects import KEPT
from wattsplit.core.fleet import Fleet
from wattsplit.core.intake import Intake
from wattsplit.core.jobs import BLANK, SWAP, Entry, Input, Job, JobOutput, swaps
from wattsplit.outputs.metrics import Metrics
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit.store.shelf import DiskShelf
from wattsplit_models.errors import InputError

BATCH, BATCH_BYTES = 500, 128 << 10  # a record of the journal must stay under 1 MB
GATHER_S = 0.1  # short of a backlog, batches are this far apart: each has a cost of its own
IDLE_S = 1.0
SETTLE_SLICE_S = 0.02
ASSIGNMENTS_S = 1.0
# A meter is saved when its oldest unsaved input is this far back. A new owner replays as much.
JOURNAL_PER_METER, JOURNAL_LEAST = 10, 500


@dataclass(frozen=True)
class Shared:
    """What a worker's partitions have in common."""

    worker: str
    config: Config
    router: Router
    plugs: PlugTable
    session: Session
    models: Models
    metrics: Metrics


class Partition:
    """Good for one spell of ownership: after an exception, make another."""

    def __init__(self, number: int, shared: Shared) -> None:
        config, session, metrics = shared.config, shared.session, shared.metrics
        self.output = JobOutput()  # the last job's
        self.is_open = False
        self.journal = JournalStream(session, number, shared.worker)
        self.intake = Intake(
            config.limits, shared.router, shared.plugs, self._given_key, metrics.reject
        )
        self.publisher = Publisher(config, partial(metrics.warn, "mqtt"), self.journal.check)
        self.waited_s = 0.0  # how long the last message was in the stream
        self.dropped_s = -math.inf  # when the stream was last found to have dropped unread ones
        self._number, self._shared = number, shared
        self._fleet = Fleet(config, shared.router, shared.models.load, DiskShelf(config.state_dir))
        self._states = StateBucket(session, number)
        self.roster = Roster(self._states, metrics, self._drop_model)
        self._incoming = Incoming(session, number)
        self._arrivals = Arrivals(self.intake.inputs)
        self._clock = ListeningClock()
        self._timers: list[Input] = []
        self._is_confirmed = True  # the journal shows that no result is owed
        self._refresh_at_s = 0.0

    async def open(self, on_progress: Callable[[], None]) -> None:
        await self.journal.open()
        self.intake.models = await self.roster.open()
        async for entries, is_confirmed in self.journal.replay():
            output = self._work(Job(entries=await self._admit(entries, wake=False)))
            if not is_confirmed:
                await self._check_stores()
                await self._publish(output)
            on_progress()
            await asyncio.sleep(0)
        await self._check_stores()
        await self._append([], self.journal.position)  # shuts the last owner out
        session = self._shared.session
        stream = await session.stream(input_stream(self._number))
        self._arrivals.unfed_until = unfed_until(stream["config"])
        await ensure_feed(session, stream["config"]["name"], stream["config"]["subjects"])
        if (await session.stream(KEPT_STREAM))["state"]["last_seq"] < self.journal.fed:
            self.journal.fed = 0  # NATS has made that stream anew
        recall = self.journal.recall
        self._incoming.start_after(
            recall - 1 if recall else self.journal.position, self.journal.fed
        )
        self.is_open = True

    async def turn(self) -> None:
        start_s = time.monotonic()
        is_due = self.output.windows_due or self.output.days_due
        is_idle = self._is_confirmed and not (self._timers or self.roster.sleepers or is_due)
        await self._incoming.fill(BATCH, IDLE_S if is_idle else 0)
        if time.monotonic() >= self._refresh_at_s:
            await self._states.refresh()
            self._refresh_at_s = time.monotonic() + ASSIGNMENTS_S
        is_caught_up = len(self._incoming) < BATCH
        self._clock.heard(is_caught_up)
        entries = await self._admit(await self._commit(), wake=True)
        kept = max(JOURNAL_PER_METER * len(self.intake.models), JOURNAL_LEAST)
        save_count = len(entries) // 4 + 20
        save_before = max(self.journal.last - kept, self.journal.overdue)
        job = Job([], entries, SETTLE_SLICE_S, save_before, save_count, self._clock.now_s)
        job.revise_s = SETTLE_SLICE_S if is_caught_up else 0.0
        await self._do(job)
        if entries and is_caught_up:
            await asyncio.sleep(start_s + GATHER_S - time.monotonic())

    async def hand_over(self) -> None:
        """Save every meter, so that the next owner has nothing to replay."""
        while self.output.first_unsaved < math.inf:
            await self._do(Job(save_before=self.journal.last + 1, save_count=BATCH))
        await self._append([], self.journal.position)
        await self.journal.trim(math.inf, now=True)

    async def close(self) -> None:
        self.is_open = False
        self.publisher.close()
        await self._incoming.close()
        await self._states.close()

    async def _check_stores(self) -> None:
        """Neither the journal nor the bucket may be older than the other remembers it."""
        journal, states, number = self.journal, self._states, self._number
        if journal.is_emptied or journal.last < states.last_entry:
            await journal.check()  # or it is we who are behind
            lacking = f"stream {journal_stream(number)}"
        elif journal.revision > (states.revision if states.known else 0):
            lacking = f"bucket {state_bucket(number)}"
        else:
            return
        raise InputError(
            f"{lacking} has lost data, so counters would fall: restore its journal and bucket "
            "from one backup, or delete both to count from zero, and restart the workers"
        )

    async def _append(self, inputs: list[Input], position: int) -> list[Entry]:
        self.journal.revision = self._states.revision if self._states.known else 0
        return await self.journal.append(inputs, position)

    def _drop_model(self, meter: str) -> None:
        """Its next reading swaps, if the model that it is given is good."""
        self.intake.models[meter] = BLANK

    def _given_key(self, meter: str) -> str | None:
        models, assigned = self._shared.models, self._states.assigned
        key = assigned.get(meter) or models.named.get(meter)
        key = key or assigned.get(EVERY_METER) or models.shared
        return None if models.is_bad(key) else key

    async def _commit(self) -> list[Entry]:
        """Steps 1 and 2."""
        metrics = self._shared.metrics
        inputs = list(islice(self._timers, BATCH // 2))
        del self._timers[: len(inputs)]
        position, size, lost, stored_s, fed = self.journal.position, 0, 0, None, None
        while len(inputs) < BATCH and size < BATCH_BYTES and (stored := self._incoming.pop()):
            if stored.message.subject.startswith(KEPT):
                fed, self.journal.fed = stored, stored.seq
            elif stored.seq <= position:
                self._arrivals.inputs(stored, is_recalled=True)
                continue
            else:
                lost, position = lost + stored.seq - position - 1, stored.seq
            stored_s = stored.stored_s
            size += len(stored.message.data)
            inputs += self._arrivals.inputs(stored)
        self.waited_s = time.time() - stored_s if stored_s else 0.0
        inputs = await self._without_bad_swaps(inputs)
        if not (inputs or fed) and position == self.journal.position and self._is_confirmed:
            return []
        start_s, self.journal.recall = time.monotonic(), self._arrivals.first_needed
        entries = await self._append(inputs, position)
        metrics.observe("commit_seconds", time.monotonic() - start_s)
        self._is_confirmed = not entries
        if fed:
            await self._incoming.release(fed)
        if lost:
            self.dropped_s = time.monotonic()
            metrics.count("readings", "expired", lost)
            text = f"partition {self._number} dropped {lost} unread messages"
            metrics.warn("expired", f"{text}: add workers, or raise cluster.backlog_mb")
        return entries

    async def _without_bad_swaps(self, inputs: list[Input]) -> list[Input]:
        """One that failed here might succeed in a replay."""
        models, swapped = self._shared.models, swaps(inputs)
        await models.fetch(self._shared.session, (key for _, key in swapped))
        bad = {meter for meter, key in swapped if models.is_bad(key)}
        self.intake.models |= dict.fromkeys(bad, BLANK)
        return [each for each in inputs if each.kind != SWAP or each.sample.meter not in bad]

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
        self._timers += output.timers
        return output

    async def _do(self, job: Job) -> None:
        """Steps 3 and 4."""
        output = self._work(job)
        await self._publish(output)
        self._shared.metrics.record(output)
        await self._states.store(output.saved)
        await self.journal.trim(output.first_unsaved)

    async def _publish(self, output: JobOutput) -> None:
        results, self.publisher.client_id = self._shared.config.results, self.journal.client_id
        await self.publisher.send(topics.of_results(output.messages, results.qos, results.retain))
