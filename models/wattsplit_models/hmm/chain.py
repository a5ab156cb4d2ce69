"""A trained HMM: from minutes to states, watts and confidence."""

from typing import Any

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.hmm import viterbi
from wattsplit_models.hmm.allocation import allocate
from wattsplit_models.hmm.symbols import POWER_ONLY, cell_keys, nearest_symbol
from wattsplit_models.kernels import kernel

LOG_JUMP = -2.0
MARGIN = 8.0
AGREEMENT_EDGES = (0.6, 0.75, 0.9, 0.97, 0.995)  # of the survivors' share that agrees with the best
_TABLES = (
    "b_start",
    "b_state",
    "b_log",
    "a_start",
    "a_state",
    "a_log",
    "log_pi",
    "labels",
    "log_switch",
)


class SuperStateHmm:
    """Its arrays, for N super-states and K symbols:

    alphabet (K,), volts (), b_*, a_*, log_pi (N,), labels (N, appliances), log_switch: see
    `symbols` and `viterbi.advance`. levels (appliances + 1, states, 3): the mean, variance and
    highest watts of each state, with the remainder last. confidence (appliances, 2, bins): how
    often "off" and "on" were right on held-out minutes, by agreement.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.tables: tuple[Any, ...] = (*(arrays[name] for name in _TABLES), LOG_JUMP, MARGIN)
        self.alphabet, self.volts = arrays["alphabet"], float(arrays["volts"])
        self.labels = arrays["labels"]
        self.readout = self.labels, arrays["levels"], arrays["confidence"]

    def step(self, trellis: Array, minutes: Array) -> Array:
        ts, symbols = observe(minutes, self.alphabet, self.volts)
        best, jumped, on_share = viterbi.advance(trellis, ts, symbols, *self.tables)
        _flag_jumps(minutes, jumped)
        return _estimate(minutes, best, on_share, *self.readout)

    def settle(self, trellis: Array, minutes: Array, count: int) -> Array:
        path, on_share = viterbi.backtrack(trellis, len(minutes), self.labels)
        return _estimate(minutes[:count], path, on_share, *self.readout)


@kernel
def observe(minutes: Array, alphabet: Array, volts: float) -> tuple[Array, Array]:
    """Each minute's time and symbol. Flags those that are unseen, or lack the model's current."""
    keys = cell_keys(minutes[:, m.LOAD_W], minutes[:, m.LOAD_CURRENT_A], volts)
    ts, symbols = np.empty(len(keys)), np.empty(len(keys), np.int64)
    for t in range(len(keys)):
        ts[t], symbols[t] = minutes[t, m.TS], nearest_symbol(alphabet, keys[t])
        flags = m.UNSEEN_READING if alphabet[symbols[t]] != keys[t] else 0
        if keys[t] >= POWER_ONLY and not np.isnan(volts):
            flags |= m.MISSING_FIELD
        minutes[t, m.FLAGS] = int(minutes[t, m.FLAGS]) | flags
    return ts, symbols


@kernel
def _flag_jumps(minutes: Array, jumped: Array) -> None:
    for t in range(len(minutes)):
        if jumped[t]:
            minutes[t, m.FLAGS] = int(minutes[t, m.FLAGS]) | m.UNSEEN_TRANSITION


@kernel
def _estimate(
    minutes: Array, path: Array, on_share: Array, labels: Array, levels: Array, confidence: Array
) -> Array:
    appliances = labels.shape[1]
    estimate, parts = np.empty((len(minutes), appliances, 3)), np.empty((4, appliances + 1))
    mean_w, variance_w2, highest_w, watts = parts[0], parts[1], parts[2], parts[3]
    for t in range(len(minutes)):
        for a in range(appliances + 1):
            state = labels[path[t], a] if a < appliances else 0
            for k in range(3):
                parts[k, a] = levels[a, state, k]
        allocate(minutes[t, m.LOAD_W], mean_w, variance_w2, highest_w, watts)
        for a in range(appliances):
            state = labels[path[t], a]
            agreement, level = on_share[t, a] if state else 1 - on_share[t, a], 0
            for edge in AGREEMENT_EDGES:
                level += agreement >= edge
            estimate[t, a, WATTS], estimate[t, a, STATE] = watts[a], state
            estimate[t, a, CONFIDENCE] = confidence[a, min(state, 1), level]
    return estimate
