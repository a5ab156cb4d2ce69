"""Each appliance's states: off, and then bands of power."""

from typing import NamedTuple

import numpy as np

from wattsplit_models.arrays import Array

MAX_STATES = 5
_LEAST_MINUTES = 5
_LEAST_GAIN = 0.3  # what a further band must take off the mean squared miss, in root watts
_SAMPLE = 2000


class States(NamedTuple):
    """All but `first` are float32 (states,), appliance after appliance."""

    first: Array  # (appliances + 1,) where each appliance's states start
    above_w: Array  # a state lies above this
    highest_w: Array
    level_w: Array
    spread_w: Array
    log_prior: Array

    def of(self, appliance: int) -> slice:
        return slice(*self.first[appliance : appliance + 2])

    def label(self, power_w: Array) -> Array:
        """The state of each of (..., appliances) watts, counted from off; -1 for a hole."""
        state = np.zeros(power_w.shape, np.int8)
        for a in range(len(self.first) - 1):
            for above_w in self.above_w[self.of(a)][1:]:
                state[..., a] += power_w[..., a] > above_w
        state[np.isnan(power_w)] = -1
        return state


def fit_states(power_w: Array, on_w: Array) -> States:
    """From (n, appliances) watts with NaN for holes. What never ran has only its off state."""
    first, rows = [0], []
    for column, threshold_w in zip(power_w.T, on_w, strict=True):
        watts = column[~np.isnan(column)].clip(min=0)
        bounds_w = _bounds_w(watts[watts > threshold_w], threshold_w)
        state = np.searchsorted(bounds_w, watts)
        for s, above_w in enumerate([0, *bounds_w]):
            own_w = watts[state == s] if (state == s).any() else np.zeros(1)
            level_w = np.median(own_w)
            spread_w = np.abs(own_w - level_w).mean() + 1 + level_w / 100
            highest_w = 1.15 * own_w.max() if s else min(own_w.max(), threshold_w)
            share = ((state == s).sum() + 1) / (len(watts) + len(bounds_w) + 1)
            rows.append((above_w, highest_w, level_w, spread_w, np.log(share)))
        first.append(len(rows))
    return States(np.array(first), *np.array(rows, np.float32).T.copy())


def _bounds_w(watts: Array, on_w: float) -> list[float]:
    """Split the band that gains most, in root watts, so that a pump is told from a heater."""
    if not len(watts):
        return []
    roots = np.sqrt(np.quantile(watts, np.linspace(0, 1, min(len(watts), _SAMPLE))))
    least = max(_LEAST_MINUTES * len(roots) / len(watts), 2)
    cuts: list[float] = []
    while len(cuts) < MAX_STATES - 2:
        gain, cut = max(_split(band, least) for band in np.split(roots, roots.searchsorted(cuts)))
        if gain < _LEAST_GAIN * len(roots):
            break
        cuts = sorted([*cuts, cut])
    return [on_w, *np.square(cuts)]


def _split(band: Array, least: float) -> tuple[float, float]:
    """The largest fall in squared miss from one cut of sorted values, and where it lies."""
    count = len(band)
    below = np.arange(1, count)
    gain = np.cumsum(band - band.mean())[:-1] ** 2 * count / (below * (count - below))
    gain[(np.minimum(below, count - below) < least) | (np.diff(band) == 0)] = 0
    return (gain.max(), band[gain.argmax() :][:2].mean()) if count > 1 else (0, 0)
