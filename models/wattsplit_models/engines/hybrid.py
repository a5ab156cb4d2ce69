"""A network scores each state, a Viterbi step decides, and OBSA matches each window."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays, nest, unnest
from wattsplit_models.engine import WATTS, Settled
from wattsplit_models.hybrid import stages
from wattsplit_models.hybrid.features import input_count
from wattsplit_models.hybrid.network import Weights
from wattsplit_models.hybrid.state import from_format_1, new_state
from wattsplit_models.hybrid.states import States
from wattsplit_models.hybrid.viterbi import Chain
from wattsplit_models.kernels import kernel
from wattsplit_models.pattern.patterns import Budget, Patterns, window_seed
from wattsplit_models.pattern.swarm import LENGTH

BUDGET = Budget(birds=12, iterations=40, patience=12)  # one bird starts at the Viterbi's answer

# Each part's prefix in a model file, and the fields that are stored under another name.
_PARTS: dict[str, Any] = {
    "network": Weights,
    "states": States,
    "chain": Chain,
    "settings": stages.Settings,
}
_STORED_AS = {
    "embedding": "entry",
    "gating": "drives",
    "outputs": "mixes",
    "mean_change_w": "wobble_w",
    "mixture_weights": "jump_shares",
    "evidence_weights": "trust",
}


def to_arrays(
    weights: Weights, states: States, chain: Chain, settings: stages.Settings, patterns: Arrays
) -> Arrays:
    """What `Hybrid` is made from."""
    parts: tuple[Any, ...] = weights, states, chain, settings
    arrays = {
        _stored_name(prefix, field): array
        for prefix, part in zip(_PARTS, parts, strict=True)
        for field, array in part._asdict().items()
    }
    # Format 1 requires `pattern_share`, and it counts in a model's id. Nothing here reads it.
    return arrays | nest("pattern", patterns) | {"pattern_share": np.array(0.0)}


def _stored_name(prefix: str, field: str) -> str:
    return f"{prefix}.{_STORED_AS.get(field, field)}"


class Hybrid:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.weights, self.states, self.chain, self.settings = (
            part(*(arrays[_stored_name(prefix, field)] for field in part._fields))
            for prefix, part in _PARTS.items()
        )
        self._plain = tuple(map(tuple, (self.weights, self.states, self.chain, self.settings)))
        self.patterns = Patterns(unnest("pattern", arrays))
        shape = self.weights.embedding.shape[1], self.weights.heads.shape[3]
        if shape != (input_count(self.settings.knots_w), 3 * int(self.states.first[-1])):
            raise ValueError("its network does not fit its inputs and states")

    def without(self, appliances: Iterable[int]) -> "Hybrid":
        """The same engine, for which these are always off and draw nothing."""
        log_prior, highest_w = self.states.log_prior.copy(), self.states.highest_w.copy()
        for own in map(self.states.of, appliances):
            log_prior[own][1:], highest_w[own] = -1000, 0
        return Hybrid(self.arrays | {"states.log_prior": log_prior, "states.highest_w": highest_w})

    def start(self) -> Array:
        return new_state(self.weights, len(self.states.first) - 1)

    def from_format_1(self, stored: Array) -> Array:
        return from_format_1(self.weights, len(self.states.first) - 1, stored)

    def step(self, state: Array, minutes: Array) -> Array:
        return stages.step(self._plain, state, minutes)

    def settle(self, state: Array, minutes: Array, count: int, match: bool = True) -> Settled:
        estimate = stages.settle(self._plain, state, minutes, count)
        if not match:
            return Settled(estimate)
        load_w, power_w = _window(minutes, estimate)
        warm = self.patterns.nearest(power_w)
        found = self.patterns.match(load_w, window_seed(minutes), BUDGET, warm)
        return Settled(estimate, found.time_coefficients, found.distance_w)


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
