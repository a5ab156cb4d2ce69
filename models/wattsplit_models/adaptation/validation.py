"""Whether a candidate beats the current model, by tests whose answers neither wrote.

- Labels: the error on minutes, from plugs or from hindsight, that the candidate was not taught.
- The meter: how much of the load's switching is left over in `other`.
- Planted runs: remembered runs and foreign loads are added to the real load, and must come back
  under the right name or none. This catches a model that tidies `other` by swallowing it.
"""

from typing import NamedTuple

import numpy as np

from wattsplit_models.adaptation.exemplars import variants
from wattsplit_models.appliance import stretches
from wattsplit_models.arrays import Array
from wattsplit_models.catalogue.kind import Record
from wattsplit_models.decoder import Live, decode
from wattsplit_models.discovery.synthetic import scatter
from wattsplit_models.engine import STATE, WATTS
from wattsplit_models.generation.remix import with_load
from wattsplit_models.home import Home
from wattsplit_models.minutes import LOAD_W
from wattsplit_models.model import Model

HELD_BLOCK_S = 6 * 3600
HELD_EVERY = 5  # blocks; not 4, so that every time of day has its turn
PLANTED_MIN = 7 * 1440
FOREIGN_LOADS = 48
LEAST_GAIN = 0.03  # as a share of the current model's error against labels
FORGIVEN = 0.03  # on planted runs, as a share of their energy
FORGIVEN_IF_TAUGHT = 0.15  # a new appliance may rightly take what another one held
FORGIVEN_FOREIGN = 0.17  # more, as a few foreign loads look like an appliance at its drifted level
# In standard errors. A gain needs less proof: to swap for an equal model costs little.
SURE_LOSS, SURE_GAIN = 2, 1
RIPPLE_W = 50
LEAST_MEASURED_WH = 200
FOLLOWS_LESSONS = "the new model follows what was taught"


class Verdict(Record):
    accepted: bool
    reason: str


class Trials(NamedTuple):
    """How both models fared on the same runs or steps."""

    wrong: Array  # (2, runs): the current model's, then the candidate's
    size: Array  # (runs,) in the same unit

    @property
    def shares(self) -> list[float]:
        return list(self.wrong.sum(axis=1) / max(self.size.sum(), 1))

    @property
    def is_better(self) -> bool:
        return _stands_out(self.wrong[0] - self.wrong[1], SURE_GAIN)

    def is_worse(self, forgiven: float) -> bool:
        return _stands_out(self.wrong[1] - self.wrong[0] - forgiven * self.size, SURE_LOSS)


def _stands_out(excess: Array, standard_errors: int) -> bool:
    """A paired test. Two trainings differ on a run or two by chance, which must not decide."""
    if len(excess) < 2:
        return False
    return bool(excess.mean() > standard_errors * excess.std(ddof=1) / np.sqrt(len(excess)))


def held_out(ts: Array) -> Array:
    return ts // HELD_BLOCK_S % HELD_EVERY == 0


