"""What one meter's smart plugs have measured."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from wattsplit.store import databases
from wattsplit_models.arrays import Array

KEPT_MINUTES = 28 * 1440  # each appliance's latest

_TABLES = """
CREATE TABLE IF NOT EXISTS minutes (
    appliance TEXT, ts INTEGER, power_w REAL, PRIMARY KEY (appliance, ts)
) WITHOUT ROWID;
"""


class PlugMinutes:
    """Every failure raises OSError. A damaged file is mended for the next try."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, appliance: str, rows: list[tuple[float, float]], replace: bool = True) -> None:
        """`rows` are times and watts."""
        query = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO minutes VALUES (?, ?, ?)"
        with self._open() as db:
            db.executemany(query, [(appliance, *row) for row in rows])
            if any(ts % 3600 == 0 for ts, _ in rows):
                db.execute(
                    "DELETE FROM minutes WHERE appliance = :name AND ts <= (SELECT ts FROM minutes"
                    " WHERE appliance = :name ORDER BY ts DESC LIMIT 1 OFFSET :kept)",
                    {"name": appliance, "kept": KEPT_MINUTES},
                )

    def read(self, appliance: str) -> Array:
        """(n, 2) times and watts, in time order."""
        with self._open() as db:
            query = "SELECT ts, power_w FROM minutes WHERE appliance = ? ORDER BY ts"
            return np.array(db.execute(query, (appliance,)).fetchall(), float).reshape(-1, 2)

    def remove(self, appliance: str, start: int, stop: int) -> None:
        with self._open() as db:
            query = "DELETE FROM minutes WHERE appliance = ? AND ts >= ? AND ts < ?"
            db.execute(query, (appliance, start, stop))

    def count(self, appliance: str) -> int:
        with self._open() as db:
            query = "SELECT count(*) FROM minutes WHERE appliance = ?"
            return db.execute(query, (appliance,)).fetchone()[0]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path)) as db, db:
                databases.migrate(db, [_TABLES], wal=False)
                yield db
        except (sqlite3.Error, UnicodeError) as error:
            if databases.is_damage(error):
                damaged = databases.set_aside(self._path, error)
                with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as db:
                    databases.migrate(db, [_TABLES], wal=False)
                    databases.salvage(damaged, db, [("minutes", "appliance DESC, ts DESC")])
            raise OSError(f"{self._path}: {error}") from error
