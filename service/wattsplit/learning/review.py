"""One round, as the service sees it: from a notebook to a task, and from the result back."""

import logging

from wattsplit.learning.library import Library
from wattsplit.learning.notebook import Notebook, Review
from wattsplit.learning.pupil import Pupil
from wattsplit.learning.rounds import Result, Runner, Task
from wattsplit.settings.config import Config

OUTCOMES = ("accepted", "refused", "unchanged", "failed")

log = logging.getLogger("wattsplit")


def review(pupil: Pupil, config: Config, period_s: float, library: Library, runner: Runner) -> str:
    """Blocks while the child works. Returns one of OUTCOMES, or raises."""
    with library.editing(pupil) as book:  # which takes in a new model of the user's
        only_drift, pupil.is_asked = pupil.only_drift, False
    has_enough = pupil.minutes >= pupil.search_minutes
    task = Task(
        state_dir=config.state_dir,
        meter=pupil.meter,
        settings=config.learning,
        now_ts=pupil.now_ts,
        period_s=period_s,
        model=library.model_path(pupil, book),
        only_drift=only_drift,
        lessons=[] if only_drift else book.lessons(),
        plugs=[name for name, e in book.entries.items() if e.has_had_plug and e.is_active],
        forget=book.forgotten(),
        known=[entry.found for entry in book.entries.values() if entry.found],
    )
    result = runner.run(task, lambda share: setattr(pupil, "progress", share))
    with library.editing(pupil) as draft:
        if (draft.base, draft.serving, draft.held_ts) != (book.base, book.serving, book.held_ts):
            return "unchanged"  # it was rolled back, or replaced by the user, in the meantime
        if not only_drift:
            draft.held_ts = None
            if has_enough:
                draft.take_discoveries(result.discoveries, task.now_ts)
        draft.drift = result.drift
        draft.review = Review(
            ts=task.now_ts,
            digest=book.review.digest if only_drift and book.review else book.digest(),
            has_searched=has_enough,
            was_refused=result.has_trained and result.names is None,
            reason=result.reason,
            problems=result.problems,
        )
        return _keep_candidate(pupil, draft, result, task.now_ts)


def _keep_candidate(pupil: Pupil, book: Notebook, result: Result, ts: int) -> str:
    if result.names is None:
        return "refused" if result.has_trained else "unchanged"
    book.add_version(ts, result.names, result.reason)
    pupil.folder.candidate.replace(pupil.folder.version(book.serving))
    log.info("meter %s: version %d, as %s", pupil.meter, book.serving, result.reason)
    return "accepted"
