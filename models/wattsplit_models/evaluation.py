"""Cross-validation: every minute is estimated by a model that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattsplit_models.appliance import describe
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Decoded, decode
from wattsplit_models.engine import WATTS, Progress
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS
from wattsplit_models.model import Model
from wattsplit_models.scoring import Scores, folds, measure

STAGES = Decoded._fields


@dataclass(frozen=True)
class Evaluation:
    home: Home
    folds: list[slice]
    estimate_w: dict[str, Array]  # stage -> (n, appliances)

    @cached_property
    def on_w(self) -> Array:
        """From the truth alone, so that every engine and fold is judged alike."""
        return np.array([a.on_w for a in map(describe, self.home.names, self.home.power_w.T)])

    def scores(self, stage: str, rows: slice = slice(None)) -> Scores:
        return measure(self.home.power_w[rows], self.estimate_w[stage][rows], self.on_w)


def cross_validate(
    home: Home,
    count: int,
    fit: Callable[[Home, Progress], Model],
    progress: Progress = lambda share: None,
) -> Evaluation:
    """Each fold is decoded as a new meter would be, from a cold start."""
    held_out = folds(home.minutes[:, TS], count)
    estimate_w = {stage: np.empty(home.power_w.shape, np.float32) for stage in STAGES}

    def part(start: float, size: float) -> Progress:
        return lambda share: progress((start + size * share) / count)

    for done, rows in enumerate(held_out):
        rest = np.r_[: rows.start, rows.stop : len(home.minutes)]
        model = fit(home.rows(rest), part(done, 0.9))
        decoded = decode(model, home.minutes[rows], part(done + 0.9, 0.1))
        for stage, result in zip(STAGES, decoded, strict=True):
            estimate_w[stage][rows] = result.estimate[:, :, WATTS]
    return Evaluation(home, held_out, estimate_w)
