"""Writes results into the history file. Writing one twice changes nothing."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
import orjson

from wattsplit.store.history.blocks import QUARTER_S, REVISED, SPAN_S, Block
from wattsplit.store.history.places import Places
from wattsplit.store.history.revisions import Revised, Revision
from wattsplit_models.minutes import DAY_S, MINUTE_S

Entry = tuple[str, str, Any]  # meter, kind, payload
METERS_A_STATEMENT = 200
EXPIRED = "expired"  # a kind: all that came before it is to go


def write(
    db: sqlite3.Connection,
    entries: list[Entry],
    places: Places,
    heard_s: Callable[[str], float | None],
) -> None:
    if ends := {meter: i for i, (meter, kind, _) in enumerate(entries) if kind == EXPIRED}:
        query = "DELETE FROM meters WHERE id IN (SELECT key FROM json_each(?))"
        db.execute(query, [orjson.dumps(ends).decode()])
        entries = [entry for i, entry in enumerate(entries) if i > ends.get(entry[0], -1)]
    now_s = time.time()
    latest = {meter: payload for meter, kind, payload in entries if kind == "live"}
    # Each statement has to win the interpreter lock back from the readings, so it takes many.
    # One for all would copy megabytes several times over, and the heap keeps that room.
    rest = iter(latest.items())
    while part := dict(islice(rest, METERS_A_STATEMENT)):
        db.execute(
            "INSERT INTO meters (id, heard_s, live) SELECT key, ?, value FROM json_each(?)"
            " WHERE true ON CONFLICT (id) DO UPDATE SET live = excluded.live",
            (now_s, orjson.dumps(part).decode()),
        )
        # A result says nothing of that: a timer or the journal's replay may have made it.
        _write_heard(db, {meter: at_s for meter in part if (at_s := heard_s(meter))})
    keys = places.enrol(db, [meter for meter, kind, _ in entries if kind == "live"])
    hours: dict[int, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        meter, kind, payload = entry
        if meter not in keys:
            continue
        if kind in ("live", "window"):
            ts = payload["ts"] if kind == "live" else payload["ts"][0]
            hours[keys[meter]][ts - ts % SPAN_S[MINUTE_S]].append(entry)
        elif kind == "alert":
            alert = keys[meter], payload["id"], payload["ts"], orjson.dumps(payload).decode()
            db.execute("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", alert)
    _write_results(db, hours)


def _write_heard(db: sqlite3.Connection, heard_s: dict[str, float]) -> None:
    query = "UPDATE meters SET heard_s = value FROM json_each(?) WHERE meters.id = key"
    db.execute(query, [orjson.dumps(heard_s).decode()])


def prune(db: sqlite3.Connection, retention_days: int) -> None:
    """Count the days that hold minutes, back from each meter's present.

    Any clock may be years out, so the time between two minutes says nothing of their age.
    """
    for key, first_day in db.execute(
        f"SELECT key, (SELECT DISTINCT start / {DAY_S} * {DAY_S} FROM blocks"
        f" WHERE key = kept.key AND step_s = {MINUTE_S}"
        " AND start <= json_extract(live, '$.ts')"
        " ORDER BY start DESC LIMIT 1 OFFSET ?) FROM kept JOIN meters ON id = meter"
        " WHERE json_valid(live)",
        [retention_days],
    ).fetchall():
        db.execute(
            "DELETE FROM blocks WHERE key = ? AND step_s IN (?, ?) AND start < ?",
            (key, *SPAN_S, first_day),
        )
        db.execute("DELETE FROM runs WHERE key = ? AND start < ?", (key, first_day))
        db.execute("DELETE FROM alerts WHERE key = ? AND ts < ?", (key, first_day))


def write_revised(
    db: sqlite3.Connection, meter: str, before: Revision | None, revised: Revised
) -> None:
    """Unless the minutes that it was made from have changed since `before` was read."""
    [(key,)] = db.execute("SELECT key FROM kept WHERE meter = ?", [meter])
    now = db.execute("SELECT read_until FROM revisions WHERE key = ?", [key]).fetchone()
    if now != (before and (before.read_until,)):
        return
    db.execute("REPLACE INTO revisions VALUES (?, ?, ?, ?, ?, ?)", (key, *revised.revision))
    if revised.found is not None:
        _set_found(db, meter, revised.found)
    ts, hours = revised.ts, []
    for rows in np.split(np.arange(len(ts)), np.flatnonzero(np.diff(ts // 3600)) + 1):
        if len(rows):
            hours.append(load(db, key, MINUTE_S, int(ts[rows[0]]) // 3600 * 3600))
            columns, power_w = ({n: v[rows] for n, v in each.items()} for each in revised.values)
            hours[-1].put_estimated_pv(ts[rows], columns.pop("estimated_pv_w"))
            hours[-1].put_stage(REVISED, ts[rows], columns, power_w)
    save_hours(db, key, hours, hours)
    db.execute(
        "DELETE FROM runs WHERE key = ? AND start >= ? AND start + duration_s <= ?",
        (key, revised.runs_from, revised.revision.revised_until),
    )
    runs = [(key, *run) for run in revised.runs]
    db.executemany("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, 1)", runs)


def _set_found(db: sqlite3.Connection, meter: str, names: Iterable[str]) -> None:
    found = orjson.dumps(list(names)).decode()
    db.execute("UPDATE meters SET found = ? WHERE id = ?", (found, meter))


def _write_results(db: sqlite3.Connection, entries: dict[int, dict[int, list[Entry]]]) -> None:
    """`entries` are by key and hour."""
    for key, by_hour in entries.items():
        hours, settled, news = [], [], []
        for start, results in by_hour.items():
            hours.append(hour := load(db, key, MINUTE_S, start))
            for _, kind, payload in results:
                if kind == "window":
                    hour.put_window(payload)
                elif hour.put_live(payload):
                    news.append(payload["ts"])
            if any(kind == "window" for _, kind, _ in results):
                settled.append(hour)
        save_hours(db, key, hours, settled)
        if news:  # among minutes that are revised, as in a replay, it makes that start again
            db.execute("DELETE FROM revisions WHERE key = ? AND read_until > ?", (key, min(news)))


def save_hours(db: sqlite3.Connection, key: int, hours: list[Block], summed: list[Block]) -> None:
    days: dict[int, Block] = {}
    for hour in summed:
        start = hour.start // DAY_S * DAY_S
        if start not in days:
            days[start] = load(db, key, QUARTER_S, start)
        days[start].put_hour(hour)
    rows = [(key, *block.pack()) for block in (*hours, *days.values())]
    db.executemany("REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)", rows)


def load(db: sqlite3.Connection, key: int, step_s: int, start: int) -> Block:
    row = db.execute(
        "SELECT names, data FROM blocks WHERE key = ? AND step_s = ? AND start = ?",
        (key, step_s, start),
    ).fetchone()
    return Block.unpack(step_s, start, *row) if row else Block.empty(step_s, start)
