"""Revises the history of the meters that keep one, on a thread of its own.

It goes on from where it was every few hours of a meter's time, and starts over for a new model.
What it writes depends only on the minutes and the model, so a restart changes nothing.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo
from typing import Any, TypeVar

import numpy as np

from wattsplit.core import runs
from wattsplit.outputs.observer import Context, Observer
from wattsplit.store.history import blocks as b
from wattsplit.store.history.reader import HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit.store.history.revisions import Revised, Revision
from wattsplit_models import minutes as m
from wattsplit_models.engine import WATTS
from wattsplit_models.hindsight.work import Work
from wattsplit_models.model import Model
from wattsplit_models.plugs import with_plugs
from wattsplit_models.revision import Day, Past

EVERY_S = 3 * 3600
AHEAD_S = 3600  # of its future, before a minute's revision is worth more than its window
STEP_S = 4 * m.DAY_S  # of minutes, between two writes
LONGEST_RUN_S = m.DAY_S
POLL_S, RETRY_S = 1.0, 60.0

T = TypeVar("T")

log = logging.getLogger("wattsplit")


class _Dropped(Exception):
    """The meter has gone meanwhile."""


class _Closed(Exception):
    pass


class Reviser(Observer):
    def __init__(
        self, history: History, zone: Callable[[str], tzinfo], since_ts: Callable[[str], int]
    ) -> None:
        """What came before a meter's `since_ts` is another home's, and stays as it is."""
        self.found: dict[str, tuple[str, ...]] = {}  # the appliances that each home has shown
        self._history, self._zone, self._since_ts = history, zone, since_ts
        self.on_day: Callable[[str, Day], None] = lambda meter, day: None  # from its thread
        self._heard_ts: dict[str, int] = {}
        self._models: dict[str, str] = {}  # ids; the service's thread writes these two
        self._done: dict[str, tuple[int, str | None, int]] = {}
        self._stale: set[str] = set()
        self._stepping, self._meter = threading.Lock(), ""  # the last one that had a turn
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reviser", daemon=True)
        with suppress(HistoryUnavailable):
            for each in history.reader.meters(history.reader.recorded()):
                if history.keeps(each["id"]):
                    self._heard_ts[each["id"]] = each["live"]["ts"] + m.MINUTE_S
                    self.found[each["id"]] = tuple(each["found"])

    @property
    def waiting(self) -> list[str]:
        """The meters whose history is behind."""
        meters = list(self._heard_ts)
        return [n for n in meters if n in self._stale or self._done.get(n) != self._goal(n)]

    def start_over(self, meter: str, until_ts: int) -> None:
        """Its history has gained minutes before that time. For the service's thread."""
        self._heard_ts[meter] = max(self._heard_ts.get(meter, 0), until_ts)
        self._stale.add(meter)

    def start(self, context: Context) -> None:
        self._context = context

    def follows(self, meter: str) -> bool:
        if not (keeps := self._history.keeps(meter)):
            self._heard_ts.pop(meter, None)  # its history was switched off
        return keeps

    def on_model(self, meter: str, model: Model) -> None:
        self._models[meter] = model.id

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        if kind == "live":
            self._heard_ts[meter] = payload["ts"] + m.MINUTE_S

    def on_expire(self, meters: list[str]) -> None:
        for meter in meters:
            for each in (self._heard_ts, self._models, self._done, self.found):
                each.pop(meter, None)
            self._stale.discard(meter)

    def erase(self, meter: str) -> None:
        if self._meter == meter:
            with self._stepping:
                self.on_expire([meter])

    def on_connect(self) -> None:
        if not self._thread.ident:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident:
            self._thread.join()

    def _goal(self, meter: str) -> tuple[int, str | None, int]:
        stop = self._heard_ts.get(meter, 0) // EVERY_S * EVERY_S
        return stop, self._models.get(meter), self._since_ts(meter)

    def _run(self) -> None:
        wait_s = POLL_S
        while not self._closing.wait(wait_s):
            wait_s = POLL_S
            for meter in self.waiting:  # a step each, so that one long history holds up no other
                try:
                    if not self._take_turn(meter):
                        wait_s = 0
                except _Closed:
                    return
                except HistoryUnavailable:  # the recorder tells of it
                    wait_s = RETRY_S
                    break

    def _take_turn(self, meter: str) -> bool:
        """Says whether it needs no more."""
        with self._stepping:
            self._meter, goal = meter, self._goal(meter)
            try:
                if meter in self._heard_ts and not self._step(meter, goal[0]):
                    return False
            except (_Closed, HistoryUnavailable):
                raise
            except Exception as error:
                if meter in self._heard_ts:
                    log.warning("meter %s: its history was not revised: %r", meter, error)
            if meter in self._heard_ts:
                self._done[meter] = goal
            return True

    def _step(self, meter: str, stop: int) -> bool:
        """Revise some more of the minutes before `stop`. Says whether that was all."""
        if is_stale := meter in self._stale:
            self._done.pop(meter, None)
            self._stale.discard(meter)
        self._history.flush()
        reader, zone, model = self._history.reader, self._zone(meter), self._context.model(meter)
        if not (model and model.names):  # its file is bad, which must not blank its past
            return True
        edits = self._history.edits[meter]
        before, since_ts = reader.revision(meter), self._since_ts(meter)
        basis, stop = f"{model.id} since {since_ts}" if since_ts else model.id, max(stop, since_ts)
        is_going_on = before and before.model == basis and before.read_until <= stop
        if before and is_going_on and not is_stale:
            start, past = before.read_until, Past.from_bytes(before.past, zone)
            generation = np.frombuffer(before.generation).copy()
        else:
            start, past = max(reader.first_ts(meter) or stop, since_ts), Past(zone)
            generation = model.generation.start(has_right_signs=True)
        if start >= stop and (is_going_on or not since_ts):
            return True
        next_ts = reader.first_ts(meter, start) or stop  # a wrong clock leaves a gap of years
        until = min(max(start, next_ts) + STEP_S, stop)
        minutes, days = reader.minutes(meter, start, until)[0], []
        model.generation.prepare(generation, minutes)
        measured, unknown = reader.measured(meter, minutes[:, m.TS]), np.full(len(minutes), np.nan)
        model = with_plugs(model, plugs := sorted({*measured, *past.plugs}))
        columns = (measured.get(name, unknown) for name in plugs)
        past.add(np.column_stack([minutes, *columns]), model.plugs)
        while past.is_due:
            days.append(self._do(past.revise_next(model)))
        if until == stop:
            days += self._do(past.provisional(model))
        revision = Revision(basis, until, 0, generation.tobytes(), past.to_bytes())
        revised = _gather(days, revision)
        if until == stop and (days or since_ts):
            self.found[meter] = days[-1].found if days else ()
            revised = revised._replace(found=self.found[meter])
        revised = self._with_runs(meter, model, revised)
        if not self._history.put_revised(meter, edits, before, revised):
            return False
        for day in days:
            self.on_day(meter, day)
        return until == stop

    def _do(self, work: Work[T]) -> T:
        while not self._closing.wait(0.0005):  # the pause hands the interpreter to a reading
            if self._meter not in self._heard_ts:
                raise _Dropped
            try:
                next(work)
            except StopIteration as end:
                return end.value
        raise _Closed

    def _with_runs(self, meter: str, model: Model, revised: Revised) -> Revised:
        """A run may have begun among the minutes that were revised before."""
        if not len(revised.ts):
            return revised
        first, until = int(revised.ts[0]), revised.revision.revised_until
        runs_from = max(first - LONGEST_RUN_S, self._since_ts(meter))
        earlier = self._history.reader.rows(
            meter, m.MINUTE_S, runs_from - LONGEST_RUN_S, first, model.names
        )
        ts, finished = np.concatenate([earlier.ts, revised.ts]), []
        for column, each in enumerate(model.appliances, b.FIRST_APPLIANCE):
            power_w = np.concatenate([earlier.values[:, column], revised.values[1][each.name]])
            last_end = until - each.pause_min * m.MINUTE_S
            finished += [
                run
                for run in runs.find(each, ts, power_w)
                if runs_from <= run.start < last_end - run.duration_s
            ]
        return revised._replace(runs_from=runs_from, runs=finished)


def _gather(days: list[Day], revision: Revision) -> Revised:
    """The days' minutes that have enough of their future."""
    if not days:
        return Revised(revision, np.zeros(0, int), ({}, {}), revision.read_until, [], None)
    parts = zip(*(day.revised for day in days), strict=True)
    minutes, estimate, other_w = map(np.concatenate, parts)
    until = min(int(minutes[-1, m.TS]) + m.MINUTE_S, revision.read_until - AHEAD_S)
    rows = minutes[:, m.TS] < until
    columns = {"load_w": minutes[rows, m.LOAD_W], "other_w": other_w[rows]}
    is_estimated = minutes[:, m.FLAGS].astype(int) & m.PV_ESTIMATED > 0
    columns["estimated_pv_w"] = np.where(is_estimated, minutes[:, m.PV_W], np.nan)[rows]
    power_w = dict(zip(days[0].model.names, estimate[rows, :, WATTS].T, strict=True))
    ts, revision = minutes[rows, m.TS].astype(int), revision._replace(revised_until=until)
    return Revised(revision, ts, (columns, power_w), until, [], None)
