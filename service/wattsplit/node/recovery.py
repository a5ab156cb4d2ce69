"""Start-up: replays the journal over the saved states, and sees which results to send again."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, islice

from wattsplit.core import lifetime
from wattsplit.core.jobs import Job, JobOutput, Message, Saved
from wattsplit.core.member import saved_counters
from wattsplit.node.admission import BATCH
from wattsplit.node.census import Census
from wattsplit.store.journal import Journal

RESTORED_AT_ONCE = 64  # their bytes leave holes in the heap, among the meters made from them


class Recovery:
    """Its results wait until the counters have been checked against their copies."""

    def __init__(self, journal: Journal, census: Census, do: Callable[[Job], JobOutput]) -> None:
        self._journal, self._census, self._do = journal, census, do
        self._counters: dict[str, bytes] = {}
        self._expired: list[Saved] = []
        self._unconfirmed: list[Message] = []

    @property
    def counters(self) -> dict[str, bytes]:
        """Every meter's, as the replay left them."""
        return {meter: self._counters.get(meter, b"") for meter in self._census.models}

    def replay(self, stop: threading.Event) -> None:
        saved = self._journal.saved()
        while chunk := list(islice(saved, RESTORED_AT_ONCE)):
            self._census.models.update((each.meter, each.model) for each in chunk)
            self._counters |= {each.meter: saved_counters(each) for each in chunk}
            self._apply(Job(restore=chunk), is_new=False)
        confirmed = self._journal.confirmed
        for is_new, entries in groupby(self._journal.entries(), lambda each: each.seq > confirmed):
            while part := list(islice(entries, BATCH)):
                if stop.is_set():
                    return
                self._census.before(part)
                self._apply(Job(entries=part), is_new=is_new)
        # A window that is due may have been counted before, and its copies would look ahead.
        self._apply(Job(settle_s=math.inf), is_new=True)

    def unsent(self, *known: Mapping[str, bytes]) -> Iterator[Message]:
        """But for those that would take a meter's counters below the ones that are `known`."""
        for message in self._unconfirmed:
            meter, kind, data = message
            floors = (each[meter] for each in known if meter in each)
            if not any(lifetime.falls_short(kind, data, floor) for floor in floors):
                yield message

    def last_output(self) -> JobOutput:
        """For the first checkpoint."""
        return replace(self._do(Job()), saved=self._expired)

    def _apply(self, job: Job, *, is_new: bool) -> None:
        output = self._do(job)
        self._census.after(output)
        self._expired += output.saved
        self._counters.update(output.counters)
        if is_new:
            self._unconfirmed += output.messages
