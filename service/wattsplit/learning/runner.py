"""Starts the rounds that are due, one at a time, and takes their results."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from wattsplit.learning.imported import Imported, take_labels
from wattsplit.learning.keeper import Keeper
from wattsplit.learning.process import Result, RoundProcess, window_start
from wattsplit.learning.rounds import make_task, take_result
from wattsplit.learning.schedule import Learning, Turn
from wattsplit.settings.config import Config
from wattsplit.store.history.recorder import History
from wattsplit_models.minutes import MINUTE_S

REST_S = 60.0  # between a meter's routine rounds, which a fast replay would run back to back
UNSETTLED_MIN = 20


class RoundRunner:
    """For the learner's thread, to which `post` hands a call."""

    def __init__(
        self, config: Config, keeper: Keeper, history: History, post: Callable[..., object]
    ) -> None:
        self.process = RoundProcess()
        self._config, self._keeper, self._history, self._post = config, keeper, history, post
        self._meters = keeper.meters
        self._waiter = ThreadPoolExecutor(1, "round")  # for the child, which may take minutes
        self._round: tuple[str, Future[Result]] | None = None  # whose is running

    def take_past(self, meter: str, imported: Imported) -> list[str]:
        if why_fixed := self._meters[meter].why_fixed:
            return [f"it does not learn: {why_fixed}"]
        teach = partial(self._keeper.teach, meter)
        is_news, faults = take_labels(imported, self._meters[meter].folder.plugs, teach)
        if not (is_news or imported.is_news):
            return faults
        self._keeper.recount_ts.pop(meter, None)
        self._keeper.set_turn(meter, is_asked=True, failure=None, not_before_s=0)
        self._catch_up(meter, self._keeper.heard_ts[meter])
        return [self._meters[meter].phase.text, *faults]

    def tick(self) -> None:
        self._keeper.plugs.store()
        self._keeper.mend_all()
        for meter in self._meters.keys() & list(self._keeper.heard_ts):
            with self._keeper.guarded(meter):
                self._catch_up(meter, self._keeper.heard_ts[meter])
        due = {meter: each for meter, each in self._meters.items() if each.is_due}
        if due and not self._round:  # a user who has just taught something is waiting
            meter = min(due, key=lambda name: (not due[name].has_news, due[name].turn.not_before_s))
            with self._keeper.guarded(meter):
                self._start_round(meter)

    def stop(self, meter: str) -> None:
        """Returns when no round runs for it. What the round has made is not taken."""
        if self._round and self._round[0] == meter:
            running, self._round = self._round[1], None
            while not running.done():  # its child may not have started yet
                self.process.kill()
                wait([running], 0.05)

    def close(self) -> None:
        """For any thread."""
        self.process.close()
        self._waiter.shutdown()

    def _catch_up(self, meter: str, now_ts: int) -> None:
        """Count its history again, unless the count cannot have reached a goal."""
        old = self._meters[meter]
        is_counted = old.now_ts <= now_ts <= self._keeper.recount_ts.get(meter, 0)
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
            self._keeper.recount_ts[meter] = now_ts + wait_min * MINUTE_S
        self._meters[meter] = replace(old, now_ts=now_ts, minutes=minutes)

    def _start_round(self, meter: str) -> None:
        with self._keeper.editing(meter):  # which takes in a new given model
            self._history.flush()
        before = self._meters[meter]
        task = make_task(meter, before, self._config)
        self._keeper.set_turn(meter, is_asked=False, progress=0.0)
        post = self._post
        running = self._waiter.submit(
            self.process.run, task, partial(post, self._show_progress, meter)
        )
        self._round = meter, running
        running.add_done_callback(lambda _: post(self._end_round, meter, before, running))

    def _show_progress(self, meter: str, share: float) -> None:
        if self._round and self._round[0] == meter:
            self._keeper.set_turn(meter, progress=share)

    def _end_round(self, meter: str, before: Learning, running: Future[Result]) -> None:
        if self._round != (meter, running):  # it was stopped
            return
        self._round = None
        with self._keeper.guarded(meter):
            result = running.result()
            with self._keeper.editing(meter) as state:
                outcome = take_result(meter, before, result, state)
            self._keeper.outcomes[outcome] += 1
            new = self._meters[meter]
            rest_s = 0 if new.has_news else REST_S
            not_before_s = max(new.turn.not_before_s, time.monotonic() + rest_s)
            self._meters[meter] = replace(new, turn=Turn(not_before_s, new.turn.is_asked))
