"""Held-out scores: every minute is estimated by a model that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Decoded, decode
from wattsplit_models.engine import WATTS, Progress
from wattsplit_models.home import Home
from wattsplit_models.model import Model
from wattsplit_models.revision import revise
from wattsplit_models.scoring import Scores, measure

STAGES = (*Decoded._fields, "revised")


@dataclass(frozen=True)
class Evaluation:
    home: Home  # the minutes that are scored
    folds: list[slice]  # of those minutes
    estimate_w: dict[str, Array]  # stage -> (n, appliances)
    on_w: Array  # (appliances,)

    def scores(self, stage: str, rows: slice = slice(None)) -> Scores:
        return measure(self.home.power_w[rows], self.estimate_w[stage][rows], self.on_w)


def hold_out(
    home: Home,
    folds: list[slice],
    fit: Callable[[Home, Progress], Model],
    on_w: Array,
    zone: tzinfo = UTC,
    progress: Progress = lambda share: None,
) -> Evaluation:
    """Train without each fold, and decode it from a cold start, as a new meter would be.

    The folds follow one another. Minutes before the first are only trained on.
    """
    first = folds[0].start
    scored = home.rows(slice(first, folds[-1].stop))
    own_folds = [slice(rows.start - first, rows.stop - first) for rows in folds]
    estimate_w = {stage: np.empty(scored.power_w.shape, np.float32) for stage in STAGES}

    def part(start: float, size: float) -> Progress:
        return lambda share: progress((start + size * share) / len(folds))

    for done, rows in enumerate(folds):
        rest = np.r_[: rows.start, rows.stop : len(home.minutes)]
        model = fit(home.rows(rest), part(done, 0.9))
        decoded = decode(model, home.minutes[rows], part(done + 0.9, 0.1))
        results = *decoded, revise(model, decoded.live.minutes, zone)
        columns = list(map(model.names.index, home.names))
        for stage, result in zip(STAGES, results, strict=True):
            estimate_w[stage][own_folds[done]] = result.estimate[:, columns, WATTS]
    return Evaluation(scored, own_folds, estimate_w, on_w)
