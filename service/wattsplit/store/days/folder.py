"""The store's folder, and questions to it from any thread."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import TypeVar

import numpy as np

from wattsplit.store import databases
from wattsplit.store.days.figures import FIGURES, date_of, day_of, key_of, whole_days
from wattsplit.store.days.lines import NAME, Line, Lines
from wattsplit.store.days.month import Month
from wattsplit.store.days.part import DayPart
from wattsplit.store.days.sums import TOTALS, new_sums
from wattsplit_models.arrays import Array

FOLDER = "days"  # in the state folder
ALL_DAYS = range(day_of(date.min), day_of(date.max) + 1)
FAILURES = sqlite3.Error, OSError, zlib.error, ValueError  # the last two from a damaged cell

T = TypeVar("T")


class DaysUnavailable(OSError):
    """The message is one line naming the cause."""


def is_damage(error: Exception) -> bool:
    return isinstance(error, zlib.error | ValueError) or databases.is_damage(error)


class DayFolder:
    """Its methods raise DaysUnavailable."""

    def __init__(self, path: Path) -> None:
        self.path, self.lines_path = path, path / NAME
        self.damage: dict[Path, Exception] = {}  # for the writer, which mends them

    def path_of(self, day: int) -> Path:
        return self.path / f"{date_of(day).isoformat()[:7]}.sqlite"

    def months(self, days: range = ALL_DAYS) -> list[tuple[Path, range]]:
        """The files that may hold some of these days, and which, the oldest first."""
        found = []
        for path in sorted(self.path.glob("[0-9][0-9][0-9][0-9]-[01][0-9].sqlite")):
            first = np.datetime64(path.stem, "M")
            start, stop = np.array([first, first + 1], "datetime64[D]").astype(int).tolist()
            if own := range(max(start, days.start), min(stop, days.stop)):
                found.append((path, own))
        return found

    def totals(self, days: range = ALL_DAYS) -> Array:
        """Of TOTALS, for each date that any meter has, in order."""
        found = self._ask(days, lambda month, own: [month.totals(own)])
        totals = np.concatenate([np.zeros(0, TOTALS), *found])
        return totals[totals["meters"] > 0]

    def sums(self, days: range) -> list[Array]:
        found = dict(self._ask(days, lambda month, own: [(day, month.sums(day)) for day in own]))
        return [found[day] if day in found else new_sums(day) for day in days]

    def parts(self, meter: str, days: range) -> list[DayPart]:
        """In time order."""
        found = self._ask(days, lambda month, own: month.parts(key_of(meter), own))
        return sorted(found, key=lambda part: (int(part.figures["day"]), part.span))

    def figures(self, day: int) -> Array:
        """Of each meter that has this date."""
        found = self._ask(range(day, day + 1), lambda month, _: [month.figures(day)])
        parts = found[0] if found else np.zeros(0, FIGURES)
        return whole_days(parts[np.lexsort((parts["start"], parts["key"]))])

    def lines(self, meters: Iterable[str]) -> dict[str, Line]:
        with self._reading(self.lines_path), closing(Lines(self.lines_path)) as file:
            return file.get(meters)

    def _ask(self, days: range, question: Callable[[Month, range], list[T]]) -> list[T]:
        found = []
        for path, own in self.months(days):
            with self._reading(path), closing(Month(path)) as month:
                found += question(month, own)
        return found

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            if is_damage(error):
                self.damage[path] = error
            raise DaysUnavailable(f"{FOLDER}/{path.name} cannot be read: {error}") from error
