"""Puts a new file in the place of a damaged one, with all that can still be read."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from wattsplit.store import databases, erasing
from wattsplit.store.days.figures import key_of
from wattsplit.store.days.folder import FAILURES, DayFolder
from wattsplit.store.days.lines import Lines
from wattsplit.store.days.part import DayPart

_A_WRITE = 200  # parts: the readings' own days may have to wait for one write


def begin(path: Path, why: Exception) -> None:
    databases.set_aside(path, why)
    path.with_suffix(databases.UNREAD).touch()


def end(path: Path) -> None:
    path.with_suffix(databases.UNREAD).unlink(missing_ok=True)


def unfinished_months(folder: DayFolder) -> list[Path]:
    """A large month takes minutes, so a restart may have cut it short."""
    marks = folder.path.glob(f"[0-9]*{databases.UNREAD}")
    return [mark.with_suffix(".sqlite") for mark in marks]


def finish_lines(path: Path) -> None:
    if path.with_suffix(databases.UNREAD).exists():
        with closing(Lines(path)) as lines:
            databases.salvage(path.with_suffix(".damaged"), lines.db, [("meters", "rowid DESC")])
        end(path)


def salvaged(folder: DayFolder, path: Path) -> Generator[list[DayPart], None, None]:
    """What can be read of a month that was set aside, a few at a time. It is for one thread."""
    if (damaged := path.with_suffix(".damaged")).exists():  # it may have been pruned
        parts = (part for part in _readable(damaged) if _belongs(folder, part, path))
        yield from iter(lambda: list(islice(parts, _A_WRITE)), [])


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
