"""When things run. Time is in minutes from the first local midnight."""

import math

from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import Figures, draw
from wattsplit_models.simulate.machine import Machine, Part, Step

DAY_MIN = 1440
_LEAD_MIN = 600  # what began about this long before the first minute may still be running
_FAVOURITE = 0.6  # the chance that a run takes the first programme without a thought
_LONGEST_WAIT_MIN = 120  # a wish is dropped if the appliance stays busy for longer
_WEATHER = 0.6  # how much days differ in demand, against the swing within a day
_TIMES_VARY = 0.3  # how much the number of repeats differs from run to run

Spell = tuple[float, float, Part]  # a part is on, from one time to another


class Routine:
    """A household's days. Appliances share its occasions, so they crowd as at a real dinner."""

    def __init__(self, figures: Figures, first: int, stop: int, dice: Dice) -> None:
        self.occasions, self.dice = figures["occasions"], dice
        self.first, self.stop = first, stop
        self.days = range(-1, stop // DAY_MIN + 1)
        usual = {name: draw(figure["hour"], dice) for name, figure in self.occasions.items()}
        shift_h = draw(figures["shift_hours"], dice)
        shifts_h = {name: own.get("shift_hours", shift_h) for name, own in self.occasions.items()}
        self.hours = [
            {name: hour + shifts_h[name] * dice.normal() for name, hour in usual.items()}
            for _ in self.days
        ]
        pace = draw(figures["pace"], dice)
        self.paces = [pace * draw(figures["day_pace"], dice) for _ in self.days]
        self.weather = [_WEATHER * dice.normal() for _ in self.days]

    def spells(self, machine: Machine) -> list[Spell]:
        spells: list[Spell] = []
        now = self.first - _LEAD_MIN * self.dice.between(0.5, 1.5)
        if not machine.occasions:
            while now < self.stop:
                now = self._take(machine.programmes[0], machine, now, spells)
            return spells
        for wish in self._wishes(machine):
            if now - _LONGEST_WAIT_MIN < wish < self.stop:
                is_usual = self.dice.even() < _FAVOURITE
                programme = (
                    machine.programmes[0] if is_usual else self.dice.pick(machine.programmes)
                )
                now = self._take(programme, machine, max(wish, now), spells)
                now += self.dice.between(2, 25)
        return spells

    def _wishes(self, machine: Machine) -> list[float]:
        wishes = []
        for day, hours, pace in zip(self.days, self.hours, self.paces, strict=True):
            count = self.dice.whole(machine.per_day * pace)
            # Each occasion has its turn before any comes round again.
            turns = sorted(machine.occasions, key=lambda name: self.dice.even())
            for turn in range(count):
                name = turns[turn % len(turns)]
                hour = hours[name] + self.occasions[name]["within_hours"] * self.dice.normal()
                wishes.append(day * DAY_MIN + 60 * hour)
        return sorted(wishes)

    def _take(self, step: Step, machine: Machine, now: float, spells: list[Spell]) -> float:
        """Add a step's spells, and return when it ends."""
        dice = self.dice
        if step.chance < 1 and dice.even() >= step.chance:
            return now
        times = 1
        if step.times != 1:
            times = max(dice.whole(step.times * math.exp(_TIMES_VARY * dice.normal())), 1)
        for _ in range(times):
            for inner in step.steps:
                now = self._take(inner, machine, now, spells)
            if step.minutes:
                # High demand shortens the rests, and lengthens the work by less.
                demand = self._demand(machine, now) if machine.swing else 0
                stretch = demand * (0.4 if step.parts else -1)
                end = now + step.minutes * math.exp(stretch + step.vary * dice.normal())
                for part in step.parts:
                    spells.append((now, end, part))
                now = end
        return now

    def _demand(self, machine: Machine, now: float) -> float:
        daily = math.cos(2 * math.pi * (now / DAY_MIN - machine.peak_hour / 24))
        return machine.swing * (daily + self.weather[int(now // DAY_MIN + 1) % len(self.weather)])
