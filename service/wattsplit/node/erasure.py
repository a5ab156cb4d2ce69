"""The steps that forget meters, while the service goes on with the others.

1. The fleet drops them, and then the observers do. Their retained messages are cleared.
2. The broker confirms that, and has handed over what it had queued of theirs.
3. All that waited to be stored is stored, so that nothing can write them back.
4. Another thread erases them from the files. The others' inputs wait in the spool meanwhile.

Each step may be done again, so after any failure all are.
"""

import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from wattsplit.bus import topics
from wattsplit.bus.link import Link
from wattsplit.core.jobs import FORGET, make_input
from wattsplit.node.admission import Admission
from wattsplit.node.census import Census
from wattsplit.node.context import ServiceContext
from wattsplit.node.observers import Observers
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.store import erasing, traces
from wattsplit.store.checkpoints import Checkpoints
from wattsplit.store.copies import Copies, Copy
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.store.journal import Journal
from wattsplit.store.models import GivenModels

# They give way whenever they wait, and say whether that is for the broker or the fleet.
Steps = Generator[bool, None, None]

_RETAINED = "results_were_retained"


@dataclass
class Erasure:
    """For the service's thread."""

    config: Config
    link: Link
    admission: Admission
    census: Census
    observers: Observers
    context: ServiceContext
    plugs: PlugTable
    journal: Journal
    checkpoints: Checkpoints
    copies: Copies
    history: History
    days: DayStore
    given: GivenModels
    store: Callable[[], None]  # all checkpoints that are confirmed
    wake: Callable[[], None]  # the service's thread, from another
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "erasure"))

    def __post_init__(self) -> None:
        if self.config.results.retain and not self.journal.note(_RETAINED):
            self.journal.store_notes({_RETAINED: True})

    def knows(self, meter: str) -> bool:
        is_served = meter in self.census.models or self.copies.of(meter)
        return bool(is_served or self.given.stored(meter)) or self.observers.hold(meter)

    def steps(self, meters: list[str], *, is_known: bool) -> Steps:
        """Their readings must be barred until the end."""
        yield from _until(lambda: self.link.is_subscribed)
        erasing.check_room(self.config.state_dir)
        yield from self._drop(meters)
        yield from self._hear_out()
        self.store()
        self.checkpoints.forget(meters)
        self.copies.erase(meters)
        with self.journal.lent() as path, self.history.unwaited():
            yield from self._aside(lambda: self._erase_files(path, meters, is_known))
        self.admission.commit()  # which has the spool's swaps count as in use
        self.given.erase(meters, self.journal.models_in_use())

    def close(self) -> None:
        self._thread.shutdown()

    def _drop(self, meters: list[str]) -> Steps:
        self.census.forgotten.clear()
        self.admission.add([make_input(FORGET, meter, 0.0) for meter in meters])
        yield from _until(lambda: self.census.forgotten.issuperset(meters))
        self.census.forgotten.clear()
        # Or a new connection would find that the broker lacks their counters, and send them.
        self.copies.put(Copy(meter, b"", True, None) for meter in meters)
        # An empty result could upset a subscriber, so none is sent without cause.
        results = topics.RETAINED if self.journal.note(_RETAINED) else ()
        for meter in meters:
            self.observers.forget(meter)
            for kind in ("reading", "counters", *results):
                self.context.publish(f"wattsplit/{meter}/{kind}", b"", retain=True)
        yield from self._aside(lambda: self.observers.erase(meters))
        for meter in meters:  # with what those threads have handed over meanwhile
            self.observers.forget(meter)
            self.context.forget(meter)
        yield from _until(lambda: not self.plugs.changes)  # the session's note has their topics

    def _hear_out(self) -> Steps:
        link, published = self.link, self.link.outbox.added
        yield from _until(lambda: link.outbox.confirmed >= published and link.is_caught_up)
        now_s, inbox = time.time(), link.inbox.waiting
        yield from _until(lambda: not inbox or inbox[0].arrival_s > now_s)

    def _erase_files(self, journal: Path, meters: list[str], is_known: bool) -> None:
        erasing.from_journal(journal, meters)
        self.history.erase(meters)
        for meter in meters:
            self.days.erase(meter)
        traces.erase_set_aside(self.config.state_dir, meters, is_known=is_known)

    def _aside(self, work: Callable[[], None]) -> Steps:
        running = self._thread.submit(work)
        running.add_done_callback(lambda _: self.wake())
        while not running.done():
            yield False
        running.result()


def _until(condition: Callable[[], object]) -> Steps:
    while not condition():
        yield True
