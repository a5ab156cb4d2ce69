"""A column in watts, amperes, volts or var, whatever it was written in."""

from dataclasses import replace

import numpy as np

from wattsplit.importing import names
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import Series, is_many, log
from wattsplit.importing.zones import HOUR_S, show
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError

MAX_VALUE = 1e6  # of W, A, V or var
KW_PEAK = 30  # a column of fractions that stays below this may be in kW
_SCALES = {"kvar": 1000.0, "ma": 0.001}


def is_called(series: Series, name: str) -> bool:
    bare = names.split_unit(series.header)[0]
    return names.key(name) in map(names.key, (series.name, series.header, bare))


def asked_unit(series: Series, options: FileOptions) -> str | None:
    for column, unit in options.units.items():
        if column != "*" and is_called(series, column):
            return _power_unit(unit)
    return None


def is_counter(values: Array) -> bool:
    """Whether values only rise, but for a rare reset. Newest-first row numbers only fall."""
    steps = np.diff(values[~np.isnan(values)])
    fewer, more = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
    return bool(more >= 10 and fewer <= more / 200)


def in_watts(series: Series, options: FileOptions, default: str | None = None) -> Series:
    """`default` is the unit that the file's layout implies."""
    vouch(series)
    asked = asked_unit(series, options)
    everywhere = _power_unit(options.units["*"]) if "*" in options.units else None
    unit = asked or series.unit or everywhere or default
    column = f"{series.path}: column {series.header!r}"
    if unit is None and may_be_kw(series.values):
        raise InputError(
            f"{column} peaks at {np.nanmax(np.abs(series.values)):g}, which may be kW: "
            f"pass --unit '{series.name}=kW' or --unit '{series.name}=W', or --unit kW for all"
        )
    if unit and unit not in names.TO_WATTS:
        raise InputError(
            f"{column} is in {unit}, not W: if it is not, pass --unit '{series.name}=W'"
        )
    scale = names.TO_WATTS[unit or "w"]
    if unit in names.ENERGY_UNITS:
        if series.on_change or is_counter(series.values):
            raise InputError(f"{column} is an energy counter: power, or energy per row, is needed")
        scale *= HOUR_S / (options.period_s or series.period_s)
    return _scaled(series, scale)


def in_base_unit(series: Series) -> Series:
    vouch(series)
    return _scaled(series, _SCALES.get(series.unit or "", 1))


def may_be_kw(values: Array) -> bool:
    return not (np.abs(values) > KW_PEAK).any() and bool((values % 1 > 0).any())


def _power_unit(text: str) -> str:
    unit = names.unit_of(text)
    if unit is None or unit not in names.TO_WATTS:
        raise InputError(f"unknown unit {text!r}: choose W, kW, Wh or kWh")
    return unit


def vouch(series: Series) -> None:
    if series.fault:
        raise InputError(series.fault)
    for doubt in series.doubts:
        log.warning("%s", doubt)


def _scaled(series: Series, scale: float) -> Series:
    # Rounding makes 1.008 kW the same number as 1008 W.
    values = series.values if scale == 1 else np.round(series.values * np.float64(scale), 6)
    is_wild = np.abs(values) > MAX_VALUE
    if count := int(is_wild.sum()):
        message = (
            f"{series.path}: column {series.header!r} has {count} value(s) beyond any home's, "
            f"the first {values[is_wild][0]:g} at {show(series.ts[is_wild][0])}"
        )
        if is_many(count, int(np.count_nonzero(np.nan_to_num(values)))):
            raise InputError(f"{message}: check its --unit")
        log.warning("%s: left out", message)
        values = np.where(is_wild, np.nan, values)
    return replace(series, values=values)
