"""What the network is shown of each minute: steps, heights, pulses and the clock, from the past."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hybrid import memory as past
from wattsplit_models.hybrid.memory import CLOSED, LOADS, NETS, OPEN, VARS, least, remember
from wattsplit_models.kernels import kernel

RESTART_MIN = 30  # after a longer gap, the past says too little to keep

# What training saw: a load above which a reading is a surprise; the voltage, if it had current;
# and whether it had reactive power.
HIGHEST_W, USUAL_V, HAD_REACTIVE = range(3)

# The first powers are spread over knots as well, so that close wattages can be told apart.
_SIGNED, _SPREAD = 3, 7
_POWERS, _OTHERS = 44, 36


def input_count(knots_w: Array) -> int:
    return _POWERS + _OTHERS + (_SPREAD + _SIGNED) * len(knots_w)


@kernel
def nonactive_var(row: Array, usual: Array) -> float:
    """From the best of the fields that training had and this minute has; else NaN."""
    var = row[m.REACTIVE_VAR] if usual[HAD_REACTIVE] else np.nan
    if np.isnan(var) and usual[USUAL_V] and not np.isnan(row[m.CURRENT_A]):
        volts = row[m.VOLTAGE_V] if row[m.VOLTAGE_V] > 0 else usual[USUAL_V]
        var = np.sqrt(max((row[m.CURRENT_A] * volts) ** 2 - row[m.POWER_W] ** 2, 0))
    return var if abs(var) < usual[HIGHEST_W] else np.nan


@kernel
def fill_nonactive(minutes: Array, usual: Array) -> None:
    for t in range(len(minutes)):
        minutes[t, m.NONACTIVE_VAR] = nonactive_var(minutes[t], usual)


@kernel
def describe_all(minutes: Array, knots_w: Array, usual: Array, inputs: Array) -> None:
    """Fill `inputs` (n, input_count) for a meter that starts with these minutes."""
    memory = np.zeros(past.MEMORY, np.float32)
    for t in range(len(minutes)):
        if t and minutes[t, m.TS] - minutes[t - 1, m.TS] > RESTART_MIN * m.MINUTE_S:
            memory[:] = 0
        describe(memory, minutes[t], knots_w, usual, inputs[t])


@kernel
def describe(memory: Array, row: Array, knots_w: Array, usual: Array, out: Array) -> None:
    """Take one minute into `memory`, and write the network's inputs."""
    remember(memory, row, min(row[m.LOAD_W], usual[HIGHEST_W]), nonactive_var(row, usual))
    for i in range(len(out)):
        out[i] = 0
    largest = OPEN
    for edge in range(OPEN, CLOSED, 3):
        largest = edge if memory[edge] > memory[largest] else largest
    _powers(memory, row, largest, out)
    _others(memory, row, largest, out[_POWERS:])
    start = _POWERS + _OTHERS
    for i in range(_SPREAD):
        negatives = len(knots_w) if i < _SIGNED else 0  # these get knots of their own
        _spread(abs(out[i]), knots_w, out, start + negatives if out[i] < 0 else start)
        start += len(knots_w) + negatives
    for i in range(_POWERS):
        out[i] = np.copysign(np.sqrt(abs(out[i]) * np.float32(1e-3)), out[i])


@kernel
def _powers(memory: Array, row: Array, largest: int, out: Array) -> None:
    """In watts and var."""
    load, var, net, floor = memory[LOADS], memory[VARS], memory[NETS], memory[past.BLOCKS]
    always = (
        net - memory[NETS + 1],
        memory[past.STEP],
        memory[past.STEP_VAR],
        memory[largest],
        load - least(memory, LOADS, 31),
        load - min(memory[past.LONG_FLOOR], floor),
        load,
        load - min(memory[past.MID_FLOOR], floor),
        load - least(memory, LOADS, 4),
        load - least(memory, LOADS, 10),
        var,
        var - least(memory, VARS, 31),
        memory[OPEN],
        memory[OPEN + 1],
        memory[OPEN + 3],
        memory[largest + 1],
        memory[CLOSED],
        memory[CLOSED + 3],
    )
    n = 0
    for value in always:
        out[n], n = value, n + 1
    for lag in (2, 3, 5, 8, 15, 30):
        out[n], n = load - memory[LOADS + lag], n + 1
    for i in range(3):
        out[n], n = memory[LOADS + i + 1] - memory[LOADS + i + 2], n + 1
        out[n], n = var - memory[VARS + 1 + i * i], n + 1
    if row[m.PV_CLEAR_W] > 0:  # the load is then partly a guess
        for column in (m.PV_W, m.PV_CLEAR_W, m.PV_SD_W):
            out[n], n = row[column], n + 1
        out[n], out[n + 1] = net + row[m.PV_CLEAR_W], load - memory[LOADS + 1]
        n += 2
        for i, lag in enumerate((4, 10, 31)):
            out[n], n = memory[NETS + i + 1] - memory[NETS + i + 2], n + 1
            out[n], n = net - memory[NETS + 2 + i * (i + 1)], n + 1
            out[n], n = net - least(memory, NETS, lag), n + 1


@kernel
def _others(memory: Array, row: Array, largest: int, out: Array) -> None:
    """Times and the rest, each of about unit size."""
    n = 0
    for edge in (OPEN, OPEN + 3, largest):
        for half_min in (4, 30):
            out[n], n = _fade(memory[edge + 2], half_min) if memory[edge] > 0 else 0.0, n + 1
    for pulse in (CLOSED, CLOSED + 3):
        out[n], n = 1 - _fade(memory[pulse + 1], 10), n + 1
        for half_min in (8, 60):
            out[n], n = _fade(memory[pulse + 2], half_min) if memory[pulse] > 0 else 0.0, n + 1
    for i in range(past.VOLATILITY, LOADS):
        out[n], n = memory[i] / 8, n + 1
    day = row[m.TS] % m.DAY_S * (2 * np.pi / m.DAY_S)
    sine, cosine = np.sin(day) / 2, np.cos(day) / 2
    rest = (
        sine,
        cosine,
        4 * sine * cosine,
        2 * (cosine**2 - sine**2),
        _fade(memory[past.AGE] - 1, 10),
        _fade(memory[past.AGE] - 1, 200),
        1 - _fade(memory[past.SINCE_READ], 3),
        memory[past.HAS_VAR] * 1.0,
        memory[past.STEP_IS_OVER] * 0.3,
        row[m.PV_W] / row[m.PV_CLEAR_W] if row[m.PV_CLEAR_W] > 0 else 0.0,
        (memory[LOADS] - memory[LOADS + 1]) / 1500.0,
        (memory[LOADS] - least(memory, LOADS, 31)) / 1500.0,
        memory[past.STEP] / 1500.0,
        memory[largest] / 1500.0,
        1.0,
    )
    for value in rest:
        out[n], n = value, n + 1


@kernel
def _fade(age_min: float, half_min: int) -> float:
    return half_min / (half_min + age_min)


@kernel
def _spread(watts: float, knots_w: Array, out: Array, start: int) -> None:
    """Share one unit between the two knots around `watts`. Below the first, it fades to nothing."""
    above = 0
    for i in range(len(knots_w)):
        above += knots_w[i] < watts
    if above == len(knots_w):
        out[start + above - 1] = 1
        return
    low_w = knots_w[above - 1] if above else 0.0
    out[start + above] = (watts - low_w) / (knots_w[above] - low_w)
    if above:
        out[start + above - 1] = 1 - out[start + above]
