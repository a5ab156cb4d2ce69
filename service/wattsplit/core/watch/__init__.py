"""Watches a meter's appliances, for what a person should hear of. Each watcher has its rule."""

import sys
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import orjson

from wattsplit.core import runs
from wattsplit.core.alerts import alert
from wattsplit.core.kinds import kinds_of
from wattsplit.core.payloads import Payload, compact
from wattsplit.core.watch import heater, sleep
from wattsplit.core.watch.floor import Floor
from wattsplit.core.watch.heater import Heater
from wattsplit.core.watch.programme import Programme
from wattsplit.core.watch.watched import Watched, Watchlist, watched
from wattsplit.core.watch.watcher import Notice
from wattsplit_models import minutes as m
from wattsplit_models.appliance import title
from wattsplit_models.decoder import Window
from wattsplit_models.engine import STATE, WATTS
from wattsplit_models.model import Model

SHORT_GAP_S = 3 * m.MINUTE_S  # it hides nothing
LOUD_W = 2000  # a fridge cannot be heard over this load
HEATING_W = 800

_HIDDEN = m.UNSPLIT | m.BATTERY_SUSPECTED | m.WRONG_UNIT | m.NO_SIGN | m.NEGATIVE_LOAD
_GUESSED = m.PV_ESTIMATED | m.INVERTER_SILENT | m.PV_WRONG | m.WRONG_SIGN
_LONG_RUNNING = ("", "water_heater", "ev_charger", "heat_pump", "space_heater")
_FLOOR, _LOAD = "", "\0"  # the whole home's watchers go by names that no appliance has
_NEW = sleep.deflate(sleep.to_json({_FLOOR: Floor(), _LOAD: Heater()}))


