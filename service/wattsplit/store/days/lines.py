"""The file that lists the meters, with a line for each."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from wattsplit.store import databases

NAME = "meters.sqlite"
_TABLES = """
CREATE TABLE meters (id TEXT NOT NULL UNIQUE, record BLOB NOT NULL, live BLOB, day BLOB)
"""
_A_STATEMENT = 200  # each has to win the interpreter back from the readings


class Line(NamedTuple):
    """None keeps what is stored."""

    record: bytes  # what the roll holds in memory
    live: bytes | None = None  # a payload
    day: bytes | None = None  # JSON: what the latest day says in words

    def after(self, old: "Line | None") -> "Line":
        return Line(self.record, self.live or old.live, self.day or old.day) if old else self


class Lines:
    """Its methods raise sqlite3.Error."""

    def __init__(self, path: Path, *, fsync: bool = False) -> None:
        pragmas = databases.WIPING, databases.LITTLE_CACHE
        self.db, self._path = databases.connect(path, [_TABLES], *pragmas, fsync=fsync), path

    def close(self) -> None:
        self.db.close()

    def records(self) -> Iterator[tuple[str, bytes]]:
        return self.db.execute("SELECT id, record FROM meters")

    def get(self, meters: Iterable[str]) -> dict[str, Line]:
        query = "SELECT json_group_array(json_array(id, hex(live), hex(day))) FROM meters"
        query += " WHERE id IN (SELECT value FROM json_each(?))"
        [(text,)] = self.db.execute(query, [orjson.dumps(list(meters)).decode()])
        return {meter: Line(b"", *map(bytes.fromhex, rest)) for meter, *rest in orjson.loads(text)}

    def put(self, lines: dict[str, Line], dropped: Iterable[str] = ()) -> None:
        """Dropping comes first."""
        rest: Iterator[tuple[Any, ...]] = ((meter, *line) for meter, line in lines.items())
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            self.db.executemany("DELETE FROM meters WHERE id = ?", ([each] for each in dropped))
            while rows := list(islice(rest, _A_STATEMENT)):
                self.db.execute(
                    f"INSERT INTO meters VALUES {', '.join(['(?, ?, ?, ?)'] * len(rows))}"
                    " ON CONFLICT (id) DO UPDATE SET record = excluded.record,"
                    " live = coalesce(excluded.live, live), day = coalesce(excluded.day, day)",
                    list(chain(*rows)),
                )

    def erase(self, meter: str) -> None:
        """Rewriting the file leaves out the stale copies of rows that were moved."""
        self.put({}, [meter])
        databases.rewrite(self.db, self._path)