def validate(
    home: Home, current: Model, settled: Live, candidate: Model, taught: set[str]
) -> Verdict:
    """`settled` is the current model's output on `home`. `taught` have news from the user."""
    names = [name for name in current.names if name in candidate.names and name not in taught]
    answer = decode(candidate, home.minutes).settled
    pair = (current, settled), (candidate, answer)
    forgiven = FORGIVEN_IF_TAUGHT if taught else FORGIVEN
    known, foreign = _plant(home.minutes, pair, names)
    # Judged apart: a model that takes everything also takes its own planted runs perfectly.
    if foreign.is_worse(forgiven + FORGIVEN_FOREIGN):
        return _verdict(False, "takes {1} of planted foreign loads, against {0}", foreign.shares)
    if known.is_worse(forgiven):
        return _verdict(False, "misassigns {1} of known, planted runs, against {0}", known.shares)
    if taught:
        return Verdict(accepted=True, reason=FOLLOWS_LESSONS)
    is_held = held_out(home.minutes[:, 0])
    measured = [name for name in home.names if name in names]
    truth_w = home.power_w[is_held][:, [home.names.index(name) for name in measured]]
    if np.nansum(truth_w) > 60 * LEAST_MEASURED_WH:
        claim = "misassigns {1} of the held-out labels' energy, against {0}"
        errors = [
            np.nansum(np.abs(_watts(*each, measured)[is_held] - truth_w)) / np.nansum(truth_w)
            for each in pair
        ]
        return _verdict(errors[1] < (1 - LEAST_GAIN) * errors[0], claim, errors)
    left = np.array([_switching(output.other_w)[is_held] for _, output in pair])
    steps = Trials(left, _switching(settled.minutes[:, LOAD_W])[is_held])
    claim = "leaves {1} of the load's switching unexplained, against {0}"
    return _verdict(steps.is_better, claim, steps.shares)


def _verdict(accepted: bool, claim: str, errors: list[float]) -> Verdict:
    reason = "the new model " + claim.format(*(f"{error:.1%}" for error in errors))
    return Verdict(accepted=accepted, reason=reason)


def _watts(model: Model, output: Live, names: list[str]) -> Array:
    return output.estimate[:, [model.names.index(name) for name in names], WATTS]


def _switching(power_w: Array) -> Array:
    """(n,) each step's Cauchy loss: to explain a step whole earns much, and a part of one little.

    In squares, a model would gain more by taking a bite of a large foreign load than by fitting.
    """
    return np.log1p((np.diff(power_w, prepend=power_w[0]) / RIPPLE_W) ** 2)


def _plant(
    minutes: Array, pair: tuple[tuple[Model, Live], ...], names: list[str]
) -> tuple[Trials, Trials]:
    """The energy misassigned in each known run, and the minutes taken of each foreign load.

    No two overlap, so that what a model does with one is not counted against it on another.
    """
    (current, settled), rng = pair[0], np.random.default_rng(1)  # not the rehearsal's
    rows = slice(-PLANTED_MIN, None)
    known_w = np.zeros((len(minutes[rows]), len(names)))
    for a, name in enumerate(names):
        is_off = settled.estimate[rows, current.names.index(name), STATE] == 0
        runs_w = variants(current.info, name, rng)
        known_w[:, a] = scatter(runs_w, is_off & (known_w.sum(axis=1) == 0), rng)
    if not known_w.any():
        return (Trials(np.zeros((2, 0)), np.zeros(0)),) * 2
    watts, lengths = np.geomspace(100, 4000, FOREIGN_LOADS), np.geomspace(2, 60, FOREIGN_LOADS)
    runs_w = list(map(np.full, rng.permutation(lengths).astype(int), watts))
    foreign_w = scatter(runs_w, known_w.sum(axis=1) == 0, rng)
    planted = with_load(minutes[rows], known_w.sum(axis=1) + foreign_w)
    miss_w = np.array(
        [
            _watts(model, decode(model, planted).settled, names)
            - _watts(model, before, names)[rows]
            - known_w
            for model, before in pair
        ]
    )
    # By the minute, or the one largest load would decide.
    taken = np.clip(miss_w.sum(axis=2) / np.maximum(foreign_w, 1), 0, 1)
    return _trials(np.abs(miss_w).sum(axis=2), known_w.sum(axis=1)), _trials(taken, foreign_w > 0)


def _trials(wrong: Array, size: Array) -> Trials:
    """From (2, n) and (n,) values by the minute. A run is a stretch of minutes that have a size."""
    starts, stops = stretches(size > 0)
    totals = np.pad(np.vstack([wrong, size]), ((0, 0), (1, 0))).cumsum(axis=1)
    by_run = totals[:, stops] - totals[:, starts]
    return Trials(by_run[:2], by_run[2])
