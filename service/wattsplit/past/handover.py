"""Tells learning and revision of an import, on the service's thread as they expect.

It also gives a model to each meter that has history and has not been heard, so that its history is
revised as any other's, and hands the days that hold imported minutes to the fleet's store.
"""

from collections import deque
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from wattsplit.core.day import day_payload
from wattsplit.learning.imported import Imported
from wattsplit.learning.learner import Learner
from wattsplit.outputs.observer import Context, Observer
from wattsplit.outputs.reviser import Reviser
from wattsplit.outputs.roll.roll import Roll
from wattsplit.store.history.blocks import FLAGS, IMPORTED
from wattsplit.store.history.reader import HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import MINUTE_S, TS
from wattsplit_models.model import Model
from wattsplit_models.revision import Day

WAIT_S = 30
DAYS_AT_ONCE = 20


class _Waiting(NamedTuple):
    meter: str
    imported: Imported
    taken: "Future[Future[list[str]]]"


class Handover(Observer):
    def __init__(self, history: History, learner: Learner, reviser: Reviser, roll: Roll) -> None:
        self._reader, self._roll = history.reader, roll
        self._learner, self._reviser = learner, reviser
        self._waiting: deque[_Waiting] = deque()
        self._days: deque[tuple[str, dict[str, Any]]] = deque()
        reviser.on_day = self._offer
        self._is_closed = False
        self._unheard: set[str] = set()
        with suppress(HistoryUnavailable):
            for each in history.reader.meters(history.reader.recorded()):
                if "imported" in each["live"]["flags"]:
                    self._unheard.add(each["id"])

    def model(self, meter: str) -> Model | None:
        return self._context.model(meter)

    def is_barred(self, meter: str) -> bool:
        return self._context.is_barred(meter)

    def close(self) -> None:
        self._is_closed = True

    def give(self, meter: str, imported: Imported) -> list[str]:
        """From the import's thread. Says what becomes of learning."""
        if listing := self._reader.meter(meter):
            self._roll.adopt(listing, is_import=True)
        if imported.is_replacing:
            self._roll.drop_stand_ins(meter)
        self._waiting.append(waiting := _Waiting(meter, imported, Future()))
        for _ in range(WAIT_S):
            if self._is_closed or wait([waiting.taken], 1).done:
                break
        if waiting.taken.done():
            return waiting.taken.result().result()
        return ["it learns from them once the service has caught up with its broker"]

    def start(self, context: Context) -> None:
        self._context = context

    def on_caught_up(self) -> None:
        while self._waiting:
            meter, imported, taken = self._waiting.popleft()
            if self.is_barred(meter):
                taken.set_exception(InputError(f"meter {meter} is being forgotten"))
                continue
            self._unheard.add(meter)
            if imported.is_news:
                self._reviser.start_over(meter, imported.now_ts)
            taken.set_result(self._learner.take_past(meter, imported))
        for meter in list(self._unheard):
            self._follow_model(meter)
        for _ in range(min(len(self._days), DAYS_AT_ONCE)):
            meter, payload = self._days.popleft()
            if meter in self._roll.table.rows:  # it may have been forgotten since
                self._roll.take_day(meter, payload, is_stand_in=True)

    def on_expire(self, meters: list[str]) -> None:
        self._unheard.difference_update(meters)

    def on_forget(self, meter: str) -> None:
        self.on_expire([meter])
        for each in self._days.copy():  # the reviser's thread may be adding another's
            if each[0] == meter:
                self._days.remove(each)

    def _offer(self, meter: str, day: Day) -> None:
        first, last = day.revised.minutes[[0, -1], TS].astype(int).tolist()
        flags = self._reader.rows(meter, MINUTE_S, first, last + 1, ()).values[:, FLAGS]
        if (flags >= IMPORTED).any():  # the highest of them
            self._days.append((meter, day_payload(day)))

    def _follow_model(self, meter: str) -> None:
        if self._context.has_heard(meter):
            self._unheard.remove(meter)
        elif (key := self._learner.model_key(meter)) and (model := self._context.lend(meter, key)):
            self._reviser.on_model(meter, model)
