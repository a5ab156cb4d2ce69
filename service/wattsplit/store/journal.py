"""The state directory's database: the journal of inputs, and each meter's saved state."""

import logging
import sqlite3
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from wattsplit.core.jobs import Entry, Input, Saved, from_rows, numbered, swaps, to_rows
from wattsplit.settings.fields import is_meter_id
from wattsplit.store import databases
from wattsplit.store.folder import claimed
from wattsplit.store.spool import Spool
from wattsplit_models.errors import InputError

KEPT_RECEIPTS = 8192  # more than a broker has in flight
MAX_SPOOLED = 500  # inputs

_TABLES = """
CREATE TABLE journal (last INTEGER PRIMARY KEY, first INTEGER, crc INTEGER, inputs BLOB);
CREATE TABLE receipts (last INTEGER PRIMARY KEY, marks BLOB);
CREATE TABLE meters (meter TEXT UNIQUE, seq INTEGER, model TEXT, state BLOB);
CREATE INDEX meters_by_model ON meters (model);
CREATE TABLE swaps (model TEXT PRIMARY KEY, seq INTEGER) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
"""
# A step for each format of the tables and the inputs. Each saved state has a format of its own.
FIRST_FORMAT = 101
MIGRATIONS = _TABLES, "-- More kinds of input, and a spool that an earlier release would miss\n;"

log = logging.getLogger("wattsplit")


@dataclass(slots=True)
class Checkpoint:
    """What may be stored once the broker has confirmed the results up to `confirmed`."""

    confirmed: int
    first_needed: int
    saved: list[Saved] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)


