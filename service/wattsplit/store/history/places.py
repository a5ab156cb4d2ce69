"""Which meters keep history."""

import sqlite3
from collections.abc import Iterable
from itertools import islice

import orjson

from wattsplit.settings.config import HistorySettings


class Places:
    """Named meters have one besides the limit. Configured ones come first within it."""

    def __init__(self, settings: HistorySettings, configured: Iterable[str]) -> None:
        self._limit, self._named = settings.max_meters, set(settings.meters)
        unnamed = (meter for meter in dict.fromkeys(configured) if meter not in self._named)
        self.reserved = self._named | set(islice(unnamed, self._limit))

    def free(self, kept: Iterable[str]) -> int:
        return self._limit - len({*kept, *self.reserved} - self._named)

    def enrol(self, db: sqlite3.Connection, meters: Iterable[str]) -> dict[str, int]:
        """Give out the free places. The file decides, so that all workers share one limit."""
        query = "SELECT json_group_object(meter, key) FROM kept"
        known = orjson.loads(db.execute(query).fetchone()[0])
        # A meter that has a place does not lose it to one that is configured later.
        others = sorted(known.keys() - self.reserved, key=known.get)[: self._limit]
        keys = {meter: known[meter] for meter in (*others, *known.keys() & self.reserved)}
        free = self.free(keys)
        for meter in meters:
            if meter not in keys and (meter in self.reserved or free > 0):
                free -= meter not in self.reserved
                keys[meter] = db.execute("INSERT INTO kept (meter) VALUES (?)", [meter]).lastrowid
        return keys
