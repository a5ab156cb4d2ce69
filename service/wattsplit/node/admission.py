"""Takes messages from the inbox into the journal, and acknowledges them once they are safe there.

A few at a time wait for each other, since each sync of the disk costs a page. Nothing is gained by
waiting for readings that give a result: the service has those secured before the result goes out.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from wattsplit.bus.link import Link
from wattsplit.bus.queues import Delivery
from wattsplit.bus.receipts import Receipts
from wattsplit.core.jobs import Entry, Input
from wattsplit.outputs.metrics import Metrics
from wattsplit.store.journal import KEPT_RECEIPTS, Journal

BATCH = 500  # inputs in a job, at most
INTAKE_S = 0.05  # checking new model files may make a batch slow: it ends after this long
MOST_UNSYNCED = 16  # messages; most brokers send 20 or more before they need an acknowledgement
SYNC_AFTER_S = 10.0
DOUBT_S = 600.0


@dataclass(slots=True)
class _Batch:
    inputs: list[Input] = field(default_factory=list)
    receipts: list[int] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)


class Admission:
    """After an OSError nothing is lost, and the same call can be made again."""

    def __init__(
        self,
        link: Link,
        journal: Journal,
        metrics: Metrics,
        inputs_of: Callable[[Delivery], list[Input]],
    ) -> None:
        self._receipts = Receipts(journal.receipts(), KEPT_RECEIPTS)
        self._link, self._journal, self._metrics = link, journal, metrics
        self._inputs_of = inputs_of
        self._batch = _Batch()
        self._unacked: list[Delivery] = []
        self._unsynced_s = 0.0  # since when
        self._most_seen = 1  # messages that the broker has had unacknowledged
        self._doubt_until_s = 0.0

    @property
    def is_between_batches(self) -> bool:
        return not self._batch.inputs

    @property
    def has_inputs(self) -> bool:
        return bool(self._link.inbox.waiting or self._batch.inputs)

    def add(self, inputs: list[Input]) -> None:
        """The service's own, which came in no message."""
        self._batch.inputs += inputs

    def admit(self) -> list[Entry]:
        batch, inbox = self._batch, self._link.inbox
        start_s = time.monotonic()
        while inbox.waiting and max(len(batch.inputs), len(batch.deliveries)) < BATCH:
            self._take(inbox.waiting[0], batch)
            batch.deliveries.append(inbox.pop())
            if time.monotonic() - start_s > INTAKE_S:
                break
        entries = []
        if batch.inputs:
            start_s = time.monotonic()
            if self._journal.is_synced:
                self._unsynced_s = start_s
            is_few = len(batch.inputs) < MOST_UNSYNCED
            entries = self._journal.append(batch.inputs, batch.receipts, lazily=is_few)
            if self._journal.is_synced:
                self._metrics.observe("commit_seconds", time.monotonic() - start_s)
        self._unacked += [each for each in batch.deliveries if each.mid]
        self._batch = _Batch()
        self._acknowledge()
        return entries

    def commit(self) -> None:
        """Make all that was admitted safe now."""
        start_s, was_synced = time.monotonic(), self._journal.is_synced
        self._journal.commit()
        if not was_synced:
            self._metrics.observe("commit_seconds", time.monotonic() - start_s)
        self._acknowledge()

    def secure(self) -> None:
        """As `commit`, but a fast meter's many readings may stay in the spool."""
        if self._journal.spooled < MOST_UNSYNCED:
            self.commit()
        else:
            self._journal.sync()
            self._acknowledge()

    def sync_if_due(self) -> None:
        if self._journal.is_synced:
            return
        now_s, count = time.monotonic(), len(self._unacked)
        is_late = now_s - self._unsynced_s >= SYNC_AFTER_S
        if is_late and count:  # perhaps no more came because the broker's window is full
            self._doubt_until_s = now_s + DOUBT_S
        most = self._most_seen if now_s < self._doubt_until_s else MOST_UNSYNCED
        if is_late or count >= most:
            self._journal.sync()
            self._acknowledge()

    def _acknowledge(self) -> None:
        if self._journal.is_synced:
            self._most_seen = min(max(self._most_seen, len(self._unacked)), MOST_UNSYNCED)
            self._link.ack(self._unacked)
            self._unacked = []

    def _take(self, delivery: Delivery, batch: _Batch) -> None:
        if self._receipts.is_repeat(delivery, self._link.has_session):
            self._metrics.reject("redelivered")
        elif inputs := self._inputs_of(delivery):
            batch.inputs += inputs
            if delivery.mid:
                batch.receipts.append(self._receipts.add(delivery))
