"""The history file's tables."""

import sqlite3
from contextlib import closing
from pathlib import Path

from wattsplit.store import databases

_TABLES = """
-- The meters that have had a place, each with its latest `live` payload and when that arrived.
CREATE TABLE IF NOT EXISTS meters (id TEXT NOT NULL UNIQUE, heard_s REAL, live TEXT);
-- Those that have history, in the order in which they came.
CREATE TABLE IF NOT EXISTS kept (
    key INTEGER PRIMARY KEY, meter TEXT NOT NULL UNIQUE REFERENCES meters (id) ON DELETE CASCADE
);
CREATE TABLE IF NOT EXISTS blocks (
    key INTEGER REFERENCES kept ON DELETE CASCADE, step_s INTEGER, start INTEGER,
    names TEXT, data BLOB, PRIMARY KEY (key, step_s, start)
);
CREATE TABLE IF NOT EXISTS runs (
    key INTEGER REFERENCES kept ON DELETE CASCADE, start INTEGER, appliance TEXT,
    duration_s INTEGER, energy_kwh REAL, PRIMARY KEY (key, start, appliance)
) WITHOUT ROWID;
"""
_REVISIONS = """
ALTER TABLE runs ADD COLUMN is_revised INTEGER NOT NULL DEFAULT 0;
ALTER TABLE meters ADD COLUMN found TEXT;
-- How far each meter's history is revised, by which model, and what it takes to go on.
CREATE TABLE revisions (
    key INTEGER PRIMARY KEY REFERENCES kept ON DELETE CASCADE,
    model TEXT, read_until INTEGER, revised_until INTEGER, generation BLOB, past BLOB
);
CREATE TABLE alerts (
    key INTEGER REFERENCES kept ON DELETE CASCADE, id TEXT, ts INTEGER, payload TEXT,
    PRIMARY KEY (key, id)
);
-- Those whose history a user has switched on or off.
CREATE TABLE switches (
    meter TEXT NOT NULL UNIQUE REFERENCES meters (id) ON DELETE CASCADE, is_on INTEGER NOT NULL
);
"""
_MIGRATIONS = _TABLES, _REVISIONS
OF_A_PLACE = "blocks", "runs", "alerts", "revisions"
# Revisions are left out, and so made again.
_SALVAGED = (
    *((table, "rowid DESC") for table in ("meters", "kept", "switches", "blocks", "alerts")),
    ("runs", "key DESC, start DESC, appliance DESC"),
)


def connect(path: Path, *, fsync: bool = False) -> sqlite3.Connection:
    pragmas = databases.LITTLE_CACHE, "PRAGMA foreign_keys = ON"
    return databases.connect(path, _MIGRATIONS, *pragmas, fsync=fsync)


def mend(path: Path, why: object) -> None:
    """Put a new file in the place of a damaged one, with all that can still be read."""
    databases.set_aside(path, why)
    path.with_suffix(databases.UNREAD).touch()
    finish_mending(path)


def finish_mending(path: Path) -> None:
    """After a stop or a full disk. It comes before any write, which could take a lost key."""
    if not (mark := path.with_suffix(databases.UNREAD)).exists():
        return
    with closing(connect(path)) as db:
        db.execute("PRAGMA foreign_keys = OFF")
        databases.salvage(path.with_suffix(".damaged"), db, _SALVAGED)
        for table in OF_A_PLACE:  # or another meter would inherit them with the key
            db.execute(f"DELETE FROM {table} WHERE key NOT IN (SELECT key FROM kept)")
    mark.unlink()
