"""One month's file.

SQLite leaves stale copies of the rows that it moves between pages, and a month is too large to
rewrite for each customer who leaves. So `cells` is only appended to, which moves no row, and a cell
is changed or wiped where it lies. `places` says which cell holds what, by a number that means
nothing once it has left `numbers`, which is small enough to rewrite.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import filterfalse
from pathlib import Path

import numpy as np

from wattsplit.store import databases
from wattsplit.store.days.figures import FIGURES, date_of
from wattsplit.store.days.part import DayPart, joined
from wattsplit.store.days.sums import SUMS, TOTALS, count, new_sums
from wattsplit_models.arrays import Array

FLEET = 0  # the key of a date's sums
_OF_MONTH = 0, -1  # the place of all dates' totals: a year of them is then 12 reads, not 365

_TABLES = """
CREATE TABLE cells (cell INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE places (
    day INTEGER, number INTEGER, cell INTEGER, PRIMARY KEY (day, number, cell)
) WITHOUT ROWID;
CREATE TABLE numbers (key INTEGER PRIMARY KEY, number INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO numbers VALUES (0, 0), (-1, -1) -- of the sums and the totals
"""
_CELLS = "FROM places JOIN cells USING (cell)"
_OF_KEY = "number = (SELECT number FROM numbers WHERE key = ?)"
# The index starts with the date, so a meter's are looked up one by one.
_OF_METER = f"{_CELLS} WHERE day IN (SELECT value FROM json_each(?)) AND {_OF_KEY}"


class Month:
    """Its methods raise sqlite3.Error. One that writes does so in one transaction."""

    def __init__(self, path: Path, *, fsync: bool = False) -> None:
        self.db = databases.connect(path, [_TABLES], databases.WIPING, fsync=fsync)

    def close(self) -> None:
        self.db.close()

    def put(self, parts: Iterable[DayPart], join: Callable[..., list[DayPart]] = joined) -> None:
        by_day: dict[int, list[DayPart]] = defaultdict(list)
        for part in parts:
            by_day[int(part.figures["day"])].append(part)
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            for day, news in by_day.items():
                sums = self.sums(day)
                changes = [
                    self._change(day, int(new.figures["key"]), sums, partial(join, new=new))
                    for new in news
                ]
                if any(changes):
                    self.put_sums(day, sums)

    def erase(self, key: int, days: range) -> None:
        self.remove(key, days, lambda part: True)
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            if self.db.execute("DELETE FROM numbers WHERE key = ?", [key]).rowcount:
                [others] = self.db.execute("SELECT json_group_object(key, number) FROM numbers")
                self.db.execute("DELETE FROM numbers")  # which wipes its pages whole
                self.db.execute("INSERT INTO numbers SELECT key, value FROM json_each(?)", others)
        databases.empty_log(self.db)

    def remove(self, key: int, days: range, is_going: Callable[[DayPart], bool]) -> None:
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            for day in {int(part.figures["day"]) for part in self.parts(key, days)}:
                sums = self.sums(day)
                if self._change(day, key, sums, lambda old: list(filterfalse(is_going, old))):
                    self.put_sums(day, sums)

    def sums(self, day: int) -> Array:
        for data in self._cells(day, FLEET).values():
            return np.frombuffer(bytearray(data), SUMS).reshape(())
        return new_sums(day)

    def totals(self, days: range) -> Array:
        totals = self._totals()
        return totals[(days.start <= totals["day"]) & (totals["day"] < days.stop)]

    def parts(self, key: int, days: range) -> list[DayPart]:
        """In one row, since each row has to win the interpreter back from the readings."""
        query = f"SELECT group_concat(hex(data)) {_OF_METER}"
        [(text,)] = self.db.execute(query, (str(list(days)), key))
        return [DayPart.unpack(bytes.fromhex(each)) for each in text.split(",")] if text else []

    def figures(self, day: int) -> Array:
        """Of every part of a date, in no order."""
        head = f"substr(data, 1, {FIGURES.itemsize})"
        query = f"SELECT group_concat(hex({head}), '') {_CELLS} WHERE day = ? AND number > 0"
        return np.frombuffer(
            bytes.fromhex(self.db.execute(query, [day]).fetchone()[0] or ""), FIGURES
        )

    def put_sums(self, day: int, sums: Array) -> None:
        """In the caller's transaction."""
        totals = self._totals()
        totals[date_of(day).day - 1] = sums["totals"]
        self._put_cell(day, FLEET, sums.tobytes())
        self._put_cell(*_OF_MONTH, totals.tobytes())

    def _totals(self) -> Array:
        for data in self._cells(*_OF_MONTH).values():
            return np.frombuffer(bytearray(data), TOTALS).reshape(31)
        return np.zeros(31, TOTALS)

    def _cells(self, day: int, key: int) -> dict[int, bytes]:
        query = f"SELECT cell, data {_CELLS} WHERE day = ? AND {_OF_KEY}"
        return dict(self.db.execute(query, (day, key)))

    def _change(
        self, day: int, key: int, sums: Array, change: Callable[[list[DayPart]], list[DayPart]]
    ) -> bool:
        """Of a meter's parts of a date. Says whether anything has changed."""
        cells = self._cells(day, key)
        new = change(old := list(map(DayPart.unpack, cells.values())))
        packed = [each.pack() for each in new]
        if set(packed) == set(cells.values()):
            return False
        count(sums, old, -1)
        count(sums, new, 1)
        self._wipe(day, key, cells)
        for data in packed:
            self._append(day, key, data)
        return True

    def _put_cell(self, day: int, key: int, data: bytes) -> None:
        if cells := self._cells(day, key):
            self._overwrite(min(cells), data)
        else:
            self._append(day, key, data)

    def _append(self, day: int, key: int, data: bytes) -> None:
        cell = self.db.execute("INSERT INTO cells (data) VALUES (?)", [data]).lastrowid
        self.db.execute("INSERT OR IGNORE INTO numbers VALUES (?, ?)", (key, cell))
        query = "INSERT INTO places SELECT ?, number, ? FROM numbers WHERE key = ?"
        self.db.execute(query, (day, cell, key))

    def _wipe(self, day: int, key: int, cells: dict[int, bytes]) -> None:
        for cell, data in cells.items():
            self._overwrite(cell, bytes(len(data)))
        if cells:
            self.db.execute(f"DELETE FROM places WHERE day = ? AND {_OF_KEY}", (day, key))

    def _overwrite(self, cell: int, data: bytes) -> None:
        with self.db.blobopen("cells", "data", cell) as blob:
            blob.write(data)
