"""Takes meters out of a state folder's files, so that no byte of them is left.

Each function raises OSError, and may be called again. Nothing else may write its file meanwhile.
"""

import mmap
import shutil
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import orjson

from wattsplit.core.jobs import VOID, from_rows, swaps, to_rows
from wattsplit.store import databases
from wattsplit.store.atomic import sync_folder

READERS_WAIT_S = 60  # a backup may be reading the write-ahead log
_COUNTERS_WAIT_S = 2  # the service waits for that file
_THEM = "IN (SELECT value FROM json_each(?))"


class DamagedFile(OSError):
    pass


def check_room(folder: Path) -> None:
    """A file is written twice more while it is rewritten."""
    needed = 2 * max(path.stat().st_size for path in folder.glob("*.sqlite"))
    if shutil.disk_usage(folder).free < needed:
        raise OSError(f"the service's disk needs {needed / 1e6:,.0f} MB free to rewrite its files")


def from_journal(path: Path, meters: Collection[str]) -> None:
    """The other inputs keep their numbers."""
    with _rewriting(path) as db:
        _delete(db, meters, f"meters WHERE meter {_THEM}")
        # A checksum does not say whose message it is of. Those in memory serve until a restart.
        db.execute("DELETE FROM receipts")
        for meter in meters:
            db.execute("DELETE FROM notes WHERE name GLOB ?", [f"*/{meter}"])
            for key in _void_inputs(db, meter):
                if not _rows_with(db, key):
                    db.execute("DELETE FROM swaps WHERE model = ?", [key])


def from_counters(path: Path, meters: Collection[str]) -> None:
    with _rewriting(path, _COUNTERS_WAIT_S) as db:
        _delete(db, meters, f"counters WHERE meter {_THEM}")


def from_history(path: Path, meters: Collection[str]) -> None:
    """A mended file may have a meter's place without its line."""
    with _rewriting(path) as db:
        _delete(db, meters, f"meters WHERE id {_THEM}")
        _delete(db, meters, f"kept WHERE meter {_THEM}")


def damaged_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.damaged*"))


def mentions(path: Path, sign: bytes) -> bool:
    with path.open("rb") as file:
        if not path.stat().st_size:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(sign) >= 0


def remove(*paths: Path) -> None:
    """Files and folders, for good. What a link leads to is its owner's."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        if path.parent.is_dir():
            sync_folder(path.parent)


def _void_inputs(db: sqlite3.Connection, meter: str) -> set[str]:
    """Returns the keys of the models that it was given."""
    keys, query = set[str](), "SELECT crc, CAST(inputs AS BLOB) FROM journal WHERE last = ?"
    for last in _rows_with(db, meter):
        crc, data = db.execute(query, [last]).fetchone()
        if zlib.crc32(data) == crc:
            inputs = from_rows(orjson.loads(data))
            keys |= {key for name, key in swaps(inputs) if name == meter}
            data = orjson.dumps(to_rows(VOID if i.sample.meter == meter else i for i in inputs))
        else:  # a replay skips it anyway
            data = b""
        row = zlib.crc32(data), data, last
        db.execute("UPDATE journal SET crc = ?, inputs = ? WHERE last = ?", row)
    return keys


def _rows_with(db: sqlite3.Connection, text: str) -> list[int]:
    rows = db.execute("SELECT last, CAST(inputs AS BLOB) FROM journal")
    wanted = orjson.dumps(text)
    return [last for last, data in rows if data and wanted in data]


def _delete(db: sqlite3.Connection, meters: Collection[str], rows: str) -> None:
    db.execute(f"DELETE FROM {rows}", [orjson.dumps(list(meters)).decode()])


@contextmanager
def _rewriting(path: Path, wait_s: float = READERS_WAIT_S) -> Iterator[sqlite3.Connection]:
    """One transaction, and then `databases.rewrite`."""
    try:
        with closing(sqlite3.connect(path, wait_s)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            with db:
                yield db
            databases.rewrite(db, path)
    except (sqlite3.Error, UnicodeError) as error:
        failure = DamagedFile if databases.is_damage(error) else OSError
        raise failure(f"{path}: {error}") from error
