"""The service's loop, on one thread. For every input, in this order:

1. It is journalled, with all that arrived beside it.
2. It is applied to its meter.
3. Once the journal is synced, its message is acknowledged and its results go to the outbox.
4. The broker confirms them.
5. Now and then the meter's state is stored, and only then does the input leave the journal.

A crash before 3 makes the broker send the message again. After 1, start-up replays the journal.
No job starts while results wait for room, so a backlog stays with the broker.
"""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from wattsplit.bus import topics
from wattsplit.bus.queues import Delivery, Publication
from wattsplit.core.intake import Intake
from wattsplit.core.jobs import UNPLUG, Input, Job, JobOutput, Message, make_input, swaps
from wattsplit.core.outgoing import publish
from wattsplit.node.admission import BATCH, Admission
from wattsplit.node.agenda import Agenda
from wattsplit.node.bell import Bell
from wattsplit.node.census import Census
from wattsplit.node.context import ServiceContext
from wattsplit.node.custody import Custody, raising
from wattsplit.node.erasure import Erasure
from wattsplit.node.expiry import Expiry
from wattsplit.node.forgetting import Forgetting
from wattsplit.node.listening import Listening
from wattsplit.node.observers import Observers
from wattsplit.node.recovery import Recovery
from wattsplit.node.workers import Workers
from wattsplit.outputs.metrics import Metrics
from wattsplit.outputs.observer import Observer
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit.store.checkpoints import Checkpoints
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.store.journal import Journal
from wattsplit.store.models import GivenModels
from wattsplit_models.errors import InputError

IDLE_S = 0.2
STORAGE_RETRY_S = 1.0
SHUTDOWN_S = 8.0  # Docker allows 10
TIDY_S = 3600.0


