"""`stopped`: a fridge that no longer starts, or no longer rests."""

from dataclasses import dataclass, field

from wattsplit.core.watch.watcher import Finding, Minutes, Records, in_words

SURE = 0.7  # an engine expects a fridge, and gives a dead one unsure runs
RUN_MIN, REST_MIN = 5, 3
LEAST_REST_MIN, LEAST_RUN_MIN = 240, 480  # no limit is shorter
MOST_REST_MIN = 720  # with a longer limit it is no fridge, or one that is seen badly
KNOWN_AFTER_CYCLES = 20
PROOF_CYCLES = 3  # that a new model sees it, or that it has recovered


@dataclass(slots=True)
class Spell(Records):
    """The minutes since the compressor last did one thing, for some minutes in a row."""

    minutes: int = 0
    streak: int = 0

    def take(self, ts: int, does: bool, needed_min: int) -> bool:
        """Says whether the spell has just ended."""
        self.streak = min(self.streak + 1, needed_min + 1) if does else 0
        if self.streak == needed_min:
            self.note(ts, min(self.minutes, self.limit_min(LEAST_REST_MIN)))  # a fault is no habit
        self.minutes = 0 if self.streak >= needed_min else self.minutes + 1
        return self.streak == needed_min


@dataclass(slots=True)
class Fridge:
    rest: Spell = field(default_factory=Spell)
    run: Spell = field(default_factory=Spell)
    owed_cycles: int = PROOF_CYCLES

    is_open = True  # its rests count too

    def doubt(self, now: int) -> None:
        self.owed_cycles = PROOF_CYCLES

    def settled(self, minutes: Minutes) -> Finding | None:
        """Take the minutes in which a fridge can be seen."""
        rest, run = self.rest, self.run
        for ts, (_, state, confidence) in minutes:
            is_running = state > 0 and confidence >= SURE
            if rest.take(ts, is_running, RUN_MIN) and self.owed_cycles:
                self.owed_cycles -= 1
            run.take(ts, not is_running, REST_MIN)
        rest_limit_min = rest.limit_min(LEAST_REST_MIN)
        if self.owed_cycles or rest.spells < KNOWN_AFTER_CYCLES or rest_limit_min > MOST_REST_MIN:
            return None
        if rest.minutes >= rest_limit_min:
            text = f"has not been seen to cycle for {in_words(rest.minutes)}. Is it still cold?"
        elif run.minutes >= run.limit_min(LEAST_RUN_MIN):
            text = f"has run for {in_words(run.minutes)} without a rest. Is its door shut?"
        else:
            return None
        self.owed_cycles = PROOF_CYCLES
        return Finding("stopped", minutes[-1][0], text)
