"""Another method's watts for each appliance, on the minutes of a home."""

from dataclasses import replace

import numpy as np

from wattsplit.importing import units
from wattsplit.importing.gather import Tables, gather
from wattsplit.importing.homes import on_own_grid
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import log
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS


def read_estimates(data: Tables, home: Home, options: FileOptions) -> Array:
    """(n, appliances), and NaN where there is none. `options` are those of the home's own data."""
    options = replace(options, columns={}, units={}, period_s=None, hold_s=None)
    series = gather(data, options)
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
