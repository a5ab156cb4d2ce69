"""A home's appliances on one supply, as a perfect meter would see them."""

from collections.abc import Sequence

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.generation.sky import wander
from wattsplit_models.home import Home
from wattsplit_models.minutes import MINUTE_S, make_minutes
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import Figures, draw
from wattsplit_models.simulate.machine import Machine
from wattsplit_models.simulate.routine import DAY_MIN, Routine, Spell
from wattsplit_models.simulate.traces import trace


def run_home(
    machines: Sequence[Machine],
    names: tuple[str, ...],
    figures: Figures,
    ts: Array,
    zone_hours: float,
    dice: Dice,
    aperture: float = 1,
) -> Home:
    """Machines labelled with one of `names` get a column. `figures` are as in homes.yaml."""
    first = int(ts[0] // MINUTE_S + 60 * zone_hours) % DAY_MIN
    routine = Routine(figures["routine"], first, first + len(ts), dice)
    spells: list[list[Spell]] = [[] for _ in range(len(names) + 1)]
    for machine in machines:
        spells[names.index(machine.label) if machine.label in names else -1] += routine.spells(
            machine
        )
    traces = [trace(own, first, len(ts), aperture, dice.rng) for own in spells]
    power_w, reactive_var = np.stack(traces, axis=1)

    standby, supply = (
        {key: draw(figure, dice) for key, figure in figures[part].items()}
        for part in ("standby", "supply")
    )
    unrest_w = standby["drift_w"] * (wander(ts, 7200, dice.rng) + 0.5 * wander(ts, 500, dice.rng))
    unrest_w += dice.rng.normal(0, standby["flutter_w"], len(ts))
    power_w[-1] += np.maximum(standby["watts"] + unrest_w, 0)
    reactive_var[-1] += standby["watts"] * standby["var"] + dice.rng.normal(0, 2, len(ts))

    level = 1 + supply["wander"] * (wander(ts, 10_000, dice.rng) + 0.4 * wander(ts, 240, dice.rng))
    level -= supply["sag_per_kw"] * power_w.sum(axis=0) / 1000
    power_w *= level**2
    voltage_v, mains_w, mains_var = supply["volts"] * level, power_w.sum(0), reactive_var.sum(0)
    minutes = make_minutes(
        ts,
        power_w=mains_w,
        current_a=np.hypot(mains_w, mains_var) / voltage_v,
        voltage_v=voltage_v,
        reactive_var=mains_var,
    )
    return Home(
        minutes,
        names,
        power_w[:-1].T.astype(np.float32, order="C"),
        reactive_var=dict(zip(names, reactive_var, strict=False)),
    )
