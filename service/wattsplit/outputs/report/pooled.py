"""Many meters' scores together: energy is summed, and the other measures are averaged."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from wattsplit.outputs.report.tables import score_rows
from wattsplit_models.arrays import Array
from wattsplit_models.scoring import Scores, known_mean

_MEASURES = [one.name for one in fields(Scores)]


class MeterScores(NamedTuple):
    label: str
    names: tuple[str, ...]
    stages: dict[str, Scores]
    summary: dict[str, Any]  # as JSON


@dataclass
class Pooled:
    meters: dict[str, MeterScores] = field(default_factory=dict)

    @property
    def stages(self) -> list[str]:
        return list(next(iter(self.meters.values())).stages)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for one in self.meters.values() for name in one.names))

    def by_appliance(self, stage: str) -> Scores:
        names = np.array([name for one in self.meters.values() for name in one.names])
        every = np.hstack([_as_rows(one.stages[stage]) for one in self.meters.values()])
        return _together(every[:, names == name] for name in self.names)

    def meter_rows(self, stage: str) -> list[tuple[str, ...]]:
        scores = _together(_as_rows(one.stages[stage]) for one in self.meters.values())
        return score_rows(tuple(one.label for one in self.meters.values()), scores, "Meter")[:-1]


def _as_rows(scores: Scores) -> Array:
    """(measures, appliances)"""
    return np.array([getattr(scores, name) for name in _MEASURES])


def _together(groups: Iterable[Array]) -> Scores:
    """One entry for each group of `_as_rows`."""
    sums = [np.sum if name == "minutes" or "kwh" in name else known_mean for name in _MEASURES]
    wholes = [[whole(row) for whole, row in zip(sums, rows, strict=True)] for rows in groups]
    return Scores(*np.array(wholes).T)
