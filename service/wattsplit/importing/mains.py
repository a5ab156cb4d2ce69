"""The mains and the panels, where no option names them."""

from dataclasses import replace

from wattsplit.importing import inverters, metering, names, units
from wattsplit.importing.columns import Columns, some, why_never
from wattsplit.importing.layouts import AMPDS_CIRCUITS
from wattsplit.importing.registers import Terms, register_of, says_energy
from wattsplit.importing.series import Series, add, header_of, log
from wattsplit_models.errors import InputError


def find_mains(columns: Columns) -> Terms:
    free = columns.free
    claims = [
        (claim[1], i)
        for i, one in enumerate(free)
        if (claim := names.field_of(one.name)) and claim[0] == "power_w"
    ]
    if claims:
        return [(1, free[min(claims)[1]])]
    if whole := [one for one in columns.series if names.key(one.name) == "whe"]:
        return [(1, whole[-1])]
    if circuits := [one for one in columns.series if one.name in AMPDS_CIRCUITS]:
        log.warning("no WHE meter: the mains is the sum of %d circuit(s)", len(circuits))
        return [(1, one) for one in circuits]
    possible = [one for one in free if not columns.why_left(one)]
    terms = metering.power_terms(free, columns.options) or _by_registers(columns, possible)
    lone = possible or [one for one in free if columns.why_left(one) == "a counter"]
    if not terms and len(lone) == 1 and not columns.options.appliances and _is_a_meter(lone[0]):
        terms = [(1, lone[0])]
    if not terms:
        listed = [
            f"{one.name} in {one.unit}" if one.unit and not names.unit_of(one.unit) else one.name
            for one in possible or [one for one in free if not why_never(one)] or columns.series
        ]
        raise InputError(
            "no power_w column: say which is the mains with --column power_w=COLUMN "
            f"(the data has {some(listed)})"
        )
    log.warning("no power_w column: taking %r as the mains", header_of(terms))
    return terms


def _by_registers(columns: Columns, possible: list[Series]) -> Terms:
    """The meter's energy or, better, a column of that same meter's power."""
    options = columns.options
    if not (energy := metering.energy_terms(columns.free, options)):
        return []
    metered, is_net = units.in_watts(energy, options), any(sign < 0 for sign, _ in energy)
    device = register_of(energy[0][1]).device
    exporting = [one for one in columns.free if columns.why_left(one) == names.NEGATIVE]
    powers = [one for one in (*possible, *exporting) if not units.is_energy(one, options)]
    powers = [one for one in powers if not is_register(one, device)]
    if device and powers and not is_net:  # it may be a plug's
        return []
    for one in powers:
        watts = units.in_watts([(1, one)], options, "w")
        if register_of(one).device == device or metering.factor_to_match(watts, metered, is_net):
            return [(1, one)]
    return energy


def is_register(series: Series, meter: str) -> bool:
    """Whether it is that meter's import, export or phase."""
    register = register_of(series)
    is_part = register.phase or (register.sign and not register.is_use)
    return bool(is_part) and register.device in ("", meter)


def _is_a_meter(series: Series) -> bool:
    """Whether it reads like a device's export. A bare name, in our layout, is an appliance."""
    return bool(series.unit or series.on_change) or names.key(series.header) in names.VALUE_NAMES


def name_after_devices(columns: Columns, meter: str) -> None:
    """Where the mains is energy, the appliances and the panels may be too."""
    options, known = columns.options, {names.key(one.name) for one in columns.series}
    for one in columns.free:
        if one.left or not units.is_energy(one, options):
            continue
        register, name = register_of(one), names.without_energy(one.name)
        is_new = name == one.name or names.key(name) not in known
        is_meant = says_energy(one.header) or (one.unit and units.is_counter(one, options))
        is_load = metering.is_electric(register) and not names.why_no_appliance(name)
        is_load = is_load and register.device not in ("", meter) and register.sign >= 0
        if is_new and is_meant and (is_load or inverters.is_named(name)):
            known.add(names.key(name))
            named = columns.series[columns.series.index(one)] = replace(one, name=name)
            columns.reasons[named] = None if is_load else names.GENERATION
        elif says_energy(one.header):
            columns.reasons[one] = names.ENERGY


def find_panels(
    columns: Columns, fields: dict[str, Series], is_energy: bool, default_unit: str | None
) -> Series | None:
    """The inverters' sum, if `fields` has none. No column like one is left to be an appliance."""
    free = [
        one
        for one in columns.free
        if (why := columns.why_left(one)) in (None, names.GENERATION)
        and not (why and ("battery" in names.key(one.name) or one.left))
        and (is_energy or not units.is_energy(one, columns.options))
    ]
    if not free or fields["power_w"].is_empty:
        return None
    watts = [units.in_watts([(1, one)], columns.options, default_unit) for one in free]
    found = inverters.sort_out(watts, [one for name, one in fields.items() if name.endswith("_w")])
    columns.reasons |= {free[c]: names.GENERATION for c in found}
    if (sure := [c for c in found if found[c]]) and "pv_w" not in fields:
        columns.used |= {free[c] for c in sure}
        pv = units.vouch(add([watts[c] for c in sure]))
        log.warning("no pv_w column: taking %r as solar power", pv.header)
        return pv
    for c in sure if "pv_w" in fields else found:
        log.warning(
            "left out %r: is it solar power that the mains is net of? Then add it with "
            "--column pv_w=COLUMN. If it is an appliance, pass --column NAME=COLUMN",
            free[c].header,
        )
    return None
