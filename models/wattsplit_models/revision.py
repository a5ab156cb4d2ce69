"""The third stage: each day of a meter is split again, in hindsight, once it is over."""

import itertools
import json
import math
import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, tzinfo
from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import SETTLE_S, Decoder, Live, Window, balance
from wattsplit_models.engine import WATTS, Progress
from wattsplit_models.errors import InputError
from wattsplit_models.generation import Generation
from wattsplit_models.hindsight import presence, shared, tuned
from wattsplit_models.hindsight.days import AFTER_S, BEFORE_S, local_day, view_from
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.hindsight.pile import Pile, Shelf
from wattsplit_models.hindsight.record import PackedMinutes, PackedWatts
from wattsplit_models.hindsight.said import HAS, LACKS, UNSAID, kind_index, say
from wattsplit_models.hindsight.work import Work, complete, sliced
from wattsplit_models.hybrid.intervals import CAR, IS_LARGE, is_interval
from wattsplit_models.judging import NEW_MEMORY, Judgement, judge, weigh
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model
from wattsplit_models.plugs import overlay, unmeasured, with_plugs

MOST_OPEN = 42 * 60  # minutes that may wait to be revised: a day may be put off for 12 hours
TUNED_SHARE = 0.6  # for an appliance with a kind; the shared network follows a home that changes

_NO_KIND = -1
_ENGINE_BATCH = 60
_MOST_HOLES = 0.005  # of a day that a plug measured
# What is read once a day: the network's summary, compressed, and then the judge's memory.
_NEW_SUMMARY, _JUDGED = shared.compress(shared.new_summary()) + NEW_MEMORY, len(NEW_MEMORY)
_FORMAT, _WITH_PLUGS = (
    1,
    2,
)  # the second has a line of their sizes, and their records, after the summary
_HEADER = struct.Struct("<BddI")  # format, revised until, finished at, bytes of summary


class Day(NamedTuple):
    date: date
    revised: Live  # its minutes are rounded, and lack NONACTIVE_VAR, WIND_W and BATTERY_W
    found: tuple[str, ...]  # the model's appliances that the home has shown so far
    model: Model  # with the plugs that it was given, and any other that measured the day
    has: dict[str, Judgement]  # by all days up to this one


