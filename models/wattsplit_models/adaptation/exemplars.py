"""Exemplars: a few trusted runs of each appliance, which a model hands on to its successors.

They are rehearsed in every retraining, so that a heat pump is not forgotten over the summer,
and planted in validation, where their truth owes nothing to any model.
"""

from typing import Any

import numpy as np

from wattsplit_models.appliance import Appliance, stretches
from wattsplit_models.arrays import Array

KEPT_RUNS = 8
DRIFTS = (0.04, 0.15)
KEPT_MINUTES = 600  # for each appliance


def remember(appliance: Appliance, power_w: Array) -> list[str]:
    """Runs spread over the energies in (n,) watts, each as a line of whole watts."""
    starts, stops = stretches(power_w > appliance.on_w)
    if not len(starts):
        return []
    is_new = np.append(True, starts[1:] - stops[:-1] > appliance.pause_min)
    starts, stops = starts[is_new], stops[np.roll(is_new, -1)]
    idle_w = power_w[power_w <= appliance.on_w]
    above_w = np.maximum(power_w - (np.median(idle_w) if len(idle_w) else 0), 0)
    runs = [above_w[start:stop] for start, stop in zip(starts, stops, strict=True)]
    runs = sorted((r for r in runs if len(r) <= KEPT_MINUTES and np.isfinite(r).all()), key=np.sum)
    if not runs:
        return []
    energy = np.cumsum([run.sum() for run in runs])
    places = (np.array([3, 5, 1, 7, 2, 6, 0, 4]) + 0.5) / KEPT_RUNS  # the most usual first
    picked = [runs[i] for i in dict.fromkeys(np.searchsorted(energy, places * energy[-1]))]
    fit = np.searchsorted(np.cumsum([len(run) for run in picked]), KEPT_MINUTES, side="right")
    return [" ".join(f"{watts:.0f}" for watts in run) for run in picked[:fit]]


def recall(info: dict[str, Any], name: str) -> list[Array]:
    lines = info.get("memory", {}).get(name, {}).get("runs", [])
    return [np.array(line.split(), float) for line in lines]


def variants(info: dict[str, Any], name: str, rng: np.random.Generator) -> list[Array]:
    """Each remembered run as it was, and with more and fewer watts, as drift might leave it."""
    return [
        run_w * (1 + sign * rng.uniform(*DRIFTS))
        for sign in (0, 1, -1)
        for run_w in recall(info, name)
    ]


def usual_shares(info: dict[str, Any], names: tuple[str, ...]) -> Array:
    return np.array([info.get("memory", {}).get(name, {}).get("echo", 0.0) for name in names])
