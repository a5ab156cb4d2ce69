"""Writes results into the history file. Writing one twice changes nothing."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

import orjson

from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.blocks import QUARTER_S, SPAN_S, Block
from wattsplit_models.minutes import DAY_S, MINUTE_S

Entry = tuple[str, str, Any]  # meter, kind, payload
METERS_A_STATEMENT = 200
LISTED = "listed"  # a kind: a `live` payload, as an orjson.Fragment, for the list of meters alone


def write(
    db: sqlite3.Connection, entries: list[Entry], settings: HistorySettings, prune: bool
) -> dict[str, int]:
    """Returns the meters that keep history, with their keys."""
    now_s = time.time()
    latest = {meter: payload for meter, kind, payload in entries if kind in ("live", LISTED)}
    # Each statement has to win the interpreter lock back from the readings, so it takes many.
    # One for all would copy megabytes several times over, and the heap keeps that room.
    rest = iter(latest.items())
    while part := dict(islice(rest, METERS_A_STATEMENT)):
        db.execute(
            "INSERT INTO meters SELECT key, ?, value FROM json_each(?) WHERE true"
            " ON CONFLICT (id) DO UPDATE SET heard_s = excluded.heard_s, live = excluded.live",
            (now_s, orjson.dumps(part).decode()),
        )
    if prune:
        _prune(db, settings.retention_days, now_s)
    keys = _enrol(db, [meter for meter, kind, _ in entries if kind == "live"], settings)
    hours: dict[tuple[int, int], list[Entry]] = defaultdict(list)
    runs = []
    for entry in entries:
        meter, kind, payload = entry
        if meter not in keys:
            continue
        if kind in ("live", "window"):
            ts = payload["ts"] if kind == "live" else payload["ts"][0]
            hours[keys[meter], ts - ts % SPAN_S[MINUTE_S]].append(entry)
        elif kind == "event" and payload["kind"] == "end":
            duration_s = payload["duration_s"]
            start = payload["ts"] - duration_s
            runs.append(
                (keys[meter], start, payload["appliance"], duration_s, payload["energy_kwh"])
            )
    db.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", runs)
    _write_blocks(db, hours)
    return keys


def _prune(db: sqlite3.Connection, retention_days: int, now_s: float) -> None:
    """Age counts from each meter's newest hour, so that a replay of an old file can be seen."""
    retention_s = retention_days * DAY_S
    db.execute("DELETE FROM meters WHERE heard_s < ?", (now_s - retention_s,))
    for key, newest in db.execute(
        "SELECT key, (SELECT max(start) FROM blocks WHERE key = kept.key AND step_s = ?) FROM kept",
        (MINUTE_S,),
    ).fetchall():
        first_day = ((newest or 0) - retention_s) // DAY_S * DAY_S
        db.execute(
            "DELETE FROM blocks WHERE key = ? AND step_s IN (?, ?) AND start < ?",
            (key, *SPAN_S, first_day),
        )
        db.execute("DELETE FROM runs WHERE key = ? AND start < ?", (key, first_day))


def _enrol(
    db: sqlite3.Connection, meters: Iterable[str], settings: HistorySettings
) -> dict[str, int]:
    """Give out the free places. The file decides, so that all workers share one limit."""
    known = orjson.loads(db.execute("SELECT json_group_object(meter, key) FROM kept").fetchone()[0])
    named = set(settings.meters)
    keys, free = {}, settings.max_meters
    for meter in dict.fromkeys([*sorted(known, key=known.get), *meters]):
        if meter in named or free > 0:
            free -= meter not in named
            if meter not in known:
                known[meter] = db.execute("INSERT INTO kept (meter) VALUES (?)", (meter,)).lastrowid
            keys[meter] = known[meter]
    return keys


def _write_blocks(db: sqlite3.Connection, hours: dict[tuple[int, int], list[Entry]]) -> None:
    days: dict[tuple[int, int], Block] = {}
    for (key, start), entries in hours.items():
        hour = _load(db, key, MINUTE_S, start)
        for _, kind, payload in entries:
            (hour.put_live if kind == "live" else hour.put_window)(payload)
        _save(db, key, hour)
        if any(kind == "window" for _, kind, _ in entries):
            day = key, start - start % DAY_S
            if day not in days:
                days[day] = _load(db, key, QUARTER_S, day[1])
            days[day].put_hour(hour)
    for (key, _), block in days.items():
        _save(db, key, block)


def _load(db: sqlite3.Connection, key: int, step_s: int, start: int) -> Block:
    row = db.execute(
        "SELECT names, data FROM blocks WHERE key = ? AND step_s = ? AND start = ?",
        (key, step_s, start),
    ).fetchone()
    return Block.unpack(step_s, start, *row) if row else Block.empty(step_s, start)


def _save(db: sqlite3.Connection, key: int, block: Block) -> None:
    db.execute("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)", (key, *block.pack()))
