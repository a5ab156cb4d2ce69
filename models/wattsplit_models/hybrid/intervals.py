"""An interval meter sends a mean every ten minutes or more, in which only large loads show.

The built-in network would go on guessing the small ones, and loses a car that charges for long.
So a car is followed here, as a plateau over the home's resting load, and the rest is `other`.
"""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.kernels import kernel
from wattsplit_models.kinds import KINDS

LEAST_MIN = 9  # between readings; ten, less jitter
CAR = KINDS.index("ev_charger")
LARGE = ("ev_charger", "heat_pump", "water_heater")
IS_LARGE = np.isin(KINDS, LARGE)
TOO_FAR_APART = "the readings are 10 minutes or more apart"

(
    _READ_TS,
    _SLOWNESS,  # over 0 for an interval meter. One that reports on change has short steps too.
    _LAST_W,
    _REST_W,
    _LEVEL_W,  # of the latest plateau, over the rest
    _FLAT_MIN,
    _CAR_W,  # now
    _CHARGER_W,  # the plateau that it has shown
    _CHARGER_TS,
    STATE_SIZE,
) = range(10)

# A plateau is a car's after this long: at 32 A or on three phases, and at 16 A.
FAST_W, FAST_MIN, SLOW_W, SLOW_MIN = 6200.0, 30.0, 3250.0, 120.0
_SURE_MIN = 60.0  # to remember its power
_KEPT_S = 30 * m.DAY_S
_USUAL_REST_W = 300.0  # a meter may start in the middle of a charge
_SURE = 0.9


def is_interval(minutes: Array) -> bool:
    """Whether these are an interval meter's, as a whole."""
    flags = minutes[:, m.FLAGS].astype(int)
    is_held = flags[flags & m.FILLED == 0] & m.HELD > 0
    return len(is_held) > 0 and bool(is_held.mean() >= 1 - 1 / LEAST_MIN)


@kernel
def keep_large(minutes: Array, estimate: Array, said: Array, state: Array) -> None:
    """Change an interval meter's estimate of KINDS in place. Of the large ones, those stay that
    the user has `said` are there. `state` starts as zeros."""
    for t in range(len(minutes)):
        row, parts = minutes[t], estimate[t]
        flags, is_first = int(row[m.FLAGS]), state[_READ_TS] == 0
        if not flags & (m.HELD | m.FILLED | m.LEFT_OUT):
            step_min = (row[m.TS] - state[_READ_TS]) / m.MINUTE_S
            if not is_first:
                slowness = state[_SLOWNESS] + (1 if step_min >= LEAST_MIN else -3)
                state[_SLOWNESS] = min(max(slowness, -6.0), 6.0)
            _follow_car(state, row, min(step_min, 60.0), is_first)
        if state[_SLOWNESS] < 0 or (state[_SLOWNESS] == 0 and not flags & m.HELD):
            continue
        for a in range(len(IS_LARGE)):
            is_kept = IS_LARGE[a] and said[a] >= (a != CAR)
            if is_kept and a == CAR and state[_CAR_W] > 0:
                parts[a, WATTS], parts[a, STATE], parts[a, CONFIDENCE] = state[_CAR_W], 1.0, _SURE
            elif not is_kept and (parts[a, STATE] > 0 or parts[a, WATTS] > 0):
                parts[a, WATTS], parts[a, STATE], parts[a, CONFIDENCE] = 0.0, 0.0, 0.5


@kernel
def _follow_car(state: Array, row: Array, step_min: float, is_first: bool) -> None:
    ts, load_w = row[m.TS], row[m.LOAD_W]
    rest_w = min(load_w, _USUAL_REST_W if is_first else state[_REST_W])
    above_w, level_w = load_w - rest_w, state[_LEVEL_W]
    charger_w = state[_CHARGER_W] if ts - state[_CHARGER_TS] < _KEPT_S else 0.0
    is_flat = abs(load_w - state[_LAST_W]) < 0.04 * above_w + 100
    was_charging = state[_CAR_W] > 0.85 * level_w > 0
    if is_flat and abs(above_w - level_w) < 0.1 * level_w:
        state[_FLAT_MIN] += step_min
    elif is_flat and not (was_charging and above_w > level_w):
        was_charging = was_charging and above_w >= FAST_W
        level_w, state[_FLAT_MIN] = above_w, step_min
    elif above_w < 0.85 * level_w:  # other loads on top do not end a plateau
        state[_FLAT_MIN] = 0.0
    needed_min = FAST_MIN if level_w >= FAST_W else SLOW_MIN if level_w >= SLOW_W else np.inf
    car_w = 0.0
    if was_charging:  # the interval in which it stops has a part of its power
        car_w = min(above_w, level_w) if above_w > 0.15 * level_w else 0.0
    elif charger_w >= FAST_W and above_w > 0.9 * charger_w:
        car_w, level_w = min(above_w, charger_w), charger_w
    elif state[_FLAT_MIN] >= needed_min or (
        is_flat and abs(above_w - charger_w) < 0.07 * charger_w
    ):
        car_w = min(above_w, level_w)
    if state[_FLAT_MIN] >= max(needed_min, _SURE_MIN):
        state[_CHARGER_W], state[_CHARGER_TS] = level_w, ts
    state[_REST_W] = rest_w + 0.3 * above_w * (above_w < 1500)
    state[_READ_TS], state[_LAST_W], state[_LEVEL_W], state[_CAR_W] = ts, load_w, level_w, car_w
