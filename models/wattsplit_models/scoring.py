"""How far estimates are from the truth, and how data is split to find that out fairly."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Grid, Timing
from wattsplit_models.home import Home
from wattsplit_models.minutes import DAY_S, MINUTE_S, POWER_W, TS, WATT_MINUTES_PER_KWH


@dataclass(frozen=True)
class Scores:
    """Each array is (appliances,), and NaN where the measure has no meaning."""

    minutes: Array  # with a known truth; no others count
    true_kwh: Array
    estimated_kwh: Array
    misassigned_kwh: Array  # the sum of |estimate - truth|
    state_accuracy: Array  # on or off, 0 to 1: paper 1, Eq. 29; paper 2, Eq. 13
    mae_w: Array  # the mean of |estimate - truth|
    rmse_w: Array  # paper 1, Eq. 30; paper 2, Eq. 14
    normalised_rmse: Array  # over the mean power while on: paper 2, Table 4
    precision: Array
    recall: Array
    f1: Array  # paper 2, Eq. 16

    @property
    def errors(self) -> Array:
        """Each appliance's misassigned energy, in percent of its true energy."""
        return 100 * _ratio(self.misassigned_kwh, self.true_kwh)

    @property
    def error(self) -> float:
        """Misassigned energy over all appliances, in percent. Answering "off" scores 100."""
        return float(100 * _ratio(self.misassigned_kwh.sum(), self.true_kwh.sum()))

    @property
    def mean_f1(self) -> float:
        return known_mean(self.f1)


def measure(truth_w: Array, estimate_w: Array, on_w: Array) -> Scores:
    """Compare watts, both (n, appliances). An appliance is on above its `on_w`, (appliances,)."""
    totals = [_totals(*columns) for columns in zip(truth_w.T, estimate_w.T, on_w, strict=True)]
    count, true, said, absolute, square, on, said_on, both, while_on = np.reshape(totals, (-1, 9)).T
    rmse_w = np.sqrt(_ratio(square, count))
    kwh = 1 / WATT_MINUTES_PER_KWH
    return Scores(
        minutes=count,
        true_kwh=true * kwh,
        estimated_kwh=said * kwh,
        misassigned_kwh=absolute * kwh,
        state_accuracy=1 - _ratio(on + said_on - 2 * both, count),
        mae_w=_ratio(absolute, count),
        rmse_w=rmse_w,
        normalised_rmse=_ratio(rmse_w, _ratio(while_on, on)),
        precision=_ratio(both, said_on),
        recall=_ratio(both, on),
        f1=_ratio(2 * both, on + said_on),
    )


def known_mean(values: Array) -> float:
    return float(_ratio(np.nansum(values), np.isfinite(values).sum()))


def folds(ts: Array, count: int) -> list[slice]:
    """Cut minutes into `count` stretches to hold out in turn: whole days, if there are enough.

    Neighbouring minutes are nearly alike, so a shuffled split would flatter any model.
    """
    if not 2 <= count <= len(ts):
        raise InputError(f"{len(ts)} minutes cannot be cut into {count} folds")
    starts = np.flatnonzero(np.diff((ts - ts[0]) // DAY_S, prepend=-1))
    if len(starts) > count and len(ts) - starts[-1] < DAY_S / MINUTE_S / 2:
        starts = starts[:-1]  # a stub of a day goes with the day before
    if len(starts) < count:
        starts = np.arange(len(ts))
    edges = [int(part[0]) for part in np.array_split(starts, count)]
    return [slice(start, stop) for start, stop in pairwise([*edges, len(ts)])]


def as_slower(home: Home, period_s: float) -> Home:
    """The home seen by a meter that sends its present power every `period_s`.

    The truth stays by the minute, so scores include what such a meter cannot see.
    """
    if period_s < home.period_s:
        raise InputError(f"the data has a reading only every {home.period_s:g} s")
    ts = home.minutes[:, TS]
    sent = home.minutes[np.diff(ts // period_s, prepend=-np.inf) > 0]
    readings = np.ascontiguousarray(sent[:, [TS, *range(POWER_W, sent.shape[1])]])
    minutes = Grid(Timing(period_s)).push(readings, end=True)[0]
    _, ours, theirs = np.intersect1d(minutes[:, TS], ts, assume_unique=True, return_indices=True)
    return replace(home.rows(theirs), minutes=minutes[ours], period_s=period_s)


def _totals(truth_w: Array, estimate_w: Array, on_w: float) -> tuple[float, ...]:
    is_known = ~np.isnan(truth_w)
    truth_w, estimate_w = truth_w[is_known].astype(float), estimate_w[is_known].astype(float)
    is_on, said_on, miss_w = truth_w > on_w, estimate_w > on_w, estimate_w - truth_w
    sums = truth_w, estimate_w, np.abs(miss_w), miss_w**2, is_on, said_on, is_on & said_on
    return len(truth_w), *(values.sum() for values in sums), truth_w[is_on].sum()


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)
