"""Keeps two copies of each meter's counters, and brings them back when its state has fallen behind.

One is in the state folder, written before the window that shows them goes out. The other is
retained on the broker, sent after that window, and outlives the folder. Counters only rise, so the
highest value in any of the three places is the right one.
"""

import logging
from collections.abc import Callable, Iterable, Mapping

from wattsplit.bus import topics
from wattsplit.bus.client import new_id
from wattsplit.bus.queues import Publication
from wattsplit.core import jobs, lifetime
from wattsplit.core.jobs import Input, make_input
from wattsplit.settings.config import Config
from wattsplit.settings.fields import is_meter_id
from wattsplit.store.copies import Copies, Copy
from wattsplit.store.journal import Journal
from wattsplit_models.errors import InputError

log = logging.getLogger("wattsplit")


class Custody:
    """Make it before anything else uses the folder, to tell a new one from a damaged one."""

    def __init__(self, config: Config, journal: Journal, copies: Copies) -> None:
        self.clock_s: Callable[[], float] = lambda: 0.0  # what the copies are dated by
        self.copies, self._retains = copies, config.results.retain_counters
        self._archive = config.state_dir / "archive"
        session = journal.note("session")
        self.session = session if isinstance(session, dict) and "id" in session else {}
        known_id = self.session.get("id") or copies.note("id")
        # The id is the key to the readings that wait with the broker.
        self.session["id"] = str(known_id or new_id())
        self._is_lost = not (known_id or journal.last) and self._archive.exists()
        if not self._is_lost:
            copies.store_note("id", self.session["id"])
            journal.store_notes({"session": self.session})

    def note(self, meters: Iterable[str]) -> None:
        """They have just been heard. Raises OSError."""
        self.copies.set_heard(meters, self.clock_s())

    def keep(self, counters: Iterable[tuple[str, bytes]]) -> None:
        """Raises OSError."""
        now_s = self.clock_s()
        self.copies.put(_copy(meter, data, now_s) for meter, data in counters)

    def publications(self, counters: Iterable[tuple[str, bytes]]) -> list[Publication]:
        return [topics.of_counters(*each) for each in counters] if self._retains else []

    def first_inputs(self, meter: str) -> list[Input]:
        """For a meter that the fleet does not have, though it may have had. Raises OSError."""
        copy = self.copies.of(meter)
        return [raising(meter, copy.counters)] if copy and copy.counters else []

    def reconcile(
        self, own: Mapping[str, bytes], retained: Mapping[str, bytes]
    ) -> tuple[dict[str, bytes], list[Publication]]:
        """Bring the folder's copies up to the fleet's `own` and the broker's. Raises OSError.

        Returns the right counters of the meters that are behind, and what the broker lacks.
        """
        now_s, behind, absent, lacking, changed = self.clock_s(), {}, 0, [], []
        copies = {copy.meter: copy for copy in self.copies.all()}
        self._check_not_lost(bool(copies or retained))
        for meter in filter(is_meter_id, {**copies, **own, **retained}):
            old, theirs = copies.get(meter), retained.get(meter, b"")
            best = lifetime.highest(own.get(meter, b""), old.counters if old else b"", theirs)
            heard_s = old.heard_s if old else now_s
            new = _copy(meter, best, now_s if heard_s is None and meter in own else heard_s, old)
            if new != old:
                changed.append(new)
            if meter in own and lifetime.is_behind(own[meter], best):
                behind[meter] = best
            absent += bool(best) and meter not in own and heard_s is not None
            if lifetime.is_behind(theirs, best) and not new.is_gone:
                lacking.append((meter, best))
        self.copies.put(changed)
        if count := len(behind) + absent:
            log.warning("the state is behind: the counters of %d meters are recovered", count)
        return behind, self.publications(lacking)

    def as_copied(self, meters: Iterable[str]) -> dict[str, bytes]:
        """The running fleet's counters, which their copies keep up with."""
        copies = {copy.meter: copy.counters for copy in self.copies.all()}
        return {meter: copies.get(meter, b"") for meter in meters}

    def _check_not_lost(self, has_copies: bool) -> None:
        if self._is_lost and not has_copies:
            raise InputError(
                f"the counters in {self._archive.parent} are lost, and the broker has no copy: "
                f"restore a backup, or delete {self._archive} to count from 0"
            )
        if self._is_lost:
            self.copies.store_note("id", self.session["id"])
        self._is_lost = False


def raising(meter: str, counters: bytes) -> Input:
    return make_input(jobs.COUNTERS, meter, 0.0, counters=counters.decode())


def _copy(meter: str, counters: bytes, heard_s: float | None, old: Copy | None = None) -> Copy:
    is_known = old and old.counters == counters
    is_stray = old.is_stray if old and is_known else lifetime.is_stray(counters)
    return Copy(meter, counters, is_stray, heard_s)
