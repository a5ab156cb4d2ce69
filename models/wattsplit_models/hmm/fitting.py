"""From a home to a `SuperStateHmm`'s arrays."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Progress
from wattsplit_models.hmm.chain import AGREEMENT_EDGES, SuperStateHmm
from wattsplit_models.hmm.counting import Samples, count_tables
from wattsplit_models.hmm.states import (
    MAX_STATES,
    UNKNOWN,
    VARIANCE_FLOOR_W2,
    fill_holes,
    fit_states,
)
from wattsplit_models.hmm.symbols import cell_keys
from wattsplit_models.hmm.viterbi import new_trellis
from wattsplit_models.home import Home

GUESSED_WEIGHT = 0.05  # of a minute with a hole, beside 1 for a complete one
FOLDS = 4
HELD_OUT_MINUTES = 40_000  # enough; a long record needs only one fold
OCCUPANCY_WEIGHTS = (0, 0.15, 0.3, 0.5, 0.8)


def unmetered_w(home: Home) -> Array:
    """The load less the appliances, (n,), with a guess for those that have a hole."""
    load_w = home.minutes[:, m.LOAD_W]
    metered_w = sum(fill_holes(watts, np.isnan(watts), load_w) for watts in home.power_w.T)
    return (load_w - metered_w).clip(min=0)


def fit_chain(home: Home, on_w: Array, progress: Progress) -> Arrays:
    load_w, current_a = home.minutes[:, m.LOAD_W], home.minutes[:, m.LOAD_CURRENT_A]
    levels = np.zeros((len(on_w) + 1, MAX_STATES, 3))
    truth = np.empty(home.power_w.shape, np.int8, order="F")
    for a, name in enumerate(home.names):
        states = fit_states(home.power_w[:, a], on_w[a], home.current_a.get(name))
        truth[:, a], levels[a, : len(states.mean_w)] = states.labels, np.transpose(states[1:])
        progress(0.6 * (a + 1) / len(on_w))
    remainder_w = unmetered_w(home)
    levels[-1, 0] = remainder_w.mean(), max(remainder_w.var(), VARIANCE_FLOOR_W2), np.inf

    flows = (current_a > 0) & (load_w > 0)
    volts = np.median(load_w[flows] / current_a[flows]) if flows.mean() > 0.5 else np.nan
    samples = Samples(
        home.minutes[:, m.TS],
        cell_keys(load_w, current_a, volts),
        np.column_stack([fill_holes(labels, labels == UNKNOWN, load_w) for labels in truth.T]),
        np.where((truth == UNKNOWN).any(axis=1), GUESSED_WEIGHT, 1.0),
    )
    shared = {"levels": levels, "volts": np.array(volts)}
    miss_w, outcomes = _hold_out(home, samples, truth, shared)
    best = min(range(len(OCCUPANCY_WEIGHTS)), key=lambda k: miss_w[k] * (2 - _mean_f1(outcomes[k])))
    tables = _weighted(count_tables(samples), OCCUPANCY_WEIGHTS[best])
    return shared | tables | {"confidence": _confidence(outcomes[best])}


def _weighted(tables: Arrays, weight: float) -> Arrays:
    """B times pi to this power.

    Unmetered load lasts for minutes, yet B takes each minute of it as new evidence for some rare
    state. The noisier the meter, the more weight it takes to hold that back.
    """
    b_log = tables["b_log"] + weight * tables["log_pi"][tables["b_state"]]
    return tables | {"b_log": b_log.astype(np.float32)}


def _hold_out(home: Home, samples: Samples, truth: Array, shared: Arrays) -> tuple[Array, Array]:
    """For each occupancy weight, on held-out days: the watts missed, and the count of minutes by
    (appliance, said on, agreement bin, was right)."""
    count, appliances = truth.shape
    shape = (appliances, 2, len(AGREEMENT_EDGES) + 1, 2)
    miss_w, outcomes = np.zeros(len(OCCUPANCY_WEIGHTS)), np.zeros((len(OCCUPANCY_WEIGHTS), *shape))
    bins = np.zeros(shape[:-1]) + np.arange(shape[2])  # as a table, this makes CONFIDENCE the bin
    block = np.arange(count) // min(m.DAY_S // m.MINUTE_S, count // FOLDS)
    folds = max(FOLDS, count // HELD_OUT_MINUTES)
    for fold in range(min(FOLDS, 1 + HELD_OUT_MINUTES * folds // (count + 1))):
        is_held = block % folds == fold
        tables, labels = count_tables(samples.rows(~is_held)), truth[is_held]
        for k, weight in enumerate(OCCUPANCY_WEIGHTS):
            chain = SuperStateHmm(shared | _weighted(tables, weight) | {"confidence": bins})
            estimate = chain.step(new_trellis(), home.minutes[is_held])
            miss_w[k] += np.nansum(np.abs(estimate[:, :, WATTS] - home.power_w[is_held]))
            is_on, level = estimate[:, :, STATE] > 0, estimate[:, :, CONFIDENCE].astype(int)
            where = np.arange(appliances), is_on, level, is_on == (labels > 0)
            cells = np.ravel_multi_index(where, shape)[labels != UNKNOWN]
            outcomes[k] += np.bincount(cells, minlength=outcomes[k].size).reshape(shape)
    return miss_w, outcomes


def _mean_f1(outcomes: Array) -> float:
    hits, mistakes = outcomes[:, 1, :, 1].sum(axis=1), outcomes[..., 0].sum(axis=(1, 2))
    return float(np.mean(2 * hits / np.maximum(2 * hits + mistakes, 1)))


def _confidence(outcomes: Array) -> Array:
    """The share that was right. A bin that was seldom met leans on its neighbours' record."""
    right, said = outcomes[..., 1], outcomes.sum(axis=-1)
    overall = (right.sum(axis=2, keepdims=True) + 1) / (said.sum(axis=2, keepdims=True) + 2)
    return (right + 10 * overall) / (said + 10)
