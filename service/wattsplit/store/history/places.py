"""Which meters keep history."""

import sqlite3
import time
from collections.abc import Iterable
from itertools import islice

import orjson

from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.database import OF_A_PLACE
from wattsplit_models.errors import InputError


class Places:
    """Named meters have one besides the limit. Configured ones come first within it.

    Those that are switched on have a limit of their own. One that is switched off holds on to its
    place, so that no meter gains history because another was switched.
    """

    def __init__(self, settings: HistorySettings, configured: Iterable[str]) -> None:
        self._limit, self._named = settings.max_meters, set(settings.meters)
        self._max_switched = settings.max_switched
        unnamed = (meter for meter in dict.fromkeys(configured) if meter not in self._named)
        self._reserved = self._named | set(islice(unnamed, self._limit))
        self.off: set[str] = set()
        self._on: set[str] = set()
        self._placed = self._reserved  # the named ones, and those within the limit

    @property
    def keeping(self) -> set[str]:
        return (self._placed | self._on) - self.off

    @property
    def free(self) -> int:
        return self._limit - len(self._placed - self._named)

    def enrol(self, db: sqlite3.Connection, meters: Iterable[str]) -> dict[str, int]:
        """Give out the free places. The file decides, so that all workers share one limit."""
        keys, switches = _by_meter(db, "key", "kept"), _by_meter(db, "is_on", "switches")
        for meter in self._named & switches.keys():  # the configuration has the last word
            db.execute("DELETE FROM switches WHERE meter = ?", [meter])
            del switches[meter]
        self._on = {meter for meter, is_on in switches.items() if is_on}
        self.off = switches.keys() - self._on
        # A meter that has a place does not lose it to one that is configured later.
        others = sorted(keys.keys() - self._reserved, key=keys.__getitem__)[: self._limit]
        placed = self._reserved | set(others)
        free = self._limit - len(placed - self._named)
        for meter in meters:
            if meter not in keys and meter not in self.off and (meter in placed or free > 0):
                free -= meter not in placed
                placed.add(meter)
                insert = db.execute("INSERT INTO kept (meter) VALUES (?)", [meter])
                keys[meter] = insert.lastrowid or 0
        self._placed = placed
        return {meter: keys[meter] for meter in self.keeping & keys.keys()}

    def refusal(self, meter: str, is_on: bool) -> str | None:
        """Why it cannot be switched so."""
        if not is_on and meter in self._named:
            return (
                "this meter is named in history.meters: take it off that list to stop its history"
            )
        extra = self._on - self._placed
        if is_on and meter not in self._placed | extra and len(extra) >= self._max_switched:
            return (
                f"no more than {self._max_switched} can be switched to history: "
                "switch one off, or raise history.max_switched"
            )
        return None

    def switch(self, db: sqlite3.Connection, meter: str, is_on: bool, erase: bool) -> None:
        """The next `enrol` takes it in."""
        if refusal := self.refusal(meter, is_on):
            raise InputError(refusal)
        db.execute("INSERT OR IGNORE INTO meters (id, heard_s) VALUES (?, ?)", (meter, time.time()))
        db.execute("REPLACE INTO switches VALUES (?, ?)", (meter, is_on))
        if is_on:
            db.execute("INSERT OR IGNORE INTO kept (meter) VALUES (?)", [meter])
        for table in OF_A_PLACE if erase else ():
            query = f"DELETE FROM {table} WHERE key = (SELECT key FROM kept WHERE meter = ?)"
            db.execute(query, [meter])


def _by_meter(db: sqlite3.Connection, column: str, table: str) -> dict[str, int]:
    query = f"SELECT json_group_object(meter, {column}) FROM {table}"
    return orjson.loads(db.execute(query).fetchone()[0])
