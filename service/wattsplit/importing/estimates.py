"""Another method's watts for each appliance, on the minutes of a home."""

from dataclasses import replace

import numpy as np

from wattsplit.importing import units
from wattsplit.importing.gather import Tables, gather
from wattsplit.importing.homes import on_own_grid
from wattsplit.importing.long_table import LongTable, open_data
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import log
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS


def open_estimates(data: Tables, options: FileOptions, meter: str | None) -> LongTable | Tables:
    """`options` are those of the home's own data."""
    return open_data(data, _for_estimates(options), meter, may_rename=True)


def _for_estimates(options: FileOptions) -> FileOptions:
    return replace(options, columns={}, units={}, appliances=None, period_s=None, hold_s=None)


def read_estimates(data: Tables, home: Home, options: FileOptions, meter: str | None) -> Array:
    """(n, appliances), and NaN where there is none."""
    if isinstance(opened := open_estimates(data, options, meter), LongTable):
        raise InputError(f"{opened.name}: has several meters, and the data one: pass --meter")
    options = _for_estimates(options)
    series = gather(opened, options)
    found = {name: one for name in home.names for one in series if units.is_called(one, name)}
    if not found:
        raise InputError(f"{series[0].path}: has no column named as any of {', '.join(home.names)}")
    estimate_w = np.full(home.power_w.shape, np.nan, np.float32)
    for column, name in zip(estimate_w.T, home.names, strict=True):
        if name in found:
            watts = units.vouch(units.in_watts([(1, found[name])], options, "w"))
            column[:] = on_own_grid(watts, home.minutes[:, TS], options)
        else:
            log.warning("%s: has no column %r, which counts as 0 W", series[0].path, name)
    return estimate_w
