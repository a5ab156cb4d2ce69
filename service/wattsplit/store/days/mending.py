"""Puts a new file in the place of a damaged one, with all that can still be read."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from wattsplit.store import databases
from wattsplit.store.days.folder import FAILURES, DayFolder
from wattsplit.store.days.lines import Lines
from wattsplit.store.days.month import Month
from wattsplit.store.days.part import DayPart

_A_WRITE = 10_000  # parts


def mend(folder: DayFolder, path: Path, why: Exception) -> None:
    damaged = databases.set_aside(path, why)
    if path == folder.lines_path:
        with closing(Lines(path)) as lines:
            databases.salvage(damaged, lines.db, [("meters", "rowid DESC")])
        return
    parts = (part for part in _readable(damaged) if _belongs(folder, part, path))
    with closing(Month(path)) as month:  # which makes the sums again
        while some := list(islice(parts, _A_WRITE)):
            month.put(some)


def _belongs(folder: DayFolder, part: DayPart, path: Path) -> bool:
    with suppress(ValueError, OverflowError):
        return int(part.figures["key"]) > 0 and folder.path_of(int(part.figures["day"])) == path
    return False


def _readable(path: Path) -> Iterator[DayPart]:
    """A cell of sums, or a wiped one, does not unpack."""
    for _, data in databases.readable_rows(path, "cells", "cell DESC"):
        with suppress(*FAILURES, TypeError):
            yield DayPart.unpack(data)
