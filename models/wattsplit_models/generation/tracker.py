"""The step for each minute: rebuild the load from the meters, and estimate what they miss."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.generation.battery import KNOWN_MIN, WATCH_SIZE, holds_grid
from wattsplit_models.generation.envelope import (
    FLOOR_W,
    PEAK_W,
    SHAPE_SIZE,
    clear_at,
    new_shape,
    see_load,
    see_output,
    turn_day,
)
from wattsplit_models.generation.signs import CHOICE, SIGNS_SIZE, mend_signs
from wattsplit_models.generation.split import GUESSES_SIZE, restart, step
from wattsplit_models.kernels import kernel

# The state is these numbers, then each part's own.
(
    PANELS,  # one of the kinds below
    EXPECTED,  # the kind that training saw
    LAST_TS,
    _LAST_NET_W,  # the grid, and all metered supplies but the panels
    _LAST_PV_W,
    _LAST_SD_W,
    _METERED_W,  # the inverter's last word
    _CLOUDINESS,  # by what share its word has changed of late
    _IS_TRACKING,  # the guesses are those of the last minute
    _IS_ASLEEP,  # the inverter's last word was that it gives nothing
    _EXPORT_MIN,  # in a row
    _IMPORT_MIN,
    _WIND_DUE_TS,  # until when a missing value is worth a flag
    _BATTERY_DUE_TS,
    SHAPE,
) = range(15)
GUESSES = SHAPE + SHAPE_SIZE
WATCH = GUESSES + GUESSES_SIZE
SIGNS = WATCH + WATCH_SIZE
STATE_SIZE = SIGNS + SIGNS_SIZE

NONE, METERED, HIDDEN = range(3)

_OWN_FLAGS = m.NEGATIVE_LOAD | m.PV_ESTIMATED | m.INVERTER_SILENT | m.NEW_PV | m.BATTERY_SUSPECTED

_IDLE_W = 30.0
_DUSK_W = 200.0  # with less than this on offer, an inverter may well be asleep
_PROOF_MIN = 20  # of export in a row, and of import before it, to notice panels
_REMINDER_MIN = 3  # of export, where training saw panels
_CLOUDY = 0.08
_GAP_S = 15 * m.MINUTE_S


def new_state(trained: Array | None = None) -> Array:
    """A new meter's state, with what lasts of the state in which training ended."""
    state = np.zeros(STATE_SIZE)
    state[SHAPE:GUESSES] = new_shape()
    state[LAST_TS] = -np.inf
    if trained is not None:
        lasting = [*range(SHAPE, GUESSES), WATCH + KNOWN_MIN, SIGNS + CHOICE, _IMPORT_MIN]
        state[lasting] = trained[lasting]
        state[EXPECTED] = trained[PANELS]
        # Metered panels show themselves soon enough, and the model may serve homes with none.
        state[PANELS] = HIDDEN if trained[PANELS] == HIDDEN else NONE
    return state


