"""How well homes are judged, and how interval meters are split.

python benchmarks/judging.py fleet [HOMES [DAYS]]  precision and recall, on simulated homes
python benchmarks/judging.py homes HOME.csv...     the answers for real homes
python benchmarks/judging.py planted HOME.csv:DAYS...   with things planted in their first DAYS
python benchmarks/judging.py intervals [HOMES]     the built-in model's error, on simulated homes

Each runs on readings as a meter would send them: every minute, or as means of longer intervals.
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from wattsplit.importing.homes import read_measured
from wattsplit.importing.options import FileOptions
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.grid import Timing
from wattsplit_models.judging import NO_UNDER, YES_FROM, judge_minutes
from wattsplit_models.judging.network import THINGS
from wattsplit_models.kinds import KINDS
from wattsplit_models.revision import revise
from wattsplit_models.signals.signal import Signal
from wattsplit_models.simulate import planting
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import read
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.population import random_home
from wattsplit_models.simulate.routine import DAY_MIN

FIRST_SEED = 9 * 10**8  # nothing was fitted on these homes
PERIODS_MIN = (1, 15, 30)
PLANTED = {
    "nothing": ("", None, 0),
    "3.6 kW car": ("ev_charger", planting.car_w, 3600),
    "7.2 kW car": ("ev_charger", planting.car_w, 7200),
    "11 kW car": ("ev_charger", planting.car_w, 11_000),
    "3 kW water heater": ("water_heater", planting.water_heater_w, 3000),
    "2 kW heat pump": ("heat_pump", planting.heat_pump_w, 2000),
    "3 kW panels": ("pv", None, 3000),
    "3 kW panels, import only": ("pv", None, 3000),
}


def sent(minutes, period_min):
    """The checked minutes of a meter that sends the mean of each interval."""
    if period_min == 1:
        rows = np.c_[minutes[:, m.TS], minutes[:, m.POWER_W : m.WIDTH]]
    else:
        period_s = period_min * m.MINUTE_S
        ts, first, counts = np.unique(minutes[:, m.TS] // period_s, True, False, True)
        rows = np.c_[
            ts * period_s, np.add.reduceat(minutes[:, m.POWER_W :], first) / counts[:, None]
        ]
    rows = np.pad(rows, ((0, 0), (0, len(m.REGISTERS))), constant_values=np.nan)
    return Signal(Timing(is_learned=True)).push(rows, end=True)[0]


def judged(minutes, period_min):
    return judge_minutes(builtin_model(), sent(minutes, period_min))


def simulated(number, days):
    """A home in any zone, which the judge is not told, and whether its panels have no meter."""
    meter = replace(Metering.draw(read("homes", 230)["meter"], Dice(number)), period_min=1)
    home = random_home(days * DAY_MIN, FIRST_SEED + number, meter=meter)
    is_hidden = bool(meter.pv_kw) and meter.inverter_lag is None
    if is_hidden and number % 2:  # it reads 0 in place of export
        home.minutes[:, m.POWER_W] = home.minutes[:, m.POWER_W].clip(min=0)
    return home, is_hidden


def fleet(homes=600, days=14):
    results = defaultdict(list)
    for number in range(int(homes)):
        home, is_hidden = simulated(number, int(days))
        for period_min in PERIODS_MIN:
            for thing, said in judged(home.minutes, period_min).items():
                if not said.get("is_registered"):
                    truth = is_hidden if thing == "pv" else thing in home.names
                    results[thing, period_min].append((truth, said["answer"], said["confidence"]))
    print(f"{homes} simulated homes, after {days} days")
    print("| Thing | Homes with it | Minutes | Precision | Recall | Unsure |", end=" ")
    print("Wrong `no` | Calibration error |")
    for (thing, period_min), rows in sorted(results.items()):
        truth, answer, chance = map(np.array, zip(*rows, strict=True))
        error = np.abs(np.bincount((5 * chance).astype(int), chance - truth)).sum() / len(rows)
        shares = (
            truth[answer == "yes"].mean(),
            (answer[truth] == "yes").mean(),
            (answer == "unsure").mean(),
            truth[answer == "no"].mean(),
        )
        figures = " | ".join(f"{share:.0%}" for share in shares)
        print(f"| `{thing}` | {truth.sum()} of {len(rows)} | {period_min} |", end=" ")
        print(f"{figures} | {error:.3f} |")
    truth, _, chance = map(np.array, zip(*chain(*results.values()), strict=True))
    print("| Confidence | Judgements | Their mean | Homes with it |")
    for low, high in pairwise((0, 0.05, NO_UNDER, YES_FROM, 0.95, 1)):
        within = (low <= chance) & (chance < high)
        means = f"{chance[within].mean():.2f} | {truth[within].mean():.2f}"
        print(f"| {low} to {high} | {within.sum()} | {means} |")


def real(path):
    return read_measured([Path(path)], FileOptions(), (), lambda share: None).minutes


def homes(*paths):
    print("| Home | Minutes |", " | ".join(THINGS), "|")
    for path in paths:
        minutes = real(path)
        for period_min in (1, 15):
            has = judged(minutes, period_min)
            cells = (f"{said['answer']} {said['confidence']:.2f}" for said in has.values())
            print(f"| `{Path(path).name.split('.')[0]}` | {period_min} |", " | ".join(cells), "|")
            for thing, said in has.items():
                if said["answer"] == "yes":
                    print(f"    {thing}: {said['evidence']}", file=sys.stderr)


def planted(*homes):
    """Each fortnight of each home, three times over."""
    rng, fortnights = np.random.default_rng(0), []
    for path, _, days in (home.rpartition(":") for home in homes):
        minutes = real(path)
        day = minutes[:, m.TS] // m.DAY_S - minutes[0, m.TS] // m.DAY_S
        fortnights += 3 * [minutes[day // 14 == each] for each in range(int(days) // 14)]
    print(f"`yes` in {len(fortnights)} fortnights\n| Planted | Minutes |", " | ".join(THINGS), "|")
    for name, (thing, plant, watts) in PLANTED.items():
        counts = np.zeros((len(PERIODS_MIN), len(THINGS)), int)
        for minutes in map(np.copy, fortnights):
            midnight_ts = minutes[0, m.TS] // m.DAY_S * m.DAY_S
            at = (minutes[:, m.TS] - midnight_ts).astype(int) // m.MINUTE_S
            if thing == "pv":
                minutes[:, m.POWER_W] -= planting.panels_w(midnight_ts, 14, watts, rng)[at]
            elif plant:
                minutes[:, m.POWER_W] += plant(14, watts, rng)[at]
            if name.endswith("import only"):
                minutes[:, m.POWER_W] = minutes[:, m.POWER_W].clip(min=0)
            minutes[:, m.CURRENT_A] = np.nan
            counts += [
                [said["answer"] == "yes" for said in judged(minutes, period_min).values()]
                for period_min in PERIODS_MIN
            ]
        for period_min, row in zip(PERIODS_MIN, counts, strict=True):
            print(f"| {name} | {period_min} |", " | ".join(map(str, row)), "|")


def intervals(homes=60):
    """Half of the homes have a car. The error is of each interval's mean."""
    model, drawn, sums = builtin_model(), {True: [], False: []}, defaultdict(float)
    for number in range(20 * int(homes)):
        drawn["ev_charger" in simulated(number, 1)[0].names].append(number)
    for number in (each for some in drawn.values() for each in some[: int(homes) // 2]):
        home = simulated(number, 7)[0]
        for period_min in PERIODS_MIN[1:]:
            decoded = decode(model, minutes := sent(home.minutes, period_min))
            _, ours, theirs = np.intersect1d(minutes[:, m.TS], home.minutes[:, m.TS], False, True)
            slots = (minutes[ours, m.TS] - minutes[0, m.TS]).astype(int) // (60 * period_min)
            stages = decoded._asdict() | {"revised": revise(model, decoded.live.minutes)}
            for stage, result in stages.items():
                for index, kind in enumerate(KINDS):
                    is_there = kind in home.names
                    true_w = home.power_w[theirs, home.names.index(kind)] if is_there else 0 * slots
                    given, true = (
                        np.bincount(slots, w) for w in (result.estimate[ours, index, WATTS], true_w)
                    )
                    parts = (
                        true,
                        given * is_there,
                        np.abs(given - true) * is_there,
                        given * (not is_there),
                    )
                    sums[kind, period_min, stage] += np.sum(parts, axis=1)
    print("| Kind | Minutes | Stage | Energy | Error | In homes without |")
    for (kind, period_min, stage), (true, *rest) in sorted(sums.items()):
        if any(rest[::2]):
            shares = " | ".join(f"{each / true:.0%}" for each in rest)
            print(f"| `{kind}` | {period_min} | {stage} | {shares} |")


if __name__ == "__main__":
    {each.__name__: each for each in (fleet, homes, planted, intervals)}[sys.argv[1]](*sys.argv[2:])
    print(f"{time.process_time():.0f} s of CPU", file=sys.stderr)
