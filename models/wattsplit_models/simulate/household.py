"""One simulated 230 V household, with eight metered appliances and many loads with no meter."""

from dataclasses import replace

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import read
from wattsplit_models.simulate.machine import draw_machine
from wattsplit_models.simulate.plant import Plant, add_generation
from wattsplit_models.simulate.routine import DAY_MIN
from wattsplit_models.simulate.weather import Weather
from wattsplit_models.simulate.wiring import run_home

START_TS = 1_714_953_600  # Monday 6 May 2024
MAX_DAYS = 3660


def simulate_home(
    days: float = 7,
    seed: int = 0,
    start_ts: float = START_TS,
    plant: Plant | None = None,
    weather: Weather | None = None,
    metered: bool = True,
) -> Home:
    """Every seed gives other days of the same household, which keeps its site's hours."""
    if not 1 / DAY_MIN <= days <= MAX_DAYS:
        raise InputError(f"a simulated home lasts from a minute to {MAX_DAYS} days, not {days:g}")
    plant = Plant() if plant is None else plant
    ts = (start_ts // m.MINUTE_S + np.arange(round(days * DAY_MIN))) * float(m.MINUTE_S)
    figures, dice = read("household", 230), Dice(seed)
    designs = figures["metered"] | figures["unmetered"]
    machines = [draw_machine(name, design, dice) for name, design in designs.items()]
    zone_hours = round(plant.site[1] / 15)
    home = run_home(machines, tuple(figures["metered"]), figures, ts, zone_hours, dice)
    return add_generation(_sub_metered(home), plant, weather, seed, metered)


def _sub_metered(home: Home) -> Home:
    """With each appliance's current, and everything to a meter's digits."""
    minutes = home.minutes.round(1)
    minutes[:, m.CURRENT_A] = home.minutes[:, m.CURRENT_A].round(3)
    current_a = {
        name: (np.hypot(power_w, home.reactive_var[name]) / minutes[:, m.VOLTAGE_V]).round(3)
        for name, power_w in zip(home.names, home.power_w.T, strict=True)
    }
    return replace(
        home,
        minutes=minutes,
        power_w=home.power_w.round(1),
        current_a=current_a,
        reactive_var={name: var.round(1) for name, var in home.reactive_var.items()},
    )
