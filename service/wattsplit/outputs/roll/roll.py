"""Follows all meters' results into the roll's table, and their days into the store."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
import orjson

from wattsplit.core.jobs import Heard, Message
from wattsplit.outputs.observer import Observer
from wattsplit.outputs.roll import health
from wattsplit.outputs.roll.table import HAS, NONE, RollTable
from wattsplit.store.days import figures
from wattsplit.store.days.folder import DaysUnavailable
from wattsplit.store.days.lines import Line
from wattsplit.store.days.part import DayPart, joined, whole_day
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.reader import HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit_models import minutes as m
from wattsplit_models.faults import ANY_FAULT

WHOLE_METERS = 2000  # so many keep their latest `live` in memory, and the rest its time and load
RENEW_S = 900  # of a meter's time, between two writes of its line

_HEAD = re.compile(rb'\{"ts":(-?\d+),"load_w":([^,n]*)').match

Json = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., None])


def _in_turn(change: Method) -> Method:
    """A write to the table would be lost while another thread moves it to more room."""

    @wraps(change)
    def locked(roll: "Roll", *details: Any, **options: Any) -> None:
        with roll._changing:
            change(roll, *details, **options)

    return cast(Method, locked)


class Roll(Observer):
    """For any thread."""

    def __init__(self, days: DayStore, configured: Iterable[str] = ()) -> None:
        self.days, self.table = days, RollTable(days.records())
        self._configured = set(configured)
        self._whole: dict[str, bytes] = {}
        self._changing = threading.RLock()
        self.table.records["quiet_s"] = np.nan
        for meter in self._configured:
            self.table.add(meter)

    def record(self, meter: str) -> Any:
        """A copy of its row, or None."""
        row = self.table.rows.get(meter)
        return None if row is None else self.table.records[row].copy()

    def heard_s(self, meter: str) -> float | None:
        """When its last reading arrived."""
        return self._value(meter, "heard_s")

    def has_heard(self, meter: str) -> bool:
        """Whether a fleet has it."""
        return self._value(meter, "quiet_s") is not None

    def is_silent(self, meter: str) -> bool:
        record = self.record(meter)
        return record is not None and bool(health.is_silent(record, time.time()))

    def details(self, meters: list[str]) -> dict[str, tuple[Json | None, Json]]:
        """Each one's latest whole `live`, and what its latest day says in words."""
        lines, none = self.days.lines(meters), Line(b"")
        lives = {meter: self._whole.get(meter) or lines.get(meter, none).live for meter in meters}
        return {n: (_read(lives[n]), _read(lines.get(n, none).day) or {}) for n in meters}

    @_in_turn
    def on_heard(self, news: list[Heard]) -> None:
        table = self.table
        for meter, arrival_s, quiet_s in news:
            if (row := table.rows.get(meter)) is None:
                row = table.add(meter)
            if arrival_s is not None:
                table.views["heard_s"][row] = arrival_s
            elif not quiet_s and table.views["quiet_s"][row] > 0:  # no result will renew its line
                self._store(meter, self._whole.get(meter))
            table.views["quiet_s"][row] = quiet_s

    @_in_turn
    def on_results(self, messages: list[Message]) -> None:
        failure = None
        for meter, kind, data in messages:
            try:
                if kind == "live":
                    self._take_live(meter, data)
                elif kind == "day":
                    self.take_day(meter, orjson.loads(data))
            except Exception as error:  # the other meters' are taken first
                failure = error
        if failure:
            raise failure

    @_in_turn
    def take_day(self, meter: str, payload: Json, *, is_stand_in: bool = False) -> None:
        """It is durable after `days.secure`. One that is no day raises, and changes nothing."""
        part = DayPart.of(meter, payload, is_stand_in)
        day, row = part.figures, self.table.add(meter)
        record = self.table.records[row]
        words = None
        if record["ts"] != NONE and int(record["day"]) > record["ts"] // m.DAY_S + 1:
            self.table.clear_day(row)  # its clock has gone back
        is_latest = (day["day"], not is_stand_in) >= (record["day"], not record["is_stand_in"])
        if day["day"] > record["day"]:
            in_a_row = min(int(record["misfit_days"]) + 1, 255)
            record["misfit_days"] = in_a_row if figures.is_misfit(day) else 0
            _note_day(record, [part])
        elif day["day"] == record["day"]:
            _note_day(record, joined(self._latest_parts(meter), part))
        if is_latest:
            record["is_stand_in"], record["has"] = is_stand_in, _has_bits(payload)
            words = {"has": payload.get("has", {}), "found": list(payload["appliances"])}
        self._store(meter, day=words)
        self.days.add(part)

    def drop_stand_ins(self, meter: str) -> None:
        """Raises DaysUnavailable."""
        self.days.drop_stand_ins(meter)
        with self._changing:
            if (row := self.table.rows.get(meter)) is None:
                return
            if (record := self.table.records[row])["is_stand_in"]:
                self.table.clear_day(row)
                self._store(meter, day={})
            elif record["day"] != NONE and (parts := self._latest_parts(meter)):
                _note_day(record, parts)
                self._store(meter)

    def join(self, history: History) -> None:
        """Take over history's lines. A released one has them for all meters, which it now drops."""
        history.heard_s = self.heard_s
        with suppress(HistoryUnavailable, DaysUnavailable):
            for listing in history.reader.meters():
                self.adopt(listing)
            self.days.flush()
            history.drop_placeless()

    @_in_turn
    def adopt(self, listing: Json, *, is_import: bool = False) -> None:
        """Take a line of history's, if that knows more: after an import, a crash or an upgrade."""
        meter, live = listing["id"], listing["live"]
        record = self.record(meter)
        is_heard_later = record is None or not record["heard_s"] >= listing["heard_ts"]
        if is_heard_later or record["ts"] == NONE or (is_import and "imported" in live["flags"]):
            row = self.table.add(meter)
            if is_heard_later:
                self.table.views["heard_s"][row] = listing["heard_ts"]
            self._take_live(meter, data := orjson.dumps({"ts": 0, "load_w": 0} | live))
            self._store(meter, data)

    @_in_turn
    def expect(self, meter: str) -> None:
        """List one that has given no reading."""
        self.table.add(meter)

    @_in_turn
    def give_up(self, meter: str) -> None:
        """Undo `expect`."""
        record = self.record(meter)
        if record is not None and health.is_unheard(record) and meter not in self._configured:
            self.table.remove(meter)

    @_in_turn
    def on_expire(self, meters: list[str]) -> None:
        """One that has days stays, as silent, until it is forgotten."""
        for meter in filter(self.table.rows.__contains__, meters):
            record = self.table.records[self.table.rows[meter]]
            record["quiet_s"] = np.nan
            if record["day"] == NONE:
                self._remove(meter)
                self.days.drop_line(meter)

    def holds(self, meter: str) -> bool:
        record = self.record(meter)
        return record is not None and (record["day"] != NONE or not health.is_unheard(record))

    @_in_turn
    def on_forget(self, meter: str) -> None:
        """`days.erase` has to follow. It takes seconds in a large fleet."""
        self._remove(meter)
        self.days.drop_line(meter)

    def close(self) -> None:
        """Lines are minutes behind. Close the store after it."""
        for meter in self.table.rows:
            if self.heard_s(meter):
                self._store(meter, self._whole.get(meter))

    def _value(self, meter: str, name: str) -> float | None:
        row = self.table.rows.get(meter)
        value = math.nan if row is None else self.table.views[name][row]
        return None if math.isnan(value) else value

    def _latest_parts(self, meter: str) -> list[DayPart]:
        with suppress(DaysUnavailable):  # a new part must be taken all the same
            return self.days.parts(meter, int(self.record(meter)["day"]))
        return []

    def _remove(self, meter: str) -> None:
        self.table.remove(meter)
        self._whole.pop(meter, None)
        if meter in self._configured:
            self.table.add(meter)

    def _take_live(self, meter: str, data: bytes) -> None:
        """This runs for every reading, so the payload is not decoded."""
        if (row := self.table.rows.get(meter)) is None:
            row = self.table.add(meter)
        head, at, views = _HEAD(data), data.rfind(b'"flags":['), self.table.views
        assert head
        ts, flags = int(head[1]), _flag_bits(data[at : data.find(b"]", at)])
        all_ts, all_flags, shift_s = views["ts"], views["flags"], row * m.MINUTE_S
        is_due = (ts + shift_s) // RENEW_S != (all_ts[row] + shift_s) // RENEW_S
        is_due = is_due or (flags ^ all_flags[row]) & ANY_FAULT
        all_ts[row], all_flags[row], views["load_w"][row] = ts, flags, float(head[2] or "nan")
        if row < WHOLE_METERS:
            self._whole[meter] = data
        if is_due:
            self._store(meter, data)

    def _store(self, meter: str, live: bytes | None = None, day: Json | None = None) -> None:
        record = self.table.records[self.table.rows[meter]].tobytes()
        self.days.put_line(meter, Line(record, live, None if day is None else orjson.dumps(day)))


def _note_day(record: Any, parts: list[DayPart]) -> None:
    day = whole_day(parts)
    hours = max(int(day["minutes"]), 1) / 60
    record["day"], record["day_kwh"] = day["day"], day["kwh"][figures.LOAD]
    record["always_on_w"] = 1000 * day["kwh"][figures.ALWAYS_ON] / hours
    record["peak_w"] = day["peak_w"]


def _has_bits(payload: Json) -> int:
    """A kind that is not judged counts once hindsight has seen it."""
    judged = payload.get("has", {})
    names = {each["kind"] for each in payload["appliances"].values()} - set(figures.JUDGED)
    names |= {name for name, each in judged.items() if each["answer"] == "yes"}
    if "pv" in names and not judged["pv"].get("is_registered"):
        names.add("unregistered_pv")
    return sum(1 << bit for bit, name in enumerate(HAS) if name in names)


@lru_cache(1024)
def _flag_bits(text: bytes) -> int:
    return figures.flag_bits(text.decode().split('"'))


def _read(data: bytes | None) -> Json | None:
    """A damaged one waits for the next result."""
    try:
        return orjson.loads(data or b"null")
    except ValueError:
        return None