@kernel
def track(state: Array, habits: Array, season: Array, minutes: Array) -> None:
    shape = state[SHAPE:GUESSES]
    for t in range(len(minutes)):
        row = minutes[t]
        ts, grid_w, flags = row[m.TS], row[m.POWER_W], int(row[m.FLAGS])
        if flags & m.PV_ESTIMATED:  # prepared before: an estimate must not pass for a reading
            row[m.PV_W] = np.nan
        flags &= ~(_OWN_FLAGS | m.PV_HELD | m.SIGN_IN_DOUBT)
        row[m.PV_CLEAR_W] = row[m.PV_SD_W] = 0.0
        if flags & (m.LEFT_OUT | m.FILLED):  # they say nothing of the load's shape, or the sky's
            row[m.FLAGS], row[m.LOAD_W] = flags, grid_w if grid_w > 0 else 0.0
            row[m.LOAD_CURRENT_A] = row[m.NONACTIVE_VAR] = np.nan
            continue
        if np.isnan(grid_w):
            row[m.LOAD_W] = row[m.LOAD_CURRENT_A] = row[m.NONACTIVE_VAR] = np.nan
            continue
        has_pv, has_battery = not np.isnan(row[m.PV_W]), not np.isnan(row[m.BATTERY_W])
        if has_pv:
            state[PANELS] = METERED
        if has_pv or has_battery or not np.isnan(row[m.WIND_W]):
            is_whole = has_pv or (state[_IS_ASLEEP] > 0 if state[PANELS] else not has_battery)
            mend_signs(state[SIGNS:], row, is_whole and not state[_IS_TRACKING])
        is_stale = has_pv and _is_stale(state, row)

        net_w = grid_w
        for supply in range(2):
            supply_w = row[m.WIND_W + supply]
            if not np.isnan(supply_w):
                net_w += supply_w
                state[_WIND_DUE_TS + supply] = ts + m.DAY_S if abs(supply_w) > _IDLE_W else 0.0
            elif 0 <= ts < state[_WIND_DUE_TS + supply]:
                flags |= m.MISSING_FIELD
        # Some sources let a zero stand until it changes, so export is all that shows them dead.
        is_old_zero = int(row[m.FLAGS]) & m.PV_HELD and abs(row[m.PV_W]) <= _IDLE_W
        if is_old_zero and (net_w < -_DUSK_W or state[_IS_TRACKING]):
            row[m.PV_W], has_pv = np.nan, False
        load_w = net_w + row[m.PV_W] if has_pv else net_w

        apparent_va = row[m.CURRENT_A] * row[m.VOLTAGE_V]
        square = apparent_va**2 - grid_w**2
        nonactive_var = 0.0 if square < 0 else np.sqrt(square)
        has_reactive = not np.isnan(row[m.REACTIVE_VAR])
        row[m.NONACTIVE_VAR] = row[m.REACTIVE_VAR] if has_reactive else nonactive_var
        generates = state[PANELS] != NONE or not np.isnan(row[m.WIND_W])
        if not has_battery and holds_grid(
            state[WATCH:SIGNS], grid_w, row[m.NONACTIVE_VAR], load_w - grid_w, generates
        ):
            flags |= m.BATTERY_SUSPECTED

        turn_day(shape, season, ts)
        if ts - state[LAST_TS] > _GAP_S:
            state[_LAST_NET_W], state[_LAST_PV_W], state[_IS_TRACKING] = net_w, np.nan, 0.0
        # Of two minutes, the milder: one stray reading must not move the floor or the envelope.
        steady_w = max(net_w, state[_LAST_NET_W])
        if is_stale and clear_at(shape, ts)[0] > 0:
            flags |= _estimate(state, habits, row, net_w, steady_w) & m.PV_ESTIMATED
            load_w = net_w + row[m.PV_W]
        elif has_pv:
            last_w = state[_LAST_PV_W]
            see_output(shape, ts, row[m.PV_W] if row[m.PV_W] < last_w else last_w, last_w)
            state[_IS_ASLEEP], state[_IS_TRACKING] = row[m.PV_W] <= _IDLE_W, 0.0
        else:
            if not int(row[m.FLAGS]) & m.SIGN_IN_DOUBT:
                _notice(state, grid_w, net_w)
            if state[PANELS] != NONE:
                flags |= _estimate(state, habits, row, net_w, steady_w)
                load_w += row[m.PV_W] if flags & m.PV_ESTIMATED else 0.0
        if abs(grid_w) > _IDLE_W or has_battery:  # else a battery may be hiding the load
            see_load(shape, ts, steady_w, state[PANELS] == METERED and state[_IS_ASLEEP] > 0)
        state[LAST_TS], state[_LAST_NET_W], state[_LAST_PV_W] = ts, net_w, row[m.PV_W]

        row[m.FLAGS] = flags | (m.NEGATIVE_LOAD if load_w < 0 else 0)
        row[m.LOAD_W] = max(load_w, 0.0)
        row[m.LOAD_CURRENT_A] = row[m.CURRENT_A]
        if load_w != grid_w:  # the inverter changes only the active part of the current
            load_va = np.sqrt(row[m.LOAD_W] ** 2 + nonactive_var**2)
            row[m.LOAD_CURRENT_A] = load_va / row[m.VOLTAGE_V] if row[m.VOLTAGE_V] > 0 else np.nan


