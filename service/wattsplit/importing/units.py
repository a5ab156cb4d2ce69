"""A column in watts, amperes, volts or var, whatever it was written in."""

from dataclasses import replace

import numpy as np

from wattsplit.importing import counters, intervals, names, registers
from wattsplit.importing.options import FileOptions, Unit
from wattsplit.importing.registers import Terms
from wattsplit.importing.series import Series, add, is_many, log
from wattsplit.importing.zones import HOUR_S, show
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import MINUTE_S

MAX_VALUE = 1e6  # of W, A, V or var
KW_PEAK = 30  # a column of fractions that stays below this may be in kW


def is_called(series: Series, name: str) -> bool:
    return names.key(name) in map(names.key, _names(series))


def _names(series: Series) -> tuple[str, ...]:
    return series.name, series.header, names.split_unit(series.header)[0]


def asked_unit(series: Series, options: FileOptions) -> str | None:
    return options.unit_for(*_names(series)).name


def _unit(series: Series, options: FileOptions, default: str | None = None) -> Unit:
    """`default` is the unit that the file's layout implies."""
    asked, everywhere = options.unit_for(*_names(series)), options.any_unit
    if asked.name or series.unit:
        return asked if asked.name else Unit(series.unit, everywhere.is_counter)
    if everywhere.name not in names.ENERGY_UNITS and _counts_with_no_unit(
        series, everywhere.name or default
    ):
        return Unit(counters.likely_unit(series), True)
    return everywhere if everywhere.name else Unit(default)


def _counts_with_no_unit(series: Series, default: str | None) -> bool:
    values = series.values[~np.isnan(series.values)]
    if registers.says_energy(series.header):
        rises, falls = counters.rises_and_falls(values)
        is_short = not falls and (rises >= 3 or (np.diff(values) >= 0).all()) and not default
        return bool(is_short) or counters.keeps_rising(values)
    if default or registers.says_power(series.header):
        return False
    if registers.register_of(series).sign:
        return counters.keeps_rising(values) or bool(
            len(values) > 3 and (np.diff(values) > 0).all()
        )
    return only_rises(values) and not (
        names.field_of(series.header) and np.ptp(np.diff(values)) == 0
    )


def only_rises(values: Array) -> bool:
    """But for a rare reset."""
    steps = np.diff(values[~np.isnan(values)])
    rises = np.count_nonzero(steps > 0)
    return bool(rises >= 10 and np.count_nonzero(steps < 0) <= rises / 200)


def is_energy(series: Series, options: FileOptions) -> bool:
    unit = _unit(series, options).name
    return (
        unit in names.ENERGY_UNITS if unit else names.why_no_appliance(series.name) == names.ENERGY
    )


def is_counter(series: Series, options: FileOptions, default: str | None = None) -> bool | None:
    """None for energy that may as well be each row's own."""
    unit, is_said = _unit(series, options, default)
    if unit not in names.ENERGY_UNITS or is_said is not None:
        return unit in names.ENERGY_UNITS and is_said
    return series.on_change or counters.is_cumulative(series, names.TO_WATTS[unit] / 1000)


def as_counters(terms: Terms, options: FileOptions, default: str | None = None) -> list[Series]:
    """The terms mended and in kWh, or nothing unless they are one meter's counters."""
    sure = [one for _, one in terms if is_counter(one, options, default)]
    if not sure:
        return []
    # A register that hardly moves shows neither what it is nor its unit, but its fellows do.
    busiest = max(sure, key=lambda one: counters.rises_and_falls(one.values)[0])
    usual, mended = _unit(busiest, options, default).name, []
    for _, one in terms:
        unit = asked_unit(one, options) or one.unit or usual
        if unit not in names.ENERGY_UNITS or (
            one not in sure and counters.rises_and_falls(one.values)[1] > 1
        ):
            return []
        if one is busiest and not (
            asked_unit(one, options) or one.unit or options.any_unit.name == unit
        ):
            said = {"wh": "Wh", "kwh": "kWh", "mwh": "MWh"}[unit]
            doubt = f"{one.path}: counter {one.header!r} states no unit, and runs as {said} would"
            one = replace(one, doubts=(*one.doubts, doubt))
        may_fall = not registers.register_of(one).sign
        mended.append(counters.mended(one, names.TO_WATTS[unit] / 1000, may_fall))
    return mended


