"""Chooses the next job: inputs first, and windows and then days between batches."""

from wattsplit.bus.clock import ListeningClock
from wattsplit.core.jobs import EXPIRE, Job, JobOutput, make_input
from wattsplit.core.pacing import REVISE_SLICE_S, may_revise
from wattsplit.node.admission import Admission
from wattsplit.node.census import Census
from wattsplit.node.expiry import Expiry
from wattsplit.store.journal import Journal

SETTLE_SLICE_S = 0.01  # windows that are due get this much time between batches
# A meter is saved when its oldest unsaved input is this far back: seldom, yet a replay is short.
JOURNAL_PER_METER, JOURNAL_BOUNDS = 16, (2000, 2_000_000)


class Agenda:
    """`output` is always the last job's."""

    def __init__(
        self,
        admission: Admission,
        census: Census,
        expiry: Expiry,
        journal: Journal,
        clock: ListeningClock,
    ) -> None:
        self._admission, self._census, self._expiry = admission, census, expiry
        self._journal, self._clock = journal, clock
        self._last = Job()

    def has_work(self, output: JobOutput) -> bool:
        return bool(self._admission.has_inputs or output.windows_due or output.days_due)

    def next_job(self, output: JobOutput) -> Job | None:
        """Its inputs are in the journal. Raises OSError."""
        if job := self._choose(output):
            self._last = job
        return job

    def _choose(self, output: JobOutput) -> Job | None:
        admission, models, clock_s = self._admission, self._census.models, self._clock.now_s
        if output.windows_due and (self._last.entries or not admission.has_inputs):
            return Job(settle_s=SETTLE_SLICE_S, clock_s=self._last.clock_s)
        if self._last.entries and may_revise(output, len(self._last.entries)):
            return Job(revise_s=REVISE_SLICE_S, clock_s=self._last.clock_s)
        if admission.is_between_batches:
            for meter in self._expiry.due():
                models.pop(meter, None)  # so that a reading brings its counters back
                admission.add([make_input(EXPIRE, meter, 0.0)])
        entries = admission.admit()
        self._census.before(entries)
        revise_s = REVISE_SLICE_S if output.days_due and not entries else 0.0
        if not (entries or revise_s) and clock_s == self._last.clock_s:
            return None
        least, most = JOURNAL_BOUNDS
        kept = min(max(JOURNAL_PER_METER * len(models), least), most)
        save_count = len(entries) // 8 + 1 if entries else 20
        return Job([], entries, 0.0, self._journal.last - kept, save_count, clock_s, revise_s)
