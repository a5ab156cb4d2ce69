"""Follows the meters that keep history, and gives each its rounds of learning in turn.

On the service's thread it only notes each meter's time. All else is done on a thread of its own,
or on the HTTP server's, and the training itself in a child process.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from wattsplit.core.jobs import BLANK
from wattsplit.importing.catalogue import read_catalogue
from wattsplit.learning.folder import Folder, meters_with_folders
from wattsplit.learning.lessons import Editor
from wattsplit.learning.library import Library
from wattsplit.learning.notebook import Notebook
from wattsplit.learning.pupil import Pupil
from wattsplit.learning.review import review
from wattsplit.learning.rounds import WINDOW_DAYS, RoundFailed, Runner
from wattsplit.outputs.observer import Observer
from wattsplit.settings.config import Config, MeterSettings
from wattsplit.sources.router import Router
from wattsplit.store.history.blocks import MINUTES, QUARTER_S
from wattsplit.store.history.reader import HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit.store.model_files import load_model
from wattsplit.store.models import Archive, ModelFiles
from wattsplit_models.appliance import Appliance
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S, MINUTE_S
from wattsplit_models.model import Model

TICK_S = 1.0
PAUSE_S = 3.0  # after a lesson: more may follow
REST_S = 60.0  # between a meter's routine rounds, which a fast replay would run back to back
RETRY_S = 300.0  # after a failure; it doubles, up to a day
UNSETTLED_MIN = 20

log = logging.getLogger("wattsplit")


class Teacher(Observer):
    def __init__(
        self,
        config: Config,
        files: ModelFiles,
        history: History,
        set_drift: Callable[[str, float | None], None],
    ) -> None:
        """Raises InputError for a bad catalogue, or bad kinds or plugs in the configuration."""
        self.catalogue = read_catalogue(config.learning.catalogue, config.learning.volts)
        self.pupils: dict[str, Pupil] = {}
        self.rounds: Counter[str] = Counter()  # by outcome
        self.runner, self.library = Runner(), Library(config, files)
        self._config, self._files, self._history = config, files, history
        self._set_drift, self._timing = set_drift, Router.of(config).timing
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="teacher", daemon=True)
        self._teaching = {
            meter
            for meter, own in config.meters.items()
            if own.kinds or any(source.appliance for source in own.sources)
        }
        for meter in self._teaching:
            try:
                self._configure(meter, Editor(Notebook(), (), self.catalogue))
            except InputError as error:
                raise InputError(f"meters.{meter}: {error}") from None
        # Before any reading, which would otherwise swap a learned model out.
        kept = []
        with suppress(HistoryUnavailable):
            kept = history.reader.meters(only_kept=True, limit=-1)[1]
        for each in kept:
            self._enrol(each["id"], history.keeps(each["id"]))
            self.pupils[each["id"]].now_ts = each["live"]["ts"] + MINUTE_S
        for meter in meters_with_folders(config.state_dir) - self.pupils.keys():
            self._enrol(meter, keeps_history=False)  # asking would take a place for it

    def on_connect(self) -> None:
        if self._config.learning.enabled and not self._thread.ident:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self.runner.close()
        self.library.close()
        if self._thread.ident:
            self._thread.join(1)

    def follows(self, meter: str) -> bool:
        if self._history.keeps(meter):
            if meter not in self.pupils:
                self._enrol(meter, keeps_history=True)
            self.pupils[meter].keeps_history = True
        return meter in self.pupils

    def on_model(self, meter: str, model: Model) -> None:
        pupil = self.pupils[meter]
        self._look_up(pupil)
        self._set_drift(meter, pupil.book.drift)

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        if kind == "live":
            self.pupils[meter].now_ts = payload["ts"] + MINUTE_S

    @contextmanager
    def editing(self, pupil: Pupil) -> Iterator[Editor]:
        """For a user's lesson. Something new to learn ends a rollback's hold."""
        if pupil.refusal:
            raise InputError(f"meter {pupil.meter} does not learn: {pupil.refusal}")
        with self.library.editing(pupil) as book:
            yield Editor(book, self.own_appliances(pupil), self.catalogue)
            if book.digest() != pupil.digest:
                book.held_ts, pupil.failure = None, None
                pupil.not_before_s = time.monotonic() + PAUSE_S
        self._set_drift(pupil.meter, book.drift)

    def ask(self, pupil: Pupil) -> None:
        """Review the model now, also after a rollback."""
        with self.editing(pupil) as editor:
            editor.book.held_ts = None
        pupil.is_asked, pupil.failure, pupil.not_before_s = True, None, 0

    def own_appliances(self, pupil: Pupil) -> tuple[Appliance, ...]:
        path = Archive(self._config.state_dir).path(pupil.given or BLANK)
        return load_model(path).appliances if pupil.given else ()

    def count_history(self, pupil: Pupil) -> None:
        """Unless the count cannot have reached a goal since the last one."""
        now_ts, (first_ts, last_ts) = pupil.now_ts, pupil.recount_ts
        if first_ts <= now_ts <= last_ts:
            return
        self._history.flush()
        start = now_ts - WINDOW_DAYS * DAY_S
        quarters = self._history.reader.rows(pupil.meter, QUARTER_S, start, now_ts, ())
        pupil.minutes = int(np.sum(quarters.values[:, MINUTES]))
        goals = (each - pupil.minutes for each in (pupil.needed_minutes, pupil.search_minutes))
        wait_min = min([60, *(each - UNSETTLED_MIN for each in goals if each > 0)])
        pupil.recount_ts = now_ts, now_ts + max(wait_min, 0) * MINUTE_S

    def _enrol(self, meter: str, keeps_history: bool) -> None:
        pupil = Pupil(meter, Folder(self._config.state_dir, meter), self._config.learning)
        pupil.keeps_history = keeps_history
        try:
            pupil.book = pupil.folder.load()
            pupil.digest = pupil.book.digest()
        except InputError as error:
            pupil.damage = str(error)
            log.error("meter %s: %s", meter, error)
        self._look_up(pupil)
        self.library.offer(pupil)
        self.pupils[meter] = pupil

    def _look_up(self, pupil: Pupil) -> None:
        """Which model the user gives it, and so whether it learns. On the service's thread."""
        meter, was_fixed = pupil.meter, pupil.why_fixed
        with suppress(OSError):
            given = self._files.given(meter)
            pupil.given = pupil.given if given is None else given
        own = self._config.meters.get(meter)
        is_stated = own.learn if own else None
        if not self._config.learning.enabled:
            pupil.why_fixed = "learning.enabled is false"
        elif is_stated is False:
            pupil.why_fixed = f"meters.{meter}.learn is false"
        elif not pupil.keeps_history:
            pupil.why_fixed = "it keeps no history"
        elif self._config.model and not (is_stated or self._files.has_own(meter)):
            pupil.why_fixed = f"it has the shared model (set meters.{meter}.learn to adapt a copy)"
        else:
            pupil.why_fixed = None
        if pupil.why_fixed != was_fixed:
            self.library.offer(pupil)

    def _configure(self, meter: str, editor: Editor) -> None:
        """Take in what the configuration teaches."""
        own, book = self._config.meters.get(meter, MeterSettings()), editor.book
        if own.kinds and own.kinds != book.configured_kinds:
            editor.kinds(own.kinds)
        plugs = {source.appliance: source for source in own.sources if source.appliance}
        for name in book.configured_plugs:
            with suppress(InputError):  # the user has already
                editor.take_back(name)
        for name, source in plugs.items():
            editor.lend(name, source.model_copy(update={"appliance": None}))
        book.configured_kinds, book.configured_plugs = own.kinds, list(plugs)

    def _run(self) -> None:
        welcomed: set[str] = set()
        while not self._closing.wait(TICK_S):
            due = []
            for pupil in list(self.pupils.values()):
                with self._guarded(pupil):
                    if pupil.meter not in welcomed and not pupil.refusal:
                        welcomed.add(pupil.meter)
                        self._welcome(pupil)
                    if pupil.is_outdated and time.monotonic() >= pupil.not_before_s:
                        with self.library.editing(pupil):
                            pass  # which takes in the user's new model
                    if pupil.now_ts and time.monotonic() >= pupil.not_before_s:
                        self.count_history(pupil)
                        due += [pupil] * pupil.is_due
            if due:  # a user who has just taught something is waiting
                pupil = min(due, key=lambda each: (not each.has_news, each.rested_s))
                with self._guarded(pupil):
                    self._round(pupil)

    def _welcome(self, pupil: Pupil) -> None:
        try:
            if pupil.meter in self._teaching or pupil.book.configured_plugs:
                with self.editing(pupil) as editor:
                    self._configure(pupil.meter, editor)
        except InputError as error:
            log.warning("meters.%s is not applied: %s", pupil.meter, error)
        self.library.listen(pupil)

    def _round(self, pupil: Pupil) -> None:
        period_s, pupil.progress = self._timing(pupil.meter).period_s, 0.0
        self._history.flush()
        self.rounds[review(pupil, self._config, period_s, self.library, self.runner)] += 1
        self._set_drift(pupil.meter, pupil.book.drift)
        pupil.failure, pupil.failures, pupil.rested_s = None, 0, time.monotonic() + REST_S
        pupil.progress = None

    @contextmanager
    def _guarded(self, pupil: Pupil) -> Iterator[None]:
        """Whatever goes wrong for one meter, the others carry on."""
        try:
            yield
        except Exception as error:
            if self._closing.is_set():
                return
            is_plain = isinstance(error, RoundFailed | InputError | HistoryUnavailable | OSError)
            pupil.failure = str(error) if is_plain else repr(error)
            pupil.not_before_s = time.monotonic() + min(RETRY_S * 2**pupil.failures, DAY_S)
            pupil.failures = min(pupil.failures + 1, 20)
            self.rounds["failed"] += 1
            pupil.progress = None
            log.warning("meter %s: learning failed: %s", pupil.meter, pupil.failure)
