"""Paper 1 at both stages. OBSA only fills the `pattern` field."""

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays, unnest
from wattsplit_models.engine import WATTS, Settled
from wattsplit_models.hmm import viterbi
from wattsplit_models.hmm.chain import SuperStateHmm
from wattsplit_models.pattern.patterns import Budget, Patterns, spread, window_seed, window_slots

BUDGET = Budget(patience=20)  # enough, since one bird starts at the HMM's answer


class Bphmm:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.chain = SuperStateHmm(unnest("hmm", arrays))
        self.patterns = Patterns(unnest("pattern", arrays))

    def start(self) -> Array:
        return viterbi.new_trellis().ravel()

    def step(self, state: Array, minutes: Array) -> Array:
        return self.chain.step(state.reshape(-1, viterbi.WIDTH), minutes)

    def backtrack(self, state: Array, minutes: Array, count: int) -> Array:
        return self.chain.settle(state.reshape(-1, viterbi.WIDTH), minutes, count)

    def settle(self, state: Array, minutes: Array, count: int, match: bool = True) -> Settled:
        estimate, slots = self.backtrack(state, minutes, count), window_slots(minutes[:count])
        if not match:
            return Settled(estimate)
        warm = self.patterns.nearest(spread(estimate[:, :, WATTS], slots))
        load_w = spread(minutes[:count, m.LOAD_W], slots)
        found = self.patterns.match(load_w, window_seed(minutes), BUDGET, warm)
        return Settled(estimate, found.time_coefficients, found.distance_w)
