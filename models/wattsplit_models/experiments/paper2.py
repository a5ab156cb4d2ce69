"""Paper 2: patterns from one day, tested on the days after it."""

from collections.abc import Callable

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.appliance import describe
from wattsplit_models.arrays import Array
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError
from wattsplit_models.experiments.baselines import pq_model
from wattsplit_models.experiments.setup import Table, days_of, find, superpose
from wattsplit_models.home import Home
from wattsplit_models.pattern.exact import solve_exactly
from wattsplit_models.pattern.extraction import fit_patterns
from wattsplit_models.pattern.patterns import PAPER_BUDGET, Budget, Patterns
from wattsplit_models.pattern.swarm import LENGTH
from wattsplit_models.scoring import Scores, cell, measure

CODES = ("CDE", "FGE", "HPE", "FRE")
DAYS = 7
SWARMS = {"OBSA": PAPER_BUDGET, "BSA": Budget(optimised=False)}
INTERVALS_MIN = (1, 2, 3, 5, 6, 10, 15, 20, 30)
ITERATIONS = (0, 10, 50, 100, 250, 500)
REPEATS = 20
WINDOWS = 48
NETWORK_ON_W = 10  # the paper counts its steady 40 W as on, where we would call it standby

# As published, in the order of CODES; Table 6 adds EQE.
TABLE_4_ACCURACY = (100, 94, 100, 98.8)
TABLE_4_RMSE_W = (29.46, 19.75, 31.86, 15.51)
TABLE_6_F_SCORE = (1, 0.943, 1, 0.986, 0.925)


class Trial:
    """The first day gives the patterns; the others are the test."""

    def __init__(self, home: Home) -> None:
        is_first = home.minutes[:, m.TS] < home.minutes[0, m.TS] + m.DAY_S
        self.known, self.test = home.rows(is_first), home.rows(~is_first)
        if not len(self.test.minutes):
            raise InputError("the experiment needs days after the first")
        self.on_w = np.array([a.on_w for a in map(describe, home.names, self.known.power_w.T)])

    def patterns(self, every: int = 1) -> Patterns:
        power_w = self.known.power_w[::every]
        samples = m.MINUTE_S * np.arange(len(power_w))  # a window is ten samples at any interval
        return Patterns(fit_patterns(samples, power_w, self.on_w, np.zeros(len(power_w))))

    def windows(self, every: int = 1) -> Array:
        load_w = self.test.minutes[::every, m.POWER_W]
        return np.append(load_w, [np.nan] * (-len(load_w) % LENGTH)).reshape(-1, LENGTH)

    def swarm(self, budget: Budget = PAPER_BUDGET, every: int = 1) -> Scores:
        patterns, truth_w = self.patterns(every), self.test.power_w[::every]
        watts = [
            patterns.match(w, seed, budget).watts for seed, w in enumerate(self.windows(every))
        ]
        return measure(truth_w, np.concatenate(watts)[: len(truth_w)], self.on_w)


def run(home: Home, first_day: int, days: int | None, progress: Progress) -> list[Table]:
    def trial(*codes: str) -> Trial:
        return Trial(days_of(superpose(home, codes), first_day, days or DAYS))

    four = trial(*CODES)
    steps: list[tuple[Callable[[Trial], Table], Trial]] = [
        (step, four) for step in (_appliances, _models, _convergence, _intervals)
    ]
    if find(home, "EQE"):
        steps.append((_f_scores, trial(*CODES, "EQE")))
    tables = []
    for step, data in steps:
        tables.append(step(data))
        progress(len(tables) / len(steps))
    return tables


def _appliances(trial: Trial) -> Table:
    scores = trial.swarm()
    columns = 100 * scores.state_accuracy, TABLE_4_ACCURACY, scores.rmse_w, TABLE_4_RMSE_W
    return Table(
        "Paper 2: each appliance (Table 4)",
        ["Appliance", "Accuracy %", "Paper's", "RMSE W", "Paper's"],
        [[name, *map(cell, row)] for name, *row in zip(trial.test.names, *columns, strict=True)],
        f"Patterns from one day; tested on {len(trial.test.minutes):,} minutes.",
    )


def _models(trial: Trial) -> Table:
    scores = {f"Patterns, {name}": trial.swarm(budget) for name, budget in SWARMS.items()}
    has_q, watts = trial.known.reactive_var, pq_model(trial.known, trial.on_w, trial.test.minutes)
    scores["PQ model" if has_q else "PQ model on P"] = measure(
        trial.test.power_w, watts, trial.on_w
    )
    return Table(
        "Paper 2: patterns against the PQ model (Table 5)",
        ["Model", "Mean accuracy %", "Misassigned %"],
        [[name, cell(100 * s.state_accuracy.mean()), cell(s.error)] for name, s in scores.items()],
        "" if has_q else "The data has no reactive power: add Electricity_Q.csv.",
    )


def _convergence(trial: Trial) -> Table:
    patterns, windows = trial.patterns(), trial.windows()
    windows = windows[:: len(windows) // WINDOWS + 1]
    optimum = np.array([solve_exactly(patterns, window)[1] for window in windows])
    rows = []
    for name, budget in SWARMS.items():
        curves = np.array(
            [[patterns.match(w, seed, budget).curve for w in windows] for seed in range(REPEATS)]
        )
        found = np.isclose(curves[:, :, -1], optimum, rtol=1e-3, atol=0.05).mean()
        rows.append([name, *map(cell, curves.mean(axis=(0, 1))[[*ITERATIONS]]), cell(100 * found)])
    return Table(
        "Paper 2: mean distance in W by iteration (Figure 12)",
        ["Swarm", *map(str, ITERATIONS), "Optimum found %"],
        rows,
        f"{REPEATS} runs on {len(windows)} windows, whose true optimum is {optimum.mean():.1f} W.",
    )


def _intervals(trial: Trial) -> Table:
    accuracy = np.array([100 * trial.swarm(every=n).state_accuracy for n in INTERVALS_MIN]).T
    return Table(
        "Paper 2: accuracy in % by sampling interval in minutes (Figure 11)",
        ["Appliance", *map(str, INTERVALS_MIN)],
        [[name, *map(cell, row)] for name, row in zip(trial.test.names, accuracy, strict=True)],
    )


def _f_scores(trial: Trial) -> Table:
    trial.on_w[-1] = NETWORK_ON_W
    rows = zip(trial.test.names, trial.swarm().f1, TABLE_6_F_SCORE, strict=True)
    return Table(
        "Paper 2: F-score with five appliances (Table 6)",
        ["Appliance", "F-score", "Paper's"],
        [[name, cell(ours, ".3f"), cell(theirs, ".3f")] for name, ours, theirs in rows],
        "A circuit that never stops, such as the furnace fan or the network, scores 1 for free.",
    )
