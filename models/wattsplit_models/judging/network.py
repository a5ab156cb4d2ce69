"""From a home's usual day to the odds that it has each thing. It was fitted on simulated homes."""

from functools import cache
from pathlib import Path

import numpy as np

from wattsplit_models.arrays import Array, Arrays

PATH = Path(__file__).with_name("weights.npz")
THINGS = ("ev_charger", "heat_pump", "water_heater", "pv")
FADING = 0.95  # of what is remembered, with each day


def inputs(usual: Array, days: Array | float) -> Array:
    """`usual` is (n, COUNT): the mean of `days` days' features, as they have faded."""
    return np.arcsinh(5 * np.column_stack([usual, np.broadcast_to(1 / days, len(usual))]))


def log_odds(usual: Array, days: Array | float) -> Array:
    """(n, THINGS)"""
    values, weights = inputs(usual, days), _weights()
    for layer in range(last := len(weights) // 2):
        values = values @ weights[f"weights{layer}"] + weights[f"bias{layer}"]
        values = values.clip(min=0) if layer < last - 1 else values
    return values


@cache
def _weights() -> Arrays:
    with np.load(PATH) as file:
        return {name: file[name].astype(float) for name in file}
