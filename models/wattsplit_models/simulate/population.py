"""Homes drawn at random, each with its own appliances, habits and meter."""

import numpy as np

from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import choose, draw, read
from wattsplit_models.simulate.machine import Machine, draw_machine
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.routine import DAY_MIN
from wattsplit_models.simulate.wiring import run_home

SHARE_AT_120_V = 0.27
_FIRST_MINUTE = 1_704_067_200 // MINUTE_S  # of 2024, in which every home starts


def random_home(
    minutes: int,
    seed: int,
    *,
    volts: int | None = None,
    zone_hours: float | None = None,
    meter: Metering | None = None,
) -> Home:
    """A simulated home, with a column for each built-in kind that it owns.

    The supply, the time zone and the meter are drawn too, unless they are given.
    """
    dice = Dice(seed)
    volts = volts or (120 if dice.even() < SHARE_AT_120_V else 230)
    figures, machines = read("homes", volts), random_machines(volts, dice)
    drawn_hours = draw(choose(figures["zones"], dice)["hours"], dice)
    zone_hours = drawn_hours if zone_hours is None else zone_hours
    first = _FIRST_MINUTE + dice.pick(range(365 * DAY_MIN))
    meter = meter or Metering.draw(figures["meter"], dice)
    ts = (first + np.arange(minutes + np.ceil(meter.gap_min))) * MINUTE_S
    owned = tuple(kind for kind in KINDS if any(machine.label == kind for machine in machines))
    home = run_home(machines, owned, figures, ts, zone_hours, dice, meter.aperture)
    return meter.read(home, zone_hours, dice.rng).rows(slice(minutes))


def random_machines(volts: int, dice: Dice) -> list[Machine]:
    return [
        draw_machine(group.get("kind", name), choose(group["designs"], dice), dice)
        for name, group in read("appliances", volts).items()
        for _ in range(_count(group["owned"], dice))
    ]


def _count(mean: float, dice: Dice) -> int:
    """None or one for a mean up to 1. Above that, one and a varying number more."""
    if mean <= 1:
        return dice.even() < mean
    return 1 + dice.whole((mean - 1) * dice.rng.gamma(3, 1 / 3))
