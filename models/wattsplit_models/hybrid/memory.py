"""What a meter's past is boiled down to: recent values, floors, rises that last, and pulses."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

VOLATILITY_MIN = (4.0, 15.0, 60.0)
EDGE_W, PULSE_W = 150, 500  # the least rise that is remembered while it lasts, and after it ends
RING, _BLOCK_MIN, _EDGES, _PULSES = 32, 20, 6, 2

# The memory is a float32 vector, all zeros at first. Its series run from new to old.
AGE, STEP, STEP_VAR, STEP_IS_OVER, SINCE_READ, HAS_VAR, MID_FLOOR, LONG_FLOOR = range(8)
VOLATILITY = 8  # by VOLATILITY_MIN: of the load, the var and the sun
LOADS = VOLATILITY + 9
VARS = LOADS + RING
NETS = VARS + RING  # the load less the guess at unmetered panels: what was really measured
BLOCKS = NETS + RING  # the least load in each block of minutes
OPEN = BLOCKS + RING  # rises that have not ended: watts, var, age
CLOSED = OPEN + 3 * _EDGES  # pulses: watts, length, age
MEMORY = CLOSED + 3 * _PULSES


@kernel
def remember(memory: Array, row: Array, load: float, var: float) -> None:
    """Take in one minute. `var` may be NaN."""
    net, has_var = load - (row[m.PV_W] if row[m.PV_CLEAR_W] > 0 else 0), not np.isnan(var)
    if memory[AGE] == 0:
        _fill(memory, LOADS, load)
        _fill(memory, BLOCKS, load)
        _fill(memory, NETS, net)
        memory[MID_FLOOR] = memory[LONG_FLOOR] = load
    if int(row[m.FLAGS]) & m.HELD:
        memory[SINCE_READ] += 1
        var, has_var = memory[VARS], memory[HAS_VAR] > 0
    else:
        memory[SINCE_READ] = 0
    var = var if has_var else 0.0
    if has_var != (memory[HAS_VAR] > 0):  # a field that comes or goes is no step
        _fill(memory, VARS, var)
        memory[HAS_VAR], memory[STEP_VAR] = has_var, 0
    _push(memory, LOADS, BLOCKS, 1)
    memory[LOADS], memory[VARS], memory[NETS] = load, var, net
    memory[AGE] = min(memory[AGE] + 1, 1e6)
    if row[m.TS] % (_BLOCK_MIN * m.MINUTE_S) == 0:
        memory[MID_FLOOR], memory[LONG_FLOOR] = (
            least(memory, BLOCKS, 6),
            least(memory, BLOCKS, RING),
        )
        _push(memory, BLOCKS, OPEN, 1)
        memory[BLOCKS] = load
    memory[BLOCKS] = min(memory[BLOCKS], memory[LOADS])

    change, change_var = memory[LOADS] - memory[LOADS + 1], memory[VARS] - memory[VARS + 1]
    for i, value in enumerate((change, change_var, change - (memory[NETS] - memory[NETS + 1]))):
        for j, span in enumerate(VOLATILITY_MIN):
            at = VOLATILITY + 3 * i + j
            mean = memory[at] + (np.sqrt(abs(value)) - memory[at]) / span
            memory[at] = mean if mean > 0.005 else 0  # less is only rounding

    # A switch inside a minute shows as two changes of one sign: they make one step.
    last = memory[STEP]
    goes_on = not memory[STEP_IS_OVER] and last != 0 and 0.02 < change / last < 50
    memory[STEP] = change + last if goes_on else change
    memory[STEP_VAR] = change_var + memory[STEP_VAR] if goes_on else change_var
    memory[STEP_IS_OVER] = goes_on and abs(change) < min(0.3 * abs(last), 30)
    _track_edges(memory, goes_on and last >= EDGE_W)


@kernel
def least(memory: Array, start: int, count: int) -> float:
    value = memory[start]
    for i in range(start + 1, start + count):
        value = min(value, memory[np.uint64(i)])
    return value


@kernel
def _track_edges(memory: Array, extends_rise: bool) -> None:
    """Pair each fall with the rise that it most likely ends."""
    for age in range(OPEN + 2, MEMORY, 3):
        memory[age] = min(memory[age] + 1, 1e4)
    step, ended = memory[STEP], -1
    if step >= EDGE_W:
        if not extends_rise:
            _push(memory, OPEN, CLOSED, 3)
            memory[OPEN + 2] = 0
        memory[OPEN], memory[OPEN + 1] = step, memory[STEP_VAR]
    elif step <= -0.75 * EDGE_W:
        least_miss = -0.25 * step
        for edge in range(OPEN, CLOSED, 3):
            if abs(memory[edge] + step) < least_miss:
                ended, least_miss = edge, abs(memory[edge] + step)
    # A rise has also ended once the load is too low to hold it.
    height = memory[LOADS] - min(memory[LONG_FLOOR], memory[BLOCKS])
    for edge in range(CLOSED - 3, OPEN - 1, -3):
        if edge == ended or 0.7 * memory[edge] > height:
            if memory[edge] >= PULSE_W:
                _push(memory, CLOSED, MEMORY, 3)
                memory[CLOSED], memory[CLOSED + 1] = memory[edge], memory[edge + 2]
                memory[CLOSED + 2] = 0
            for i in range(edge, CLOSED):
                memory[i] = memory[i + 3] if i + 3 < CLOSED else 0


@kernel
def _fill(memory: Array, start: int, value: float) -> None:
    for i in range(start, start + RING):
        memory[i] = value


@kernel
def _push(memory: Array, start: int, stop: int, by: int) -> None:
    for i in range(stop - 1, start + by - 1, -1):
        memory[np.uint64(i)] = memory[np.uint64(i - by)]
