"""What the state folder's SQLite files share: their formats, and what is done about damage."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

LOCK_WAIT_S = 5
# For a file that is written all over and seldom read. The system caches it anyway.
LITTLE_CACHE = "PRAGMA cache_size = -256"  # KiB
WIPING = "PRAGMA secure_delete = ON"
UNREAD = ".damaged-unread"  # the suffix of an empty file, which is there until all is salvaged

_NO_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
_MISFITS = "no such ", "table ", "unsupported file format"  # the tables' own description is hit

log = logging.getLogger("wattsplit")


class LaterFormat(sqlite3.DatabaseError):
    pass


class FileWatch:
    """An open connection goes on writing to a file that was cut short, deleted or replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._inode, self._size = self._stat()

    def check(self) -> None:
        """Raises the error that damage gives."""
        inode, size = self._stat()
        if inode != self._inode or size < self._size:
            raise damage("it was changed from outside")
        self._size = size

    def _stat(self) -> tuple[int, int]:
        with suppress(FileNotFoundError):
            return (found := self._path.stat()).st_ino, found.st_size
        return 0, 0


def connect(
    path: Path, steps: Sequence[str], *pragmas: str, fsync: bool = False
) -> sqlite3.Connection:
    """Open the file, making it if need be. Transactions are the caller's to begin."""
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
    db.text_factory = lenient_text
    try:
        migrate(db, steps)
        for pragma in (f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}", *pragmas):
            db.execute(pragma)
    except BaseException:
        db.close()
        raise
    return db


def migrate(db: sqlite3.Connection, steps: Sequence[str], first: int = 1, wal: bool = True) -> None:
    """Bring a file up to date, or leave it as it was. Step i makes the format `first` + i."""
    latest = first + len(steps) - 1
    if _format(db, latest) == latest:
        return
    if wal:
        db.execute("PRAGMA journal_mode = WAL")
    with db:
        db.execute("BEGIN IMMEDIATE")  # another connection may be at it too
        done = max(_format(db, latest) - first + 1, 0)
        for statement in "".join(steps[done:]).split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {latest}")


def _format(db: sqlite3.Connection, latest: int) -> int:
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > latest:
        raise LaterFormat(f"it has format {version}: upgrade wattsplit")
    return version


def lenient_text(data: bytes) -> str:
    """A `text_factory`, so that one damaged value does not fail a whole query."""
    return data.decode(errors="replace")


def may_pass(error: Exception) -> bool:
    """Whether the same write may succeed later, as when a full disk has room again."""
    return isinstance(error, OSError) or _code(error) in _NO_ROOM


def is_damage(error: Exception) -> bool:
    is_misfit = isinstance(error, UnicodeError) or str(error).startswith(_MISFITS)
    return is_misfit or _code(error) in _DAMAGE


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def check(db: sqlite3.Connection) -> None:
    """Read the whole file. Raises the error that damage gives."""
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise damage("database disk image is malformed")


def damage(text: str) -> sqlite3.Error:
    error = sqlite3.DatabaseError(text)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def rewrite(db: sqlite3.Connection, path: Path) -> None:
    """Leave nothing of deleted rows, which even `secure_delete` does in pages that it rearranges.

    It is VACUUM with its draft beside the file, since the temporary folder may be small, and is not
    private. What another connection writes meanwhile is lost.
    """
    draft = path.with_name(f".{path.name}.tmp")
    draft.unlink(missing_ok=True)
    [(synchronous,)] = db.execute("PRAGMA synchronous")
    try:
        db.execute("PRAGMA synchronous = OFF")  # the draft takes this over
        db.execute("VACUUM INTO ?", [str(draft)])
        db.execute("PRAGMA synchronous = FULL")
        with closing(sqlite3.connect(draft)) as fresh:
            fresh.backup(db)
        empty_log(db)
    finally:
        draft.unlink(missing_ok=True)
        db.execute(f"PRAGMA synchronous = {synchronous}")


def empty_log(db: sqlite3.Connection) -> None:
    """The write-ahead log holds pages as they were."""
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise sqlite3.OperationalError("another program keeps on reading it")


def set_aside(path: Path, why: object) -> Path:
    """Rename a damaged file. It takes the place of the last one, so that they cannot pile up."""
    aside = path.with_suffix(".damaged")
    for part in ("", "-wal", "-shm"):
        Path(f"{aside}{part}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            Path(f"{path}{part}").replace(f"{aside}{part}")
    log.error("%s is damaged (%s): it is now %s, and what can be read is kept", path, why, aside)
    return aside


def salvage(damaged: Path, db: sqlite3.Connection, tables: Iterable[tuple[str, str]]) -> None:
    """Copy each table's readable rows. Each has its backward order."""
    for table, backward in tables:
        marks = ", ".join("?" for _ in db.execute(f"PRAGMA table_info({table})"))
        with db:
            db.execute("BEGIN IMMEDIATE")
            for row in readable_rows(damaged, table, backward):
                try:
                    db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
                except sqlite3.Error as error:
                    if may_pass(error):  # the disk is at fault, not the row
                        raise


def readable_rows(damaged: Path, table: str, backward: str) -> Iterator[tuple[Any, ...]]:
    """From both ends, up to the damage. A row may come twice."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(damaged)) as old:
        old.text_factory = lenient_text
        old.execute("PRAGMA writable_schema = ON")  # without it, a file cut short gives nothing
        for order in ("", f"ORDER BY {backward}"):
            with suppress(sqlite3.Error, UnicodeError):
                yield from old.execute(f"SELECT * FROM {table} {order}")
                return
