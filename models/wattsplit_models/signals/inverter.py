"""Metered PV that is stuck, or out of step with the grid."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.signals.sign import IDLE_W
from wattsplit_models.signals.state import MOST_LAG, RING, Record

_STUCK_MIN, _CLIPPING_MIN, _DEAD_MIN = 20, 14 * 60, 5
_EDGE_W = 100.0
_EDGES = 8


@kernel
def check_stuck(s: Record, row: Array, supply_w: float) -> int:
    """Blank a value that cannot be true, so that it is estimated. Returns flags."""
    pv_w = abs(row[m.PV_W])
    if np.isnan(pv_w):
        return 0
    if abs(pv_w - s.pv_w) < 1e-6:
        s.pv_same_min += 1
    else:
        # It may be polled hourly, or count in coarse steps.
        is_sound = s.pv_w > IDLE_W and s.pv_same_min < _allowed_min(s)
        s.pv_usual_min = max(0.999 * s.pv_usual_min, min(s.pv_same_min, 60) if is_sound else 0)
        s.pv_w, s.pv_same_min, s.pv_peak_w = pv_w, 0, max(0.9999 * s.pv_peak_w, pv_w)
    is_exporting = row[m.POWER_W] + supply_w < -200 and not s.doubt
    if pv_w > IDLE_W or row[m.TS] - s.export_ts > 3600:
        s.pv_dead_min = 0
    elif is_exporting:
        s.pv_dead_min += 1
    is_dead = s.pv_dead_min >= _DEAD_MIN
    if is_dead or (pv_w > 2 * IDLE_W and s.pv_same_min >= _allowed_min(s)):
        row[m.PV_W] = np.nan
        return m.PV_WRONG
    return 0


@kernel
def _allowed_min(s: Record) -> float:
    if s.pv_w > 0.97 * s.pv_peak_w and s.pv_w > 500:  # an inverter at its limit
        return _CLIPPING_MIN
    is_known = s.minutes > m.DAY_S / m.MINUTE_S and s.pv_w % 10
    return max(_STUCK_MIN if is_known else 75, 3 * s.pv_usual_min)


@kernel
def learn_lag(s: Record, row: Array) -> None:
    """Set `lag`, the minutes by which PV is late: the shift that takes clouds out of the load."""
    grid_w, pv_w, costs = s.grid_ring, s.pv_ring, s.lag_costs
    is_next = row[m.TS] - s.minute_ts == m.MINUTE_S and not int(row[m.FLAGS]) & m.HELD
    s.lag_count = s.lag_count + 1 if is_next and not np.isnan(row[m.PV_W]) else 0
    for i in range(RING - 1):
        grid_w[i], pv_w[i] = grid_w[i + 1], pv_w[i + 1]
    grid_w[-1] = s.sign * row[m.POWER_W] + (row[m.BATTERY_W] if abs(row[m.BATTERY_W]) > 0 else 0.0)
    pv_w[-1] = row[m.PV_W]
    middle = MOST_LAG + 1
    edge_w = abs(pv_w[middle]) - abs(pv_w[middle - 1])
    if s.lag_count < RING or abs(edge_w) < _EDGE_W:
        return
    best = now = int(s.lag) + MOST_LAG
    for i in range(len(costs)):
        at = middle + MOST_LAG - i
        miss = min(abs(abs((grid_w[at] - grid_w[at - 1]) / edge_w) - 1), 1.0)
        costs[i] = 0.97 * costs[i] + miss
        best = i if costs[i] < costs[best] else best
    if costs[now] > _EDGES and costs[best] < costs[now] / 2:
        s.lag = best - MOST_LAG