def with_kinds(
    model: Model, kinds: Mapping[str, str], has: Iterable[str] = (), lacks: Iterable[str] = ()
) -> Model:
    """The model, with each appliance in `kinds` revised by the shared network as that kind.

    If the model's own network has learned that appliance too, the two are averaged. `has` and
    `lacks` are kinds, as the user gave them. All three replace what was set before.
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

    __slots__ = (
        "_closed",
        "_due_ts",
        "_finished_ts",
        "_plugs",
        "_record",
        "_summary",
        "_until_ts",
        "zone",
    )

    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone
        self._record = PackedMinutes()
        self._plugs: tuple[tuple[str, PackedWatts], ...] = ()  # by appliance
        self._summary = Pile(_NEW_SUMMARY)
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
        return self.is_due and len(self._record) - self._closed > MOST_OPEN

    @property
    def plugs(self) -> list[str]:
        """The appliances that were measured in any of its minutes."""
        return [name for name, _ in self._plugs]

    def add(self, minutes: Array, plugs: Sequence[str] = ()) -> None:
        """Take prepared minutes. Any that is not later than the last is ignored."""
        self._record.add(minutes)
        if plugs:
            records = dict(self._plugs)
            for name, plug_w in zip(plugs, minutes[:, m.WIDTH :].T, strict=True):
                records.setdefault(name, PackedWatts()).put(minutes[:, m.TS], plug_w)
            self._plugs = tuple(sorted(each for each in records.items() if len(each[1])))
        if self._due_ts == math.inf:
            self._plan()

    def shelve(self, shelf: Shelf) -> None:
        """Free the memory of what it holds so far."""
        for pile in (self._summary, self._record.pile):
            pile.shelve(shelf)

    def finish(self) -> None:
        """Make the open days due, as at the end of a file."""
        if len(self._record):
            self._finished_ts = self._record.last_ts + m.MINUTE_S
            self._plan()

    def rewind(self, ts: float) -> None:
        """A clock was put right: forget the minutes from `ts` on."""
        self._until_ts = min(self._until_ts, ts // m.MINUTE_S * m.MINUTE_S)
        self._keep(-math.inf, ts - m.MINUTE_S)

    def revise_next(self, model: Model) -> Work[Day]:
        """Revise the oldest day, which must be due. Only the last slice changes the state."""
        if not self.is_due:
            raise ValueError("no day is due")
        until_ts = self._until_ts
        day, summary = yield from sliced(self._next(model))
        if self._until_ts != until_ts:
            raise ValueError("this day was revised meanwhile")
        self._summary = Pile(summary)
        self._until_ts = day.revised.minutes[-1, m.TS] + m.MINUTE_S
        self._keep(self._until_ts - BEFORE_S, math.inf)
        return day

    def provisional(self, model: Model) -> Work[list[Day]]:
        """All open days, from what is known at the first slice. The state stays as it is."""
        copy, days = Past.from_bytes(self.to_bytes(), self.zone), []
        copy.finish()
        while copy.is_due:
            days.append((yield from copy.revise_next(model)))
        return days

    def to_bytes(self) -> bytes:
        version = _WITH_PLUGS if self._plugs else _FORMAT
        summary = bytes(self._summary)
        data = _HEADER.pack(version, self._until_ts, self._finished_ts, len(summary))
        data += summary
        if self._plugs:
            sizes = json.dumps({name: len(record.data) for name, record in self._plugs}).encode()
            data += b"".join([sizes, b"\n", *(record.data for _, record in self._plugs)])
        data += self._record.data
        return data + zlib.crc32(data).to_bytes(4)

    @classmethod
    def from_bytes(cls, data: bytes, zone: tzinfo = UTC) -> "Past":
        data, check = data[:-4], data[-4:]
        if len(data) < _HEADER.size or zlib.crc32(data).to_bytes(4) != check:
            raise InputError("a meter's past is damaged")
        past = cls(zone)
        version, past._until_ts, past._finished_ts, size = _HEADER.unpack_from(data)
        if version not in (_FORMAT, _WITH_PLUGS):
            raise InputError(f"a meter's past has format {version}, not {_FORMAT}")
        past._summary = Pile(data[_HEADER.size : _HEADER.size + size])
        data = data[_HEADER.size + size :]
        if version == _WITH_PLUGS:
            sizes, _, data = data.partition(b"\n")
            for name, size in json.loads(sizes).items():
                past._plugs, data = (*past._plugs, (name, PackedWatts(data[:size]))), data[size:]
        past._record = PackedMinutes(data)
        past._plan()
        return past

    def _keep(self, first_ts: float, last_ts: float) -> None:
        minutes, plugs = self._record.minutes(), self.plugs
        minutes = minutes[(first_ts <= minutes[:, m.TS]) & (minutes[:, m.TS] <= last_ts)]
        minutes, self._record, self._plugs = self._measured(minutes, plugs), PackedMinutes(), ()
        self.add(minutes, plugs)
        self._plan()

    def _measured(self, minutes: Array, plugs: Sequence[str]) -> Array:
        records, unknown = dict(self._plugs), PackedWatts()
        columns = (records.get(name, unknown).at(minutes[:, m.TS]) for name in plugs)
        return np.column_stack([minutes, *columns])

    def _plan(self) -> None:
        ts = self._record.minutes()[:, m.TS]
        self._closed, self._due_ts = int(ts.searchsorted(self._until_ts)), math.inf
        if self._closed < len(ts):
            first_ts = ts[self._closed]
            self._due_ts = local_day(first_ts, self.zone).end_ts + AFTER_S
            if first_ts < self._finished_ts:
                self._due_ts = min(self._due_ts, self._finished_ts)

    def _next(self, model: Model) -> Work[tuple[Day, bytes]]:
        view = view_from(self._record.minutes(), self._closed, self.zone, self._due_ts)
        kept = bytes(self._summary)
        summary, memory = shared.decompress(kept[:-_JUDGED]), kept[-_JUDGED:]
        plugs = sorted({*model.plugs, *self.plugs})
        model, minutes = with_plugs(model, plugs), self._measured(view.minutes, plugs)
        today = local_day(view.minutes[view.wanted.start, m.TS], self.zone).date
        seen = summary["presence"] if model.info.get("builtin") else None
        memory = weigh(memory, view, today, self.zone, seen)
        has = judge(memory, model, today, self.zone)
        estimate, found = yield from _estimate(model, view._replace(minutes=minutes), summary, has)
        yield
        minutes = minutes[view.wanted]
        if plugs:
            estimate = overlay(model, minutes, estimate)
            found += tuple(
                name
                for name, plug_w in zip(model.plugs, minutes[:, m.WIDTH :].T, strict=True)
                if name not in found and not np.isnan(plug_w).all()
            )
        minutes = minutes[:, : m.WIDTH].copy()
        revised = Live(minutes, estimate, balance(minutes, estimate))
        return Day(today, revised, found, model, has), shared.compress(summary) + memory


def revise(
    model: Model, minutes: Array, zone: tzinfo = UTC, progress: Progress = lambda share: None
) -> Live:
    """A file's prepared minutes, as `Live.minutes` has them, revised as the service would."""
    revised = Live(
        minutes.copy(), np.empty((len(minutes), len(model.names), 3)), np.empty(len(minutes))
    )
    past, done, batch = Past(zone), 0, m.DAY_S // m.MINUTE_S
    for start in range(0, len(minutes), batch):
        past.add(minutes[start : start + batch], model.plugs)
        if start + batch >= len(minutes):
            past.finish()
        while past.is_due:
            _, day, _, own, _ = complete(past.revise_next(model))
            rows = slice(done, done := done + len(day.minutes))
            revised.estimate[rows] = day.estimate[:, list(map(own.names.index, model.names))]
            revised.other_w[rows] = day.other_w
            for column in (m.LOAD_W, m.PV_W):
                revised.minutes[rows, column] = day.minutes[:, column]
            progress(done / len(minutes))
    if done < len(minutes):
        raise ValueError("the minutes are not in time order")
    return revised


