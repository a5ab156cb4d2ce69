"""Why a home is judged as it is, in a sentence."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.judging import features as f
from wattsplit_models.judging.network import THINGS, log_odds

_NOT_SEEN = {
    "ev_charger": "no steady load for hours, as from a charger,",
    "heat_pump": "no compressor that runs through the day",
    "water_heater": "no element that heats for long, day after day,",
    "pv": "no export, and no dip in the load around noon,",
}


def count(number: float, thing: str) -> str:
    return f"{number:,.0f} {thing}{'s' * (round(number) != 1)}"


def not_seen(thing: str, days: int) -> str:
    return f"There was {_NOT_SEEN[thing]} in {count(days, 'day')}."


def seen(thing: str, usual: Array, weight: float, days: int) -> str:
    """`usual` is the mean of `weight` days, which is what is remembered of `days`."""
    what = _sun(usual) if thing == "pv" else _load(THINGS.index(thing), usual, weight)
    return f"{what}, over {count(days, 'day')}."


def _sun(usual: Array) -> str:
    if usual[f.EXPORT_KWH] >= 0.05:
        return f"The meter exported {usual[f.EXPORT_KWH]:.1f} kWh a day"
    if usual[f.ZERO_HOURS] >= 0.1:
        return f"The meter read 0 W for {usual[f.ZERO_HOURS]:.1f} hours a day, as under panels"
    if usual[f.DIP_KW] >= 0.005:
        return f"The load at noon sank {1000 * usual[f.DIP_KW]:.0f} W under the night's lowest"
    return "The load dipped under its resting level, as under panels"


def _load(thing: int, usual: Array, weight: float) -> str:
    """Of the band of power without which the odds would fall most."""
    bands = usual[: f.BANDED].reshape(-1, f.TALLIES)
    without = np.tile(usual, (len(bands), 1))
    without[:, : f.BANDED] *= 1 - np.eye(len(bands)).repeat(f.TALLIES, axis=1)
    has_runs = bands[:, f.RUNS] > 0.02
    if not has_runs.any():
        return "The load rose and fell in short or gentle runs"
    band = bands[np.where(has_runs, log_odds(without, weight)[:, thing], np.inf).argmin()]
    runs, hours = band[f.RUNS], band[f.HOURS] / band[f.RUNS]
    often = f"{runs:.1f} times a day" if runs >= 1 else f"{7 * runs:.1f} times a week"
    length = f"{hours:.1f} hours" if hours >= 1.5 else f"{60 * hours:.0f} minutes"
    return f"A load of {band[f.KWH] / band[f.HOURS]:.1f} kW ran {often} for about {length}"
