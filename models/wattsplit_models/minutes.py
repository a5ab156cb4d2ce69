"""The row that describes one minute. `minutes` always means a float64 array (n, WIDTH) of them.

Rows are in time order, and a gap has no row. NaN means that a value is not known.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

MINUTE_S = 60
WINDOW_S = 600
DAY_S = 86_400
WATT_MINUTES_PER_KWH = 60_000
NO_NIGHT_MIN = 20 * 60  # export for this long is a clamp the wrong way round

FIELDS = ("power_w", "current_a", "voltage_v", "reactive_var", "pv_w", "wind_w", "battery_w")
REGISTERS = ("import_kwh", "export_kwh")  # a grid meter's own lifetime counts

TS = 0  # the minute's start, in Unix seconds
FLAGS = 1  # a sum of the flags below

# Filled by `Generation.prepare`.
LOAD_W = 2  # grid power plus generation, metered or estimated; never negative
LOAD_CURRENT_A = 3  # the current that the load alone would draw
NONACTIVE_VAR = 4  # reactive power, or else the non-active part of the current
PV_CLEAR_W = 5  # the most that unmetered panels can give now; 0 while PV_W is not an estimate
PV_SD_W = 6  # standard deviation of the estimate in PV_W

# FIELDS, as the meters gave them and the checks mended them. POWER_W is NaN if LEFT_OUT.
POWER_W, CURRENT_A, VOLTAGE_V, REACTIVE_VAR, PV_W, WIND_W, BATTERY_W = range(7, 14)
WIDTH = 14

FLAG_NAMES = (
    "held",
    "after_gap",
    "warming_up",
    "negative_load",
    "missing_field",
    "unseen_reading",
    "unseen_transition",
    "pv_estimated",
    "inverter_silent",
    "new_pv",
    "battery_suspected",
    "left_out",
    "filled",
    "spike",
    "frozen",
    "wrong_sign",
    "no_sign",
    "wrong_unit",
    "load_side",
    "pv_wrong",
    "pv_out_of_step",
    "counter_mismatch",
    "wrong_clock",
)  # history keeps them in a float32, which has room for 24
(
    HELD,
    AFTER_GAP,
    WARMING_UP,
    NEGATIVE_LOAD,
    MISSING_FIELD,
    UNSEEN_READING,
    UNSEEN_TRANSITION,
    PV_ESTIMATED,
    INVERTER_SILENT,
    NEW_PV,
    BATTERY_SUSPECTED,
    LEFT_OUT,
    FILLED,
    SPIKE,
    FROZEN,
    WRONG_SIGN,
    NO_SIGN,
    WRONG_UNIT,
    LOAD_SIDE,
    PV_WRONG,
    PV_OUT_OF_STEP,
    COUNTER_MISMATCH,
    WRONG_CLOCK,
) = (1 << bit for bit in range(len(FLAG_NAMES)))
UNSPLIT = LEFT_OUT | FILLED | FROZEN  # such minutes go to no appliance, and into no training
OF_THE_SIGNAL = HELD | AFTER_GAP | (1 << len(FLAG_NAMES)) - LEFT_OUT  # no model's opinion

# Only `Generation.prepare` sees these.
PV_HELD = 1 << len(FLAG_NAMES)  # PV_W is from before this minute
SIGN_IN_DOUBT = PV_HELD << 1  # this export is no proof of panels


@cache
def flag_names(flags: int) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(FLAG_NAMES) if flags >> bit & 1)


def make_minutes(ts: NDArray[np.number], **fields: NDArray[np.number]) -> NDArray[np.float64]:
    """Rows for values that are already one per minute, such as `power_w=...`."""
    minutes = np.full((len(ts), WIDTH), np.nan)
    minutes[:, TS] = ts
    minutes[:, FLAGS] = 0
    for name, values in fields.items():
        minutes[:, POWER_W + FIELDS.index(name)] = values
    return minutes
