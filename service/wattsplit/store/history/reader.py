"""Questions to the history file, from any thread or process."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from wattsplit.store.databases import is_damage
from wattsplit.store.history import blocks as b
from wattsplit.store.history.database import connect
from wattsplit.store.history.revisions import Revision
from wattsplit_models import minutes as m
from wattsplit_models.appliance import PAUSE_LIMITS_MIN
from wattsplit_models.arrays import Array, Arrays

_KEY = "key = (SELECT key FROM kept WHERE meter = :meter)"
_RECORDED = "SELECT meter AS id FROM kept EXCEPT SELECT meter FROM switches WHERE NOT is_on"
END_OF_TIME = 2**40
_PAUSE_S = PAUSE_LIMITS_MIN[1] * m.MINUTE_S  # the longest that it takes to see a run's end
_IN_LIVE = {"ts", "other_w", "appliances", "flags"}


class HistoryUnavailable(Exception):
    """The message is one line naming the cause."""


class Rows(NamedTuple):
    """Minutes or quarter hours, in time order. A gap has no row."""

    ts: Array  # (n,)
    names: tuple[str, ...]
    values: Array  # (n, COLUMNS + names)

    def without(self, hidden: Collection[str], since_ts: int = 0) -> "Rows":
        """With these appliances' watts in `other`, from that time on."""
        is_hidden = np.array([False] * b.FIRST_APPLIANCE + [name in hidden for name in self.names])
        values, cells = self.values.copy(), np.ix_(self.ts >= since_ts, is_hidden)
        values[self.ts >= since_ts, b.OTHER_W] += np.nansum(values[cells], axis=1)
        values[cells] = 0
        is_shown = ~is_hidden | (values > 0).any(axis=0)
        names = tuple(compress(self.names, is_shown[b.FIRST_APPLIANCE :]))
        return Rows(self.ts, names, values[:, is_shown])


