"""One round, as the service sees it: from a meter's learning to a task, and back."""

import logging

from wattsplit.learning.process import Result, Task
from wattsplit.learning.schedule import Learning
from wattsplit.learning.state import LastReview, LearningState
from wattsplit.settings.config import Config
from wattsplit.store.models import Archive

OUTCOMES = ("accepted", "refused", "unchanged", "failed")

log = logging.getLogger("wattsplit")


def make_task(meter: str, learning: Learning, config: Config) -> Task:
    state, given = learning.state, learning.given
    model = Archive(config.state_dir).path(given) if given else None
    return Task(
        state_dir=config.state_dir,
        meter=meter,
        settings=config.learning,
        now_ts=learning.now_ts,
        model=learning.folder.served if learning.replaces(given) else model,
        is_builtin=not given,
        zone=str(config.timezone_of(meter)),
        only_drift=learning.only_drift,
        lessons=state.lessons(),
        plugs=[name for name, e in state.entries.items() if e.has_had_plug and e.is_active],
        forget=state.forgotten(),
        known=[record.found for record in state.entries.values() if record.found],
    )


def take_result(meter: str, before: Learning, result: Result, state: LearningState) -> str:
    """Put the result of the round that started from `before` into a draft. Gives its outcome."""
    old, ts = before.state, before.now_ts
    if (state.base, state.serving, state.held_ts) != (old.base, old.serving, old.held_ts):
        return "unchanged"  # it was rolled back, or replaced by the user, in the meantime
    has_searched = before.minutes >= before.search_minutes
    if not before.only_drift:
        state.held_ts = None
        if has_searched:
            state.take_discoveries(result.discoveries, ts)
    state.drift = result.drift
    state.review = LastReview(
        ts=ts,
        digest=old.review.digest if before.only_drift and old.review else before.digest,
        has_searched=has_searched,
        was_refused=result.has_trained and result.names is None,
        reason=result.reason,
        problems=result.problems,
    )
    if result.names is None:
        return "refused" if result.has_trained else "unchanged"
    state.add_version(ts, result.names, result.reason)
    before.folder.candidate.replace(before.folder.version(state.serving))
    log.info("meter %s: version %d, as %s", meter, state.serving, result.reason)
    return "accepted"
