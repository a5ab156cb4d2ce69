"""A copy of a state folder that a service may be using. It is as good as one left by a crash.

The order of copying undoes the order in which the service moves things on:

1. The spool, whose inputs move into the journal.
2. The journal, whose results move into history and the copy of the counters.
3. Every other plain file, until a pass finds none changed. That has the models that 2 names.
4. Every other database.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath

from wattsplit.store import databases
from wattsplit_models.errors import InputError

JOURNAL = "state.sqlite"
REPLACED = "before-restore-"  # starts the name of a folder with what a restore has replaced
MAX_PASSES = 10

_SPOOL = "spool"
_LEFT_OUT = ("*.sqlite-wal", "*.sqlite-shm", "*.sqlite-journal", "*.damaged*", ".*.tmp")


def is_state(name: str) -> bool:
    """Whether this path within a state folder, with `/`, is a part of the state."""
    path = PurePosixPath(name)
    is_own = name != "lock" and not name.startswith((".", REPLACED))
    return is_own and (path.suffix == ".model" or not any(map(path.match, _LEFT_OUT)))


def state_files(folder: Path) -> list[str]:
    """Links are followed, since a user may keep history or models on another disk."""
    names, seen = [], set()
    for place, folders, files in os.walk(folder, onerror=_unless_gone, followlinks=True):
        here = Path(place)
        within = here.relative_to(folder)
        if (real := here.resolve()) in seen or (within.parts and not is_state(within.parts[0])):
            folders.clear()
            continue
        seen.add(real)
        names += [(within / name).as_posix() for name in files if (here / name).is_file()]
    return sorted(filter(is_state, names))


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def snapshot(folder: Path, target: Path) -> None:
    if not (folder / JOURNAL).is_file():
        raise InputError(f"{folder} holds no state: give the service's --config or --state-dir")
    stamps: dict[str, tuple[int, ...]] = {}

    def copy_changed(names: list[str]) -> bool:
        before = dict(stamps)
        for name in names:
            with suppress(FileNotFoundError), (folder / name).open("rb") as file:
                about = os.fstat(file.fileno())
                if stamps.get(name) != (stamp := (about.st_ino, about.st_mtime_ns, about.st_size)):
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    with (target / name).open("wb") as copy:
                        shutil.copyfileobj(file, copy)
                    stamps[name] = stamp
        return stamps != before

    def plain() -> list[str]:
        return [n for n in state_files(folder) if n != _SPOOL and not n.endswith(".sqlite")]

    copy_changed([*plain(), _SPOOL])  # the archive may be tidied at any time
    _copy_database(folder / JOURNAL, target / JOURNAL)
    for _ in range(MAX_PASSES):
        if not copy_changed(plain()):
            break
    for name in state_files(folder):
        if name.endswith(".sqlite") and name != JOURNAL:
            _copy_database(folder / name, target / name)


def _copy_database(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    address = f"{source.resolve().as_uri()}?mode=ro"
    with (
        _naming(source),
        closing(sqlite3.connect(address, uri=True)) as old,
        closing(sqlite3.connect(target)) as new,
    ):
        old.execute("BEGIN")  # one moment of it, and a lock gives an error, not an endless wait
        old.execute("SELECT count(*) FROM sqlite_master").fetchone()
        old.backup(new)


def check_databases(folder: Path, origin: Path) -> None:
    """Raises InputError, which names the file as one in `origin`."""
    for name in state_files(folder):
        if name.endswith(".sqlite"):
            with _naming(origin / name), closing(sqlite3.connect(folder / name)) as db:
                databases.check(db)
                if name == JOURNAL:
                    db.execute("SELECT 1 FROM journal, meters, notes LIMIT 0")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeError) as error:
        raise InputError(f"cannot copy {path}: {' '.join(str(error).split())}") from error
