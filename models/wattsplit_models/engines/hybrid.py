"""A network scores each state, a Viterbi step decides, and OBSA matches each window."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays, unnest
from wattsplit_models.engine import WATTS, Settled
from wattsplit_models.hybrid import stages
from wattsplit_models.hybrid.features import input_count
from wattsplit_models.hybrid.network import Weights
from wattsplit_models.hybrid.states import States
from wattsplit_models.hybrid.viterbi import Chain
from wattsplit_models.kernels import kernel
from wattsplit_models.pattern.patterns import Budget, Patterns, window_seed
from wattsplit_models.pattern.swarm import LENGTH

BUDGET = Budget(birds=12, iterations=40, patience=12)  # one bird starts at the Viterbi's answer


class Hybrid:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.weights = Weights(**unnest("network", arrays))
        self.states = States(**unnest("states", arrays))
        self.settings = stages.Settings(**unnest("settings", arrays))
        self.parts = self.weights, self.states, Chain(**unnest("chain", arrays)), self.settings
        self.patterns = Patterns(unnest("pattern", arrays))
        self.pattern_share = float(arrays["pattern_share"])
        shape = self.weights.entry.shape[1], self.weights.heads.shape[3]
        if shape != (input_count(self.settings.knots_w), 3 * self.states.first[-1]):
            raise ValueError("its network does not fit its inputs and states")

    def start(self) -> Array:
        return stages.new_state(self.weights, len(self.states.first) - 1)

    def step(self, state: Array, minutes: Array) -> Array:
        return stages.step(*self.parts, state, minutes)

    def settle(self, state: Array, minutes: Array, count: int) -> Settled:
        estimate = stages.settle(*self.parts, state, minutes, count)
        load_w, power_w = _window(minutes, estimate)
        warm = self.patterns.nearest(power_w)
        match = self.patterns.match(load_w, window_seed(minutes), BUDGET, warm)
        _blend(minutes, match.watts, self.pattern_share, estimate)
        return Settled(estimate, match.time_coefficients, match.distance_w)


@kernel
def _window(minutes: Array, estimate: Array) -> tuple[Array, Array]:
    """The load and the appliances' watts over a whole window, with NaN for missing minutes."""
    load_w, power_w = np.full(LENGTH, np.nan), np.full((LENGTH, estimate.shape[1]), np.nan)
    for t in range(len(estimate)):
        slot = int(minutes[t, m.TS] // m.MINUTE_S) % LENGTH
        load_w[slot] = minutes[t, m.LOAD_W]
        for a in range(estimate.shape[1]):
            power_w[slot, a] = estimate[t, a, WATTS]
    return load_w, power_w


@kernel
def _blend(minutes: Array, pattern_w: Array, share: float, estimate: Array) -> None:
    """Move the watts towards the matched patterns', where the two tell the same story."""
    for t in range(len(estimate)):
        slot = int(minutes[t, m.TS] // m.MINUTE_S) % LENGTH
        for a in range(estimate.shape[1]):
            gap_w = pattern_w[slot, a] - estimate[t, a, WATTS]
            if abs(gap_w) < 0.2 * estimate[t, a, WATTS]:
                estimate[t, a, WATTS] += share * gap_w
