"""The owner of learning. One thread changes every meter's learning state, and no other does.

The service, the HTTP server, the plugs and a running round only post work to that thread.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from wattsplit.core.jobs import BLANK
from wattsplit.learning.folder import Folder, meters_with_folders
from wattsplit.learning.imported import Imported
from wattsplit.learning.keeper import Keeper
from wattsplit.learning.lessons import Editor
from wattsplit.learning.runner import RoundRunner
from wattsplit.outputs.observer import Observer
from wattsplit.settings.config import Config, MeterSettings
from wattsplit.store import erasing
from wattsplit.store.history.reader import END_OF_TIME, HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit.store.models import GivenModels
from wattsplit_models.minutes import MINUTE_S

TICK_S = 1.0


class Learner(Observer):
    def __init__(self, config: Config, given: GivenModels, history: History) -> None:
        """Raises InputError for a bad catalogue, or bad kinds or plugs in the configuration."""
        self._config, self._given, self._history = config, given, history
        self._thread = ThreadPoolExecutor(1, "learner")
        self._keeper = keeper = Keeper(config, given)
        self._runner = RoundRunner(config, keeper, history, self._thread.submit)
        self.catalogue, self.meters, self.plugs = keeper.catalogue, keeper.meters, keeper.plugs
        self.rounds, self.process = keeper.outcomes, self._runner.process
        self._heard_ts, self._moved, self._closing = keeper.heard_ts, keeper.moved, keeper.closing
        self._ticker = threading.Thread(target=self._keep_ticking, daemon=True)
        self._last_given: dict[str, str | None] = {}  # the service's thread writes it
        # Before any reading, which would otherwise swap a learned model out.
        with suppress(HistoryUnavailable):
            for each in history.reader.meters(history.reader.recorded()):
                self._heard_ts[each["id"]] = each["live"]["ts"] + MINUTE_S
        # Configured plugs have their appliances' ids before their first reports.
        expected = self._heard_ts.keys() | self.plugs.table.readers.keys()
        for meter in meters_with_folders(config.state_dir) | expected:
            # Asking whether any other keeps history would take a place for it.
            self._notice(meter, meter in expected and history.keeps(meter)).result()
            if self.since_ts(meter) >= self._heard_ts.get(meter, END_OF_TIME):
                self._moved.add(meter)

    @property
    def problem(self) -> str | None:
        """What is being lost, if anything. It is for probes, so it names no meter."""
        for each in list(self.meters.values()):
            if each.problem:
                return each.problem
        return "a plug's watts cannot be stored" if self.plugs.is_failing else None

    def model_key(self, meter: str) -> str | None:
        """Which model a meter has. None while that file is bad: it keeps the one that it had."""
        given, learning = self._given.key_for(meter), self.meters.get(meter)
        if learning and given != self._last_given.get(meter):
            self._notice(meter, self._history.keeps(meter))
        if learning and learning.replaces(given):
            key = self._given.key_of(str(learning.folder.served))
            if not (key or learning.folder.trouble):
                learning.folder.trouble = "a meter's learned model is being mended"
                self._thread.submit(self._keeper.mend, meter)
            return key
        return self._given.builtin_key if given == BLANK else given

    def drift(self, meter: str) -> float | None:
        return learning.state.drift if (learning := self.meters.get(meter)) else None

    def since_ts(self, meter: str) -> int:
        """Of its last fresh start, or 0."""
        return self.meters[meter].state.since_ts if meter in self.meters else 0

    def has_moved(self, meter: str) -> bool:
        """True once after a fresh start, so that the meter's own state starts afresh too."""
        if has_moved := meter in self._moved:
            self._moved.remove(meter)
        return has_moved

    def teach(self, meter: str, lesson: Callable[[Editor], Any]) -> None:
        """Returns once it is stored. Raises InputError or OSError, and then changes nothing."""
        self._thread.submit(self._keeper.teach, meter, lesson).result()
        self.plugs.await_subscriptions(meter)

    def ask(self, meter: str) -> None:
        """Review the model now."""
        self.teach(meter, lambda editor: None)  # which refuses if it does not learn
        self._thread.submit(self._keeper.set_turn, meter, is_asked=True, not_before_s=0).result()

    def take_past(self, meter: str, imported: Imported) -> Future[list[str]]:
        """For the service's thread. Says what becomes of it."""
        self._heard_ts[meter] = max(self._heard_ts.get(meter, 0), imported.now_ts)
        self.follows(meter)
        return self._thread.submit(self._runner.take_past, meter, imported)

    def follows(self, meter: str) -> bool:
        if (keeps_history := self._history.keeps(meter)) or meter in self._last_given:
            self._notice(meter, keeps_history)
        return keeps_history

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        if kind == "live":
            self._heard_ts[meter] = payload["ts"] + MINUTE_S
            self.plugs.note_live(meter, payload)

    def on_expire(self, meters: list[str]) -> None:
        self._thread.submit(self._drop, meters)

    def holds(self, meter: str) -> bool:
        return Folder(self._config.state_dir, meter).path.exists()

    def erase(self, meter: str) -> None:
        self._thread.submit(self._erase, meter).result()

    def on_connect(self) -> None:
        if self._config.learning.enabled and not self._ticker.ident:
            self._ticker.start()

    def close(self) -> None:
        self._closing.set()
        self._runner.close()
        self._thread.submit(self.plugs.store)
        self._thread.shutdown()

    def _notice(self, meter: str, keeps_history: bool) -> Future[None]:
        """Pass on what the user has given it, which only the service's thread may look up."""
        self._last_given[meter] = None
        with suppress(OSError):  # its next reading tries again
            self._last_given[meter] = self._given.key_for(meter)
        own = self._config.meters.get(meter, MeterSettings())
        why_fixed = None
        if not self._config.learning.enabled:
            why_fixed = "learning.enabled is false"
        elif own.learn is False:
            why_fixed = f"meters.{meter}.learn is false"
        elif not keeps_history:
            why_fixed = "it keeps no history"
        elif self._config.model and not (own.learn or self._given.has_own(meter)):
            why_fixed = f"it has the shared model (set meters.{meter}.learn to adapt a copy)"
        return self._thread.submit(
            self._keeper.enrol, meter, self._last_given.get(meter), why_fixed
        )

    def _keep_ticking(self) -> None:
        while not self._closing.wait(TICK_S):
            with suppress(RuntimeError):  # it has just been closed
                self._thread.submit(self._runner.tick).result()

    def _drop(self, meters: list[str]) -> None:
        """What a meter has learned stays, for when it comes back."""
        for meter in self.meters.keys() & meters:
            if not self.holds(meter):
                self._let_go(meter)

    def _erase(self, meter: str) -> None:
        self._let_go(meter)
        self.plugs.forget(meter)
        erasing.remove(Folder(self._config.state_dir, meter).path)

    def _let_go(self, meter: str) -> None:
        self._runner.stop(meter)
        self._keeper.drop(meter)
        self._last_given.pop(meter, None)
