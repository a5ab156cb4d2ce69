"""The owner of learning. One thread changes every meter's learning state, and no other does.

The service, the HTTP server, the plugs and a running round only post work to that thread.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wattsplit.core.jobs import BLANK
from wattsplit.importing.catalogue import read_catalogue
from wattsplit.learning.folder import MODEL_DAMAGED, Folder, meters_with_folders
from wattsplit.learning.imported import Imported, take_labels
from wattsplit.learning.lessons import Editor
from wattsplit.learning.plugs import Plugs
from wattsplit.learning.process import Result, RoundFailed, RoundProcess, window_start
from wattsplit.learning.rounds import make_task, take_result
from wattsplit.learning.schedule import Learning, Turn
from wattsplit.learning.state import LearningState
from wattsplit.outputs.observer import Observer
from wattsplit.settings.config import Config, MeterSettings
from wattsplit.store.history.reader import END_OF_TIME, HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit.store.models import GivenModels
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S, MINUTE_S

TICK_S = 1.0
PAUSE_S = 3.0  # after a lesson: more may follow
REST_S = 60.0  # between a meter's routine rounds, which a fast replay would run back to back
RETRY_S = 300.0  # after a failure; it doubles, up to a day
MEND_S = 30.0  # between tries
UNSETTLED_MIN = 20

log = logging.getLogger("wattsplit")


class Learner(Observer):
    def __init__(self, config: Config, given: GivenModels, history: History) -> None:
        """Raises InputError for a bad catalogue, or bad kinds or plugs in the configuration."""
        self.catalogue = read_catalogue(config.learning.catalogue, config.learning.volts)
        self.meters: dict[str, Learning] = {}
        self.rounds: Counter[str] = Counter()  # by outcome
        self.process, self.plugs = RoundProcess(), Plugs(config)
        self._config, self._given, self._history = config, given, history
        self._thread = ThreadPoolExecutor(1, "learner")
        self._waiter = ThreadPoolExecutor(1, "round")  # for the child, which may take minutes
        self._closing = threading.Event()
        self._ticker = threading.Thread(target=self._keep_ticking, daemon=True)
        self._is_busy = False  # with a round
        self._mend_at_s = 0.0
        self._unconfigured: set[str] = set()  # the disk failed when their settings were applied
        self._recount_ts: dict[str, int] = {}
        self._heard_ts: dict[str, int] = {}  # the service's thread writes these two
        self._last_given: dict[str, str | None] = {}
        self._moved: set[str] = set()  # meters that have had no reading since a fresh start
        for meter, own in config.meters.items():
            try:
                editor = Editor(LearningState(), None, self.catalogue)
                editor.configure(own)
                self.plugs.check(meter, editor.state)
            except InputError as error:
                raise InputError(f"meters.{meter}: {error}") from None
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
                self._thread.submit(self._mend, meter)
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
        self._thread.submit(self._teach, meter, lesson).result()
        self.plugs.await_subscriptions(meter)

    def ask(self, meter: str) -> None:
        """Review the model now."""
        self.teach(meter, lambda editor: None)  # which refuses if it does not learn
        self._thread.submit(self._set_turn, meter, is_asked=True, not_before_s=0).result()

    def take_past(self, meter: str, imported: Imported) -> Future[list[str]]:
        """For the service's thread. Says what becomes of it."""
        self._heard_ts[meter] = max(self._heard_ts.get(meter, 0), imported.now_ts)
        self.follows(meter)
        return self._thread.submit(self._take_past, meter, imported)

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

    def on_connect(self) -> None:
        if self._config.learning.enabled and not self._ticker.ident:
            self._ticker.start()

    def close(self) -> None:
        self._closing.set()
        self.process.close()
        self._waiter.shutdown()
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
        return self._thread.submit(self._enrol, meter, self._last_given.get(meter), why_fixed)

    def _keep_ticking(self) -> None:
        while not self._closing.wait(TICK_S):
            with suppress(RuntimeError):  # it has just been closed
                self._thread.submit(self._tick).result()

    # All below runs on the learner's thread.

    def _enrol(self, meter: str, given: str | None, why_fixed: str | None) -> None:
        old = self.meters.get(meter)
        is_new = not old
        if not old:
            folder = Folder(self._config.state_dir, meter)
            old = Learning(folder, self._config.learning, folder.load(), why_fixed="it is new")
            if folder.damage:
                log.error("meter %s: %s", meter, folder.damage)
        given = old.given if given is None else given
        new = self.meters[meter] = replace(
            old, given=given, why_fixed=old.folder.damage or why_fixed
        )
        self._configure(meter, is_due=new.can_be_taught and not old.can_be_taught)
        if is_new:
            self._mend(meter)
        self.plugs.listen(meter, self.meters[meter])

    def _configure(self, meter: str, *, is_due: bool) -> None:
        own, new = self._config.meters.get(meter, MeterSettings()), self.meters[meter]
        try:
            if is_due and (own.kinds or own.plugs or new.state.configured_plugs):
                self._teach(meter, lambda editor: editor.configure(own))
            elif new.needs_rebase and (new.state.entries or new.state.learned):
                with self._editing(meter):
                    pass
        except (InputError, OSError) as error:
            log.warning("meters.%s is not applied: %s", meter, error)
            if is_due and isinstance(error, OSError):
                self._unconfigured.add(meter)

    def _mend(self, meter: str) -> None:
        old = self.meters[meter]
        is_mended = old.given is None or old.folder.mend(self._base(old), old.state)
        self.meters[meter] = replace(old)  # which looks for the served file again
        if old.folder.trouble == MODEL_DAMAGED and old.can_be_taught:
            with self._guarded(meter), self._editing(meter) as state:
                state.unlearn()  # its lessons and history make it anew
        if is_mended and meter in self._unconfigured:
            self._unconfigured.remove(meter)
            self._configure(meter, is_due=True)

    def _base(self, learning: Learning) -> Path:
        return self._given.archive.path(learning.given or self._given.builtin_key)

    def _drop(self, meters: list[str]) -> None:
        """What a meter has learned stays, for when it comes back."""
        for meter in self.meters.keys() & meters:
            if not self.meters[meter].folder.path.exists():
                for each in (self.meters, self._heard_ts, self._last_given, self._recount_ts):
                    each.pop(meter, None)

    def _take_past(self, meter: str, imported: Imported) -> list[str]:
        if why_fixed := self.meters[meter].why_fixed:
            return [f"it does not learn: {why_fixed}"]
        teach = partial(self._teach, meter)
        is_news, faults = take_labels(imported, self.meters[meter].folder.plugs, teach)
        if not (is_news or imported.is_news):
            return faults
        self._recount_ts.pop(meter, None)
        self._set_turn(meter, is_asked=True, failure=None, not_before_s=0)
        self._catch_up(meter, self._heard_ts[meter])
        return [self.meters[meter].phase.text, *faults]

    def _teach(self, meter: str, lesson: Callable[[Editor], Any]) -> None:
        old = self.meters[meter]
        if old.why_fixed:
            raise InputError(f"meter {meter} does not learn: {old.why_fixed}")
        if old.given is None:
            raise InputError(f"the model file of meter {meter} cannot be used: see the log")
        given = self._given.archive.load(old.given).appliances if old.given else None
        with self._editing(meter) as state:
            editor = Editor(state, given, self.catalogue)
            editor.now_ts = self._heard_ts.get(meter)
            lesson(editor)
            if state.must_unlearn and old.minutes < replace(old, state=state).needed_minutes:
                state.unlearn()  # no round can do it yet
        if state.since_ts != old.state.since_ts:
            self._moved.add(meter)
            self._recount_ts.pop(meter, None)
            self.meters[meter] = replace(self.meters[meter], minutes=0)
        if state.digest() != old.digest or state.must_unlearn:
            self._set_turn(meter, failure=None, not_before_s=time.monotonic() + PAUSE_S)
        old.folder.forget_plugs(old.state, state)

    @contextmanager
    def _editing(self, meter: str) -> Iterator[LearningState]:
        """A draft, which is stored and takes effect unless there is an exception."""
        old = self.meters[meter]
        folder, state = old.folder, old.state.model_copy(deep=True)
        if old.needs_rebase and old.given is not None:
            state.rebase(old.given)
        yield state
        self.plugs.check(meter, state)
        before, after = ((each.base, each.learned, each.labels()) for each in (old.state, state))
        if before != after:
            folder.serve(self._base(old), state)
        folder.save(state)
        self.meters[meter] = replace(old, state=state)
        self.plugs.listen(meter, self.meters[meter])

    def _set_turn(self, meter: str, **changes: Any) -> None:
        old = self.meters[meter]
        self.meters[meter] = replace(old, turn=old.turn._replace(**changes))

    def _tick(self) -> None:
        self.plugs.store()
        if time.monotonic() >= self._mend_at_s:
            self._mend_at_s = time.monotonic() + MEND_S
            for meter in [meter for meter, each in self.meters.items() if each.folder.trouble]:
                self._mend(meter)
        for meter in self.meters.keys() & list(self._heard_ts):
            with self._guarded(meter):
                self._catch_up(meter, self._heard_ts[meter])
        due = {meter: each for meter, each in self.meters.items() if each.is_due}
        if due and not self._is_busy:  # a user who has just taught something is waiting
            meter = min(due, key=lambda name: (not due[name].has_news, due[name].turn.not_before_s))
            with self._guarded(meter):
                self._start_round(meter)

    def _catch_up(self, meter: str, now_ts: int) -> None:
        """Count its history again, unless the count cannot have reached a goal."""
        old = self.meters[meter]
        is_counted = old.now_ts <= now_ts <= self._recount_ts.get(meter, 0)
        is_resting = old.turn.failure and time.monotonic() < old.turn.not_before_s
        if is_resting or (is_counted and now_ts == old.now_ts):  # a window comes after its minute
            return
        minutes = old.minutes
        if not is_counted:
            self._history.flush()
            start = max(window_start(self._history.reader, meter, now_ts), old.state.since_ts)
            minutes = self._history.reader.count_readings(meter, start, now_ts)
            goals = (each - minutes for each in (old.needed_minutes, old.search_minutes))
            wait_min = min([60, *(each - UNSETTLED_MIN for each in goals if each > 0)])
            self._recount_ts[meter] = now_ts + wait_min * MINUTE_S
        self.meters[meter] = replace(old, now_ts=now_ts, minutes=minutes)

    def _start_round(self, meter: str) -> None:
        with self._editing(meter):  # which takes in a new given model
            self._history.flush()
        before = self.meters[meter]
        task = make_task(meter, before, self._config)
        self._set_turn(meter, is_asked=False, progress=0.0)
        self._is_busy, post = True, self._thread.submit
        running = self._waiter.submit(
            self.process.run, task, lambda share: post(self._set_turn, meter, progress=share)
        )
        running.add_done_callback(lambda _: post(self._end_round, meter, before, running))

    def _end_round(self, meter: str, before: Learning, running: Future[Result]) -> None:
        self._is_busy = False
        with self._guarded(meter):
            result = running.result()
            with self._editing(meter) as state:
                outcome = take_result(meter, before, result, state)
            self.rounds[outcome] += 1
            new = self.meters[meter]
            rest_s = 0 if new.has_news else REST_S
            not_before_s = max(new.turn.not_before_s, time.monotonic() + rest_s)
            self.meters[meter] = replace(new, turn=Turn(not_before_s, new.turn.is_asked))

    @contextmanager
    def _guarded(self, meter: str) -> Iterator[None]:
        """Whatever goes wrong for one meter, the others carry on."""
        try:
            yield
        except Exception as error:
            if self._closing.is_set():
                return
            is_plain = isinstance(error, RoundFailed | InputError | HistoryUnavailable | OSError)
            failure, failures = (
                str(error) if is_plain else repr(error),
                self.meters[meter].turn.failures,
            )
            retry_s = time.monotonic() + min(RETRY_S * 2 ** min(failures, 20), DAY_S)
            turn = Turn(retry_s, failure=failure, failures=failures + 1)
            self.meters[meter] = replace(self.meters[meter], turn=turn)
            self.rounds["failed"] += 1
            log.warning("meter %s: learning failed: %s", meter, failure)
