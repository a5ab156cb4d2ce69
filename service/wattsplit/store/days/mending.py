"""Puts a new file in the place of a damaged one, with all that can still be read."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from wattsplit.store import databases, erasing
from wattsplit.store.days.figures import key_of
from wattsplit.store.days.folder import FAILURES, DayFolder
from wattsplit.store.days.lines import Lines
from wattsplit.store.days.month import Month
from wattsplit.store.days.part import DayPart

_A_WRITE = 10_000  # parts
_UNREAD = ".damaged-unread"  # an empty file, which is there until all is salvaged


def mend(folder: DayFolder, path: Path, why: Exception) -> None:
    databases.set_aside(path, why)
    path.with_suffix(_UNREAD).touch()
    finish(folder, path)


def unfinished(folder: DayFolder) -> list[Path]:
    return [mark.with_suffix(".sqlite") for mark in folder.path.glob(f"*{_UNREAD}")]


def finish(folder: DayFolder, path: Path) -> None:
    """A large month takes minutes, so a restart or a full disk may have cut it short."""
    mark, damaged = path.with_suffix(_UNREAD), path.with_suffix(".damaged")
    if not mark.exists():
        return
    if path == folder.lines_path:
        with closing(Lines(path)) as lines:
            databases.salvage(damaged, lines.db, [("meters", "rowid DESC")])
    else:
        parts = (part for part in _readable(damaged) if _belongs(folder, part, path))
        with closing(Month(path)) as month:  # which makes the sums again
            while some := list(islice(parts, _A_WRITE)):
                month.put(some)
    mark.unlink()


def erase_set_aside(folder: DayFolder, meter: str) -> None:
    """A damaged file cannot be edited. One with nothing of this meter stays, for the others."""
    key = key_of(meter).to_bytes(8, "little")  # every line and every day starts with it
    for path in folder.path.glob("*.damaged"):
        signs = [key, meter.encode() if path.stem == folder.lines_path.stem else key[::-1]]
        files = sorted(folder.path.glob(f"{path.name}*"), reverse=True)  # its log goes first
        if any(erasing.mentions(file, sign) for file in files for sign in signs):
            erasing.remove(*files)


def _belongs(folder: DayFolder, part: DayPart, path: Path) -> bool:
    with suppress(ValueError, OverflowError):
        return int(part.figures["key"]) > 0 and folder.path_of(int(part.figures["day"])) == path
    return False


def _readable(path: Path) -> Iterator[DayPart]:
    """A cell of sums, or a wiped one, does not unpack."""
    for _, data in databases.readable_rows(path, "cells", "cell DESC"):
        with suppress(*FAILURES, TypeError):
            yield DayPart.unpack(data)
