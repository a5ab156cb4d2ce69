"""What the checks remember of one meter. Kernels take it as `s`, one record."""

from typing import Any

import numpy as np

from wattsplit_models.arrays import Array

Record = Any
MOST_LAG = 3  # minutes by which PV may be late or early
RING = 2 * MOST_LAG + 2

_NUMBERS = (
    # All checks
    "trusted flags minutes held_min last_w floor_w"
    # rate.py
    " period_s hold_s beat_s step_s steps beats irregular longest_s crowding"
    # spikes.py
    " peak_w good_w huge_w huge_low_w is_huge_varied is_huge_round is_wrapped"
    # unit.py
    " scale tiny_min plateau_w plateau_min plateaus counted_w is_tiny_varied is_fine"
    # frozen.py
    " repeats frozen_w frozen_a frozen_min frozen_count"
    # sign.py
    " sign level_w matches unmatched_min run_min doubt dips rises calm_min is_sudden was_sudden"
    # balance.py
    " anchor_w anchor_pv_w anchor_supply_w rising flat zero_votes deepest_w"
    # inverter.py
    " pv_w pv_peak_w pv_same_min pv_usual_min pv_dead_min lag lag_count"
    # register.py
    " register_sign falls decimals strikes compared_min net_w gross_w read_w surplus_w"
    " is_vouched opposed moved_w moved_min is_seldom unsigned_min is_void is_contradicted"
)
_TIMES = (  # -inf for never
    "read_ts switched_ts huge_ts minute_ts dip_ts night_ts export_ts battery_ts anchor_ts"
    " register_ts registered_ts outage_ts zero_ts moved_ts fell_ts negative_ts"
)
_LISTS = {"grid_ring": RING, "pv_ring": RING, "lag_costs": RING - 1}
_LISTS |= dict.fromkeys(("registers", "expected", "shown"), 2)

DTYPE = np.dtype(
    [(name, float) for name in f"{_NUMBERS} {_TIMES}".split()]
    + [(name, float, size) for name, size in _LISTS.items()]
)


def new_state(period_s: float, hold_s: float) -> Array:
    """An array of one record."""
    state = np.zeros(1, DTYPE)
    state[_TIMES.split()] = -np.inf
    state[["sign", "scale", "register_sign"]] = 1
    state[["registers", "expected", "shown", "good_w", "last_w"]] = np.nan
    state["period_s"], state["beat_s"], state["hold_s"] = period_s, period_s, hold_s
    return state
