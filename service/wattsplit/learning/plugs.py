"""Lends plugs to meters as their lessons say, and keeps what they measure for training."""

import time
from collections import deque
from collections.abc import Callable
from itertools import groupby
from typing import Any

from wattsplit.bus.link import SUBSCRIBING
from wattsplit.learning.schedule import Learning
from wattsplit.learning.state import LearningState
from wattsplit.settings.config import Config
from wattsplit.sources.plug import Report
from wattsplit.sources.plugs import PlugTable, Sources
from wattsplit.store.plugs import PlugMinutes
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import MINUTE_S

MAX_PLUGS = 100
SUBSCRIBE_S = 2
SLOW_S = 150
MAX_WAITING = 50_000  # one meter's minutes, while the disk fails

_Row = tuple[str, bool, float, float]  # appliance, whether it is a result, time and watts


class Plugs:
    """Every meter's. `check`, `listen` and `store` are for the learner's thread."""

    def __init__(self, config: Config) -> None:
        self.table = PlugTable(config)
        self.table.on_timed = self._note_timed
        self.why_unheard: Callable[[list[str]], str | None] = lambda topics: "starting"
        self._stores: dict[str, tuple[PlugMinutes, deque[_Row]]] = {}  # by meter, if it learns
        self._problems: dict[str, str] = {}
        self._doubted: dict[str, set[str]] = {}

    @property
    def is_failing(self) -> bool:
        return bool(self._problems)

    def check(self, meter: str, state: LearningState) -> None:
        others = sum(len(self.table.readers.get(m, ())) for m in self._stores if m != meter)
        if (lent := _lent(state)) and others + len(lent) > MAX_PLUGS:
            raise InputError(f"at most {MAX_PLUGS} plugs are lent at a time: take one back")
        self.table.check(meter, lent)

    def listen(self, meter: str, learning: Learning) -> None:
        """To the plugs that are lent to this meter now."""
        state = learning.state
        had = [name for name, record in state.entries.items() if record.has_had_plug]
        if learning.why_fixed or not (had or meter in self._stores):
            self.table.lend(meter, self.table.configured(meter), gone=had)
        else:
            self._stores.setdefault(meter, (learning.folder.plugs, deque(maxlen=MAX_WAITING)))
            self.table.lend(meter, _lent(state), state.labels(), had)

    def forget(self, meter: str) -> None:
        for each in (self._stores, self._problems, self._doubted):
            each.pop(meter, None)
        self.table.forget(meter)

    def await_subscriptions(self, meter: str) -> None:
        """So that no report is missed that is sent just after its plug was lent."""
        readers, until_s = self.table.readers.get(meter, {}), time.monotonic() + SUBSCRIBE_S
        while time.monotonic() < until_s and any(
            self.why_unheard(reader.topics) == SUBSCRIBING for reader in readers.values()
        ):
            time.sleep(0.02)

    def note_live(self, meter: str, live: dict[str, Any]) -> None:
        if meter in self._stores:
            parts, doubted = live["appliances"], set()
            for name, reader in self.table.readers.get(meter, {}).items():
                if (part := parts.get(name, {})).get("measured"):
                    self._stores[meter][1].append((name, True, live["ts"], part["power_w"]))
                elif part and reader.last and reader.last.power_w > live["load_w"]:
                    doubted.add(name)
            self._doubted[meter] = doubted

    def store(self) -> None:
        for meter, (minutes, waiting) in self._stores.items():
            rows = [waiting.popleft() for _ in range(len(waiting))]
            try:
                for (name, is_result), group in groupby(sorted(rows), lambda row: row[:2]):
                    minutes.add(name, [row[2:] for row in group], replace=is_result)
                self._problems.pop(meter, None)
            except OSError as error:
                waiting.extend(rows)
                self._problems[meter] = f"its watts cannot be stored: {error}"

    def text(self, meter: str, appliance: str) -> str:
        reader = self.table.readers.get(meter, {}).get(appliance)
        if not reader:
            return "taken back"
        if problem := self._problems.get(meter) or self.why_unheard(reader.topics):
            return problem
        if not (last := reader.last):
            if reader.is_heard:
                return "its messages hold no power: check that this is a plug that measures it"
            return "listening, and nothing heard yet"
        if not last.hold_s or time.time() - reader.heard_s > last.hold_s:
            return "it has gone quiet, so its watts are estimated"
        if appliance in self._doubted.get(meter, ()):
            return f"it reads {last.power_w:,.0f} W, more than the whole home, and is not believed"
        if reader.period_s and reader.period_s > SLOW_S:
            every = f"only every {reader.period_s / MINUTE_S:.0f} minutes"
            return f"it reads {last.power_w:,.0f} W, but {every}: have it report on change too"
        return f"it reads {last.power_w:,.0f} W"

    def _note_timed(self, meter: str, name: str, before: Report, report: Report) -> None:
        """Reports with their own times teach, also if they come too late to be results."""
        if store := self._stores.get(meter):
            first, stop = before.ts // MINUTE_S, min(report.ts, before.ts + before.hold_s)
            for ts in range(int(first) * MINUTE_S, int(stop // MINUTE_S) * MINUTE_S, MINUTE_S):
                store[1].append((name, False, ts, before.power_w))


def _lent(state: LearningState) -> Sources:
    return {name: record.plug for name, record in state.entries.items() if record.plug}