class Watch:
    __slots__ = ("_asleep", "by_name", "measured", "model", "now", "until")

    def __init__(self) -> None:
        self.model = ""  # its id
        self.now = self.until = 0  # the ends of the last live and settled minutes
        self.measured: tuple[str, ...] = ()
        self.by_name: dict[str, Any] = {}  # between calls, just the programmes that are running
        self._asleep = _NEW  # the others

    def live(self, model: Model, live: Payload, flags: int, open_runs: runs.Runs) -> list[Payload]:
        """Take a live minute, and add the time left to it."""
        ts, alerts = live["ts"], []
        if flags & _HIDDEN or not 0 <= ts - self.now <= SHORT_GAP_S:
            for watcher in self._wake().values():
                if isinstance(watcher, Programme):  # a fridge's time just stands still
                    watcher.doubt(ts)
        self.now = now = ts + m.MINUTE_S
        everyone, programmes = self._follow(model)
        for each in everyone if model.plugs or self.measured else ():
            self._note_source(each, "measured" in live["appliances"][each.name])
        for each in programmes:
            name = each.name
            if name not in open_runs and not ((own := self.by_name.get(name)) and own.is_open):
                continue
            result = live["appliances"][name]
            own = self._watcher(each)
            own.live(now, result, each.rule)
            if found := own.finish(now, self.until, each.rule, "measured" in result):
                alerts.append(self._alert(found, model, each))
            elif left := own.time_left(now, runs.started(open_runs, name), each.rule):
                result["remaining_s"], result["progress"] = left
        if not self._asleep:
            self._sleep(open_runs)
        return alerts

    def settled(self, model: Model, window: Window, open_runs: runs.Runs) -> list[Payload]:
        ts, flag_sums, load_w = window.minutes[:, : m.LOAD_W + 1].T.tolist()
        times, flags = list(map(int, ts)), reduce(or_, map(int, flag_sums))
        self.until = times[-1] + m.MINUTE_S
        if flags & _HIDDEN:
            return []
        self._wake()
        floor, load, is_guessed = self.by_name[_FLOOR], self.by_name[_LOAD], bool(flags & _GUESSED)
        is_on, alerts = window.estimate[:, :, STATE].max(axis=0).tolist(), []
        for each in self._follow(model).everyone:
            own = self.by_name.get(each.name)
            if not (is_on[each.place] or (own and own.is_open)):
                continue
            own, found = self._watcher(each), None
            minutes = list(zip(times, window.estimate[:, each.place].tolist(), strict=True))
            if isinstance(own, Programme):
                own.settled(minutes, each.rule)
            elif isinstance(own, Heater):
                found = own.settled(minutes, each.rule)
                load.is_told |= own.is_told and bool(load.start)
            elif each.name in self.measured or not (is_guessed or max(load_w) > LOUD_W):
                found = own.settled(minutes, each.name in self.measured)
            if found:
                alerts.append(self._alert(found, model, each))
        if found := floor.settled(times[0], sorted(load_w)[len(load_w) // 2], not is_guessed):
            alerts.append(self._alert(found, model))
        if found := _watch_load(load, floor.recent_w, model, window, times, load_w):
            alerts.append(self._alert(found._replace(text=f"A large load {found.text}"), model))
        self._sleep(open_runs)
        return alerts

    def save(self) -> list[Any]:
        asleep = sleep.inflate(self._asleep) if self._asleep else b"{}"
        watchers = map(orjson.Fragment, (sleep.to_json(self.by_name), asleep))
        return [self.model, self.now, self.until, self.measured, *watchers]

    @classmethod
    def restore(cls, saved: list[Any]) -> "Watch":
        watch = cls()
        model, watch.now, watch.until, measured, awake, asleep = saved
        watch.model, watch.measured = sys.intern(model), tuple(measured)
        watch.by_name = sleep.from_json(compact(awake))
        watch._asleep = sleep.deflate(compact(asleep))
        return watch

    def _wake(self) -> dict[str, Any]:
        if self._asleep:
            self.by_name = sleep.from_json(sleep.inflate(self._asleep)) | self.by_name
            self._asleep = b""
        return self.by_name

    def _sleep(self, open_runs: runs.Runs) -> None:
        others = self.by_name
        self.by_name = {
            name: others.pop(name)
            for name, own in list(others.items())
            if type(own) is Programme and (own.is_open or name in open_runs)
        }
        self._asleep = sleep.deflate(sleep.to_json(others))

    def _follow(self, model: Model) -> Watchlist:
        """A new model has to show that it sees what the last one saw."""
        if model.id != self.model:
            self.model, kept = model.id, (_FLOOR, _LOAD, *model.names)
            self.by_name = {name: own for name, own in self._wake().items() if name in kept}
            self.measured = tuple(name for name in self.measured if name in model.names)
            for name in self.by_name.keys() & model.names:
                self.by_name[name].doubt(self.now)
        return watched(model)

    def _note_source(self, each: Watched, is_measured: bool) -> None:
        if is_measured == (each.name in self.measured):
            return
        self.measured = tuple(sorted({*self.measured} ^ {each.name}))
        if each.name in self._wake():
            self._watcher(each).doubt(self.now)

    def _watcher(self, each: Watched) -> Any:
        """A new label may have changed its kind."""
        if each.name not in self.by_name:
            self._wake()
        if type(self.by_name.get(each.name)) is not each.sort:
            self.by_name[each.name] = each.sort()
        return self.by_name[each.name]

    def _alert(self, found: Notice, model: Model, each: Watched | None = None) -> Payload:
        ts = self.now - m.MINUTE_S
        if not each:
            return alert(f"{found.kind}-{found.ts}", ts, found.kind, None, found.text)
        text = f"{title(each.name, model.appliances[each.place].label)} {found.text}"
        return alert(f"{found.kind}-{each.name}-{found.ts}", ts, found.kind, each.name, text)


def _watch_load(
    load: Heater, floor_w: int, model: Model, window: Window, times: list[int], load_w: list[float]
) -> Notice | None:
    """A model may have no oven, or take it for something else."""
    if not load.start and max(load_w) < floor_w + HEATING_W:
        return None
    is_usual = [kind in _LONG_RUNNING for kind in kinds_of(model).values()]
    rest_w = np.subtract(load_w, floor_w) - window.estimate[:, :, WATTS] @ is_usual
    minutes = [(ts, [w, w > HEATING_W, 1.0]) for ts, w in zip(times, rest_w.tolist(), strict=True)]
    return load.settled(minutes, heater.LOAD)
