"""Whether a candidate beats the current model, by tests whose answers no model wrote.

- Plugs: the error on measured minutes that the candidate was not taught.
- The meter: how much of the load's switching is left over in `other`.
- Planted runs: remembered runs and foreign loads are added to the real load, and must come back
  under the right name or none. This catches a model that tidies `other` by swallowing it.
"""

import numpy as np

from wattsplit_models.adaptation.memory import variants
from wattsplit_models.arrays import Array
from wattsplit_models.catalogue.kind import Record
from wattsplit_models.decoder import Live, decode
from wattsplit_models.discovery.labelling import with_load
from wattsplit_models.discovery.synthetic import scatter
from wattsplit_models.engine import STATE, WATTS
from wattsplit_models.home import Home
from wattsplit_models.minutes import LOAD_W
from wattsplit_models.model import Model

HELD_BLOCK_S = 6 * 3600
HELD_EVERY = 5  # blocks; not 4, so that every time of day has its turn
PLANTED_MIN = 7 * 1440
FOREIGN_LOADS = 24
LEAST_GAIN = 0.03  # as a share of the current model's error
FORGIVEN = 0.03  # on planted runs, as a share of their energy
FORGIVEN_IF_TAUGHT = 0.15  # a new appliance may rightly take what another one held
FORGIVEN_FOREIGN = 0.17  # more, as a few foreign loads look like an appliance at its drifted level
LEAST_MEASURED_WH = 200


class Verdict(Record):
    accepted: bool
    reason: str
    current_error: float | None = None  # shares, on the test that decided
    candidate_error: float | None = None


def held_out(ts: Array) -> Array:
    return ts // HELD_BLOCK_S % HELD_EVERY == 0


def examine(
    home: Home, current: Model, settled: Live, candidate: Model, taught: set[str]
) -> Verdict:
    """`settled` is the current model's output on `home`. `taught` have news from the user."""
    names = [name for name in current.names if name in candidate.names and name not in taught]
    answer = decode(candidate, home.minutes).settled
    pair = (current, settled), (candidate, answer)
    errors, swallowed = _planted_errors(home.minutes, pair, names)
    forgiven = FORGIVEN_IF_TAUGHT if taught else FORGIVEN
    # Judged apart: a model that takes everything also takes its own planted runs perfectly.
    if swallowed and swallowed[1] > swallowed[0] + forgiven + FORGIVEN_FOREIGN:
        return _verdict(False, "takes {1} of planted foreign loads, against {0}", swallowed)
    if errors and errors[1] > errors[0] + forgiven:
        return _verdict(False, "misassigns {1} of known, planted runs, against {0}", errors)
    if taught:
        return Verdict(accepted=True, reason="the new model follows what was taught")
    is_held = held_out(home.minutes[:, 0])
    measured = [name for name in home.names if name in names]
    truth_w = home.power_w[is_held][:, [home.names.index(name) for name in measured]]
    if np.nansum(truth_w) > 60 * LEAST_MEASURED_WH:
        claim = "misassigns {1} of the plugs' held-out energy, against {0}"
        errors = [
            np.nansum(np.abs(_watts(*each, measured)[is_held] - truth_w)) / np.nansum(truth_w)
            for each in pair
        ]
    else:
        claim = "leaves {1} of the load's switching unexplained, against {0}"
        errors = [_leftover(output, is_held) for _, output in pair]
    return _verdict(errors[1] < (1 - LEAST_GAIN) * errors[0], claim, errors)


def _verdict(accepted: bool, claim: str, errors: list[float]) -> Verdict:
    reason = "the new model " + claim.format(*(f"{error:.1%}" for error in errors))
    return Verdict(
        accepted=accepted, reason=reason, current_error=errors[0], candidate_error=errors[1]
    )


def _watts(model: Model, output: Live, names: list[str]) -> Array:
    return output.estimate[:, [model.names.index(name) for name in names], WATTS]


def _leftover(output: Live, is_held: Array) -> float:
    """In squares, so that one kilowatt step outweighs a day of ripple."""
    other, load = (np.diff(w)[is_held[1:]] for w in (output.other_w, output.minutes[:, LOAD_W]))
    return float(np.sqrt((other**2).sum() / max((load**2).sum(), 1)))


def _planted_errors(
    minutes: Array, pair: tuple[tuple[Model, Live], ...], names: list[str]
) -> tuple[list[float], list[float]]:
    """How far each model's response is from what was planted, and its share of foreign loads."""
    (current, settled), rng = pair[0], np.random.default_rng(1)  # not the rehearsal's
    rows = slice(-PLANTED_MIN, None)
    planted_w = np.zeros((len(minutes[rows]), len(names)))
    for a, name in enumerate(names):
        is_off = settled.estimate[rows, current.names.index(name), STATE] == 0
        planted_w[:, a] = scatter(variants(current.info, name, rng), is_off, rng)
    if not planted_w.any():
        return [], []
    watts, lengths = np.geomspace(100, 4000, FOREIGN_LOADS), np.geomspace(2, 60, FOREIGN_LOADS)
    foreign = list(map(np.full, rng.permutation(lengths).astype(int), watts))
    foreign_w = scatter(foreign, np.ones(len(planted_w), bool), rng)
    added_w = planted_w.sum(axis=1) + foreign_w
    errors, swallowed = [], []
    for model, before in pair:
        after = decode(model, with_load(minutes[rows], added_w)).settled
        response_w = _watts(model, after, names) - _watts(model, before, names)[rows]
        errors.append(float(np.abs(response_w - planted_w).sum() / added_w.sum()))
        taken_w = np.clip((response_w - planted_w).sum(axis=1), 0, foreign_w)
        # By the minute, or the one largest load would decide.
        swallowed.append(float((taken_w / np.maximum(foreign_w, 1)).sum() / (foreign_w > 0).sum()))
    return errors, swallowed
