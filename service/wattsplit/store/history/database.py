"""The history file's tables."""

import sqlite3
from pathlib import Path

FORMAT_VERSION = 2
LOCK_WAIT_S = 5

_TABLES = """
-- Every meter, with its latest `live` payload and when that arrived.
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
"""
_MIGRATIONS = _TABLES, _REVISIONS  # each from the format of its index


def connect(path: Path) -> sqlite3.Connection:
    """Open the file, making it if need be. Transactions are the caller's to begin."""
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
    try:
        if _version(db) != FORMAT_VERSION:
            _migrate(db)
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA foreign_keys = ON")
    except sqlite3.Error:
        db.close()
        raise
    return db


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _migrate(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    with db:
        db.execute("BEGIN IMMEDIATE")  # another connection may be at it too
        if (version := _version(db)) > FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}: upgrade wattsplit")
        for statement in "".join(_MIGRATIONS[version:]).split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
