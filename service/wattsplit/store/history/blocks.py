"""History is stored in compressed blocks, so that a year is a few hundred database rows.

An hour's block has a row per minute. A UTC day's block has a row per quarter hour, with the sums of
its settled or revised minutes: every time zone's days are made of whole quarters. Both have
COLUMNS, and then one column per appliance. NaN means not known. An hour's block also has a column
for each plug, with the live watts that it measured: every revision starts from those.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import orjson

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array

QUARTER_S = 900
SPAN_S = {m.MINUTE_S: 3600, QUARTER_S: m.DAY_S}  # a row's length -> its block's

FROM_LIVE = ("load_w", "other_w", "always_on_w", "grid_w", *m.FIELDS[1:])
COLUMNS = ("minutes", "stage", "flags", "import_w", *FROM_LIVE)
MINUTES, STAGE, FLAGS, IMPORT_W, LOAD_W, OTHER_W, ALWAYS_ON_W, GRID_W = range(8)
PV_W, WIND_W, BATTERY_W = (COLUMNS.index(name) for name in ("pv_w", "wind_w", "battery_w"))
FIRST_APPLIANCE = len(COLUMNS)
_ESTIMATED = LOAD_W, OTHER_W, PV_W  # a later stage changes these
STAGES = "live", "settled", "revised"
LIVE, SETTLED, REVISED = range(3)
PLUG = "\t"  # before the name of a plug's column

FLAG_BITS = {name: 1 << bit for bit, name in enumerate((*m.FLAG_NAMES, "imported"))}
IMPORTED = FLAG_BITS["imported"]  # from a file, until the meter gives that minute itself
HOURLY = IMPORTED | m.FILLED  # such minutes only make up the totals, and have no always-on


@dataclass
class Block:
    step_s: int
    start: int
    names: list[str]
    values: Array  # (rows, COLUMNS + names) float32

    @classmethod
    def empty(cls, step_s: int, start: int) -> "Block":
        shape = SPAN_S[step_s] // step_s, FIRST_APPLIANCE
        return cls(step_s, start, [], np.full(shape, np.nan, np.float32))

    @classmethod
    def unpack(cls, step_s: int, start: int, names: str, data: bytes) -> "Block":
        """A damaged block reads as a gap."""
        try:
            values = np.frombuffer(bytearray(zlib.decompress(data)), np.float32)
            columns = names_in(names)
            shape = FIRST_APPLIANCE + len(columns), SPAN_S[step_s] // step_s
            return cls(step_s, start, columns, values.reshape(shape).T)
        except (zlib.error, TypeError, ValueError):
            return cls.empty(step_s, start)

    def pack(self) -> tuple[int, int, str, bytes]:
        is_kept: Any = ~np.isnan(self.values).all(axis=0)  # a later model may lack an appliance
        is_kept[:FIRST_APPLIANCE] = True
        names = orjson.dumps(list(compress(self.names, is_kept[FIRST_APPLIANCE:]))).decode()
        return self.step_s, self.start, names, zlib.compress(self.values.T[is_kept].tobytes(), 1)

    def put_live(self, live: dict[str, Any]) -> bool:
        """A repeat changes nothing, and never undoes a later stage. Says whether it is news."""
        row = (live["ts"] - self.start) // m.MINUTE_S
        grid_w, before_w = live.get("grid_w", np.nan), self.values[row, GRID_W]
        stage = self.values[row, STAGE]
        # A window may come first, when the minute's own result was lost.
        if is_news := not (
            stage >= LIVE and (np.isnan(before_w) or np.float32(grid_w) == before_w)
        ):
            stage = LIVE
        flags = sum(FLAG_BITS[name] for name in live["flags"])
        values = [1, stage, flags, max(grid_w, 0), *[live.get(name, np.nan) for name in FROM_LIVE]]
        if stage > LIVE:
            values[FLAGS] = flags | int(np.nan_to_num(self.values[row, FLAGS])) & m.PV_ESTIMATED
            for column in _ESTIMATED:
                values[column] = self.values[row, column]
        else:
            self._put_appliances(row, {n: a["power_w"] for n, a in live["appliances"].items()})
        self.values[row, :FIRST_APPLIANCE] = values
        if is_news:
            parts = live["appliances"].items()
            measured = {PLUG + n: a["power_w"] for n, a in parts if "measured" in a}
            self._put_appliances(row, measured, of_plugs=True)
        return is_news

    def put_window(self, window: dict[str, Any]) -> None:
        columns = {name: window[name] for name in window.keys() & {"load_w", "other_w", "pv_w"}}
        power_w = {name: each["power_w"] for name, each in window["appliances"].items()}
        self.put_stage(SETTLED, np.array(window["ts"]), columns, power_w)

    def put_stage(
        self, stage: int, ts: Array, columns: dict[str, Any], power_w: dict[str, Any]
    ) -> None:
        """A better answer for these minutes, but for those that have a later stage's."""
        rows = (ts - self.start) // m.MINUTE_S
        is_open = ~(self.values[rows, STAGE] > stage)
        rows = rows[is_open]
        self._put_appliances(rows, {name: np.array(w)[is_open] for name, w in power_w.items()})
        self.values[rows, MINUTES], self.values[rows, STAGE] = 1, stage
        for name, values in columns.items():
            self.values[rows, COLUMNS.index(name)] = np.array(values, float)[is_open]

    def put_rows(self, rows: Array, names: list[str], values: Array) -> None:
        """`values` are (rows, COLUMNS + names), with any plugs' columns."""
        power_w = dict(zip(names, values.T[FIRST_APPLIANCE:], strict=True))
        for of_plugs in (False, True):
            self._put_appliances(rows, power_w, of_plugs)
        self.values[rows, :FIRST_APPLIANCE] = values[:, :FIRST_APPLIANCE]

    def put_estimated_pv(self, ts: Array, pv_w: Array) -> None:
        """`pv_w` is NaN where there is no estimate. An inverter's own readings stay."""
        rows = (ts - self.start) // m.MINUTE_S
        flags = np.nan_to_num(self.values[rows, FLAGS]).astype(int)
        is_open = (flags & m.PV_ESTIMATED > 0) | np.isnan(self.values[rows, PV_W])
        flags = np.where(np.isnan(pv_w), flags & ~m.PV_ESTIMATED, flags | m.PV_ESTIMATED)
        self.values[rows[is_open], FLAGS], self.values[rows[is_open], PV_W] = (
            flags[is_open],
            pv_w[is_open],
        )

    def put_hour(self, hour: "Block") -> None:
        """Sum an hour's settled minutes into this day's quarters."""
        first = (hour.start - self.start) // QUARTER_S
        rows = slice(first, first + 4)
        counts = (hour.values[:, STAGE] >= SETTLED) & ~is_left_out(hour.values)
        settled = np.where(counts[:, None], hour.values, np.nan)
        cap_always_on(settled)
        sums = add_up(settled, np.arange(0, 60, 15))
        power_w = dict(zip(hour.names, sums.T[FIRST_APPLIANCE:], strict=True))
        self._put_appliances(rows, {name: power_w[name] for name in appliances(power_w)})
        self.values[rows, :FIRST_APPLIANCE] = sums[:, :FIRST_APPLIANCE]

    def _put_appliances(self, rows: Any, power_w: dict[str, Any], of_plugs: bool = False) -> None:
        if new := [name for name in power_w if name not in self.names]:
            self.names += new
            more = np.full((len(self.values), len(new)), np.nan, np.float32)
            self.values = np.hstack((self.values, more))
        for column, name in enumerate(self.names, FIRST_APPLIANCE):
            if name.startswith(PLUG) == of_plugs:
                self.values[rows, column] = power_w.get(name, np.nan)


def appliances(columns: Iterable[str]) -> tuple[str, ...]:
    """Each once, and without the plugs' columns."""
    return tuple(name for name in dict.fromkeys(columns) if not name.startswith(PLUG))


def names_in(text: str) -> list[str]:
    """A block's appliances, or none if they are damaged."""
    try:
        return list(orjson.loads(text))
    except (TypeError, ValueError):
        return []


def is_left_out(values: Array) -> Array:
    """Of minutes. Such a one has a load of 0, which is no reading."""
    return np.nan_to_num(values[:, FLAGS]).astype(int) & m.LEFT_OUT > 0


def cap_always_on(values: Array) -> None:
    """It is a part of `other`, which a later stage may have made smaller."""
    values[:, ALWAYS_ON_W] = np.minimum(values[:, ALWAYS_ON_W], values[:, OTHER_W])


def add_up(values: Array, firsts: Array) -> Array:
    """Sum the groups of rows that begin at `firsts`. A sum of nothing but NaN is NaN."""
    if not len(values):
        return values
    is_known = ~np.isnan(values)
    sums = np.add.reduceat(np.where(is_known, values, 0), firsts, dtype=np.float64)
    return np.where(np.logical_or.reduceat(is_known, firsts), sums, np.nan)
