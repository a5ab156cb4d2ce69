"""A meter's prepared minutes, as the features take them."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.guess import View
from wattsplit_models.judging.features import LEAD_MIN, SPAN_MIN, day_features

_PERIODS_MIN = np.array([1, 5, 10, 15, 20, 30, 60])
_LEAST_MIN = 16 * 60  # of a day, for it to count
_MOST_FROZEN = 0.85


def features_of(view: View) -> Array | None:
    """(COUNT,), or None if too little of the day is known."""
    minutes, flags = view.minutes, view.minutes[:, m.FLAGS].astype(int)
    # The sun is to be seen, so what was estimated of unmetered panels is not added back.
    is_net = (flags & (m.PV_ESTIMATED | m.NEGATIVE_LOAD) > 0) & (flags & m.INVERTER_SILENT == 0)
    net_w = np.where(is_net, minutes[:, m.POWER_W], minutes[:, m.LOAD_W])
    is_known = (flags & (m.LEFT_OUT | m.FILLED) == 0) & (net_w == net_w)
    # A meter that reads 0 in place of export seems frozen in the sun, and so may a steady load.
    is_stuck = (flags[view.wanted] & m.FROZEN > 0).mean() > _MOST_FROZEN
    if is_stuck or is_known[view.wanted].sum() < _LEAST_MIN:
        return None
    first = view.wanted.start
    at = (minutes[:, m.TS] - minutes[first, m.TS]) // m.MINUTE_S + view.clock_min[first] + LEAD_MIN
    at, net_w = at[is_known].astype(int), net_w[is_known]
    period_min, phase = _beat(at, net_w)
    at -= phase
    inside = (at >= 0) & (at < SPAN_MIN)
    span_w = np.full(SPAN_MIN, np.sort(net_w)[len(net_w) // 3])  # a gap ends any block
    span_w[at[inside]] = net_w[inside]
    return day_features(span_w[None], period_min)[0]


def metered_pv_kwh(view: View) -> float:
    minutes = view.minutes[view.wanted]
    is_metered = minutes[:, m.FLAGS].astype(int) & m.PV_ESTIMATED == 0
    return float(np.nansum(minutes[is_metered, m.PV_W].clip(min=0))) / m.WATT_MINUTES_PER_KWH


def _beat(at: Array, power_w: Array) -> tuple[int, int]:
    """How often the power changes, and in which minute of that period."""
    changes = at[1:][np.diff(power_w) != 0]
    if len(changes) < 8:
        return 60, 0
    step = np.sort(np.diff(changes))[len(changes) // 4]
    period = int(_PERIODS_MIN[np.abs(_PERIODS_MIN - step).argmin()])
    return period, int(np.bincount(changes % period).argmax())
