"""One meter's place in learning: which phase it is in, and whether a round is due."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from wattsplit.core.jobs import BLANK
from wattsplit.learning.folder import Folder
from wattsplit.learning.notebook import Notebook
from wattsplit.learning.plugs import Plug
from wattsplit.learning.rounds import WINDOW_DAYS
from wattsplit.settings.config import LearningSettings
from wattsplit_models.minutes import DAY_S, MINUTE_S

PHASES = ("collecting", "searching", "training", "adapting", "held", "fixed")
TAUGHT_DAYS = 1  # of history, for a first model from lessons
OWN_MODEL_DAYS = 7  # of history, before a user's own model is touched
HOLD_S = WINDOW_DAYS * DAY_S  # by then no data is left of what a rollback turned down
AFTER_MARK_S = 2 * MINUTE_S  # the load has to be seen to fall again


class Phase(NamedTuple):
    phase: str
    waiting_for: str  # one word, for a metric label
    text: str


@dataclass
class Pupil:
    """Any thread may read it. The notebook is replaced whole, and never changed in place."""

    meter: str
    folder: Folder
    settings: LearningSettings
    book: Notebook = field(default_factory=Notebook)
    digest: str = ""  # of the notebook's lessons
    given: str | None = None  # the key of the user's model; None while its file is bad
    keeps_history: bool = False
    why_fixed: str | None = None
    damage: str | None = None  # to the notebook
    now_ts: int = 0  # the end of the latest minute; 0 until one is heard
    minutes: int = 0  # of history in the window
    recount_ts: tuple[int, int] = (0, 0)  # within these, counting again would change nothing
    progress: float | None = None  # while a round runs
    is_asked: bool = False
    failure: str | None = None
    failures: int = 0  # in a row
    not_before_s: float = 0.0  # for any round, by our clock
    rested_s: float = 0.0  # for a routine one
    plugs: dict[str, Plug] = field(default_factory=dict)

    @property
    def refusal(self) -> str | None:
        """Why it does not learn, if so."""
        return self.damage or self.why_fixed

    @property
    def has_model(self) -> bool:
        book = self.book
        if self.given and (self.refusal or self.given != book.base or not book.serving):
            return True
        return any(each.names for each in book.versions if each.number == book.serving)

    @property
    def is_outdated(self) -> bool:
        """Whether the notebook speaks of another model of the user's than the one there is."""
        book = self.book
        is_used = bool(book.entries or book.versions)
        return is_used and not self.refusal and self.given not in (None, book.base)

    @property
    def is_held(self) -> bool:
        return self.book.held_ts is not None and abs(self.now_ts - self.book.held_ts) < HOLD_S

    @property
    def only_drift(self) -> bool:
        return bool(self.refusal) or self.is_held

    @property
    def search_minutes(self) -> int:
        return round(1440 * self.settings.first_days)

    @property
    def needed_minutes(self) -> int:
        if self.given not in (BLANK, None):
            return 1440 * OWN_MODEL_DAYS
        has_plug = any(entry.has_had_plug for entry in self.book.entries.values())
        return 1440 * TAUGHT_DAYS if self.digest or has_plug else self.search_minutes

    @property
    def has_news(self) -> bool:
        """Whether users or the search have added what no round has seen."""
        review = self.book.review
        is_new = self.digest != (review.digest if review else "")
        return not self.only_drift and (self.is_asked or is_new)

    @property
    def next_review_ts(self) -> int | None:
        review = self.book.review
        if not review or review.ts > self.now_ts:  # the meter was reset to an earlier time
            return None
        if not (review.has_searched or self.only_drift) and self.minutes >= self.search_minutes:
            return None
        return review.ts + round(3600 * self.settings.review_hours)

    @property
    def awaits_readings(self) -> bool:
        lessons = [entry.lesson for entry in self.book.entries.values()]
        stops = [stop for lesson in lessons for _, stop in lesson.marks + lesson.switches]
        return any(-DAY_S < self.now_ts - stop < AFTER_MARK_S for stop in stops)

    @property
    def is_due(self) -> bool:
        """`minutes` has to be fresh."""
        if self.damage or self.given is None:
            return False
        if self.minutes < self.needed_minutes or time.monotonic() < self.not_before_s:
            return False
        if self.has_news:
            return not self.awaits_readings
        is_time = self.now_ts >= (self.next_review_ts or 0) and time.monotonic() >= self.rested_s
        return is_time and (self.has_model or not self.refusal)

    @property
    def phase(self) -> Phase:
        if refusal := self.refusal:
            return Phase("fixed", "nothing", f"it does not learn: {refusal}")
        if self.is_held:
            text = f"rolled back, and not retrained for {WINDOW_DAYS} days unless you teach it more"
            return Phase("held", "user", text)
        if self.progress is not None:
            return Phase("training", "training", "learning from its history, in the background")
        name = "adapting" if self.has_model else "searching"
        if self.given is None:
            return Phase(name, "user", "its model file cannot be used: see the log")
        if self.minutes < self.needed_minutes:
            goal = "the first review of its model" if self.has_model else "a first model"
            have, need = self.minutes * 10 // 1440 / 10, self.needed_minutes / 1440
            text = f"recording history for {goal}: {have:g} of {need:g} day{'s' * (need != 1)}"
            return Phase("adapting" if self.has_model else "collecting", "history", text)
        if self.failure:
            return Phase(name, "retry", f"learning failed, and will be retried: {self.failure}")
        if self.has_news and self.awaits_readings:
            return Phase(name, "readings", "waiting for the readings after the marked time")
        if self.has_news or self.now_ts >= (self.next_review_ts or 0):
            return Phase("training", "turn", "about to learn from its history")
        if (review := self.book.review) and review.was_refused:
            text = f"nothing changes until the next review, as {review.reason}"
            return Phase(name, "review", text)
        if self.has_model:
            return Phase(name, "review", "it has a model, which is reviewed as history grows")
        return Phase(name, "appliances", "no recurring load is found yet: wait, or teach it one")
