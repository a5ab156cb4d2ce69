"""Where one meter stands in learning: its model, its phase, and whether a round is due."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from wattsplit.core.jobs import BLANK
from wattsplit.learning.folder import Folder
from wattsplit.learning.state import LearningState
from wattsplit.settings.config import LearningSettings
from wattsplit_models.hindsight.tuned import shared_digest
from wattsplit_models.minutes import DAY_S, MINUTE_S

PHASES = ("collecting", "searching", "training", "adapting", "fixed")
TAUGHT_DAYS = 1  # of history, for a first model from lessons
OWN_MODEL_DAYS = 7  # of history, before a given model is touched
FAILED_ROUNDS = 2  # in a row, for a probe to tell of it
AFTER_MARK_S = 2 * MINUTE_S  # the load has to be seen to fall again


class Phase(NamedTuple):
    phase: str
    waiting_for: str  # one word, for a metric label
    text: str


class Turn(NamedTuple):
    """How its next round stands. Times are by our clock."""

    not_before_s: float = 0.0
    is_asked: bool = False
    progress: float | None = None  # while it runs
    failure: str | None = None
    failures: int = 0  # in a row


@dataclass(frozen=True)
class Learning:
    """A snapshot, which any thread may read. Only the learner's thread replaces it."""

    folder: Folder
    settings: LearningSettings
    state: LearningState
    given: str | None = None  # the key of the user's model; None while its file is bad
    why_fixed: str | None = None  # why it does not learn
    now_ts: int = 0  # the end of the latest minute; 0 until one is heard
    minutes: int = 0  # of history in the window
    turn: Turn = field(default_factory=Turn)

    def replaces(self, given: str | None) -> bool:
        """Whether the meter has its learned model, and not this given one. Nothing else decides."""
        return self.has_learned and given in (BLANK, BLANK if self.why_fixed else self.state.base)

    @cached_property
    def has_learned(self) -> bool:
        """A label counts: the served file is then the given model with that label."""
        is_changed = self.folder.damage or self.state.learned or self.state.labels()
        return bool(is_changed) and self.folder.served.exists()

    @cached_property
    def digest(self) -> str:
        return self.state.digest()

    @property
    def problem(self) -> str | None:
        if self.folder.damage:
            return "a meter's lessons cannot be read"
        keeps_failing = self.turn.failures >= FAILED_ROUNDS
        return self.folder.trouble or (
            "a meter's learning keeps failing" if keeps_failing else None
        )

    @property
    def has_model(self) -> bool:
        return bool(self.given or (self.state.learned and self.replaces(self.given)))

    @property
    def can_be_taught(self) -> bool:
        return not self.why_fixed and self.given is not None

    @property
    def needs_rebase(self) -> bool:
        return not self.why_fixed and self.given not in (None, self.state.base)

    @property
    def search_minutes(self) -> int:
        return round(1440 * self.settings.first_days)

    @property
    def needed_minutes(self) -> int:
        if self.given:
            return 1440 * OWN_MODEL_DAYS
        has_plug = any(record.has_had_plug for record in self.state.entries.values())
        return 1440 * TAUGHT_DAYS if self.digest or has_plug else self.search_minutes

    @property
    def has_news(self) -> bool:
        """Whether users or the search have added what no round has seen."""
        review = self.state.review
        is_new = self.digest != (review.digest if review else "") or self.state.must_unlearn
        return not self.why_fixed and (self.turn.is_asked or is_new)

    @property
    def next_review_ts(self) -> int | None:
        review = self.state.review
        if not review or review.ts > self.now_ts:  # the meter was reset to an earlier time
            return None
        if review.weights not in (None, int(shared_digest())):  # an upgrade has undone any tuning
            return None
        if not (review.has_searched or self.why_fixed) and self.minutes >= self.search_minutes:
            return None
        return review.ts + round(3600 * self.settings.review_hours)

    @property
    def is_due(self) -> bool:
        is_possible = not self.folder.damage and (self.has_model or not self.why_fixed)
        return is_possible and time.monotonic() >= self.turn.not_before_s and not self._obstacle()

    @property
    def phase(self) -> Phase:
        if self.why_fixed:
            return Phase("fixed", "nothing", f"it does not learn: {self.why_fixed}")
        if self.turn.progress is not None:
            return Phase("training", "training", "learning from its history, in the background")
        return self._obstacle() or Phase("training", "turn", "about to learn from its history")

    def _obstacle(self) -> Phase | None:
        """What the next round waits for."""
        name, turn = "adapting" if self.has_model else "searching", self.turn
        if self.given is None:
            return Phase(name, "user", "its model file cannot be used: see the log")
        if self.minutes < self.needed_minutes:
            goal = (
                "the first review of its model" if self.has_model else "fitting the built-in model"
            )
            have, need = self.minutes * 10 // 1440 / 10, self.needed_minutes / 1440
            days = "day" if need == 1 else "days"
            text = f"recording history for {goal}: {have:g} of {need:g} {days}"
            return Phase(name if self.has_model else "collecting", "history", text)
        if turn.failure and time.monotonic() < turn.not_before_s:
            return Phase(name, "retry", f"learning failed, and will be retried: {turn.failure}")
        if self.has_news:
            lessons = [record.lesson for record in self.state.entries.values()]
            stops = [stop for lesson in lessons for _, stop in lesson.marks + lesson.switches]
            if any(-DAY_S < self.now_ts - stop < AFTER_MARK_S for stop in stops):
                return Phase(name, "readings", "waiting for the readings after the marked time")
        elif (review := self.state.review) and self.now_ts < (self.next_review_ts or 0):
            if review.was_refused:
                return Phase(
                    name, "review", f"nothing changes until the next review, as {review.reason}"
                )
            if self.has_model:
                return Phase(name, "review", "it has a model, which is reviewed as history grows")
            return Phase(name, "appliances", "it keeps the built-in model until the next review")
        return None
