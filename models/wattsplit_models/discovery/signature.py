"""A kind, narrowed to one home's appliance."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.catalogue.kind import Kind, Record, log_normal
from wattsplit_models.discovery.bursts import Bursts

WEEK_MIN = 7 * 1440
PLACES = 4  # a run's first three bursts are told apart; the later ones are all alike
PRIOR_RUNS = 4  # the catalogue counts for this many runs
LEAST_SD = 0.2

Run = Array  # the indices of its bursts, in time order
LogNormal = tuple[float, float]  # median, and deviation of the logarithm


class Signature(Record):
    kind: Kind
    watts: LogNormal
    minutes: LogNormal
    later_minutes: LogNormal
    pause_minutes: LogNormal
    goes_on: tuple[float, ...]  # (PLACES,) the chance of another burst after each
    runs_per_week: float

    @classmethod
    def of(cls, kind: Kind, watts: float) -> "Signature":
        """What the catalogue expects of an appliance of these watts."""
        low, high = kind.bursts
        goes_on = [
            0.96 if place < low else max(high - place, 0) / (max(high - place, 0) + 1)
            for place in range(1, PLACES)
        ]
        beyond = max((max(low, PLACES) + high) / 2 - PLACES, 0)
        return cls(
            kind=kind,
            watts=(watts, kind.variation),
            minutes=log_normal(kind.minutes, LEAST_SD),
            later_minutes=log_normal(kind.later_minutes or kind.minutes, LEAST_SD),
            pause_minutes=log_normal(kind.pause_minutes, LEAST_SD),
            goes_on=(*goes_on, beyond / (beyond + 1)),
            runs_per_week=kind.runs_per_week,
        )

    def refit(self, bursts: Bursts, runs: list[Run], weeks: float) -> "Signature":
        """The signature of these runs, drawn towards the catalogue's while they are few."""
        if not runs:
            return self
        prior = Signature.of(self.kind, self.watts[0])
        every = np.concatenate(runs)
        whole_w = bursts.watts[every[~bursts.is_brief[every]]]
        watts = float(np.median(whole_w)) if len(whole_w) else self.watts[0]
        deviation = 1.48 * np.median(np.abs(np.log(whole_w / watts))) if len(whole_w) else 0.0
        trust = len(whole_w) / (len(whole_w) + 4 * PRIOR_RUNS)
        variation = np.clip(trust * deviation + (1 - trust) * prior.watts[1], 0.01, None)
        minutes = bursts.lengths_min(watts)
        later = np.concatenate([run[1:] for run in runs])
        earlier = np.concatenate([run[:-1] for run in runs])
        places = np.concatenate([np.minimum(np.arange(len(run)), PLACES - 1) for run in runs])
        reached = np.bincount(places, minlength=PLACES)
        ended = np.bincount([min(len(run), PLACES) - 1 for run in runs], minlength=PLACES)
        goes_on = (reached - ended + PRIOR_RUNS * np.array(prior.goes_on)) / (reached + PRIOR_RUNS)
        # Or else stray bursts would teach a dishwasher that one is enough.
        if self.kind.bursts[0] > 1:
            goes_on[0] = max(goes_on[0], prior.goes_on[0])
        return Signature(
            kind=self.kind,
            watts=(watts, min(float(variation), 1.5 * prior.watts[1])),
            minutes=_blend(prior.minutes, minutes[[run[0] for run in runs]]),
            later_minutes=_blend(prior.later_minutes, minutes[later]),
            pause_minutes=_blend(
                prior.pause_minutes, bursts.start[later] - bursts.stop[earlier] + 1.0
            ),
            goes_on=tuple(goes_on.tolist()),
            runs_per_week=np.clip(len(runs) / weeks / prior.runs_per_week, 0.5, 3)
            * prior.runs_per_week,
        )

    def is_like(self, other: "Signature") -> bool:
        """Whether the two have bursts of much the same height and length."""
        apart = abs(np.log(self.watts[0] / other.watts[0]))
        longer = abs(np.log(self.minutes[0] / other.minutes[0]))
        return bool(
            apart < 0.04 + self.watts[1] + other.watts[1] + 15 / self.watts[0]
            and longer < 1.2 * (self.minutes[1] + other.minutes[1])
        )


def _blend(prior: LogNormal, values: Array) -> LogNormal:
    logs, centre = np.log(values), np.log(prior[0])
    count = len(logs) + PRIOR_RUNS
    mean = (logs.sum() + PRIOR_RUNS * centre) / count
    mean = np.clip(mean, centre - 1.5 * prior[1], centre + 1.5 * prior[1])  # it stays its kind
    squares = ((logs - mean) ** 2).sum() + PRIOR_RUNS * (prior[1] ** 2 + (centre - mean) ** 2)
    # Runs were picked by this law, so their spread understates it.
    return float(np.exp(mean)), float(
        np.clip(np.sqrt(squares / count) / prior[1], 0.7, 1.2) * prior[1]
    )
