"""`stopped`: a fridge that no longer starts, or no longer rests.

An engine expects a fridge, and gives a dead one some runs. So a run does not end a rest at once,
but pays some of it off: the rest grows while the fridge runs under half as much as usual.
"""

from dataclasses import dataclass, field

from wattsplit.core.watch.watcher import Minutes, Notice, Records, in_words
from wattsplit_models.minutes import MINUTE_S

SURE = 0.7
LEAST_REST_MIN, LEAST_RUN_MIN = 240, 480  # no limit is shorter
MOST_REST_MIN = 720  # with a longer limit it is no fridge, or one that is seen badly
MEASURED_RUN_PAYS_MIN, REST_PAYS_MIN = 60, 160  # for each minute
SHORTEST_MIN = 3  # a spell that counts as one
KNOWN_AFTER_CYCLES = 20
NEW_MODEL_CYCLES, RECOVERED_CYCLES = 3, 10  # before it is watched again
KEPT_MIN = 7 * 1440  # of `running_min`


@dataclass(slots=True)
class Spell(Records):
    """A rest or a run that has not been paid off yet."""

    start: int = 0
    minutes: int = 0
    most_min: int = 0

    def take(self, ts: int, paid_min: int, least_min: int) -> bool:
        """Says whether this minute ends it."""
        if not self.minutes:
            if paid_min:
                return False
            self.start, self.most_min = ts, 0
        if not paid_min:
            self.minutes += 1
            if self.minutes > self.most_min:  # up to the limit, for a fault is no habit
                self.minutes = self.most_min = min(self.minutes, self.limit_min(least_min))
            return False
        self.minutes = max(self.minutes + 1 - paid_min, 0)
        if is_over := not self.minutes and self.most_min >= SHORTEST_MIN:
            self.note(ts, self.most_min)
        return is_over


@dataclass(slots=True)
class Fridge:
    rest: Spell = field(default_factory=Spell)
    run: Spell = field(default_factory=Spell)
    seen_min: int = 2
    running_min: int = 1  # of those
    owed_cycles: int = 0

    is_open = True  # its rests count too

    def doubt(self, now: int) -> None:
        self.owed_cycles = max(self.owed_cycles, NEW_MODEL_CYCLES)

    def settled(self, minutes: Minutes, is_measured: bool) -> Notice | None:
        """Take the minutes in which a fridge can be seen."""
        rest, run = self.rest, self.run
        pays_min = round(2 * self.seen_min / self.running_min)
        pays_min = MEASURED_RUN_PAYS_MIN if is_measured else pays_min
        for ts, (_, state, confidence) in minutes:
            is_running = state > 0 and confidence >= SURE
            self.running_min += is_running
            if rest.take(ts, is_running * pays_min, LEAST_REST_MIN) and self.owed_cycles:
                self.owed_cycles -= 1
            run.take(ts, 0 if is_running else REST_PAYS_MIN, LEAST_RUN_MIN)
        self.seen_min += len(minutes)
        if self.seen_min > KEPT_MIN:
            self.seen_min, self.running_min = self.seen_min // 2, self.running_min // 2 + 1
        return None if self.owed_cycles else self._judge(minutes[-1][0])

    def _judge(self, ts: int) -> Notice | None:
        rest, run, rest_limit_min = self.rest, self.run, self.rest.limit_min(LEAST_REST_MIN)
        if rest.spells < KNOWN_AFTER_CYCLES or rest_limit_min > MOST_REST_MIN:
            return None
        if rest.minutes >= rest_limit_min:
            spell, text = rest, "has hardly been seen to cycle for {}. Is it still cold?"
        elif run.minutes >= run.limit_min(LEAST_RUN_MIN):
            spell, text = run, "has run for {} without a rest. Is its door shut?"
        else:
            return None
        self.owed_cycles = RECOVERED_CYCLES
        return Notice("stopped", spell.start, text.format(in_words((ts - spell.start) / MINUTE_S)))