class Journal:
    """A failure to write raises OSError, and changes nothing. Damage raises InputError."""

    def __init__(self, folder: Path, *, fsync: bool = True) -> None:
        self._path, self._fsync = folder / "state.sqlite", fsync
        self.is_synced = True  # whether all inputs would outlive a power cut
        self.is_lent = False
        self.damaged = 0  # rows and inputs that were skipped
        self._spooled: list[Input] = []
        self._spooled_receipts: list[int] = []
        with ExitStack() as stack:
            stack.enter_context(claimed(folder))
            self._spool = stack.enter_context(closing(Spool(folder / "spool")))
            try:
                self._db = stack.enter_context(closing(sqlite3.connect(self._path)))
                self._prepare()
            except (sqlite3.Error, UnicodeError) as error:
                raise self._unusable(error) from error
            self._take_spool()
            self.close = stack.pop_all().close

    def _prepare(self) -> None:
        self._db.text_factory = databases.lenient_text
        self._db.execute(databases.LITTLE_CACHE)
        databases.check(self._db)
        databases.migrate(self._db, MIGRATIONS, FIRST_FORMAT)
        self._db.execute(f"PRAGMA synchronous = {'FULL' if self._fsync else 'NORMAL'}")
        self._db.execute("PRAGMA secure_delete = OFF")  # some builds zero every freed page
        self._db.execute("PRAGMA journal_size_limit = 16777216")
        self._watch = databases.FileWatch(self._path)
        self.confirmed: int = self.note("confirmed") or 0
        self._stored_confirmed = self.confirmed
        self.last: int = max(self._one("SELECT max(last) FROM journal") or 0, self.confirmed)
        self.first_needed = int(self._one("SELECT first + 0 FROM journal") or self.last + 1)
        self._receipts: int = self._one("SELECT max(last) FROM receipts") or 0

    def _take_spool(self) -> None:
        inputs: list[Input] = []
        receipts: list[int] = []
        for first, confirmed, rows, marks in self._spool.lines():
            if first != self.last + len(inputs) + 1:
                break
            self.confirmed = max(self.confirmed, confirmed)
            inputs += from_rows(rows)
            receipts += marks
        if inputs:
            self.append(inputs, receipts)
        self._spool.clear()

    def note(self, name: str) -> Any:
        value = self._one("SELECT value FROM notes WHERE name = ?", name)
        return None if value is None else self._json(value, f"the note {name!r}")

    def saved(self) -> Iterator[Saved]:
        """A state has its own checksums. The columns beside it only have to do no harm."""
        query = (
            "SELECT CAST(meter AS TEXT), CAST(seq AS INTEGER), CAST(model AS TEXT),"
            " CAST(state AS BLOB) FROM meters"
        )
        for meter, seq, model, state in self._rows(query):
            if is_meter_id(meter or ""):
                yield Saved(meter, min(seq or 0, self.last), sys.intern(model or ""), state or b"")
            else:
                self._skip("a meter's name")

    def entries(self) -> Iterator[Entry]:
        query = "SELECT last, crc, CAST(inputs AS BLOB) FROM journal ORDER BY last"
        for last, crc, data in self._rows(query):
            if data and zlib.crc32(data) == crc:
                inputs = from_rows(orjson.loads(data))
                yield from numbered(inputs, last + 1 - len(inputs))
            else:
                self._skip(f"the row that ends with input {last}")

    def receipts(self) -> list[int]:
        rows = self._rows("SELECT marks FROM receipts ORDER BY last")
        lists = [self._json(marks, "a row of receipts") for (marks,) in rows]
        return [
            mark for each in lists if isinstance(each, list) for mark in each if type(mark) is int
        ]

    def models_in_use(self) -> set[str]:
        query = "SELECT model FROM meters UNION SELECT model FROM swaps"
        return {model for (model,) in self._rows(query)}

    def append(
        self, inputs: list[Input], receipts: list[int], *, lazily: bool = False
    ) -> list[Entry]:
        """`receipts` identify the messages that the inputs came from.

        Taken `lazily`, they outlive the process, but a power cut only after `sync` or `commit`.
        """
        first, last = self.last + 1, self.last + len(inputs)
        if self.is_lent or (lazily and len(self._spooled) < MAX_SPOOLED):
            self._spool.add((first, self.confirmed, to_rows(inputs), receipts))
            self._spooled += inputs
            self._spooled_receipts += receipts
            self.is_synced = False
        else:
            self._insert(self._spooled + inputs, self._spooled_receipts + receipts, last)
        self.last = last
        return numbered(inputs, first)

    @property
    def spooled(self) -> int:
        return len(self._spooled)

    def sync(self) -> None:
        if self._fsync and not self.is_synced:
            self._spool.sync()
        self.is_synced = True

    def commit(self) -> None:
        if self.is_lent:
            self.sync()
        elif self._spooled:
            self._insert(self._spooled, self._spooled_receipts, self.last)

    @contextmanager
    def lent(self) -> Iterator[Path]:
        """Leave the file to another writer. All inputs go to the spool, and nothing is stored."""
        self.commit()
        self._spool.clear()
        self._spool.sync()
        self.is_lent = True
        try:
            yield self._path
        finally:
            self.is_lent, self._watch = False, databases.FileWatch(self._path)

    def _insert(self, inputs: list[Input], receipts: list[int], last: int) -> None:
        data = orjson.dumps(to_rows(inputs))
        with self._transaction() as db:
            row = last, last + 1 - len(inputs), zlib.crc32(data), data
            db.execute("REPLACE INTO journal VALUES (?, ?, ?, ?)", row)
            if receipts:
                marks = self._receipts + len(receipts), orjson.dumps(receipts)
                db.execute("REPLACE INTO receipts VALUES (?, ?)", marks)
            if keys := {(key, last) for _, key in swaps(inputs)}:
                db.executemany("REPLACE INTO swaps VALUES (?, ?)", keys)
            if self.confirmed != self._stored_confirmed:
                db.execute("REPLACE INTO notes VALUES ('confirmed', ?)", [b"%d" % self.confirmed])
        self._stored_confirmed = self.confirmed
        self._receipts += len(receipts)
        self._spooled, self._spooled_receipts, self.is_synced = [], [], True
        self._spool.rewind()

    def store(self, checkpoint: Checkpoint) -> None:
        is_small = not (checkpoint.saved or checkpoint.notes)
        if self._spooled and is_small and checkpoint.first_needed <= self.first_needed:
            self._spool.add((self.last + 1, checkpoint.confirmed, [], []))
            self.confirmed = checkpoint.confirmed
            return
        self.commit()
        notes = checkpoint.notes | {"confirmed": checkpoint.confirmed}
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO meters VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT (meter) DO UPDATE SET seq = ?2, model = ?3, state = ?4",
                checkpoint.saved,
            )
            expired = [(each.meter,) for each in checkpoint.saved if not each.state]
            db.executemany("DELETE FROM meters WHERE meter = ? AND state = x''", expired)
            rows = [(name, orjson.dumps(value)) for name, value in notes.items()]
            db.executemany("REPLACE INTO notes VALUES (?, ?)", rows)
            db.execute("DELETE FROM journal WHERE last < ?", [checkpoint.first_needed])
            db.execute("DELETE FROM swaps WHERE seq < ?", [checkpoint.first_needed])
            db.execute("DELETE FROM receipts WHERE last < ?", [self._receipts - KEPT_RECEIPTS])
        self.confirmed = self._stored_confirmed = checkpoint.confirmed
        self.first_needed = checkpoint.first_needed

    def store_notes(self, notes: dict[str, Any]) -> None:
        self.store(Checkpoint(self.confirmed, self.first_needed, notes=notes))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self._watch.check()
            with self._db as db:
                yield db
        except sqlite3.Error as error:
            if databases.is_damage(error):
                raise self._unusable(error) from error
            raise OSError(f"{self._path}: {error}") from error

    def _one(self, query: str, *values: Any) -> Any:
        return (self._db.execute(query, values).fetchone() or [None])[0]

    def _rows(self, query: str) -> Iterator[Any]:
        try:
            with closing(self._db.execute(query)) as rows:
                yield from rows
        except (sqlite3.Error, UnicodeError) as error:
            raise self._unusable(error) from error

    def _json(self, data: bytes, what: str) -> Any:
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            self._skip(what)
            return None

    def _skip(self, what: str) -> None:
        self.damaged += 1
        log.error("%s: %s is damaged, and skipped", self._path, what)

    def _unusable(self, error: Exception) -> InputError:
        advice = "; move it away and start again: the counters come back from their copies"
        cause = f"{error}{advice}" if databases.is_damage(error) else str(error)
        return InputError(f"cannot use {self._path}: {' '.join(cause.split())}")
