"""Corrects a model's output by the meter, and measures drift as the size of that correction.

Take an appliance's estimate from the load. If the estimate is right, what is left pays no heed to
that appliance's switching. If not, it has a residual: a burst or a dip that starts or ends in the
very minute in which the appliance does. That comes from the meter, and owes nothing to the model.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.discovery.bursts import cut_at_gaps, find_bursts, swing_w

LEAST_SWITCH_W = 300  # smaller steps are too often another load's
LEAST_RESIDUAL = 0.04  # of the appliance's step, where both ends coincide
LEAST_STAGE = 0.15  # where one does, which happens by chance too
LEAST_REPEATS = 2
RETRAIN_DRIFT = 0.005  # worth a try: validation decides
DRIFT_LIMIT = 0.02  # the model no longer fits


def residual_shares(ts: Array, load_w: Array, power_w: Array) -> Array:
    """(appliances,) the residual that even true watts leave, as a share of their energy.

    A fan may switch with a heat pump, and a plug may read lower than the meter.
    """
    return np.array([_share(_residual_w(ts, load_w, column), column) for column in power_w.T])


def relabel(ts: Array, load_w: Array, estimate_w: Array, usual_shares: Array) -> Array:
    """(n, appliances) the estimate, with each appliance given its residual beyond the usual."""
    labels_w = estimate_w.copy()
    for a in np.argsort(-estimate_w.max(axis=0), kind="stable"):
        residual_w = _residual_w(ts, load_w, labels_w[:, a])
        share = _share(residual_w, labels_w[:, a])
        if abs(share) > 1.5 * abs(usual_shares[a]):
            news = min(1 - usual_shares[a] / share, 1)
            _give(labels_w, a, np.clip(labels_w[:, a] + news * residual_w, 0, load_w), load_w)
    return labels_w


def drift_share(estimate_w: Array, labels_w: Array) -> float:
    """The share of the appliances' energy that the meter shows to be misplaced, 0 to 1."""
    total_w = np.maximum(estimate_w, labels_w).sum()
    return float(np.abs(labels_w - estimate_w).sum() / total_w) if total_w else 0.0


def _share(residual_w: Array, power_w: Array) -> float:
    return float(residual_w.sum() / max(np.nansum(power_w), 1))


def _give(labels_w: Array, a: int, power_w: Array, load_w: Array) -> None:
    """Set one appliance's watts. Where the load has no room, the others give way to standby."""
    labels_w[:, a] = 0
    spare_w = np.maximum(labels_w - np.quantile(labels_w, 0.25, axis=0), 0)
    over_w = np.maximum(labels_w.sum(axis=1) + power_w - load_w, 0)
    labels_w -= spare_w * np.minimum(over_w / np.maximum(spare_w.sum(axis=1), 1e-9), 1)[:, None]
    labels_w[:, a] = np.clip(load_w - labels_w.sum(axis=1), 0, power_w)


def _residual_w(ts: Array, load_w: Array, power_w: Array) -> Array:
    """(n,) what the appliance lacks, by the bursts and dips that switch with it."""
    rest_w, step_w = cut_at_gaps(ts, load_w - power_w), swing_w(np.nan_to_num(power_w))
    residual_w = np.zeros(len(ts))
    if step_w.max() < LEAST_SWITCH_W:
        return residual_w
    for sign in (1, -1):
        bursts = find_bursts(rest_w if sign > 0 else load_w.max() - rest_w)
        steps_w = np.stack([step_w[bursts.start], step_w[bursts.stop]])
        size = bursts.watts / np.maximum(steps_w, 1)
        is_tied = (steps_w > LEAST_SWITCH_W) & (size > LEAST_RESIDUAL) & (size < 0.6)
        total = np.cumsum(np.pad(power_w > LEAST_SWITCH_W, (1, 0)))
        is_within = total[bursts.stop] - total[bursts.start] >= bursts.stop - bursts.start - 2
        is_within &= ~bursts.is_brief
        # A second stage comes in during a run, and ends with it.
        is_stage = is_tied[1] & (size[1] > LEAST_STAGE) & (bursts.watts > LEAST_SWITCH_W)
        found = np.flatnonzero(is_within & (is_tied.all(axis=0) | (is_stage & (sign > 0))))
        found_w = bursts.watts[found]
        lows, highs = np.searchsorted(np.sort(found_w), np.outer([0.8, 1.25], found_w))
        residual_w += sign * bursts.total_w(found[highs - lows >= LEAST_REPEATS], len(ts))
    return residual_w