def _estimate(
    model: Model, view: View, summary: Array, has: Mapping[str, Judgement]
) -> Work[tuple[Array, tuple[str, ...]]]:
    """The view's estimate, and the appliances found. Splitting by kind adds to `summary`.

    Both are of the model without its plugs.
    """
    plugged, whole = model, view
    model, view = model.unplugged or model, view._replace(minutes=unmeasured(view.minutes))
    settings = model.hindsight if "kinds" in model.hindsight else with_kinds(model, {}).hindsight
    kinds, said = settings["kinds"], settings["said"]
    has_kind, is_found = kinds != _NO_KIND, np.ones(len(kinds), bool)
    holes = np.isnan(whole.minutes[view.wanted, m.WIDTH :]).sum(axis=0)
    gone = list(itertools.compress(plugged.plugs, holes <= _MOST_HOLES * len(view.load_w)))
    shown = list(itertools.compress(plugged.plugs, holes < len(view.load_w)))
    summary["presence"]["is_found"][kinds[has_kind & np.isin(model.names, shown)]] = True
    is_coarse = is_interval(view.minutes[view.wanted])
    said = _for_intervals(said, has) if is_coarse else said.copy()
    said[kinds[has_kind & np.isin(model.names, gone)]] = LACKS  # what is left has none of them
    estimate, own = np.zeros((len(view.load_w), len(kinds), 3)), None
    if tuned.is_tuned(settings) and (has_kind | (settings["engine_share"] < 1)).any():
        weights = yield from tuned.unpack(settings)
        own = yield from tuned.guess(weights, view._replace(utc_offset_s=0))  # as it was tuned
    if not has_kind.all():
        estimate = (yield from _settle(plugged, whole))[:, : len(kinds)]
        if own:
            estimate = tuned.join(own, estimate, settings["engine_share"])
    if has_kind.any():
        if not has_kind.all():  # what the user taught is not there to be guessed
            view = view.less(estimate[:, ~has_kind, WATTS].sum(axis=1))
        guess = yield from shared.split(view, said, summary)
        is_shown = presence.found(summary["presence"], said) & (IS_LARGE | (not is_coarse))
        guess = Guess(*(part[:, kinds] for part in shared.hide(guess, ~is_shown)))
        if own:
            is_learned = ~settings["is_rare"] & (said[kinds] != LACKS) & (not is_coarse)
            guess = guess.towards(own, TUNED_SHARE * is_learned)
        estimate[:, has_kind] = guess.estimate(shared.CALIBRATION)[:, has_kind]
        if model.info.get("builtin"):
            is_found = is_shown[kinds] | ~has_kind
    return estimate, tuple(itertools.compress(model.names, is_found))


def _for_intervals(said: Array, has: Mapping[str, Judgement]) -> Array:
    """In long means the network takes one large load for another, so it is told what the judge
    thinks. A car's first charge is plain enough without."""
    said = said.copy()
    for index in np.flatnonzero(IS_LARGE & (said == UNSAID)):
        is_likely = has[KINDS[index]]["confidence"] >= 0.5
        said[index] = HAS if is_likely else UNSAID if index == CAR else LACKS
    return said


class _Prepared(Generation):
    """Stands in for a model's generation, over minutes that are prepared already."""

    def prepare_packed(self, packed: bytes, minutes: Array) -> bytes:
        return packed


def _settle(model: Model, view: View) -> Work[Array]:
    """The engine's settled estimate of the wanted minutes. Those before them warm it up."""
    minutes = view.minutes[: view.wanted.stop + SETTLE_S // m.MINUTE_S]
    decoder, results = Decoder(replace(model, generation=_Prepared({}))), []
    for start in range(0, len(minutes), _ENGINE_BATCH):
        results += decoder.step(minutes[start : start + _ENGINE_BATCH].copy())
        yield
    windows = [result for result in results if isinstance(result, Window)] + decoder.finish()
    return np.concatenate([window.estimate for window in windows])[view.wanted]