@kernel
def _is_stale(state: Array, row: Array) -> bool:
    """Under passing cloud, a slow inverter's old value is worse than an estimate from it."""
    pv_w, last_w = row[m.PV_W], state[_METERED_W]
    is_held = int(row[m.FLAGS]) & (m.PV_HELD | m.HELD) == m.PV_HELD
    if is_held and abs(pv_w - last_w) < 1e-3:
        return state[_CLOUDINESS] > _CLOUDY and pv_w > _DUSK_W
    if min(pv_w, last_w) > _IDLE_W:
        change = abs(pv_w - last_w) / (max(pv_w, last_w) + _DUSK_W)
        state[_CLOUDINESS] += 0.3 * (change - state[_CLOUDINESS])
    state[_METERED_W] = pv_w
    return False


@kernel
def _notice(state: Array, grid_w: float, net_w: float) -> None:
    """Unmetered panels show as a spell of changing export, in a home that also imports."""
    if max(grid_w, net_w) > -_IDLE_W:
        state[_EXPORT_MIN] = 0.0
        state[_IMPORT_MIN] = min(state[_IMPORT_MIN] + (grid_w > 0), _PROOF_MIN)
    elif net_w != state[_LAST_NET_W] or state[_EXPORT_MIN] > 1:  # a stuck value stops at 1
        state[_EXPORT_MIN] += 1
    if state[_EXPORT_MIN] >= m.NO_NIGHT_MIN:
        if state[PANELS] == HIDDEN:
            state[PANELS] = NONE
            for k in range(PEAK_W):
                state[SHAPE + k] = 0.0
        state[_IMPORT_MIN] = 0.0
    elif state[PANELS] == NONE and state[_IMPORT_MIN] >= _PROOF_MIN:
        needed_min = _REMINDER_MIN if state[EXPECTED] else _PROOF_MIN
        state[PANELS] = HIDDEN if state[_EXPORT_MIN] >= needed_min else NONE


@kernel
def _estimate(state: Array, habits: Array, row: Array, net_w: float, steady_w: float) -> int:
    """Fill the row's PV columns, unless the inverter is just asleep. Returns flags."""
    shape, guesses = state[SHAPE:GUESSES], state[GUESSES:WATCH]
    floor_w = shape[FLOOR_W] if shape[FLOOR_W] > 0 else 0.0
    is_metered = state[PANELS] == METERED
    # Below the floor, only export is proof of sun at an hour that has never had any.
    is_sunny = steady_w < 0 or clear_at(shape, row[m.TS])[0] > 0
    see_output(shape, row[m.TS], floor_w - steady_w if is_sunny else 0.0, state[_LAST_PV_W])
    clear_w, rise = clear_at(shape, row[m.TS])
    if is_metered:
        if state[_IS_ASLEEP] and net_w > -_IDLE_W and clear_w <= 0.2 * shape[PEAK_W] + _DUSK_W:
            return 0
        if not state[_IS_ASLEEP] and state[_LAST_PV_W] > clear_w > 0:
            clear_w = state[_LAST_PV_W]
        state[_IS_ASLEEP] = clear_w == 0
        if clear_w == 0:
            return 0

    pv_w = sd_w = 0.0
    if clear_w > 0:
        clear_w = max(clear_w, floor_w - net_w)
        before_w = state[_LAST_NET_W] - floor_w
        if not state[_IS_TRACKING]:
            volatility = 0.01 + 0.25 * state[_CLOUDINESS]
            restart(guesses, habits, before_w, clear_w, state[_LAST_PV_W], volatility)
        if state[_IS_TRACKING] and int(row[m.FLAGS]) & m.HELD and net_w == state[_LAST_NET_W]:
            pv_w, sd_w = min(state[_LAST_PV_W], clear_w), state[_LAST_SD_W]
        else:
            pv_w, sd_w = step(guesses, habits, before_w, net_w - floor_w, clear_w, rise)
        pv_w = max(pv_w, -net_w)
    state[_IS_TRACKING], state[_LAST_SD_W] = clear_w > 0, sd_w
    row[m.PV_W], row[m.PV_SD_W], row[m.PV_CLEAR_W] = pv_w, sd_w, clear_w
    if is_metered:
        return m.PV_ESTIMATED | m.INVERTER_SILENT
    return m.PV_ESTIMATED | (m.NEW_PV if state[EXPECTED] == NONE else 0)
