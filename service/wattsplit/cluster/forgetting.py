"""Carries out the orders to forget a partition's meters. For each, in this order:

1. The meter leaves the fleet, and gets no more inputs.
2. The partition reads all that was sent before the order, and saves the meters whose entries share
   records of the journal with this one's. Those records are then trimmed.
3. All else is erased, beside the partition's work.
4. The order is deleted. Until then, a new owner starts again from 1.
"""

import asyncio
from collections.abc import Awaitable, Callable

from wattsplit.cluster import erasure
from wattsplit.cluster.batching import Batcher
from wattsplit.cluster.incoming import AHEAD_S
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.layout import input_stream
from wattsplit.cluster.session import end
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.states import Order, StateBucket


class Forgetter:
    def __init__(
        self,
        number: int,
        shared: Shared,
        journal: JournalStream,
        states: StateBucket,
        batcher: Batcher,
    ) -> None:
        self._number, self._shared = number, shared
        self._journal, self._states, self._batcher = journal, states, batcher
        self._waiting: dict[str, tuple[int, Order]] = {}  # each with the first entry after its own
        self._erasing: dict[str, asyncio.Task[None]] = {}

    @property
    def is_waiting(self) -> bool:
        """For step 2."""
        return bool(self._waiting)

    @property
    def mark(self) -> int:
        """The meters with an entry before this one are to be saved."""
        return max((mark for mark, _ in self._waiting.values()), default=0)

    async def advance(self, first_unsaved: float, drop: Callable[[str], Awaitable[None]]) -> None:
        """Call this after each batch. `drop` does step 1."""
        for meter in [meter for meter, task in self._erasing.items() if task.done()]:
            self._erasing.pop(meter).result()
        for meter, (mark, order) in list(self._waiting.items()):
            if mark <= first_unsaved and order.stored_s + AHEAD_S < self._batcher.read_until_s:
                del self._waiting[meter]
                await drop(meter)  # its backlog may have been noted as a source's fault
                await self._start_erasing(meter, order, first_unsaved)
        for meter in self._states.orders.keys() - self._waiting.keys() - self._erasing.keys():
            await drop(meter)
            self._waiting[meter] = self._journal.last + 1, self._states.orders[meter]

    async def close(self) -> None:
        await end(*self._erasing.values())

    async def _start_erasing(self, meter: str, order: Order, first_unsaved: float) -> None:
        shared, number, journal = self._shared, self._number, self._journal
        traces = await erasure.traces(shared.session, shared.config, number, meter)
        for stream, subject in traces:
            if stream == input_stream(number):  # a hole among the unread would count as a loss
                traces[stream, subject] = journal.position
                self._batcher.arrivals.drop(subject)
        journal.recall = self._batcher.arrivals.first_needed
        await self._batcher.append([])  # so these traces are from while we were the owner
        await journal.trim(first_unsaved, now=True)

        async def erase() -> None:
            await erasure.erase(shared, number, meter, traces)
            await self._states.close_order(meter, order)

        self._erasing[meter] = asyncio.create_task(erase())
