"""One round, as the service sees it: from a meter's learning to a task, and back."""

import logging

from wattsplit.learning.process import Result, Task
from wattsplit.learning.schedule import Learning
from wattsplit.learning.state import LastReview, Learned, LearningState
from wattsplit.learning.taught import Taught
from wattsplit.settings.config import Config
from wattsplit.store.models import Archive
from wattsplit_models.hindsight.tuned import shared_digest

OUTCOMES = ("accepted", "refused", "unchanged", "failed")

log = logging.getLogger("wattsplit")


def make_task(meter: str, learning: Learning, config: Config) -> Task:
    state, given = learning.state, learning.given
    model = Archive(config.state_dir).path(given) if given else None
    # What follows on from a model keeps some of its lessons, so an undo starts from the given one.
    if learning.replaces(given) and (learning.why_fixed or not state.must_unlearn):
        model = learning.folder.served
    return Task(
        state_dir=config.state_dir,
        meter=meter,
        settings=config.learning,
        now_ts=learning.now_ts,
        since_ts=state.since_ts,
        model=model,
        is_builtin=not given,
        zone=str(config.timezone_of(meter)),
        only_drift=bool(learning.why_fixed),
        lessons=state.lessons(),
        plugs=[name for name, e in state.entries.items() if e.has_had_plug and e.is_active],
        forget=state.forgotten(),
        known=[finding.discovery for finding in state.found.values()],
    )


def take_result(meter: str, before: Learning, result: Result, state: LearningState) -> str:
    """Put the result of the round that started from `before` into a draft. Gives its outcome."""
    old, ts = before.state, before.now_ts
    if (state.base, state.since_ts) != (old.base, old.since_ts) or state.lacks_any(old.shaping()):
        return "unchanged"  # the user has changed what it started from
    has_searched = before.minutes >= before.search_minutes
    if has_searched and not before.why_fixed:
        state.take_discoveries(result.discoveries, ts)
    lessons = old.shaping()
    for name, into in result.twins.items():
        if all(each in state.entries and state.entries[each].is_active for each in (name, into)):
            state.add(Taught(ts=ts, action="merge", appliance=name, into=into))
            lessons.add(state.last_lesson)
    state.drift = result.drift
    state.review = LastReview(
        ts=ts,
        digest=old.review.digest if before.why_fixed and old.review else before.digest,
        has_searched=has_searched,
        was_refused=result.has_trained and not result.model,
        reason=result.reason,
        problems=result.problems,
        weights=None if before.why_fixed else int(shared_digest()),
    )
    if result.model:
        state.learned = Learned(model=result.model, lessons=lessons)
        before.folder.candidate.replace(before.folder.path / state.learned.file)
        log.info("meter %s has a new model, as %s", meter, result.reason)
        return "accepted"
    if old.must_unlearn and not before.why_fixed:
        state.learned = None
    return "refused" if result.has_trained else "unchanged"
