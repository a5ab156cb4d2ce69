"""Homes drawn at random, each with its own appliances, habits and meter."""

import numpy as np

from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.simulate.device import Device, draw_device
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import choose, draw, read
from wattsplit_models.simulate.meter import Meter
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
    meter: Meter | None = None,
) -> Home:
    """A simulated home, with a column for each built-in kind that it owns.

    The supply, the time zone and the meter are drawn too, unless they are given.
    """
    dice = Dice(seed)
    volts = volts or (120 if dice.even() < SHARE_AT_120_V else 230)
    figures, devices = read("homes", volts), random_devices(volts, dice)
    drawn_hours = draw(choose(figures["zones"], dice)["hours"], dice)
    zone_hours = drawn_hours if zone_hours is None else zone_hours
    first = _FIRST_MINUTE + dice.pick(range(365 * DAY_MIN))
    meter = meter or Meter.draw(figures["meter"], dice)
    ts = (first + np.arange(minutes + np.ceil(meter.gap_min))) * MINUTE_S
    owned = tuple(kind for kind in KINDS if any(device.label == kind for device in devices))
    home = run_home(devices, owned, figures, ts, zone_hours, dice, meter.aperture)
    return meter.read(home, zone_hours, dice.rng).rows(slice(minutes))


def random_devices(volts: int, dice: Dice) -> list[Device]:
    return [
        draw_device(group.get("kind", name), choose(group["designs"], dice), dice)
        for name, group in read("appliances", volts).items()
        for _ in range(_count(group["owned"], dice))
    ]


def _count(mean: float, dice: Dice) -> int:
    """None or one for a mean up to 1. Above that, one and a varying number more."""
    if mean <= 1:
        return dice.even() < mean
    return 1 + dice.whole((mean - 1) * dice.rng.gamma(3, 1 / 3))
