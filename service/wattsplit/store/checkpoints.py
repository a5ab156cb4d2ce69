"""Holds saved states back until the results before them are confirmed, then stores them."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from wattsplit.core.jobs import JobOutput
from wattsplit.store.journal import Checkpoint, Journal

STORE_EVERY_S = 1.0  # a crash repeats the results of about this long
MOST_READY = 64  # saved states; more would leave holes in the heap


class Checkpoints:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._held: deque[tuple[int, Checkpoint]] = deque()  # with how many messages come before
        self._ready: Checkpoint | None = None
        self._latest = journal.confirmed, journal.first_needed
        self._notes: dict[str, Any] = {}
        self._stored_s = 0.0

    def __len__(self) -> int:
        return len(self._held) + (self._ready is not None)

    def add(self, published: int, last_seq: int, output: JobOutput) -> None:
        """`output` has applied the journal up to `last_seq`; `published` includes its messages."""
        first_needed = int(min(output.first_unsaved, last_seq + 1))
        if output.messages or output.saved or first_needed > self._latest[1] + 1000:
            self._latest = last_seq, first_needed
            self._held.append((published, Checkpoint(*self._latest, output.saved)))

    def remember(self, published: int, name: str, value: Any) -> None:
        self._notes[name] = value
        self._held.append((published, Checkpoint(*self._latest, notes={name: value})))

    def recall(self, name: str) -> Any:
        return self._notes[name] if name in self._notes else self._journal.note(name)

    def forget(self, meters: list[str]) -> None:
        self._notes = {n: v for n, v in self._notes.items() if n.partition("/")[2] not in meters}

    def store(self, confirmed: int, before_trim: Callable[[], None], *, now: bool = False) -> None:
        """Raises OSError, and then can be called again."""
        while self._held and self._held[0][0] <= confirmed:
            checkpoint = self._held.popleft()[1]
            if ready := self._ready:
                ready.confirmed, ready.first_needed = checkpoint.confirmed, checkpoint.first_needed
                ready.saved += checkpoint.saved
                ready.notes |= checkpoint.notes
            else:
                self._ready = checkpoint
        ready = self._ready
        if not ready:
            return
        is_many = len(ready.saved) >= MOST_READY
        if now or is_many or time.monotonic() - self._stored_s >= STORE_EVERY_S:
            if ready.saved:
                before_trim()
            self._journal.store(ready)
            self._ready, self._stored_s = None, time.monotonic()