def in_watts(terms: Terms, options: FileOptions, default: str | None = None) -> Series:
    """The sum. What is doubtful or wrong with it waits for `vouch`."""
    signs = [sign for sign, _ in terms]
    if mended := as_counters(terms, options, default):
        return counters.as_power(mended, signs)
    if len(terms) > 1:
        return add([in_watts([(1, one)], options, default) for _, one in terms], signs)
    return add([_rows_in_watts(terms[0][1], options, default)], signs)


def _rows_in_watts(series: Series, options: FileOptions, default: str | None) -> Series:
    unit, fault = _unit(series, options, default).name, ""
    column, fix = f"{series.path}: column {series.header!r}", f"--unit '{series.name}"
    if unit is None and (may_be_kw(series.values) or is_energy(series, options)):
        unit, is_slow = "kw", series.period_s > MINUTE_S or is_energy(series, options)
        fault = (
            f"{column} peaks at {np.nanmax(np.abs(series.values)):g}, which may be kW"
            + (f", or each row's kWh or Wh: pass {fix}=kWh', {fix}=Wh', " if is_slow else ": pass ")
            + f"{fix}=kW' or {fix}=W', or --unit kW for all"
        )
    elif unit and unit not in names.TO_WATTS:
        fault = f"{column} is in {unit}, not W: if it is not, pass {fix}=W'"
    elif is_counter(series, options, default) is None:
        spelled = unit and unit.replace("w", "W").replace("m", "M")
        fault = (
            f"{column} may be a counter, or each row's energy: "
            f"pass {fix}={spelled}-total' or {fix}={spelled}/row'"
        )
    series, scale = replace(series, fault=series.fault or fault), names.TO_WATTS.get(unit or "w", 1)
    if unit not in names.ENERGY_UNITS and not series.stamp:
        return _scaled(series, scale)
    row_s = intervals.lengths_s(series, options.period_s)
    watts = _scaled(series, scale * (HOUR_S / row_s) if unit in names.ENERGY_UNITS else scale)
    return intervals.from_starts(watts, row_s)


def in_base_unit(terms: Terms, options: FileOptions) -> Series:
    parts = [_scaled(one, names.SCALES.get(one.unit or "", 1)) for _, one in terms]
    parts = [
        intervals.from_starts(one, intervals.lengths_s(one, options.period_s)) if one.stamp else one
        for one in parts
    ]
    return add(parts, [sign for sign, _ in terms])


def may_be_kw(values: Array) -> bool:
    return not (np.abs(values) > KW_PEAK).any() and bool((values % 1 > 0).any())


def vouch(series: Series) -> Series:
    """Refuse a column that cannot be used, and tell what was left out of one that can."""
    if series.fault:
        raise InputError(series.fault)
    for doubt in series.doubts:
        log.warning("%s", doubt)
    return series


def _scaled(series: Series, scale: float | Array) -> Series:
    # Rounding makes 1.008 kW the same number as 1008 W.
    values = series.values
    if np.any(scale != 1):
        values = np.round(values * np.asarray(scale, float).reshape(-1), 6)
    is_wild = np.abs(values) > MAX_VALUE
    if not (count := int(is_wild.sum())):
        return replace(series, values=values)
    message = (
        f"{series.path}: column {series.header!r} has {count} value(s) beyond any home's, "
        f"the first {values[is_wild][0]:g} at {show(series.ts[is_wild][0])}"
    )
    is_habit = is_many(count, int(np.count_nonzero(np.nan_to_num(values))))
    return replace(
        series,
        values=np.where(is_wild, np.nan, values),
        doubts=(*series.doubts, f"{message}: left out"),
        fault=series.fault or (f"{message}: check its --unit" if is_habit else ""),
    )
