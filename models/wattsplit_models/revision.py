"""The third stage: each day of a meter is split again, in hindsight, once it is over."""

import math
import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, tzinfo
from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Decoder, Live, Window, _balance
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Progress
from wattsplit_models.errors import InputError
from wattsplit_models.generation import Generation
from wattsplit_models.hindsight import shared, summary
from wattsplit_models.hindsight.days import LocalDay, local_day
from wattsplit_models.hindsight.layers import sigmoid
from wattsplit_models.hindsight.record import Record
from wattsplit_models.hindsight.said import kind_index, say
from wattsplit_models.hindsight.work import Work, complete, sliced
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model

HOUR_S = 3600
AFTER_S = 6 * HOUR_S  # a day is due this long after its end
AHEAD_S = 30 * HOUR_S  # no minute is revised from more of its future
BEFORE_S = 30 * HOUR_S  # of the load before a day, which the network sees
WARM_UP_S = 3 * HOUR_S  # of whole minutes before a day, which the engine needs
MOST_OPEN = 42 * 60  # minutes that may wait to be revised: a day may be put off for 12 hours

_NO_KIND = -1
_ENGINE_BATCH = 60
_FORMAT = 1
_HEADER = struct.Struct("<BddI")  # format, revised until, finished at, bytes of summary


class Day(NamedTuple):
    date: date
    revised: Live  # its minutes are rounded, and lack NONACTIVE_VAR, WIND_W and BATTERY_W
    found: tuple[str, ...]  # the model's appliances that the home has shown so far


def with_kinds(
    model: Model, kinds: Mapping[str, str], has: Iterable[str] = (), lacks: Iterable[str] = ()
) -> Model:
    """The model, with each appliance in `kinds` revised by the shared network as that kind.

    `has` and `lacks` are kinds, as the user gave them. All three replace what was set before.
    """
    if unknown := set(kinds) - set(model.names):
        raise InputError(f"the model has no appliance {min(unknown)!r}")
    if len(set(kinds.values())) < len(kinds):
        raise InputError("two appliances cannot be of the same kind")
    kinds = kinds or {name: name for name in model.names if model.info.get("builtin")}
    indices = [kind_index(kinds[name]) if name in kinds else _NO_KIND for name in model.names]
    settings = {"kinds": np.array(indices, np.int8), "said": say(has, lacks)}
    return replace(model, hindsight=model.hindsight | settings)


class Past:
    """One meter's recent minutes and its summary. It suits any model."""

    __slots__ = ("_closed", "_due_ts", "_finished_ts", "_record", "_summary", "_until_ts", "zone")

    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone
        self._record = Record()
        self._summary = summary.new_summary()
        self._until_ts = self._finished_ts = -math.inf  # revised, and due whatever the time
        self._closed = 0  # how many of the record's minutes are revised
        self._due_ts = math.inf  # of the oldest open day

    @property
    def is_due(self) -> bool:
        """Whether `revise_next` has a day to give."""
        return self._record.last_ts + m.MINUTE_S >= self._due_ts

    @property
    def is_urgent(self) -> bool:
        """Whether a day must be revised before more is added, to keep the state small."""
        return len(self._record) - self._closed > MOST_OPEN and self.is_due

    def add(self, minutes: Array) -> None:
        """Take prepared minutes. Any that is not later than the last is ignored."""
        self._record.add(minutes)
        if self._due_ts == math.inf:
            self._plan()

    def finish(self) -> None:
        """Make the open days due, as at the end of a file."""
        if len(self._record):
            self._finished_ts = self._record.last_ts + m.MINUTE_S
            self._plan()

    def revise_next(self, model: Model) -> Work[Day]:
        """Revise the oldest day, which must be due. Only the last slice changes the state."""
        if not self.is_due:
            raise ValueError("no day is due")
        until_ts = self._until_ts
        day, known = yield from sliced(self._next(model))
        if self._until_ts != until_ts:
            raise ValueError("this day was revised meanwhile")
        self._close(day, known)
        return day

    def provisional(self, model: Model) -> Work[list[Day]]:
        """All open days, from what is known at the first slice. The state stays as it is."""
        copy, days = Past.from_bytes(self.to_bytes(), self.zone), []
        copy.finish()
        while copy.is_due:
            days.append((yield from copy.revise_next(model)))
        return days

    def to_bytes(self) -> bytes:
        known = self._summary.tobytes()
        header = _HEADER.pack(_FORMAT, self._until_ts, self._finished_ts, len(known))
        return zlib.compress(header + known + self._record.data, 1)

    @classmethod
    def from_bytes(cls, data: bytes, zone: tzinfo = UTC) -> "Past":
        past = cls(zone)
        try:
            data = zlib.decompress(data)
            version, past._until_ts, past._finished_ts, size = _HEADER.unpack_from(data)
        except (zlib.error, struct.error) as error:
            raise InputError(f"a meter's past is damaged ({error})") from error
        if version != _FORMAT or size != past._summary.nbytes:
            raise InputError(f"a meter's past has format {version}, not {_FORMAT}")
        known = np.frombuffer(data, past._summary.dtype, past._summary.size, _HEADER.size)
        past._summary = known.reshape(past._summary.shape).copy()
        past._record = Record(data[_HEADER.size + size :])
        past._plan()
        return past

    def _plan(self) -> None:
        ts = self._record.minutes()[:, m.TS]
        self._closed, self._due_ts = int(ts.searchsorted(self._until_ts)), math.inf
        if self._closed < len(ts):
            first_ts = ts[self._closed]
            self._due_ts = local_day(first_ts, self.zone).end_ts + AFTER_S
            if first_ts < self._finished_ts:
                self._due_ts = min(self._due_ts, self._finished_ts)

    def _next(self, model: Model) -> Work[tuple[Day, Array]]:
        minutes = self._record.minutes()
        ts = minutes[:, m.TS]
        first_ts = ts[self._closed]
        day, end_ts = local_day(first_ts, self.zone), min(self._due_ts, first_ts + AHEAD_S)
        edges = [first_ts - BEFORE_S, min(day.end_ts, end_ts), end_ts]
        first, stop, last = ts.searchsorted(edges)
        wanted = slice(self._closed - first, stop - first)
        return _revise_day(model, minutes[first:last], wanted, day, self._summary)

    def _close(self, day: Day, known: Array) -> None:
        self._summary, self._until_ts = known, day.revised.minutes[-1, m.TS] + m.MINUTE_S
        minutes = self._record.minutes()
        first, whole = minutes[:, m.TS].searchsorted(
            self._until_ts - np.array([BEFORE_S, WARM_UP_S])
        )
        old = minutes[:whole]  # only their load is needed again
        old[:, m.FLAGS], old[:, m.LOAD_W + 1 :] = 0, np.nan
        old[:, m.POWER_W] = old[:, m.LOAD_W]
        self._record = Record()
        self._record.add(minutes[first:])
        self._plan()


