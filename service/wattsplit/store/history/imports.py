"""Minutes from users' files. The meter's own stay, and of two files the finer does."""

import sqlite3
from collections import Counter
from typing import Any

import numpy as np
import orjson

from wattsplit.store.history import blocks as b
from wattsplit.store.history.writer import load, save_hours
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array

_HOUR_S = b.SPAN_S[m.MINUTE_S]


def put_listing(db: sqlite3.Connection, meter: str, live: dict[str, Any], replace: bool) -> None:
    """List the meter and give it a place. `live` is the last minute, which may be its present."""
    values = {"meter": meter, "ts": live["ts"], "live": orjson.dumps(live).decode()}
    db.execute("INSERT OR IGNORE INTO meters (id, heard_s) VALUES (:meter, :ts)", values)
    db.execute("INSERT OR IGNORE INTO kept (meter) VALUES (:meter)", values)
    db.execute(
        "UPDATE meters SET live = :live WHERE id = :meter AND CASE"
        " WHEN NOT coalesce(json_valid(live), 0) THEN 1"
        " WHEN instr(json_extract(live, '$.flags'), 'imported')"
        " THEN :replace OR json_extract(live, '$.ts') < :ts"
        " ELSE json_extract(live, '$.ts') < :ts - 3600 END",  # a meter that is live keeps its line
        values | {"replace": replace},
    )


def put_minutes(
    db: sqlite3.Connection, meter: str, ts: Array, names: list[str], values: Array
) -> Counter[str]:
    """`values` are (n, COLUMNS + names). Counts the minutes `added`, `filled` and `kept`."""
    key, changed, counts = _key(db, meter), [], Counter[str]()
    for part in np.split(np.arange(len(ts)), np.flatnonzero(np.diff(ts // _HOUR_S)) + 1):
        hour = load(db, key, m.MINUTE_S, int(ts[part[0]]) // _HOUR_S * _HOUR_S)
        rows, new = (ts[part] - hour.start) // m.MINUTE_S, values[part]
        is_taken = _is_better(new, hour.values[rows])
        is_hourly = _has(new, b.HOURLY)
        counts["added"] += int(np.count_nonzero(is_taken & ~is_hourly))
        counts["filled"] += int(np.count_nonzero(is_taken & is_hourly))
        counts["kept"] += int(np.count_nonzero(~is_taken))
        if is_taken.any():
            hour.put_rows(rows[is_taken], names, new[is_taken])
            changed.append(hour)
    _save(db, key, changed)
    return counts


def drop_day(db: sqlite3.Connection, meter: str, day: int) -> int:
    """Take the imported minutes out of a UTC day. Returns how many."""
    key, changed, count = _key(db, meter), [], 0
    for start in range(day, day + m.DAY_S, _HOUR_S):
        hour = load(db, key, m.MINUTE_S, start)
        if (is_imported := _has(hour.values, b.IMPORTED)).any():
            hour.values[is_imported] = np.nan
            changed.append(hour)
            count += int(is_imported.sum())
            query = "DELETE FROM runs WHERE key = ? AND start IN (SELECT value FROM json_each(?))"
            dropped_ts = start + m.MINUTE_S * np.flatnonzero(is_imported)
            db.execute(query, (key, orjson.dumps(dropped_ts.tolist()).decode()))
    _save(db, key, changed)
    for block in (*changed, load(db, key, b.QUARTER_S, day)):
        if np.isnan(block.values).all():
            query = "DELETE FROM blocks WHERE key = ? AND step_s = ? AND start = ?"
            db.execute(query, (key, block.step_s, block.start))
    return count


def _is_better(new: Array, old: Array) -> Array:
    """Which of an hour's minutes to take. A minute only ever gets finer, so a repeat takes none."""
    is_split, was_imported = ~_has(new, b.HOURLY), _has(old, b.IMPORTED)
    is_rival = is_split & was_imported
    is_finer = _readings(new[is_rival]) > _readings(old[is_rival])
    return np.isnan(old[:, b.MINUTES]) | is_rival & (is_finer | _has(old, b.HOURLY))


def _readings(values: Array) -> int:
    return int(np.count_nonzero(_flags(values) & (m.HELD | m.UNSPLIT) == 0))


def _has(values: Array, flags: int) -> Array:
    return _flags(values) & flags == flags


def _flags(values: Array) -> Array:
    return np.nan_to_num(values[:, b.FLAGS]).astype(int)


def _save(db: sqlite3.Connection, key: int, hours: list[b.Block]) -> None:
    if hours:
        save_hours(db, key, hours, hours)
        db.execute("DELETE FROM revisions WHERE key = ?", [key])  # they are made again


def _key(db: sqlite3.Connection, meter: str) -> int:
    if row := db.execute("SELECT key FROM kept WHERE meter = ?", [meter]).fetchone():
        return row[0]
    raise sqlite3.IntegrityError(f"meter {meter} has expired meanwhile")
