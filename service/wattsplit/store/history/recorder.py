"""Takes results from the service, and writes them from a thread of its own."""

import logging
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from wattsplit.settings.config import HistorySettings
from wattsplit.store import databases, erasing
from wattsplit.store.history import writer
from wattsplit.store.history.database import connect, finish_mending, mend
from wattsplit.store.history.places import Places
from wattsplit.store.history.reader import END_OF_TIME, HistoryReader, HistoryUnavailable
from wattsplit.store.history.revisions import Revised, Revision

WRITE_EVERY_S = 0.5
RETRY_EVERY_S = 2
PRUNE_EVERY_S = 3600
CHECK_EVERY_S = 7 * 86_400  # the whole file, for damage where only learning reads
STRAY_MINUTES = 10
MAX_WAITING = 10_000  # results

log = logging.getLogger(__name__)


class History:
    """A failure of the disk is logged, counted and tried again. A damaged file is mended."""

    def __init__(
        self,
        path: Path,
        settings: HistorySettings,
        configured: Iterable[str] = (),
        *,
        fsync: bool = False,
    ) -> None:
        self.settings = settings
        self.reader = HistoryReader(path if settings.enabled else Path(":memory:"))
        # When a meter's last reading arrived.
        self.heard_s: Callable[[str], float | None] = lambda meter: None
        self.switched: deque[str] = deque()  # meters whose observers have yet to hear of it
        self.edits = Counter[str]()  # of each meter's past, by imports and switches
        self.errors = 0  # failed writes
        self.dropped = 0  # results that history lost
        self.problem: str | None = None  # why the last write failed
        self._may_pass = False  # whether waiting will help with that
        self._path, self._fsync = path, fsync
        self._db: sqlite3.Connection | None = None
        self._waiting: deque[writer.Entry] = deque()
        self._places = Places(settings, configured)
        self._kept = self._places.keeping if settings.enabled else set()
        self._free = self._places.free if settings.enabled else 0
        self._claimed: set[str] = set()  # places promised here that the file has yet to give
        self._prune_at = self._check_at = 0.0
        self._writing = threading.RLock()
        self._unwaiting: int | None = None  # a thread
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        if settings.enabled:
            self._attempt([])
            self._thread.start()

    def keeps(self, meter: str) -> bool:
        """Whether this meter has history. Asking takes a free place for it."""
        if meter in self._kept or meter in self._claimed:
            return True
        if len(self._claimed) < self._free and meter not in self._places.off:
            self._claimed.add(meter)
            return True
        return False

    def has_room_for(self, meter: str) -> bool:
        is_free = len(self._claimed) < self._free and meter not in self._places.off
        return is_free or self.is_on(meter)

    def is_on(self, meter: str) -> bool:
        """As `keeps`, but it takes no place."""
        return meter in self._kept or meter in self._claimed

    def refusal(self, meter: str, is_on: bool) -> str | None:
        return self._places.refusal(meter, is_on)

    def switch(self, meter: str, is_on: bool, *, erase: bool = False) -> None:
        """Its minutes stay unless they are erased. Raises InputError or HistoryUnavailable."""
        self.flush()
        with self._writing:
            if self.problem:
                raise HistoryUnavailable(f"{self._path.name} cannot be written: {self.problem}")
            with self.editing(meter) as db:
                self._places.switch(db, meter, is_on, erase)
            self._claimed.discard(meter)
            self._attempt([])
        self.switched.append(meter)

    def count_places(self) -> None:
        """After a transaction has taken one."""
        with self._writing:
            self._attempt([])

    def record(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        """Take any result. `payload` must not change afterwards."""
        if self.keeps(meter):
            self._add((meter, kind, payload))

    def drop_placeless(self) -> None:
        """A released file lists every meter. Raises HistoryUnavailable."""
        if self.settings.enabled:
            with self.transaction() as db:
                others = "SELECT meter FROM kept UNION SELECT meter FROM switches"
                db.execute(f"DELETE FROM meters WHERE id NOT IN ({others})")

    def holds_a_past(self, meter: str) -> bool:
        """Whether it has more than a stray's few minutes, or may have."""
        with suppress(HistoryUnavailable):
            has_place = meter in self._kept or meter in self._places.off
            return has_place and self.reader.count(meter, 0, END_OF_TIME) >= STRAY_MINUTES
        return True

    def expire(self, meters: Iterable[str]) -> None:
        """Take them off the list, with their history. Their places are free on return."""
        for meter in meters if self.settings.enabled else ():
            self._add((meter, writer.EXPIRED, None))
        self.flush()

    @contextmanager
    def unwaited(self) -> Iterator[None]:
        """This thread's results pile up, while another erases."""
        self._unwaiting = threading.get_ident()
        try:
            yield
        finally:
            self._unwaiting = None

    def erase(self, meters: list[str]) -> None:
        """After `expire`, and also while history is off. Other writers wait. Raises OSError."""
        with self._writing:
            self._drain()
            if self.problem:
                raise OSError(f"{self._path}: {self.problem}")
            self._disconnect()
            try:
                if self._path.exists():
                    erasing.from_history(self._path, meters)
            except erasing.DamagedFile as error:
                mend(self._path, error)
                erasing.from_history(self._path, meters)
            self._claimed.difference_update(meters)
            for meter in meters:
                del self.edits[meter]
            if self.settings.enabled:
                self._attempt([])

    def put_revised(
        self, meter: str, edits: int, before: Revision | None, revised: Revised
    ) -> bool:
        """False if its past was edited since it had `edits`: then nothing is written."""
        with self.transaction() as db:
            if (is_fresh := edits == self.edits[meter]) and meter not in self._places.off:
                writer.write_revised(db, meter, before, revised)
        return is_fresh

    @contextmanager
    def editing(self, meter: str) -> Iterator[sqlite3.Connection]:
        """A `transaction` that outdates any revision that is being made."""
        with self._writing:
            with self.transaction() as db:
                yield db
            self.edits[meter] += 1

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """For a short write from another thread. It raises HistoryUnavailable."""
        try:
            with self._writing:
                finish_mending(self._path)
                with closing(connect(self._path)) as db, db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
        except (sqlite3.Error, OSError) as error:
            if databases.is_damage(error):
                self.reader.damage = error
            raise HistoryUnavailable(f"{self._path.name} cannot be written: {error}") from error

    def flush(self) -> None:
        """Write what waits, unless the file is failing: then only the thread tries."""
        if self.problem is None and self._unwaiting != threading.get_ident():
            self._drain()

    def secure(self) -> None:
        """Flush, and raise OSError while results wait for room on the disk."""
        self.flush()
        if self._waiting and self._may_pass:
            raise OSError(f"{self._path}: {self.problem}")

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        self._drain()
        self._disconnect()

    def _drain(self) -> None:
        with self._writing:
            # Entries leave the queue only once written, so that its limit covers a failing disk.
            entries = list(self._waiting.copy())
            if (entries or self.problem or self.reader.damage) and self._attempt(entries):
                for _ in entries:
                    self._waiting.popleft()

    def _attempt(self, entries: list[writer.Entry]) -> bool:
        """False if they are to be tried again."""
        try:
            self._write_or_mend(entries)
        except (sqlite3.Error, OSError) as error:
            if self.problem is None:
                log.warning("history is not being written to %s: %s", self._path, error)
            self._may_pass = databases.may_pass(error) or databases.is_damage(error)
            self.errors, self.problem = self.errors + 1, str(error)
            self._disconnect()
            return False
        except Exception:  # a fault of ours, which trying again would only repeat
            log.exception("history lost %d results", len(entries))
            self.errors, self.dropped = self.errors + 1, self.dropped + len(entries)
        self.problem, self._may_pass = None, False
        return True

    def _add(self, entry: writer.Entry) -> None:
        if len(self._waiting) >= MAX_WAITING:
            self.flush()  # a fast replay waits for the disk
        if len(self._waiting) < MAX_WAITING or self._may_pass or self._unwaiting:
            self._waiting.append(entry)  # `secure` stops the flow
        else:
            self.dropped += 1

    def _run(self) -> None:
        while not self._closing.wait(RETRY_EVERY_S if self.problem else WRITE_EVERY_S):
            self._drain()
            if time.monotonic() >= self._check_at:
                self._check_at = time.monotonic() + CHECK_EVERY_S
                threading.Thread(target=self.reader.check, daemon=True).start()

    def _write_or_mend(self, entries: list[writer.Entry]) -> None:
        if not self.reader.damage:
            try:
                return self._write(entries)
            except (sqlite3.Error, UnicodeError) as error:
                if not databases.is_damage(error):
                    raise
                self.reader.damage = error
        self._disconnect()
        self.errors += 1
        try:
            mend(self._path, self.reader.damage)
        finally:
            self.reader.damage = None
        return self._write(entries)

    def _write(self, entries: list[writer.Entry]) -> None:
        if not self._db:
            finish_mending(self._path)
            self._db = connect(self._path, fsync=self._fsync)
            self._watch = databases.FileWatch(self._path)
        self._watch.check()
        prune = bool(entries) and time.monotonic() >= self._prune_at
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            writer.write(db, entries, self._places, self.heard_s)
            if prune:
                writer.prune(db, self.settings.retention_days)
        if prune:
            self._prune_at = time.monotonic() + PRUNE_EVERY_S
        self._kept = self._places.keeping
        self._claimed -= {meter for meter, _, _ in entries}
        self._free = self._places.free

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None
