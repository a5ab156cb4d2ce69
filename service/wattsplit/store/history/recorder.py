"""Takes results from the service, and writes them from a thread of its own."""

import logging
import sqlite3
import threading
import time
from collections import deque
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import orjson

from wattsplit.settings.config import HistorySettings
from wattsplit.store.history import writer
from wattsplit.store.history.database import connect
from wattsplit.store.history.reader import HistoryReader, HistoryUnavailable
from wattsplit.store.history.revisions import Revised, Revision

WRITE_EVERY_S = 0.5
RETRY_EVERY_S = 10
PRUNE_EVERY_S = 3600
LIST_EVERY = 10  # a meter without history renews its line in the list with one minute in this many
MAX_WAITING = 10_000  # results

log = logging.getLogger(__name__)


class History:
    """No method raises because of the disk: a failure is logged, counted and tried again."""

    def __init__(self, path: Path, settings: HistorySettings) -> None:
        self.settings = settings
        self.reader = HistoryReader(path if settings.enabled else None)
        self.errors = 0  # failed writes
        self.dropped = 0  # results that history lost
        self.problem: str | None = None  # why the last write failed
        self._path = path
        self._db: sqlite3.Connection | None = None
        self._waiting: deque[writer.Entry] = deque()
        self._kept = set(settings.meters if settings.enabled else ())
        self._free = settings.max_meters if settings.enabled else 0
        self._claimed: set[str] = set()  # places promised here that the file has yet to give
        self._noted: dict[str, int] = {}
        self._prune_at = 0.0
        self._writing = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        if settings.enabled:
            with suppress(sqlite3.Error, OSError):  # the first real write reports it
                self._write([])
            self._thread.start()

    def keeps(self, meter: str) -> bool:
        """Whether this meter has history. Asking takes a free place for it."""
        if meter in self._kept or meter in self._claimed:
            return True
        if len(self._claimed) < self._free:
            self._claimed.add(meter)
            return True
        return False

    def record(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        """Take any result. `payload` must not change afterwards."""
        if self.keeps(meter):
            self._add((meter, kind, payload))

    def note(self, meter: str, kind: str, data: bytes) -> None:
        """Take any `live` or `day` result, to list its meter even if that has no history."""
        if kind == "live":
            count = self._noted[meter] = self._noted.get(meter, 0) % LIST_EVERY + 1
            if count == 1 and self.settings.enabled and not self.keeps(meter):
                self._add((meter, writer.LISTED, orjson.Fragment(data)))
        elif self.settings.enabled and not self.keeps(meter):
            self._add((meter, kind, orjson.loads(data)))

    def put_revised(self, meter: str, before: Revision | None, revised: Revised) -> None:
        """Unlike the others, it raises HistoryUnavailable."""
        try:
            with closing(connect(self._path)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                writer.write_revised(db, meter, before, revised)
        except (sqlite3.Error, OSError) as error:
            raise HistoryUnavailable(f"{self._path.name} cannot be written: {error}") from error

    def flush(self) -> None:
        """Write what waits, unless the file is failing: then only the thread tries."""
        if self.problem is None:
            self._drain()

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
            if not entries:
                return
            try:
                self._write(entries)
                self.problem = None
            except (sqlite3.Error, OSError) as error:
                if self.problem is None:
                    log.warning("history is not being written to %s: %s", self._path, error)
                self.errors, self.problem = self.errors + 1, str(error)
                self._disconnect()
                return
            except Exception:  # a fault of ours, which trying again would only repeat
                log.exception("history lost %d results", len(entries))
                self.errors, self.dropped = self.errors + 1, self.dropped + len(entries)
            for _ in entries:
                self._waiting.popleft()

    def _add(self, entry: writer.Entry) -> None:
        if len(self._waiting) >= MAX_WAITING:
            self.flush()  # a fast replay waits for the disk
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(entry)
        else:
            self.dropped += 1

    def _run(self) -> None:
        while not self._closing.wait(RETRY_EVERY_S if self.problem else WRITE_EVERY_S):
            self._drain()

    def _write(self, entries: list[writer.Entry]) -> None:
        settings = self.settings
        prune = bool(entries) and time.monotonic() >= self._prune_at
        db = self._db = self._db or connect(self._path)
        with db:
            db.execute("BEGIN IMMEDIATE")
            kept = writer.write(db, entries, settings, prune)
        if prune:
            self._prune_at = time.monotonic() + PRUNE_EVERY_S
        self._kept = {*kept, *settings.meters}
        self._claimed -= {meter for meter, _, _ in entries}
        self._free = settings.max_meters - len(kept.keys() - settings.meters)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None
