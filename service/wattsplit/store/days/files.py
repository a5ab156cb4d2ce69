"""What the store's SQLite files share."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from wattsplit.store import databases

LOCK_WAIT_S = 5


def connect(path: Path, formats: Sequence[str], *, fsync: bool = False) -> sqlite3.Connection:
    """Open the file, making it if need be. Transactions are the caller's to begin."""
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA secure_delete = ON")
        databases.migrate(db, formats)
        db.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
    except BaseException:
        db.close()
        raise
    return db


def empty_log(db: sqlite3.Connection) -> None:
    """The write-ahead log holds pages as they were."""
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise OSError("another program is reading it")
