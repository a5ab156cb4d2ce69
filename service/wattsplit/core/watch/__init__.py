"""Watches a meter's appliances, for what a person should hear of. Each watcher has its rule."""

from dataclasses import fields, is_dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from wattsplit.core import runs
from wattsplit.core.alerts import alert
from wattsplit.core.kinds import kinds_of
from wattsplit.core.payloads import Payload
from wattsplit.core.watch import heater
from wattsplit.core.watch.floor import Floor
from wattsplit.core.watch.fridge import Spell
from wattsplit.core.watch.heater import Heater
from wattsplit.core.watch.programme import Programme
from wattsplit.core.watch.watched import SORTS, Watched, Watcher, watched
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


class Watch:
    __slots__ = ("by_name", "floor", "load", "measured", "model", "now", "until")

    def __init__(self) -> None:
        self.model = ""  # its id
        self.now = self.until = 0  # the ends of the last live and settled minutes
        self.measured: list[str] = []
        self.floor, self.load = Floor(), Heater()
        self.by_name: dict[str, Watcher] = {}

    def live(self, model: Model, live: Payload, flags: int, open_runs: runs.Runs) -> list[Payload]:
        """Take a live minute, and add the time left to it."""
        ts, alerts = live["ts"], []
        if flags & _HIDDEN or not 0 <= ts - self.now <= SHORT_GAP_S:
            for watcher in self.by_name.values():
                if isinstance(watcher, Programme):  # a fridge's time just stands still
                    watcher.doubt(ts)
        self.now = now = ts + m.MINUTE_S
        for each in self._follow(model):
            name = each.name
            if model.plugs or self.measured:
                self._note_source(each, "measured" in live["appliances"][name])
            if each.sort is not Programme:
                continue
            if name not in open_runs and not ((own := self.by_name.get(name)) and own.is_open):
                continue
            result = live["appliances"][name]
            own = self._watcher(each)
            own.live(now, result, each.rule)
            if found := own.finish(now, self.until, each.rule, "measured" in result):
                alerts.append(self._alert(found, model, each))
            elif left := own.time_left(now, runs.started(open_runs, name), each.rule):
                result["remaining_s"], result["progress"] = left
        return alerts

    def settled(self, model: Model, window: Window) -> list[Payload]:
        times, flags = window.minutes[:, : m.LOAD_W].T.astype(int).tolist()
        load_w, flags = window.minutes[:, m.LOAD_W].tolist(), reduce(or_, flags)
        self.until = times[-1] + m.MINUTE_S
        if flags & _HIDDEN:
            return []
        is_guessed = bool(flags & _GUESSED)
        is_on, alerts = window.estimate[:, :, STATE].max(axis=0).tolist(), []
        for each in self._follow(model):
            own = self.by_name.get(each.name)
            if not (is_on[each.place] or (own and own.is_open)):
                continue
            own, found = self._watcher(each), None
            minutes = list(zip(times, window.estimate[:, each.place].tolist(), strict=True))
            if isinstance(own, Programme):
                own.settled(minutes, each.rule)
            elif isinstance(own, Heater):
                found = own.settled(minutes, each.rule)
                self.load.is_told |= own.is_told and bool(self.load.start)
            elif each.name in self.measured or not (is_guessed or max(load_w) > LOUD_W):
                found = own.settled(minutes, each.name in self.measured)
            if found:
                alerts.append(self._alert(found, model, each))
        if found := self.floor.settled(times[0], sorted(load_w)[len(load_w) // 2], not is_guessed):
            alerts.append(self._alert(found, model))
        if found := self._watch_load(model, window, times, load_w):
            alerts.append(self._alert(found._replace(text=f"A large load {found.text}"), model))
        return alerts

    def save(self) -> list[Any]:
        own = {name: [type(each).__name__, *_values(each)] for name, each in self.by_name.items()}
        times = self.now, self.until
        return [self.model, *times, self.measured, _values(self.floor), _values(self.load), own]

    @classmethod
    def restore(cls, saved: list[Any]) -> "Watch":
        watch = cls()
        watch.model, watch.now, watch.until, watch.measured, floor, load, own = saved
        watch.floor, watch.load = Floor(*floor), Heater(*load)
        for name, (sort, *values) in own.items():
            if sort == "Fridge":
                values[:2] = (Spell(*each) for each in values[:2])
            watch.by_name[name] = {s.__name__: s for s in SORTS.values()}[sort](*values)
        return watch

    def _watch_load(
        self, model: Model, window: Window, times: list[int], load_w: list[float]
    ) -> Notice | None:
        """A model may have no oven, or take it for something else."""
        floor_w = self.floor.recent_w
        if not self.load.start and max(load_w) < floor_w + HEATING_W:
            return None
        is_usual = [kind in _LONG_RUNNING for kind in kinds_of(model).values()]
        rest_w = np.subtract(load_w, floor_w) - window.estimate[:, :, WATTS] @ is_usual
        minutes = [
            (ts, [w, w > HEATING_W, 1.0]) for ts, w in zip(times, rest_w.tolist(), strict=True)
        ]
        return self.load.settled(minutes, heater.LOAD)

    def _follow(self, model: Model) -> list[Watched]:
        """A new model has to show that it sees what the last one saw."""
        if model.id != self.model:
            self.model = model.id
            self.by_name = {name: own for name, own in self.by_name.items() if name in model.names}
            self.measured = [name for name in self.measured if name in model.names]
            for own in self.by_name.values():
                own.doubt(self.now)
        return watched(model)

    def _note_source(self, each: Watched, is_measured: bool) -> None:
        if is_measured == (each.name in self.measured):
            return
        (self.measured.append if is_measured else self.measured.remove)(each.name)
        if each.name in self.by_name:
            self._watcher(each).doubt(self.now)

    def _watcher(self, each: Watched) -> Any:
        """A new label may have changed its kind."""
        if type(self.by_name.get(each.name)) is not each.sort:
            self.by_name[each.name] = each.sort()
        return self.by_name[each.name]

    def _alert(self, found: Notice, model: Model, each: Watched | None = None) -> Payload:
        ts = self.now - m.MINUTE_S
        if not each:
            return alert(f"{found.kind}-{found.ts}", ts, found.kind, None, found.text)
        text = f"{title(each.name, model.appliances[each.place].label)} {found.text}"
        return alert(f"{found.kind}-{each.name}-{found.ts}", ts, found.kind, each.name, text)


def _values(record: Any) -> list[Any]:
    values = (getattr(record, each.name) for each in fields(record))
    return [_values(value) if is_dataclass(value) else value for value in values]
