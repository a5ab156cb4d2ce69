"""Columns that hold what panels give, by their names or by how they behave."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wattsplit.importing import names
from wattsplit.importing.series import Series
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S, MINUTE_S

_SAMPLES = 20_000
_LAGS_S = (10 * MINUTE_S, HOUR_S)  # clouds show over the first, and a clear sky over the second
_MAKES = (
    r"opendtu|ahoy(dtu)?|hoymiles|hm[st]?_?\d{3,4}|fronius|symo|solarnet|solaredge|enphase|envoy"
    r"|growatt|goodwe|sma|sunny_?(boy|tripower)|solis|solax|solarman|sungrow|sun2000|deye|kostal"
    r"|apsystems|ez1"
)
_INVERTER = (
    r"pv\d*|solar|(micro_?)?inverter|generation|production|yield\w*|photovolta\w+|wechselrichter"
    rf"|omvormer|onduleur|balkonkraftwerk|zonnepanelen|erzeugung|mppt\d*|{_MAKES}"
)
_PLAIN = (
    r"ac|dc|pac|power|w|watts|output|input|total|current|active|now|leistung|energy|panels?|array"
    r"|string|roof|garage|east|west|south|north|huawei|site|produced|[a-z]{0,2}\d[\da-f]*|[a-z]"
)


def is_named(name: str) -> bool:
    """As `opendtu_ac_power` is, and `solar_pump` is not."""
    word = rf"({_INVERTER}|{_PLAIN})"
    words = names.key(name)[:80]
    return bool(
        re.search(rf"(^|_)({_INVERTER})(_|$)", words)
        and not re.sub(rf"(?<![^_]){word}(?![^_])", "", words).strip("_")
    )


def sort_out(columns: Sequence[Series], load: Sequence[Series]) -> dict[int, bool]:
    """For each column of watts that is no appliance, whether it is sure to add to the `load`.

    `load` is the mains and the generation that is known. Nothing is taken twice: once an
    inverter is part of the load, that no longer falls as the inverter's own strings rise.
    """
    ts = load[0].ts
    count = int(np.clip((ts[-1] - ts[0]) / MINUTE_S, 1, _SAMPLES))
    times = np.linspace(ts[0], ts[-1], count) + np.array([[0], *zip(_LAGS_S)])
    period_s = load[0].period_s  # inferred once for the columns of its table
    timed = (replace(one, step_s=period_s) if one.ts is ts else one for one in (*load, *columns))
    sampled = [np.where(times <= ts[-1], one.at(times), np.nan) for one in timed]
    load_w = sampled[0] + np.nansum(sampled[1 : len(load)], axis=0)
    sampled = sampled[len(load) :]

    def rank(c: int) -> tuple[bool, float]:
        return "dc" in names.key(columns[c].name).split("_"), -np.nansum(sampled[c][0])

    found: dict[int, bool] = {}
    for c in sorted(range(len(columns)), key=rank):
        watts, has_name = sampled[c], is_named(columns[c].name)
        quick, slow = (_responses(times[0], watts[[0, i]], load_w[[0, i]]) for i in (1, 2))
        hours_w = _by_hour(times[0], watts[0])
        if len(quick) and np.median(quick) > 0.5:  # the home draws what it does
            continue
        lowers = any(len(ratios) and np.mean(ratios < -0.5) > 0.6 for ratios in (quick, slow))
        is_untold = period_s >= HOUR_S or not (len(quick) or len(slow))  # hours are too coarse
        is_of_one = re.match(rf"({_MAKES})_", names.key(columns[c].name))  # such as its limit
        if has_name:
            found[c] = lowers or bool(is_untold and (load_w < -50).any())
        elif lowers and (hours_w is None or np.sort(hours_w)[3] < 0.02):
            found[c] = True
        elif is_of_one or (hours_w is not None and _follows_the_sun(hours_w)):
            found[c] = False
        if found.get(c):
            load_w += np.nan_to_num(watts)
    return found


def _responses(ts: Array, watts: Array, load_w: Array) -> Array:
    """How far the load moved for each watt of a column's larger steps. Empty if they are few."""
    steps, moves = watts[1] - watts[0], load_w[1] - load_w[0]
    sizes = np.where(np.isnan(moves), np.nan, np.abs(steps))
    if not (sizes > 20).any():
        return np.empty(0)
    is_large = sizes >= np.quantile(sizes[sizes > 20], 0.6)
    is_enough = len(np.unique(ts[is_large] // (HOUR_S / 2))) >= 5
    return moves[is_large] / steps[is_large] if is_enough else np.empty(0)


def _by_hour(ts: Array, watts: Array) -> Array | None:
    """(24,) the mean of each hour of the day, as a share of the highest."""
    is_known = ~np.isnan(watts)
    hours = (ts % DAY_S // HOUR_S).astype(int)
    if len(np.unique(hours)) < 24 or not (watts > 20).any():
        return None
    means = np.bincount(hours[is_known], watts[is_known], 24) / np.bincount(hours)
    return means / max(means.max(), 1)


def _follows_the_sun(hours_w: Array) -> bool:
    """Nothing all night, and one even rise and fall."""
    day = np.roll(hours_w, 12 - int(hours_w.argmax()))
    against = np.diff(day[:13]).clip(max=0).sum() - np.diff(day[12:]).clip(min=0).sum()
    is_gradual = np.abs(np.diff(day)).max() < 0.5
    return bool(6 <= (day < 0.01).sum() <= 17 and against > -0.2 and is_gradual)
