"""What real meters do to a home's readings."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.home import Home
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import Figures, choose, draw
from wattsplit_models.simulate.plant import Plant, add_generation


@dataclass(frozen=True)
class Metering:
    """The defaults are a perfect meter of watts alone."""

    aperture: float = 1  # the share of each minute that a reading covers
    smear: float = 0  # the share of a minute that resampling moves into the next
    skew: float = 0  # the same, but of the mains against the appliances' own columns
    period_min: int = 1
    noise: float = 0  # as a share of the reading
    limit_w: float = np.inf
    has_reactive: bool = False
    crosstalk: float = 0  # vars read for each watt, from the clamp's phase error
    step_a: float = 0  # the current's resolution; 0 if it gives neither current nor voltage
    current_gain: float = 1
    gap_min: float = 0
    pv_kw: float = 0
    inverter_lag: float | None = None  # in minutes; None if the panels have no meter

    @classmethod
    def draw(cls, habits: Figures, dice: Dice) -> "Metering":
        chosen: Figures = {}
        for options in habits.values():
            chosen |= choose(options, dice)
        figures: Figures = {key: draw(figure, dice) for key, figure in chosen.items()}
        del figures["share"]
        return cls(**figures)

    def read(self, home: Home, zone_hours: float, rng: Generator) -> Home:
        """The home as this meter reports it. A gap takes rows away."""
        power_w = _delay(home.power_w, self.smear)
        minutes = home.minutes.copy()
        minutes[:, m.POWER_W :] = _delay(_delay(minutes[:, m.POWER_W :], self.smear), self.skew)
        if self.pv_kw:
            minutes = self._under_panels(Home(minutes, home.names, power_w), zone_hours, rng)
        self._measure(minutes, rng)
        if self.period_min > 1:
            self._slow_down(minutes, power_w)
        home = Home(minutes, home.names, power_w, period_s=m.MINUTE_S * self.period_min)
        if not self.gap_min:
            return home
        since_gap = np.arange(len(minutes)) - rng.integers(1, len(minutes))
        return home.rows((since_gap < 0) | (since_gap >= self.gap_min))

    def _under_panels(self, home: Home, zone_hours: float, rng: Generator) -> Array:
        plant = Plant(self.pv_kw, site=(rng.uniform(30, 56), 15 * zone_hours))
        is_metered = self.inverter_lag is not None
        minutes = add_generation(home, plant, None, int(rng.integers(2**31)), is_metered).minutes
        minutes[:, m.PV_W] = _delay(minutes[:, m.PV_W], self.inverter_lag or 0)
        return minutes

    def _measure(self, minutes: Array, rng: Generator) -> None:
        power_w, current_a, voltage_v, reactive_var = minutes[:, m.POWER_W : m.PV_W].T
        error = rng.normal(1, self.noise, len(minutes))
        power_w[:] = np.minimum(power_w * error, self.limit_w)
        reactive_var += self.crosstalk * power_w if self.has_reactive else np.nan
        if self.step_a:
            current_a *= error * self.current_gain
            current_a[:] = self.step_a * np.rint(current_a / self.step_a)
        else:
            current_a[:] = voltage_v[:] = np.nan

    def _slow_down(self, minutes: Array, power_w: Array) -> None:
        """Each reading is held until the next, and the appliances' watts with it."""
        since_read = np.arange(len(minutes)) % self.period_min
        read = np.arange(len(minutes)) - since_read
        covered = np.arange(self.period_min if self.aperture == 1 else 1)
        for values in (minutes[:, m.POWER_W :], power_w):
            values[:] = values[np.maximum(read - covered[:, None], 0)].mean(axis=0)
        minutes[:, m.FLAGS] = m.HELD * (since_read > 0)


def _delay(values: Array, share: float) -> Array:
    """Later by a share of a minute, or earlier if that is negative."""
    if not share:
        return values.copy()
    beside = (np.arange(len(values)) - int(np.sign(share))).clip(0, len(values) - 1)
    return values + abs(share) * (values[beside] - values)