class HistoryReader:
    def __init__(self, path: Path) -> None:
        self.damage: Exception | None = None  # for the recorder, which mends the file
        self._path = path

    def recorded(self) -> list[str]:
        """The meters that have history."""
        return orjson.loads(self._ask(f"SELECT json_group_array(id) FROM ({_RECORDED})")[0][0])

    def meters(self, ids: list[str] | None = None) -> Iterator[dict[str, Any]]:
        """The lines of these meters, or all. A meter has one from its first result with a place."""
        if ids is None:
            return self._meters("true")
        condition = "id IN (SELECT value FROM json_each(:ids))"
        return self._meters(condition, ids=orjson.dumps(ids).decode())

    def meter(self, meter: str) -> dict[str, Any] | None:
        return next(self.meters([meter]), None)

    def first_ts(self, meter: str, after: int = -END_OF_TIME) -> int | None:
        """The start of the oldest hour that is kept, among those that end after that time."""
        query = f"SELECT min(start) FROM blocks WHERE {_KEY} AND step_s = {m.MINUTE_S}"
        return self._ask(f"{query} AND start > :after - 3600", meter=meter, after=after)[0][0]

    def runs(
        self,
        meter: str,
        start: int,
        stop: int,
        appliance: str | None = None,
        limit: int = 50,
        hidden: Collection[str] = (),
        hidden_since_ts: int = 0,
    ) -> list[dict[str, Any]]:
        """Stored runs that began in this time, the latest first.

        Live ones are from format 1, and stay until they are revised.
        """
        fields = "start", "appliance", "duration_s", "energy_kwh"
        rows = self._ask(
            f"SELECT {', '.join(fields)}, is_revised FROM runs WHERE {_KEY} AND start >= :start"
            " AND (NOT is_revised OR start + duration_s <="
            f" (SELECT revised_until FROM revisions WHERE {_KEY}))"
            " AND start < :stop AND (:appliance IS NULL OR appliance = :appliance)"
            " AND (start < :since OR appliance NOT IN (SELECT value FROM json_each(:hidden)))"
            " ORDER BY start DESC LIMIT :limit",
            meter=meter,
            start=start,
            stop=stop,
            appliance=appliance,
            hidden=orjson.dumps(list(hidden)).decode(),
            since=hidden_since_ts,
            limit=limit,
        )
        return [
            dict(zip(fields, row, strict=True), stage="revised" if is_revised else "live")
            for *row, is_revised in rows
        ]

    def runs_until(self, meter: str) -> int:
        """Runs that ended later are not among the stored ones."""
        revised = f"SELECT revised_until AS ts FROM revisions WHERE {_KEY}"
        live = f"SELECT start + duration_s + {_PAUSE_S} FROM runs WHERE {_KEY} AND NOT is_revised"
        return self._ask(f"SELECT max(ts) FROM ({revised} UNION {live})", meter=meter)[0][0] or 0

    def alerts(self, meter: str, start: int, stop: int, limit: int) -> list[dict[str, Any]]:
        """The latest first."""
        query = f"SELECT payload FROM alerts WHERE {_KEY} AND ts >= :start AND ts < :stop"
        query += " AND json_valid(payload) ORDER BY ts DESC, rowid DESC LIMIT :limit"
        rows = self._ask(query, meter=meter, start=start, stop=stop, limit=limit)
        return [orjson.loads(payload) for (payload,) in rows]

    def edition(self, meter: str) -> str:
        """Another after each write to the meter's minutes: a replaced row gets a new id."""
        query = f"SELECT max(rowid), count(*) FROM blocks WHERE {_KEY}"
        return "{}-{}".format(*self._ask(query, meter=meter)[0])

    def revision(self, meter: str) -> Revision | None:
        query = f"SELECT {', '.join(Revision._fields)} FROM revisions WHERE {_KEY}"
        return next(map(Revision._make, self._ask(query, meter=meter)), None)

    def names(self, meter: str, start: int, stop: int) -> tuple[str, ...]:
        """The appliances that `rows` would give for these minutes."""
        return b.appliances(self._columns(meter, start, stop))

    def measured(self, meter: str, ts: Array) -> Arrays:
        """By appliance, what its plug measured in these minutes, which are kept; else NaN."""
        span = (int(ts[0]), int(ts[-1]) + 1) if len(ts) else (0, 0)
        if not (plugs := {n for n in self._columns(meter, *span) if n.startswith(b.PLUG)}):
            return {}
        rows = self.rows(meter, m.MINUTE_S, *span, tuple(plugs))
        plug_w = rows.values[rows.ts.searchsorted(ts), b.FIRST_APPLIANCE :].astype(float).round(1)
        return {n.removeprefix(b.PLUG): w for n, w in zip(rows.names, plug_w.T, strict=True)}

    def rows(
        self, meter: str, step_s: int, start: int, stop: int, names: tuple[str, ...] | None = None
    ) -> Rows:
        """`step_s` is a minute or a quarter hour. `names` picks the appliances' columns."""
        found = self._blocks("start, names, data", meter, step_s, start, stop)
        blocks = [b.Block.unpack(step_s, *row) for row in found]
        if names is None:
            names = b.appliances(name for block in blocks for name in block.names)
        offsets = np.arange(0, b.SPAN_S[step_s], step_s)
        width = b.FIRST_APPLIANCE + len(names)
        values = np.full((len(blocks), len(offsets), width + 1), np.nan, np.float32)
        place = {name: column for column, name in enumerate(names, b.FIRST_APPLIANCE)}
        for target, block in zip(values, blocks, strict=True):
            columns = [*range(b.FIRST_APPLIANCE), *[place.get(n, width) for n in block.names]]
            target[:, columns] = block.values  # the spare last column takes the unwanted ones
        ts = (np.array([block.start for block in blocks], np.int64)[:, None] + offsets).ravel()
        table = values.reshape(-1, width + 1)[:, :width]
        b.cap_always_on(table)
        keep = (table[:, b.MINUTES] > 0) & (start <= ts) & (ts < stop)
        return Rows(ts[keep], names, table[keep])

    def count(self, meter: str, start: int, stop: int) -> int:
        """Of settled minutes."""
        return int(self.rows(meter, b.QUARTER_S, start, stop, ()).values[:, b.MINUTES].sum())

    def count_readings(self, meter: str, start: int, stop: int) -> int:
        """The same, without those that only imported hourly means have filled."""
        values = self.rows(meter, b.QUARTER_S, start, stop, ()).values
        return int(values[~np.isnan(values[:, b.ALWAYS_ON_W]), b.MINUTES].sum())

    def days(self, meter: str, stop: int, limit: int) -> list[int]:
        """The starts of the latest UTC days that hold settled minutes, the latest first."""
        query = f"SELECT start FROM blocks WHERE {_KEY} AND step_s = {b.QUARTER_S}"
        query += " AND start < :stop ORDER BY start DESC LIMIT :limit"
        return [start for (start,) in self._ask(query, meter=meter, stop=stop, limit=limit)]

    def minutes(
        self, meter: str, start: int = 0, stop: int = END_OF_TIME
    ) -> tuple[Array, tuple[str, ...], Array]:
        """For training: `minutes` as the meters gave them, appliance names, and settled watts.

        The watts are (n, names) float32, NaN where unsettled or not in the model of that time.
        """
        ts, names, values = self.rows(meter, m.MINUTE_S, start, stop)
        is_hourly = np.nan_to_num(values[:, b.FLAGS]).astype(int) & b.HOURLY == b.HOURLY
        is_read = ~np.isnan(values[:, b.GRID_W]) & ~is_hourly
        ts, values = ts[is_read], values[is_read]
        metered = values[:, b.GRID_W : b.FIRST_APPLIANCE].astype(float).round(3)
        minutes = m.make_minutes(ts, **dict(zip(m.FIELDS, metered.T, strict=True)))
        flags = values[:, b.FLAGS].astype(int)
        minutes[:, m.FLAGS] = flags & m.OF_THE_SIGNAL
        minutes[flags & m.PV_ESTIMATED > 0, m.PV_W] = np.nan
        power_w = np.where(values[:, [b.STAGE]] > b.LIVE, values[:, b.FIRST_APPLIANCE :], np.nan)
        return minutes, names, power_w

    def check(self) -> None:
        """Read the whole file, and set `damage` if there is any."""
        with suppress(HistoryUnavailable):
            if self._ask("PRAGMA quick_check(1)") != [("ok",)]:
                self.damage = sqlite3.DatabaseError("database disk image is malformed")

    def _meters(self, condition: str, **values: Any) -> Iterator[dict[str, Any]]:
        rows = self._ask(
            f"SELECT id, heard_s, live, found, id IN ({_RECORDED}) FROM meters"
            f" WHERE {condition} ORDER BY id",
            **values,
        )
        for meter, heard_s, text, found, kept in rows:
            with suppress(TypeError, ValueError):  # a damaged line waits for the next result
                if not _IN_LIVE - set(live := orjson.loads(text)):
                    yield {
                        "id": meter,
                        "heard_ts": heard_s,
                        "has_history": bool(kept),
                        "live": live,
                        "found": b.names_in(found),
                    }

    def _columns(self, meter: str, start: int, stop: int) -> Iterator[str]:
        found = self._blocks("DISTINCT names", meter, m.MINUTE_S, start, stop)
        return (name for (names,) in found for name in b.names_in(names))

    def _blocks(self, what: str, meter: str, step_s: int, start: int, stop: int) -> list[Any]:
        return self._ask(
            f"SELECT {what} FROM blocks WHERE {_KEY} AND step_s = :step_s"
            " AND start > :before AND start < :stop ORDER BY start",
            meter=meter,
            step_s=step_s,
            before=start - b.SPAN_S[step_s],
            stop=stop,
        )

    def _ask(self, query: str, **values: Any) -> list[Any]:
        try:
            # Making its tables again would wait for the recorder, which is about to mend it.
            if self._path.is_file() and not self._path.stat().st_size:
                raise OSError("it is empty")
            with closing(connect(self._path)) as db:
                return db.execute(query, values).fetchall()
        except (sqlite3.Error, OSError, UnicodeError) as error:
            if is_damage(error):
                self.damage = error
            raise HistoryUnavailable(f"{self._path.name} cannot be read: {error}") from error
