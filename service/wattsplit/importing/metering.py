"""The grid meter's own registers: as the mains, or beside its power and as a check on that."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from wattsplit.importing import inverters, names, registers, units
from wattsplit.importing.options import FileOptions
from wattsplit.importing.registers import Register, Terms, register_of
from wattsplit.importing.series import Series, add
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.minutes import MINUTE_S

COUNTER_NAMES = {1: "import_kwh", -1: "export_kwh"}
NOT_ELECTRIC = {"gas", "water", "heat", "reactive", "apparent", "cost", "yesterday", "co2"}
_MISTAKES = {  # the factor that mends each
    1000: "is in kW",
    0.001: "is a thousand times too high",
    -1: "has import negative",
    -1000: "is in kW, with import negative",
}
_SAMPLES = 50_000


def energy_terms(series: list[Series], options: FileOptions, device: str | None = None) -> Terms:
    """The energy columns of the grid meter, which may be called `device`."""
    meters: dict[str, list[Register]] = defaultdict(list)
    for one in map(register_of, filter(_has_values, series)):
        is_idle = one.sign and not one.series.unit and not registers.says_power(one.series.header)
        is_energy = units.is_energy(one.series, options) or (is_idle and _is_steady(one.series))
        if is_energy and is_electric(one):
            meters[one.device].append(one)
    meters = {
        name: own
        for name, own in meters.items()
        if any(units.is_energy(one.series, options) for one in own)
        and any(one.sign >= 0 for one in own)
    }
    if device is None and "" not in meters:
        two_way = [name for name, own in meters.items() if any(one.sign < 0 for one in own)]
        device = (two_way or list(meters))[0] if len(two_way or meters) == 1 else None
    return _of_grid(meters.get(device or "") or meters.get("", []), series)


def power_terms(series: list[Series], options: FileOptions) -> Terms:
    """Import less export, where one meter gives both as power."""
    meters: dict[str, list[Register]] = defaultdict(list)
    for one in map(register_of, filter(_has_values, series)):
        is_power = one.series.unit in (None, "w", "kw") and not units.is_energy(one.series, options)
        if (
            one.sign
            and is_power
            and is_electric(one)
            and not registers.says_energy(one.series.header)
        ):
            meters[one.device].append(one)
    two_way = [own for own in meters.values() if {one.sign for one in own} == {1, -1}]
    return _of_grid(two_way[0], series) if len(two_way) == 1 else []


def is_electric(register: Register) -> bool:
    words = register.device.split("_")
    is_other = "battery" in words or (
        NOT_ELECTRIC & set(words) and not {"heater", "pump"} & set(words)
    )
    return not is_other and not inverters.is_named(register.device)


def _of_grid(own: list[Register], series: list[Series]) -> Terms:
    has_panels = any(inverters.is_named(names.without_energy(one.name)) for one in series)
    if has_panels and all(one.is_use for one in own):
        return []  # that may be the load, which the panels are already in
    # Some write export as negative.
    return [
        (1 if sign < 0 and np.nanmax(one.values) <= 0 > np.nanmin(one.values) else sign, one)
        for sign, one in registers.net(own)
    ]


def _has_values(series: Series) -> bool:
    return series.left != "text" and not series.is_empty


def _is_steady(series: Series) -> bool:
    return bool((np.diff(series.values[~np.isnan(series.values)]) >= 0).all())


def lifetime_kwh(terms: Terms, options: FileOptions) -> dict[str, Series]:
    """Import and export, each over all its tariffs. Nothing, unless they are sound counters."""
    mended = units.as_counters(terms, options) if terms else []
    if any(one.fault or (np.diff(one.values[~np.isnan(one.values)]) < 0).any() for one in mended):
        return {}
    found = {}
    for sign, name in COUNTER_NAMES.items():
        if parts := [one for one, term in zip(mended, terms, strict=False) if term[0] == sign]:
            found[name] = replace(add(parts), name=name)
    return found


def factor_to_match(power: Series, metered: Series, is_net: bool) -> float | None:
    """What `power` must be multiplied by to give what the registers counted, if anything does."""
    first, last = max(power.ts[0], metered.ts[0]), min(power.ts[-1], metered.ts[-1])
    bins = int(min((last - first) / max(HOUR_S / 4, 2 * metered.period_s), 100))
    if bins < 1 or metered.fault or metered.is_empty:
        return None
    each = int(min((last - first) / MINUTE_S, _SAMPLES) / bins)
    ts = np.linspace(first, last, bins * each).reshape(bins, each)
    ours_w, theirs_w = power.at(ts), metered.at(ts)
    is_known = ~np.isnan(ours_w + theirs_w)
    counted = np.where(is_known, theirs_w, 0).mean(axis=1)
    if np.abs(counted).mean() < 20:
        return None
    for factor in (1, *_MISTAKES):
        watts = np.where(is_known, factor * ours_w, 0)
        means = (watts if is_net else watts.clip(0)).mean(axis=1)
        if np.abs(means - counted).sum() < 0.3 * np.abs(counted).sum():
            return factor
    return None


def checked(terms: Terms, energy: Terms, options: FileOptions, default: str | None) -> Series:
    """The mains in watts, with the unit and the sign that its registers show."""
    watts = units.in_watts(terms, options, default)
    if not energy or any(units.asked_unit(one, options) for _, one in terms):
        return watts
    plain = units.in_watts(terms, options, default or "w")
    is_net = any(sign < 0 for sign, _ in energy)
    factor = factor_to_match(plain, units.in_watts(energy, options), is_net)
    if factor is None or factor == 1:
        return watts if factor is None else plain
    doubt = f"{plain.path}: by the meter's kWh, {plain.header!r} {_MISTAKES[factor]}: read as such"
    values = np.round(plain.values * np.float64(factor), 6)
    return replace(plain, values=values, doubts=(*plain.doubts, doubt))