def revise(
    model: Model, minutes: Array, zone: tzinfo = UTC, progress: Progress = lambda share: None
) -> Live:
    """A file's prepared minutes, as `Live.minutes` has them, revised as the service would."""
    revised = Live(
        minutes.copy(), np.empty((len(minutes), len(model.names), 3)), np.empty(len(minutes))
    )
    past, done, batch = Past(zone), 0, m.DAY_S // m.MINUTE_S
    for start in range(0, len(minutes), batch):
        past.add(minutes[start : start + batch])
        if start + batch >= len(minutes):
            past.finish()
        while past.is_due:
            day = complete(past.revise_next(model)).revised
            rows = slice(done, done := done + len(day.minutes))
            revised.estimate[rows], revised.other_w[rows] = day.estimate, day.other_w
            for column in (m.LOAD_W, m.PV_W):
                revised.minutes[rows, column] = day.minutes[:, column]
            progress(done / len(minutes))
    if done < len(minutes):
        raise ValueError("the minutes are not in time order")
    return revised


def _revise_day(
    model: Model, view: Array, wanted: slice, day: LocalDay, known: Array
) -> Work[tuple[Day, Array]]:
    """The `wanted` rows of `view`, and the home's summary with them."""
    is_builtin = model.info.get("builtin", False)
    settings = model.hindsight if "kinds" in model.hindsight else with_kinds(model, {}).hindsight
    kinds, said = settings["kinds"], settings["said"]
    has_kind, minutes = kinds != _NO_KIND, view[wanted].copy()
    estimate = np.zeros((len(minutes), len(kinds), 3))
    is_found = np.ones(len(kinds), bool)
    if not has_kind.all():
        estimate = yield from _settle(model, view, wanted)
    if has_kind.any():
        guess = yield from shared.guess(view, wanted, day.utc_offset_s, said)
        known = summary.with_day(known, guess)
        is_shown = summary.found(known, said)
        is_on, chance = (guess.log_odds > 0) & is_shown, sigmoid(guess.log_odds) * is_shown
        parts = np.empty((len(minutes), len(KINDS), 3))
        parts[..., WATTS], parts[..., STATE] = guess.watts * is_on, is_on
        parts[..., CONFIDENCE] = np.where(is_on, chance, 1 - chance)
        estimate[:, has_kind] = parts[:, kinds[has_kind]]
        if is_builtin:
            is_found = is_shown[kinds] | ~has_kind
    revised = Live(minutes, estimate, _balance(minutes, estimate))
    found = tuple(name for name, is_set in zip(model.names, is_found, strict=True) if is_set)
    return Day(day.date, revised, found), known


class _Prepared(Generation):
    """Stands in for a model's generation, over minutes that are prepared already."""

    def prepare(self, state: Array, minutes: Array) -> None:
        pass


def _settle(model: Model, view: Array, wanted: slice) -> Work[Array]:
    """The engine's settled estimate of the `wanted` rows."""
    ts = view[:, m.TS]
    edges = [ts[wanted.start] - WARM_UP_S, ts[wanted.stop - 1] + 2 * m.WINDOW_S]
    first, last = ts.searchsorted(edges)
    decoder, results = Decoder(replace(model, generation=_Prepared({}))), []
    for start in range(first, last, _ENGINE_BATCH):
        results += decoder.step(view[start : min(start + _ENGINE_BATCH, last)].copy())
        yield
    windows = [result for result in results if isinstance(result, Window)] + decoder.finish()
    estimate = np.concatenate([window.estimate for window in windows])
    return estimate[wanted.start - first : wanted.stop - first]
