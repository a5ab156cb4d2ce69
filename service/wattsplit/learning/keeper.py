"""Every meter's lessons and learned model: loads, changes, stores and mends them."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from wattsplit.importing.catalogue import read_catalogue
from wattsplit.learning.folder import MODEL_DAMAGED, Folder
from wattsplit.learning.lessons import Editor
from wattsplit.learning.plugs import Plugs
from wattsplit.learning.process import RoundFailed
from wattsplit.learning.schedule import Learning, Turn
from wattsplit.learning.state import LearningState
from wattsplit.settings.config import Config, MeterSettings
from wattsplit.store.history.reader import HistoryUnavailable
from wattsplit.store.models import GivenModels
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

PAUSE_S = 3.0  # after a lesson: more may follow
MEND_S = 30.0  # between tries
RETRY_S = 300.0  # after a failure; it doubles, up to a day

log = logging.getLogger("wattsplit")


class Keeper:
    """Its methods are for the learner's thread."""

    def __init__(self, config: Config, given: GivenModels) -> None:
        """Raises InputError for a bad catalogue, or bad kinds or plugs in the configuration."""
        self.catalogue = read_catalogue(config.learning.catalogue, config.learning.volts)
        self.meters: dict[str, Learning] = {}
        self.plugs = Plugs(config)
        self.outcomes: Counter[str] = Counter()  # of rounds
        self.heard_ts: dict[str, int] = {}  # the service's thread writes it
        self.recount_ts: dict[str, int] = {}  # until when a meter's count of minutes will do
        self.moved: set[str] = set()  # meters that have had no reading since a fresh start
        self.closing = threading.Event()
        self._config, self._given = config, given
        self._mend_at_s = 0.0
        self._unconfigured: set[str] = set()  # the disk failed when their settings were applied
        for meter, own in config.meters.items():
            try:
                editor = Editor(LearningState(), None, self.catalogue)
                editor.configure(own)
                self.plugs.check(meter, editor.state)
            except InputError as error:
                raise InputError(f"meters.{meter}: {error}") from None

    def enrol(self, meter: str, given: str | None, why_fixed: str | None) -> None:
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
            self.mend(meter)
        self.plugs.listen(meter, self.meters[meter])

    def mend(self, meter: str) -> None:
        old = self.meters[meter]
        is_mended = old.given is None or old.folder.mend(self._base(old), old.state)
        self.meters[meter] = replace(old)  # which looks for the served file again
        if old.folder.trouble == MODEL_DAMAGED and old.can_be_taught:
            with self.guarded(meter), self.editing(meter) as state:
                state.unlearn()  # its lessons and history make it anew
        if is_mended and meter in self._unconfigured:
            self._unconfigured.remove(meter)
            self._configure(meter, is_due=True)

    def mend_all(self) -> None:
        if time.monotonic() >= self._mend_at_s:
            self._mend_at_s = time.monotonic() + MEND_S
            for meter in [meter for meter, each in self.meters.items() if each.folder.trouble]:
                self.mend(meter)

    def drop(self, meter: str) -> None:
        """From memory."""
        for each in (self.meters, self.heard_ts, self.recount_ts):
            each.pop(meter, None)
        self.moved.discard(meter)
        self._unconfigured.discard(meter)

    def teach(self, meter: str, lesson: Callable[[Editor], Any]) -> None:
        if not (old := self.meters.get(meter)):
            raise InputError(f"meter {meter} has just been forgotten")
        if old.why_fixed:
            raise InputError(f"meter {meter} does not learn: {old.why_fixed}")
        if old.given is None:
            raise InputError(f"the model file of meter {meter} cannot be used: see the log")
        given = self._given.archive.load(old.given).appliances if old.given else None
        with self.editing(meter) as state:
            editor = Editor(state, given, self.catalogue)
            editor.now_ts = self.heard_ts.get(meter)
            lesson(editor)
            if state.must_unlearn and old.minutes < replace(old, state=state).needed_minutes:
                state.unlearn()  # no round can do it yet
        if state.since_ts != old.state.since_ts:
            self.moved.add(meter)
            self.recount_ts.pop(meter, None)
            self.meters[meter] = replace(self.meters[meter], minutes=0)
        if state.digest() != old.digest or state.must_unlearn:
            self.set_turn(meter, failure=None, not_before_s=time.monotonic() + PAUSE_S)
        old.folder.forget_plugs(old.state, state)

    @contextmanager
    def editing(self, meter: str) -> Iterator[LearningState]:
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

    def set_turn(self, meter: str, **changes: Any) -> None:
        old = self.meters[meter]
        self.meters[meter] = replace(old, turn=old.turn._replace(**changes))

    @contextmanager
    def guarded(self, meter: str) -> Iterator[None]:
        """Whatever goes wrong for one meter, the others carry on."""
        try:
            yield
        except Exception as error:
            if self.closing.is_set():
                return
            is_plain = isinstance(error, RoundFailed | InputError | HistoryUnavailable | OSError)
            failure, failures = (
                str(error) if is_plain else repr(error),
                self.meters[meter].turn.failures,
            )
            retry_s = time.monotonic() + min(RETRY_S * 2 ** min(failures, 20), DAY_S)
            turn = Turn(retry_s, failure=failure, failures=failures + 1)
            self.meters[meter] = replace(self.meters[meter], turn=turn)
            self.outcomes["failed"] += 1
            log.warning("meter %s: learning failed: %s", meter, failure)

    def _configure(self, meter: str, *, is_due: bool) -> None:
        own, new = self._config.meters.get(meter, MeterSettings()), self.meters[meter]
        try:
            if is_due and (own.kinds or own.plugs or new.state.configured_plugs):
                self.teach(meter, lambda editor: editor.configure(own))
            elif new.needs_rebase and (new.state.entries or new.state.learned):
                with self.editing(meter):
                    pass
        except (InputError, OSError) as error:
            log.warning("meters.%s is not applied: %s", meter, error)
            if is_due and isinstance(error, OSError):
                self._unconfigured.add(meter)

    def _base(self, learning: Learning) -> Path:
        return self._given.archive.path(learning.given or self._given.builtin_key)
