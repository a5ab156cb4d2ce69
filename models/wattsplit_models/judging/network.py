"""From a home's usual day to the odds that it has each thing. It was fitted on simulated homes."""

from functools import cache
from pathlib import Path

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.hindsight import presence
from wattsplit_models.hybrid.intervals import LARGE
from wattsplit_models.kinds import KINDS

PATH = Path(__file__).with_name("weights.npz")
THINGS = (*LARGE, "pv")
_KINDS = [KINDS.index(kind) for kind in LARGE]
_MOST_SHIFT = 3.0  # hindsight is slow to forget, and knows real homes less well
LAYERS = 3
FADING = 0.95  # of what is remembered, with each day


def inputs(usual: Array, days: Array | float) -> Array:
    """`usual` is (n, COUNT): the mean of `days` days' features, as they have faded."""
    return np.arcsinh(5 * np.column_stack([usual, np.broadcast_to(1 / days, len(usual))]))


def log_odds(usual: Array, days: Array | float, weights: Arrays | None = None) -> Array:
    """(n, THINGS)"""
    values, weights = inputs(usual, days), weights or _weights()
    for layer in range(LAYERS):
        values = values @ weights[f"weights{layer}"] + weights[f"bias{layer}"]
        values = values.clip(min=0) if layer < LAYERS - 1 else values
    return values


def opinion(seen: Array, days: float) -> Array:
    """(3, 2) of each appliance, from hindsight's PRESENCE: its sureness, and its daily energy."""
    days = (1 - presence.FADING**days) / (1 - presence.FADING)
    energy = np.log(seen["evidence_wh"] / days / 300 + 1)
    return np.column_stack([10 * (presence.sureness(seen) - 0.7), energy])[_KINDS]


def joined(odds: Array, opinion: Array) -> Array:
    """(THINGS,) log odds, with hindsight's `opinion` in those of the appliances."""
    terms = np.column_stack([odds[:3], opinion, np.ones(3)])
    shift = (terms * _weights()["joint"]).sum(axis=1) - odds[:3]
    return odds + np.r_[shift.clip(-_MOST_SHIFT, _MOST_SHIFT), 0]


@cache
def _weights() -> Arrays:
    with np.load(PATH) as file:
        return {name: file[name].astype(float) for name in file}