class Service:
    def __init__(
        self,
        config: Config,
        journal: Journal,
        custody: Custody,
        given: GivenModels,
        model_key: Callable[[str], str | None],
        plugs: PlugTable,
        workers: Workers,
        metrics: Metrics,
        observers: Sequence[Observer],
        history: History,
        days: DayStore,
        bell: Bell,
    ) -> None:
        self.config, self.journal, self.metrics = config, journal, metrics
        self.output = JobOutput()  # the last job's
        self.is_recovered = False
        self.is_current = False  # all results from before the restart have been made again
        self.storage_problem: str | None = None
        self.progress_s = time.monotonic()  # when a job last ended, or there was none to do
        self._given, self._workers, self._history = given, workers, history
        self._custody, self._checkpoints = custody, Checkpoints(journal)
        self.days, self.bell = days, bell
        self._job: Job | None = None  # in the workers' hands
        self._done: JobOutput | None = None  # its output, until the disk lets that go out
        self._applied = journal.last
        self._retry_at_s = self._tidy_at_s = 0.0
        router = Router.of(config)
        self.intake = Intake(
            config.limits, router, plugs, model_key, metrics.reject, custody.first_inputs
        )
        self._listening = Listening(
            config.broker,
            custody.session,
            self._checkpoints,
            metrics,
            self._check_counters,
            lambda: self._observers.tell("on_connect"),
        )
        self.link, models = self._listening.link, self.intake.models
        self.context = ServiceContext(
            self.link.outbox,
            self._checkpoints,
            models,
            given.archive.load,
            plugs,
            self.intake.barred,
        )
        warn = partial(metrics.error, "observer")
        self._observers = Observers(observers, self.context, warn, history.switched)
        self._census = Census(models, self._observers, given, metrics)
        self._recovery: Recovery | None = Recovery(journal, self._census, self._do)
        self._expiry = Expiry(
            config,
            custody.copies,
            self.link.clock,
            lambda m: given.has_own(m) or history.holds_a_past(m),
        )
        custody.clock_s = self._expiry.now_s
        self._admission = Admission(self.link, journal, metrics, self._inputs_of)
        self._agenda = Agenda(self._admission, self._census, self._expiry, journal, self.link.clock)
        self._plugs = plugs
        serving = self.link, self._admission, self._census, self._observers, self.context, plugs
        stores = journal, self._checkpoints, custody.copies, history, days, given
        erasure = Erasure(config, *serving, *stores, partial(self._store, now=True), bell.ring)
        self.forgetting = Forgetting(erasure, self.intake.barred)
        self.fixed_topics = [*router.topics, topics.COMMANDS, *self._observers.topics]
        self._listening.listen([*self.fixed_topics, *plugs.topics])

    def run(self, stop: threading.Event) -> None:
        assert self._recovery
        self._recovery.replay(stop)
        self.metrics.count("errors", "state", self.journal.damaged)
        self.is_recovered = True
        self.bell.ring_at(stop)
        while not stop.is_set():
            self._turn(self._next_job, self._agenda.has_work(self.output))
            self.forgetting.step()
            if self.is_current and self.link.is_caught_up:
                self._observers.tell("on_caught_up")
        self._shut_down()

    def alert(self, meter: str, payload: dict[str, Any]) -> None:
        """Raise one that no reading brought about."""
        if not self.config.wants_alert(meter, payload["kind"], []):
            return
        publish(output := JobOutput(), meter, [("alert", payload)])
        self.metrics.record(output)
        self._send(output.messages, ())
        if meter in self.intake.models:  # or a stray would take a place in history
            self._census.after(output)

    def _check_counters(self, retained: dict[str, bytes]) -> bool:
        custody, recovery = self._custody, self._recovery
        try:
            own = recovery.counters if recovery else custody.as_copied(self.intake.models)
            behind, lacking = custody.reconcile(own, retained)
        except OSError as error:
            self._note_storage_problem(error)
            return False
        if behind and not recovery:  # results with the lower counters may wait in the outbox
            raise InputError("another wattsplit has served these meters meanwhile: start again")
        self._send(recovery.unsent(behind, retained) if recovery else [], lacking)
        if recovery:
            self._checkpoints.add(self.link.outbox.added, self._applied, recovery.last_output())
            self._admission.add([raising(*each) for each in behind.items()])
        self._recovery = None
        return True

    def _follow_plugs(self) -> None:
        """Take in what was lent or taken back."""
        while self._plugs.changes:
            meter, lost = self._plugs.changes.popleft()
            if meter in self.intake.models:
                self._admission.add(
                    [make_input(UNPLUG, meter, 0, appliance=n) for n in sorted(lost)]
                )
                self._observers.show_model(meter)
            self._listening.listen([*self.fixed_topics, *self._plugs.topics])

    def _do(self, job: Job) -> JobOutput:
        self._workers.submit(job)
        output = self._workers.collect(wait=True)
        assert output
        self.output, self.progress_s = output, time.monotonic()
        return output

    def _turn(self, next_job: Callable[[], Job | None], has_work: bool) -> None:
        link = self.link
        is_held = bool(link.outbox.waiting or self.storage_problem)
        is_busy = not (is_held or self._job or self._recovery) and has_work
        link.pump(0 if is_busy else IDLE_S, [self.bell, *self._workers.pipes], must_read=is_held)
        self.bell.clear()
        if self._job and not self._done:
            self._done = self._workers.collect()
        if not self._recovery and time.monotonic() >= self._retry_at_s:
            self._use_storage(next_job)
        if not self._job:
            self.progress_s = time.monotonic()

    def _use_storage(self, next_job: Callable[[], Job | None]) -> None:
        try:
            self._finish_job()
            self._store()
            if not self._job and not self.link.outbox.waiting and (job := next_job()):
                self._job = job
                self._workers.submit(job)
                self._done = self._workers.collect()
                self._finish_job()
            self._admission.sync_if_due()
        except OSError as error:
            self._note_storage_problem(error)
        else:
            self.storage_problem = None

    def _note_storage_problem(self, error: OSError) -> None:
        self.storage_problem = f"cannot write the state: {error}"
        self.metrics.error("storage", f"{self.storage_problem}; readings wait with the broker")
        self._retry_at_s = time.monotonic() + STORAGE_RETRY_S

    def _next_job(self) -> Job | None:
        self._follow_plugs()
        return self._agenda.next_job(self.output)

    def _inputs_of(self, delivery: Delivery) -> list[Input]:
        topic, payload, arrival_s, is_retained = delivery[:4]
        if self._observers.takes(topic, payload, is_retained):
            return []
        return self.intake.inputs(topic, payload, arrival_s, is_retained)

    def _finish_job(self) -> None:
        """Step 3. After an OSError the output is still there, to try again."""
        if not (self._job and (output := self._done)):
            return
        if output.messages or output.saved:
            self._admission.secure()
        custody = self._custody
        if swapped := swaps(self._job.entries):
            custody.note(meter for meter, _ in swapped)
        if counters := dict(output.counters).items():
            custody.keep(counters)
        retained = custody.publications(counters) + self._expiry.clearings(output.expired)
        if self._job.entries:
            self._applied = self._job.entries[-1].seq
        self._job = self._done = None
        self._send(output.messages, retained)
        has_reply = any(kind == "reply" for _, kind, _ in output.messages)
        if not has_reply:
            self.link.flush()
        self.output, self.progress_s = output, time.monotonic()
        self.is_current |= not output.windows_due
        self._admission.add(output.timers)
        self._checkpoints.add(self.link.outbox.added, self._applied, output)
        self.metrics.record(output)
        self._census.after(output)
        if has_reply:  # whoever asked may look at history next
            self._history.flush()

    def _send(self, messages: Iterable[Message], after: Iterable[Publication]) -> None:
        results = self.config.results
        self.link.outbox.add(*topics.of_results(messages, results.qos, results.retain), *after)

    def _store(self, *, now: bool = False) -> None:
        if self.journal.is_lent:
            return
        self._checkpoints.store(self.link.outbox.confirmed, self._secure, now=now)
        if time.monotonic() >= self._tidy_at_s and self._admission.is_between_batches:
            self._admission.commit()
            self._given.archive.keep_only(self.journal.models_in_use() | self._given.keys)
            self._tidy_at_s = time.monotonic() + TIDY_S

    def _secure(self) -> None:
        self._history.secure()
        self.days.secure()

    def _shut_down(self) -> None:
        """Save what time allows. The journal has the rest."""
        link, deadline_s = self.link, time.monotonic() + SHUTDOWN_S
        job = Job(save_before=self.journal.last + 1, save_count=BATCH, clock_s=0.0)

        def next_job() -> Job | None:
            return job if self.output.first_unsaved < job.save_before else None

        while link.is_subscribed and not self.storage_problem and time.monotonic() < deadline_s - 1:
            if not (self._job or next_job() or len(link.outbox)):
                break
            self._turn(next_job, next_job() is not None)
        try:
            while link.inbox.waiting:  # those at QoS 0 would not come again
                self._admission.admit()
            self._admission.commit()
            self._store(now=True)
            self._expiry.store_clock()
        except OSError as error:
            self.metrics.error("storage", f"cannot write the state: {error}")
        link.close(deadline_s)
