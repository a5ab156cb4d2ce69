"""Paper 1: six appliances, held out a day at a time, against the classic HMM."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.appliance import describe
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS, Progress
from wattsplit_models.experiments.baselines import classic_hmm
from wattsplit_models.experiments.setup import Table, days_of, superpose
from wattsplit_models.home import Home
from wattsplit_models.scoring import cell, folds, measure
from wattsplit_models.simulate import Plant, add_generation
from wattsplit_models.training import train

CODES = ("WOE", "CDE", "DWE", "TVE", "CWE", "HPE")
DAYS = 10
FOLDS = 10
PLANT = Plant(pv_kw=4, wind_kw=1, battery_kwh=5)

Method = Callable[[Home, Array, Array], Array]  # known days, thresholds, minutes -> watts


def run(home: Home, first_day: int, days: int | None, progress: Progress) -> list[Table]:
    home = days_of(superpose(home, CODES), first_day, days or DAYS)
    trials: dict[str, tuple[Method, Home]] = {
        "Classic HMM": (classic_hmm, home),
        "bphmm on P": (_bphmm, without_current(home)),
    }
    if home.current_a:
        trials["bphmm on P, I"] = _bphmm, home
    trials["bphmm, generation"] = _bphmm, add_generation(home, PLANT)
    ts = home.minutes[:, m.TS]
    held_out = folds(ts, min(FOLDS, round(len(ts) * m.MINUTE_S / m.DAY_S)))
    on_w = np.array([a.on_w for a in map(describe, home.names, home.power_w.T)])
    scores = {}
    for name, (method, data) in trials.items():
        watts = [
            method(data.rows(np.delete(np.arange(len(ts)), rows)), on_w, data.minutes[rows])
            for rows in held_out
        ]
        scores[name] = measure(home.power_w, np.concatenate(watts), on_w)
        progress(len(scores) / len(trials))

    header = ["Method", *home.names, "Mean"]
    note = f"{len(ts):,} minutes, {len(held_out)} folds. Generation is simulated and metered."
    if not home.current_a:
        note += " The data has no current, so (P, I) is left out: add Electricity_I.csv."
    return [
        Table(
            "Paper 1: on/off accuracy, % (Eq. 29)",
            header,
            [_row(name, 100 * s.state_accuracy) for name, s in scores.items()],
        ),
        Table(
            "Paper 1: RMSE, W (Eq. 30)",
            [*header, "Misassigned %"],
            [[*_row(name, s.rmse_w), cell(s.error)] for name, s in scores.items()],
            note,
        ),
    ]


def without_current(home: Home) -> Home:
    minutes = home.minutes.copy()
    minutes[:, m.CURRENT_A] = np.nan
    return replace(home, minutes=minutes, current_a={})


def _bphmm(known: Home, on_w: Array, minutes: Array) -> Array:
    return decode(train(known, "bphmm"), minutes).settled.estimate[:, :, WATTS]


def _row(name: str, values: Array) -> list[str]:
    return [name, *map(cell, values), cell(values.mean())]
