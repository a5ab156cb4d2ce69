"""Paper 1 live, and paper 2 for the settled watts."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Settled
from wattsplit_models.engines.bphmm import Bphmm
from wattsplit_models.pattern.patterns import spread, window_seed, window_slots


class Obsa(Bphmm):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        mean_w = arrays["hmm.levels"][:-1, 1:, 0]
        between_w = np.where(mean_w[:, 1:] > 0, (mean_w[:, 1:] + mean_w[:, :-1]) / 2, np.inf)
        self.edges_w = np.column_stack([arrays["on_w"], between_w])  # where each state begins

    def settle(self, state: Array, minutes: Array, count: int, match: bool = True) -> Settled:
        estimate, slots = self.backtrack(state, minutes, count), window_slots(minutes[:count])
        found = self.patterns.match(spread(minutes[:count, m.LOAD_W], slots), window_seed(minutes))
        watts = found.watts[slots]
        states = (watts[:, :, None] > self.edges_w).sum(axis=2)
        # The swarm has no probabilities, so the HMM judges its answer.
        differs = (states > 0) != (estimate[:, :, STATE] > 0)
        estimate[differs, CONFIDENCE] = 1 - estimate[differs, CONFIDENCE]
        estimate[:, :, WATTS], estimate[:, :, STATE] = watts, states
        return Settled(estimate, found.time_coefficients, found.distance_w)
