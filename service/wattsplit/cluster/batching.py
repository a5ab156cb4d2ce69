"""Turns a partition's messages into inputs, and appends those to its journal."""

import math
import time
from itertools import islice

from wattsplit.cluster.arrivals import Arrivals
from wattsplit.cluster.feeds import KEPT_STREAM, ensure_feed, unfed_until
from wattsplit.cluster.incoming import Incoming
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.layout import input_stream
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.states import EVERY_METER, StateBucket
from wattsplit.cluster.subjects import KEPT
from wattsplit.core.intake import Intake
from wattsplit.core.jobs import BLANK, SWAP, Entry, Input, swaps

BATCH, BATCH_BYTES = 500, 128 << 10  # a record of the journal must stay under 1 MB


class Batcher:
    def __init__(
        self, number: int, shared: Shared, journal: JournalStream, states: StateBucket
    ) -> None:
        limits, reject = shared.config.limits, shared.metrics.reject
        self.intake = Intake(limits, shared.router, shared.plugs, self._given_key, reject)
        self.incoming = Incoming(shared.session, number)
        self.arrivals = Arrivals(self.intake.inputs)
        self.timers: list[Input] = []
        self.is_confirmed = True  # the journal shows that no result is owed
        self.waited_s = 0.0  # how long the last message was in the stream
        self.read_until_s = 0.0  # when that was stored; infinite if the last look found none
        self.dropped_s = -math.inf  # when the stream was last found to have dropped unread ones
        self._number, self._shared, self._journal, self._states = number, shared, journal, states

    async def open(self) -> None:
        """Carry on from where the journal ends."""
        session, journal = self._shared.session, self._journal
        await self.append([])  # shuts the last owner out
        stream = (await session.stream(input_stream(self._number)))["config"]
        self.arrivals.unfed_until = unfed_until(stream)
        await ensure_feed(session, stream["name"], stream["subjects"])
        if (await session.stream(KEPT_STREAM))["state"]["last_seq"] < journal.fed:
            journal.fed = 0  # NATS has made that stream anew
        position = journal.recall - 1 if journal.recall else journal.position
        self.incoming.start_after(position, journal.fed)

    async def append(self, inputs: list[Input], position: int = 0) -> list[Entry]:
        journal, states = self._journal, self._states
        journal.revision = states.revision if states.known else 0
        return await journal.append(inputs, position or journal.position)

    async def commit(self) -> list[Entry]:
        """The next batch, with the timers that are due."""
        journal, metrics = self._journal, self._shared.metrics
        self.intake.barred = set(self._states.orders)
        inputs = list(islice(self.timers, BATCH // 2))
        del self.timers[: len(inputs)]
        position, size, lost, stored_s, fed = journal.position, 0, 0, None, None
        while len(inputs) < BATCH and size < BATCH_BYTES and (stored := self.incoming.pop()):
            stored_s = stored.stored_s
            if stored.message.subject.startswith(KEPT):
                fed, journal.fed = stored, stored.seq
            elif stored.seq <= position:
                self.arrivals.inputs(stored, is_recalled=True)
                continue
            else:
                lost, position = lost + stored.seq - position - 1, stored.seq
            size += len(stored.message.data)
            inputs += self.arrivals.inputs(stored)
        self.waited_s = time.time() - stored_s if stored_s else 0.0
        self.read_until_s = stored_s or (0.0 if len(self.incoming) else math.inf)
        inputs = await self._without_bad_swaps(inputs)
        if not (inputs or fed) and position == journal.position and self.is_confirmed:
            return []
        start_s, journal.recall = time.monotonic(), self.arrivals.first_needed
        entries = await self.append(inputs, position)
        metrics.observe("commit_seconds", time.monotonic() - start_s)
        self.is_confirmed = not entries
        if fed:
            await self.incoming.release(fed)
        if lost:
            self.dropped_s = time.monotonic()
            metrics.count("readings", "expired", lost)
            text = f"partition {self._number} dropped {lost} unread messages"
            metrics.warn("expired", f"{text}: add workers, or raise cluster.backlog_mb")
        return entries

    def drop(self, meter: str) -> None:
        self.intake.models.pop(meter, None)
        self.timers = [each for each in self.timers if each.sample.meter != meter]

    def _given_key(self, meter: str) -> str | None:
        models, assigned = self._shared.models, self._states.assigned
        key = assigned.get(meter) or models.named.get(meter)
        key = key or assigned.get(EVERY_METER) or models.shared
        return None if models.is_bad(key) else key

    async def _without_bad_swaps(self, inputs: list[Input]) -> list[Input]:
        """One that failed here might succeed in a replay."""
        models, swapped = self._shared.models, swaps(inputs)
        await models.fetch(self._shared.session, (key for _, key in swapped))
        bad = {meter for meter, key in swapped if models.is_bad(key)}
        self.intake.models |= dict.fromkeys(bad, BLANK)
        return [each for each in inputs if each.kind != SWAP or each.sample.meter not in bad]
