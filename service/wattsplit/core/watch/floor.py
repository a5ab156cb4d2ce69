"""`always_on_rose`: the load's daily floor. It owes nothing to a model, so no swap moves it."""

from dataclasses import dataclass, field

from wattsplit.core.watch.watcher import Notice
from wattsplit_models.minutes import DAY_S

KEPT_DAYS, KNOWN_AFTER_DAYS, RISEN_DAYS = 21, 5, 3
WHOLE_DAY_WINDOWS = 120  # of 144
LEAST_RISE_W, LEAST_RISE = 30, 0.2


@dataclass(slots=True)
class Floor:
    day: int = 0
    windows: int = 0
    today_w: int = 0
    days_w: list[int] = field(default_factory=list)

    @property
    def recent_w(self) -> int:
        return min(filter(None, (self.today_w, *self.days_w[-1:])), default=0)

    def settled(self, ts: int, load_w: float, is_clear: bool) -> Notice | None:
        """Take a window's median. One that is not clear has a guess in its load."""
        finding = None
        if ts // DAY_S != self.day:
            if self.windows >= WHOLE_DAY_WINDOWS and self.today_w:
                finding = self._close()
            self.day, self.windows, self.today_w = ts // DAY_S, 0, 0
        self.windows += 1
        if is_clear and load_w >= 1:  # less is a power cut
            self.today_w = round(min(self.today_w or load_w, load_w))
        return finding

    def _close(self) -> Notice | None:
        self.days_w = [*self.days_w, self.today_w][-KEPT_DAYS:]
        before_w, now_w = sorted(self.days_w[:-RISEN_DAYS]), min(self.days_w[-RISEN_DAYS:])
        if len(before_w) < KNOWN_AFTER_DAYS:
            return None
        # Against its higher days, so that coming back from a holiday is no rise.
        if now_w - before_w[len(before_w) * 3 // 4] < max(LEAST_RISE_W, LEAST_RISE * before_w[-2]):
            return None
        usual_w, self.days_w = before_w[len(before_w) // 2], self.days_w[-RISEN_DAYS:]
        text = (
            f"The least that the home draws has risen from {usual_w} W to {now_w} W, for "
            f"{RISEN_DAYS} days now. That is {(now_w - usual_w) * 8.766:,.0f} kWh a year."
        )
        return Notice("always_on_rose", self.day * DAY_S, text)
