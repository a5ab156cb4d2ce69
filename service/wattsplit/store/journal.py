"""The state directory's database: the journal of inputs, and each meter's saved state."""

import logging
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from wattsplit.core.jobs import Entry, Input, Saved, from_rows, numbered, swaps, to_rows
from wattsplit_models.errors import InputError

FORMAT_VERSION = 101  # of the tables and the inputs; each saved state has its own
KEPT_RECEIPTS = 8192  # more than a broker has in flight

_TABLES = f"""
BEGIN;
CREATE TABLE journal (last INTEGER PRIMARY KEY, first INTEGER, crc INTEGER, inputs BLOB);
CREATE TABLE receipts (last INTEGER PRIMARY KEY, marks BLOB);
CREATE TABLE meters (meter TEXT UNIQUE, seq INTEGER, model TEXT, state BLOB);
CREATE INDEX meters_by_model ON meters (model);
CREATE TABLE swaps (model TEXT PRIMARY KEY, seq INTEGER) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

log = logging.getLogger("wattsplit")


@dataclass(slots=True)
class Checkpoint:
    """What may be stored once the broker has confirmed the results up to `confirmed`."""

    confirmed: int
    first_needed: int
    saved: list[Saved] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)


class Journal:
    """A failure to write raises OSError, and changes nothing."""

    def __init__(self, folder: Path, *, fsync: bool = True) -> None:
        self._path = folder / "state.sqlite"
        self._lock = _lock(folder)
        try:
            self._db = sqlite3.connect(self._path)
            self._prepare(fsync)
        except (sqlite3.Error, InputError) as error:
            self._lock.release()
            raise self._unusable(error) from error

    def _prepare(self, fsync: bool) -> None:
        version = self._one("PRAGMA user_version")
        if version not in (0, FORMAT_VERSION):
            raise InputError(f"it has format {version}, and this wattsplit reads {FORMAT_VERSION}")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
        self._db.execute("PRAGMA secure_delete = OFF")  # some builds zero every freed page
        self._db.execute("PRAGMA journal_size_limit = 16777216")
        if not version:
            self._db.executescript(_TABLES)
        self.confirmed: int = self.note("confirmed") or 0
        self.last: int = max(self._one("SELECT max(last) FROM journal") or 0, self.confirmed)
        self.first_needed: int = self._one("SELECT first FROM journal") or self.last + 1
        self.damaged_inputs = 0
        self._receipts: int = self._one("SELECT max(last) FROM receipts") or 0

    def close(self) -> None:
        self._db.close()
        self._lock.release()

    def note(self, name: str) -> Any:
        value = self._one("SELECT value FROM notes WHERE name = ?", name)
        return None if value is None else orjson.loads(value)

    def saved(self) -> Iterator[Saved]:
        return map(Saved._make, self._rows("SELECT meter, seq, model, state FROM meters"))

    def entries(self) -> Iterator[Entry]:
        for last, first, crc, inputs in self._rows("SELECT * FROM journal ORDER BY last"):
            if zlib.crc32(inputs) == crc:
                yield from numbered(from_rows(orjson.loads(inputs)), first)
            else:
                self.damaged_inputs += last - first + 1
                log.error("%s: inputs %d to %d are damaged, and skipped", self._path, first, last)

    def receipts(self) -> list[int]:
        rows = self._rows("SELECT marks FROM receipts ORDER BY last")
        return [mark for (marks,) in rows for mark in orjson.loads(marks)]

    def models_in_use(self) -> set[str]:
        query = "SELECT model FROM meters UNION SELECT model FROM swaps"
        return {model for (model,) in self._rows(query)}

    def append(self, inputs: list[Input], receipts: list[int]) -> list[Entry]:
        """One commit for all. `receipts` identify the messages that the inputs came from."""
        first, last = self.last + 1, self.last + len(inputs)
        data = orjson.dumps(to_rows(inputs))
        with self._transaction() as db:
            row = last, first, zlib.crc32(data), data
            db.execute("REPLACE INTO journal VALUES (?, ?, ?, ?)", row)
            if receipts:
                marks = self._receipts + len(receipts), orjson.dumps(receipts)
                db.execute("REPLACE INTO receipts VALUES (?, ?)", marks)
            if keys := {(key, last) for _, key in swaps(inputs)}:
                db.executemany("REPLACE INTO swaps VALUES (?, ?)", keys)
        self.last = last
        self._receipts += len(receipts)
        return numbered(inputs, first)

    def store(self, checkpoint: Checkpoint) -> None:
        notes = checkpoint.notes | {"confirmed": checkpoint.confirmed}
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO meters VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT (meter) DO UPDATE SET seq = ?2, model = ?3, state = ?4",
                checkpoint.saved,
            )
            rows = [(name, orjson.dumps(value)) for name, value in notes.items()]
            db.executemany("REPLACE INTO notes VALUES (?, ?)", rows)
            db.execute("DELETE FROM journal WHERE last < ?", [checkpoint.first_needed])
            db.execute("DELETE FROM swaps WHERE seq < ?", [checkpoint.first_needed])
            db.execute("DELETE FROM receipts WHERE last < ?", [self._receipts - KEPT_RECEIPTS])
        self.confirmed, self.first_needed = checkpoint.confirmed, checkpoint.first_needed

    def store_notes(self, notes: dict[str, Any]) -> None:
        self.store(Checkpoint(self.confirmed, self.first_needed, notes=notes))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db as db:
                yield db
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from error

    def _one(self, query: str, *values: Any) -> Any:
        return (self._db.execute(query, values).fetchone() or [None])[0]

    def _rows(self, query: str) -> Iterator[Any]:
        try:
            with closing(self._db.execute(query)) as rows:
                yield from rows
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> InputError:
        return InputError(f"cannot use {self._path}: {error}")


def _lock(folder: Path) -> FileLock:
    """The kernel lets go of the lock however the process ends."""
    lock = FileLock(folder / "lock", timeout=0, thread_local=False)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another wattsplit is using {folder}: stop it, or give this one its own --state-dir"
        ) from None
    except OSError as error:
        raise InputError(f"state directory {folder}: {error.strerror}") from error
    return lock
