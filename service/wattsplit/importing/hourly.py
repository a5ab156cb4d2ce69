"""A home with its hourly means, which say how much was used and nothing of what used it."""

import re
from dataclasses import replace

import numpy as np

from wattsplit.importing.homes import Loaded, from_roles
from wattsplit.importing.options import FileOptions
from wattsplit.importing.roles import assign
from wattsplit.importing.series import Series, join
from wattsplit.importing.zones import HOUR_S
from wattsplit_models import minutes as m
from wattsplit_models.appliance import stretches
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home

_FLAT_MIN = 58  # of an hour: its ends may lie within a minute
_SAME_W = 0.01


def load_with_hourly(series: list[Series], options: FileOptions) -> Loaded:
    """Minutes that only an hour's mean stands for are FILLED, and no appliance is known in them."""
    try:
        roles = assign(series, options)
    except InputError:
        if not any(one.statistics and one.is_empty for one in series):
            raise
        return _filled(_load_means(series, options))
    loaded = from_roles(roles, options)
    power = roles.fields["power_w"]
    if power.period_s >= HOUR_S:
        return _filled(loaded)
    if power.step_s:  # from energy, which is spread evenly over the time between two readings
        _fill(loaded.home, _is_flat(loaded.home.minutes[:, m.POWER_W]))
    if power.statistics:
        same = {name: one.header for name, one in roles.fields.items() if one.statistics}
        same = {name: re.sub(r" ?([+-]) ", r"\1", header) for name, header in same.items()}
        earlier = _filled(_load_means(series, replace(options, columns=same))).home
        return loaded._replace(home=_with_gaps_from(loaded.home, earlier.minutes))
    return loaded


def _means(series: Series) -> Series:
    """A column without any stays, empty, since an option may name it."""
    if not series.statistics:
        return replace(series, values=series.values * np.nan, doubts=(), fault="")
    means = join(series.statistics)
    return replace(means, name=series.name, stamp="start", step_s=HOUR_S, doubts=())


def _load_means(series: list[Series], options: FileOptions) -> Loaded:
    options = replace(options, appliances=(), period_s=None, hold_s=None)
    return from_roles(assign(list(map(_means, series)), options), options)


def _filled(loaded: Loaded) -> Loaded:
    _fill(loaded.home, slice(None))
    return loaded


def _fill(home: Home, rows: Array | slice) -> None:
    flags = home.minutes[rows, m.FLAGS].astype(int)
    home.minutes[rows, m.FLAGS] = flags & ~(m.HELD | m.FROZEN) | m.FILLED
    home.power_w[rows] = np.nan


def _is_flat(power_w: Array) -> Array:
    is_flat = np.zeros(len(power_w), bool)
    for start, stop in zip(*stretches(np.abs(np.diff(power_w)) < _SAME_W), strict=True):
        if stop + 1 - start >= _FLAT_MIN:
            is_flat[start : stop + 1] = True
    return is_flat


def _with_gaps_from(home: Home, minutes: Array) -> Home:
    both = np.concatenate([home.minutes, minutes])
    rows = np.unique(both[:, m.TS], return_index=True)[1]  # the first of each
    unknown = np.full((len(minutes), len(home.names)), np.nan, np.float32)
    power_w = np.concatenate([home.power_w, unknown])[rows]
    return Home(both[rows], home.names, power_w, period_s=home.period_s)
