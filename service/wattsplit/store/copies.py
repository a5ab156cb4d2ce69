"""A second copy of every meter's counters, in a file of its own, and when each last moved.

It outlives damage to the journal's file, and the meter's own expiry.
"""

import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wattsplit.store import databases, erasing
from wattsplit_models.errors import InputError

_TABLES = """
CREATE TABLE counters (
    meter TEXT PRIMARY KEY, crc INTEGER, counters BLOB, is_stray INTEGER,
    heard_s REAL  -- NULL once the meter has expired
);
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
"""

log = logging.getLogger("wattsplit")


class Copy(NamedTuple):
    meter: str
    counters: bytes
    is_stray: bool
    heard_s: float | None

    @property
    def is_gone(self) -> bool:
        """A stray that has expired."""
        return bool(self.is_stray) and self.heard_s is None


class Copies:
    """Once it is open, damage raises InputError, and any other failure OSError."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "counters.sqlite"
        try:
            try:
                self._open()
            except (sqlite3.Error, UnicodeError) as error:
                if not databases.is_damage(error):
                    raise
                self._db.close()
                damaged = databases.set_aside(self._path, error)
                self._open()
                databases.salvage(damaged, self._db, [("counters", "rowid DESC")])
        except sqlite3.Error as error:
            raise InputError(f"cannot use {self._path}: {error}") from error

    def _open(self) -> None:
        self._db = sqlite3.connect(self._path)
        self._db.text_factory = databases.lenient_text
        self._db.execute(databases.LITTLE_CACHE)
        databases.check(self._db)
        databases.migrate(self._db, [_TABLES])
        self._db.execute("PRAGMA synchronous = NORMAL")  # the journal is what a power cut needs
        self._watch = databases.FileWatch(self._path)
        columns = "meter, crc, counters, is_stray, heard_s, name, value"  # which damage may rename
        self._db.execute(f"SELECT {columns} FROM counters, notes LIMIT 0")

    def close(self) -> None:
        self._db.close()

    def note(self, name: str) -> str | float | None:
        with self._using() as db:
            return db.execute("SELECT max(value) FROM notes WHERE name = ?", [name]).fetchone()[0]

    def store_note(self, name: str, value: str | float) -> None:
        with self._using() as db:
            db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def all(self) -> Iterator[Copy]:
        return self._select("true")

    def of(self, meter: str) -> Copy | None:
        return next(iter([*self._select("meter = ?", meter)]), None)

    def put(self, copies: Iterable[Copy]) -> None:
        with self._using() as db:
            self._watch.check()
            db.executemany(
                "INSERT INTO counters VALUES (?1, ?5, ?2, ?3, ?4) ON CONFLICT (meter)"
                " DO UPDATE SET crc = ?5, counters = ?2, is_stray = ?3, heard_s = ?4",
                ((*copy, _crc(copy.meter, copy.counters)) for copy in copies),
            )

    def set_heard(self, meters: Iterable[str], heard_s: float | None) -> None:
        """A meter that has no copy gets an empty one."""
        with self._using() as db:
            db.executemany(
                "INSERT INTO counters VALUES (?1, ?2, x'', 1, ?3)"
                " ON CONFLICT (meter) DO UPDATE SET heard_s = ?3",
                ((meter, _crc(meter, b""), heard_s) for meter in meters),
            )

    def unheard(self, strays_since_s: float, all_since_s: float) -> list[tuple[str, bool]]:
        """Each with whether it is only a stray's time that has run out."""
        query = (
            "SELECT meter, heard_s >= ?2 FROM counters"
            " WHERE heard_s < ?2 OR (is_stray AND heard_s < ?1)"
        )
        with self._using() as db:
            return db.execute(query, (strays_since_s, all_since_s)).fetchall()

    def limit_strays(self, most: int) -> None:
        """Drop the earliest of those that have expired."""
        with self._using() as db:
            db.execute(
                "DELETE FROM counters WHERE rowid IN (SELECT rowid FROM counters"
                " WHERE is_stray AND heard_s IS NULL ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                [most],
            )

    def erase(self, meters: list[str]) -> None:
        try:
            erasing.from_counters(self._path, meters)
        finally:
            self._watch = databases.FileWatch(self._path)

    def _select(self, condition: str, *values: str) -> Iterator[Copy]:
        query = (
            "SELECT crc, CAST(meter AS TEXT), CAST(counters AS BLOB), is_stray, heard_s + 0"
            f" FROM counters WHERE {condition}"
        )
        with self._using() as db:
            for crc, *row in db.execute(query, values):
                copy = Copy(*row)
                if crc == _crc(copy.meter or "", copy.counters or b""):
                    yield copy._replace(counters=copy.counters or b"")
                else:
                    log.error("%s: the row of %r is damaged, and skipped", self._path, copy.meter)

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db as db:
                yield db
        except sqlite3.Error as error:
            if databases.is_damage(error):
                raise InputError(
                    f"cannot use {self._path}: {error}; start again to mend it"
                ) from error
            raise OSError(f"{self._path}: {error}") from error


def _crc(meter: str, counters: bytes) -> int:
    return zlib.crc32(counters, zlib.crc32(meter.encode()))
