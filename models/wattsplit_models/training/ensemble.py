"""Fits the hybrid engine's parts, and trains its networks side by side."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.engine import Progress
from wattsplit_models.engines.hybrid import Hybrid, to_arrays
from wattsplit_models.generation import Generation
from wattsplit_models.hmm.fitting import unmetered_w
from wattsplit_models.home import Home
from wattsplit_models.hybrid.chain import fit_chain, fit_evidence_weights
from wattsplit_models.hybrid.contributions import last_read
from wattsplit_models.hybrid.features import fill_nonactive, input_count
from wattsplit_models.hybrid.gradient import new_weights
from wattsplit_models.hybrid.network import Weights
from wattsplit_models.hybrid.remix import Remixer
from wattsplit_models.hybrid.stages import Settings
from wattsplit_models.hybrid.states import fit_states
from wattsplit_models.hybrid.trainer import NetworkTrainer
from wattsplit_models.pattern.extraction import fit_patterns

WIDTH, CELLS, KNOTS = 64, 32, 28
NETWORKS = 2  # averaged; a quick training has one
STEPS = 2000  # for each network, on FULL_MINUTES or more; a shorter record is soon learned by heart
FULL_MINUTES = 30_000
RATE = 0.008
SEED = 0


class Ensemble:
    def __init__(
        self,
        home: Home,
        on_w: Array,
        generation: Generation,
        effort: float,
        start: Hybrid | None = None,
    ) -> None:
        """`home` has prepared minutes. `start` lends its networks, states and settings."""
        home = replace(home, minutes=generation.hindsight(home.minutes, home.power_w).copy())
        remainder_w = unmetered_w(home)
        states = start.states if start else fit_states(home.power_w, on_w)
        self.settings = start.settings if start else _settings(home, on_w, remainder_w)
        fill_nonactive(home.minutes, self.settings.usual)
        self.remixer = Remixer(home, states, generation)
        self.patterns = fit_patterns(home.minutes[:, m.TS], home.power_w, on_w, remainder_w)
        self.chain = fit_chain(states, home.power_w, remainder_w)

        length = np.clip((len(home.minutes) / FULL_MINUTES) ** 0.7, 0.35, 1)
        steps, self.trainers = max(round(effort * length * STEPS), 30), []
        count = len(start.weights.embedding) if start else NETWORKS if effort >= 0.5 else 1
        for i, rng in enumerate(np.random.default_rng(SEED).spawn(count)):
            if start:
                weights = Weights(*(stack[i].copy() for stack in start.weights))
            else:
                inputs = input_count(self.settings.knots_w)
                weights = new_weights(inputs, WIDTH, CELLS, len(states.level_w), rng)
            self.trainers.append(NetworkTrainer(weights, RATE / 4 if start else RATE, steps, rng))

    @property
    def arrays(self) -> Arrays:
        """The engine as it stands."""
        averaged = zip(*(trainer.averaged for trainer in self.trainers), strict=True)
        weights = Weights(*map(np.stack, averaged))
        return to_arrays(weights, self.remixer.states, self.chain, self.settings, self.patterns)

    def train(self, is_usable: Array, until: float, progress: Progress) -> None:
        """Take the steps up to this share of all, on these minutes."""
        self.remixer.use(is_usable)
        first, *others = (t.run(self.remixer, self.settings, until) for t in self.trainers)
        is_over = False

        def follow(steps: Iterator[int]) -> None:
            for _ in steps:
                if is_over:
                    return

        # The matrices are too small to share among threads, and the results would vary.
        with threadpool_limits(1), ThreadPoolExecutor() as pool:
            try:
                followers = pool.map(follow, others)
                for done in first:
                    progress(done / self.trainers[0].steps)
                list(followers)
            finally:
                is_over = True  # so that Ctrl-C need not wait


def _settings(home: Home, on_w: Array, remainder_w: Array) -> Settings:
    read = home.minutes[np.unique(last_read(home.minutes))[-200_000:]]
    has = np.isfinite(read).mean(axis=0) > 0.2
    usual_v = 0.0
    if has[m.CURRENT_A] and has[m.VOLTAGE_V]:
        usual_v = np.nanmedian(read[:, m.VOLTAGE_V])
    elif (flows := read[:, m.CURRENT_A] > 1).any():  # a heater's watts per amp are the voltage
        usual_v = np.quantile(np.abs(read[flows, m.POWER_W]) / read[flows, m.CURRENT_A], 0.98)
    used = [m.CURRENT_A, m.VOLTAGE_V] if usual_v else []
    used = [m.REACTIVE_VAR] if has[m.REACTIVE_VAR] else used
    highest_w = 1.5 * home.minutes[:, m.LOAD_W].max() + 3000
    return Settings(
        knots_w=_knots_w(home, on_w),
        usual=np.array([highest_w, usual_v, has[m.REACTIVE_VAR]], float),
        columns=np.array([column for column in used if has[column]], np.int64),
        evidence_weights=fit_evidence_weights(home.minutes[:, m.LOAD_W], remainder_w),
        calibration=np.array([[1.0, 0.0]] * 2),
    )


def _knots_w(home: Home, on_w: Array) -> Array:
    """Evenly spaced in log watts, and closer where the appliances work."""
    grid_w = np.geomspace(8, max(np.quantile(home.minutes[:, m.LOAD_W], 0.999), 100), 400)
    rank = np.linspace(0, 1, len(grid_w))
    for column, threshold_w in zip(home.power_w.T, on_w, strict=True):
        watts = np.sort(column[column > threshold_w])
        rank += 0.6 / len(on_w) * np.searchsorted(watts, grid_w) / max(len(watts), 1)
    return np.interp(np.linspace(rank[0], rank[-1], KNOTS), rank, grid_w).astype(np.float32)
