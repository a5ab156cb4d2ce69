"""The hidden Markov model: how states follow each other, and how the remainder moves."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wattsplit_models.arrays import Array
from wattsplit_models.hybrid.states import MAX_STATES, States
from wattsplit_models.hybrid.viterbi import (
    LEVEL_BINS,
    LEVEL_ZERO,
    LONGEST_MIN,
    MIXTURE_SCALES_W,
    VOLATILITY_BINS,
    VOLATILITY_RATE,
    Chain,
)

DWELL_EDGES_MIN = (1, 2, 3, 5, 8, 12, 18, 27, 45, 90, 240)

# Where the meter sees only the known appliances, the chain and the sum say most. Among other
# loads, the network does. The columns are those of `viterbi`.
EVIDENCE_WEIGHTS = {
    0.0: (0.5, 0.3, 0.5, 1.0, 0.15, 1.0, 0.85),
    0.15: (0.6, 0.4, 0.35, 0.45, 0.3, 0.3, 0.5),
    0.5: (1.0, 0.9, 0.15, 0.25, 0.1, 0.05, 0.3),
}


def fit_chain(states: States, power_w: Array, remainder_w: Array) -> Chain:
    """`power_w` is (n, appliances), with NaN for holes."""
    dwell_bin = np.searchsorted(DWELL_EDGES_MIN, np.arange(LONGEST_MIN + 1))
    size = len(states.level_w)
    log_next = np.zeros((size, dwell_bin[-1] + 1, MAX_STATES), np.float32)
    is_seen, mean_change_w = np.zeros((size, MAX_STATES), bool), states.spread_w.copy()
    for a, state in enumerate(states.label(power_w).T):
        own = states.of(a)
        counts = _count_transitions(state, own.stop - own.start, dwell_bin)
        log_next[own, :, : len(counts)] = np.log(_smooth(counts))
        is_seen[own, : len(counts)] = counts.any(axis=1)
        stays = (state[1:] == state[:-1]) & (state[1:] >= 0)
        total_w = np.bincount(state[1:][stays], np.abs(np.diff(power_w[:, a]))[stays], len(counts))
        mean_change_w[own] = (total_w + mean_change_w[own]) / (np.einsum("iji->i", counts) + 1)
    usual = np.array([np.median(remainder_w), remainder_w.var()])
    mixture_weights, log_level = _mixture_weights(np.diff(remainder_w)), _log_level(remainder_w)
    return Chain(dwell_bin, log_next, is_seen, mean_change_w, mixture_weights, log_level, usual)


def fit_evidence_weights(load_w: Array, remainder_w: Array) -> Array:
    """The weights of the Viterbi's evidence, by the remainder's share of the load's movement."""
    share = np.abs(np.diff(remainder_w)).sum() / max(np.abs(np.diff(load_w)).sum(), 1)
    shares, weights = np.array(list(EVIDENCE_WEIGHTS)), np.array(list(EVIDENCE_WEIGHTS.values()))
    return np.array([np.interp(np.sqrt(share), np.sqrt(shares), column) for column in weights.T])


def _count_transitions(state: Array, size: int, dwell_bin: Array) -> Array:
    """(from, dwell bin, to)."""
    index = np.arange(len(state))
    dwell = index + 1 - np.maximum.accumulate(np.where(np.diff(state, prepend=-2), index, 0))
    shape = size, dwell_bin[-1] + 1, size
    cell = state[:-1], dwell_bin.take(dwell[:-1], mode="clip"), state[1:]
    is_known = (state[:-1] >= 0) & (state[1:] >= 0)
    flat = np.ravel_multi_index(tuple(part[is_known] for part in cell), shape)
    return np.bincount(flat, minlength=np.prod(shape)).reshape(shape).astype(float)


def _smooth(counts: Array) -> Array:
    """Probabilities. Each dwell bin borrows two exits' worth of minutes from all of them."""
    pooled = counts.sum(axis=1, keepdims=True) + 0.3
    pooled /= pooled.sum(axis=2, keepdims=True)
    leaves = np.maximum(1 - np.einsum("iji->i", pooled), 1e-6)[:, None, None]
    blurred = counts + pooled * 2 / leaves
    blurred[:, 1:] += 0.3 * counts[:, :-1]
    return blurred / blurred.sum(axis=2, keepdims=True)


def _mixture_weights(change_w: Array) -> Array:
    """(VOLATILITY_BINS, MIXTURE_SCALES_W) by EM."""
    decay = VOLATILITY_RATE * (1 - VOLATILITY_RATE) ** np.arange(20)
    volatility = np.convolve(np.sqrt(np.abs(change_w)), [0, *decay])
    bins = np.minimum(np.sqrt(volatility[: len(change_w)]), VOLATILITY_BINS - 1).astype(int)
    stride = len(bins) // 50_000 + 1
    bins, squares = bins[::stride], np.square(MIXTURE_SCALES_W)
    density = squares / (squares + change_w[::stride, None] ** 2) ** 1.5
    weights = np.ones((VOLATILITY_BINS, len(MIXTURE_SCALES_W)))
    for _ in range(15):
        responsibility = density * weights[bins]
        responsibility /= responsibility.sum(axis=1, keepdims=True)
        prior = 20 * (responsibility.mean(axis=0) + 0.002)
        weights = np.eye(VOLATILITY_BINS)[bins].T @ responsibility + prior
        weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _log_level(remainder_w: Array) -> Array:
    """The remainder's log density by root watts, 0 at its peak. It falls steeply below a floor."""
    root = np.sign(remainder_w) * np.sqrt(np.abs(remainder_w))
    bins = (root + LEVEL_ZERO).clip(0, LEVEL_BINS - 1).astype(int)
    share = np.bincount(bins, minlength=LEVEL_BINS) / len(bins)
    centre = np.arange(LEVEL_BINS) - LEVEL_ZERO + 0.5
    share = 0.7 * gaussian_filter1d(share, 1) + 0.3 * gaussian_filter1d(share, 3)
    density = (share + 1e-4 * np.exp(np.minimum(centre, 0) / 2)) / (np.abs(centre) + 3)
    falling = density[density.argmax() :][::-1]
    np.maximum.accumulate(falling, out=falling)
    return np.log(density / density.max())
