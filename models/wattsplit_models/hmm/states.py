"""An appliance's states: off, and the components of a Gaussian mixture (Eq. 12-17)."""

import warnings
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wattsplit_models.arrays import Array

MAX_STATES = 4  # off included
MAX_SAMPLES = 2000
MINUTES_PER_STATE = 10
VARIANCE_FLOOR_W2 = 1.0
UNKNOWN = -1


class MixtureStates(NamedTuple):
    labels: Array  # (n,) int8: 0 is off, then rising with power; UNKNOWN in a hole
    mean_w: Array  # (states,)
    variance_w2: Array
    highest_w: Array


def fit_states(power_w: Array, on_w: float, current_a: Array | None = None) -> MixtureStates:
    """Cluster one appliance's minutes, (n,) with NaN for holes. BIC picks the number of states."""
    labels = np.where(np.isnan(power_w), UNKNOWN, 0).astype(np.int8)
    is_on = power_w > on_w
    if is_on.any():
        features = _features(power_w[is_on], None if current_a is None else current_a[is_on])
        labels[is_on] = 1 + _cluster(features, MAX_STATES - 1)
    members = [power_w[labels == k].astype(float) for k in range(max(labels.max(), 0) + 1)]
    members = [watts.clip(min=0) if len(watts) else np.zeros(1) for watts in members]
    return MixtureStates(
        labels,
        np.array([watts.mean() for watts in members]),
        np.array([max(watts.var(), VARIANCE_FLOOR_W2) for watts in members]),
        np.array([watts.max() for watts in members]),
    )


def _features(power_w: Array, current_a: Array | None) -> Array:
    """(n, 1) or (n, 2), with amps scaled to watts so that neither swamps the other."""
    power_w = power_w.astype(float)
    if current_a is None or np.mean(current_a > 0) < 0.5:
        return power_w[:, None]
    known = current_a > 0
    scaled_w = current_a * np.median(power_w[known] / current_a[known])
    return np.column_stack([power_w, np.where(known, scaled_w, power_w)])


def _cluster(features: Array, most: int) -> Array:
    """Each row's component, numbered from 0 by rising power."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    ordered = features[np.argsort(features[:, 0], kind="stable")]
    sample = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_SAMPLES)).astype(int)]
    most = min(most, len(sample) // MINUTES_PER_STATE, len(np.unique(sample[:, 0])))
    if most < 2:
        return np.zeros(len(features), int)
    # Levels closer than the mains voltage's own wander are one state. P and I are also collinear.
    floor_w2 = max(2.0, 0.01 * float(np.median(sample[:, 0]))) ** 2
    # On so few samples, threads only wait for each other, and on a busy machine for long.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        mixtures = [
            GaussianMixture(k, reg_covar=floor_w2, max_iter=40, random_state=0).fit(sample)
            for k in range(1, most + 1)
        ]
    component = min(mixtures, key=lambda mixture: mixture.bic(sample)).predict(features)
    component = np.unique(component, return_inverse=True)[1]
    mean_w = np.bincount(component, features[:, 0]) / np.bincount(component)
    return np.argsort(np.argsort(mean_w))[component]


def state_codes(labels: Array, counts: Array) -> Array:
    """The paper's binary code of each row of `labels` (n, appliances), first appliance highest.

    Where the code would pass 62 bits, the part so far is replaced by its rank.
    """
    codes, used = np.zeros(len(labels), np.int64), 0
    for column, count in zip(labels.T, counts, strict=True):
        bits = (int(count) - 1).bit_length()
        if used + bits > 62:
            codes = np.unique(codes, return_inverse=True)[1]
            used = int(codes.max()).bit_length()
        codes, used = codes << bits | column, used + bits
    return codes


def fill_holes(values: Array, is_hole: Array, load_w: Array) -> Array:
    """Give each hole in one appliance's record the value of the known minute nearest in load."""
    if is_hole.all() or not is_hole.any():
        return np.where(is_hole, 0, values)
    known = np.flatnonzero(~is_hole)
    known = known[np.argsort(load_w[known], kind="stable")]
    filled, between_w = values.copy(), (load_w[known[1:]] + load_w[known[:-1]]) / 2
    filled[is_hole] = values[known[np.searchsorted(between_w, load_w[is_hole])]]
    return filled
