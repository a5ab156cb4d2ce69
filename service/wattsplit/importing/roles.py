"""Which column is the mains, which are appliances, and why the others are left."""

from dataclasses import dataclass, field

import numpy as np

from wattsplit.importing import metering, names, units
from wattsplit.importing.blocks import MAX_CELLS
from wattsplit.importing.columns import Columns, is_negative, why_never
from wattsplit.importing.layouts import AMPDS_CIRCUITS
from wattsplit.importing.mains import find_mains, find_panels, is_register, name_after_devices
from wattsplit.importing.memory import check_room
from wattsplit.importing.meter_ids import METER_ID
from wattsplit.importing.options import FileOptions
from wattsplit.importing.registers import Terms, register_of
from wattsplit.importing.series import Series
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import FIELDS, MINUTE_S, WIDTH

MAX_NAME_CHARS = 64
BESIDE = ("current_a", "reactive_var")  # what may go with an appliance's watts
AT_METER = (*BESIDE, "voltage_v")
_GENERATION = ("pv_w", "wind_w", "battery_w")


@dataclass
class Roles:
    fields: dict[str, Series] = field(default_factory=dict)  # of FIELDS
    appliances: dict[str, Series] = field(default_factory=dict)
    beside: dict[tuple[str, str], Series] = field(default_factory=dict)  # appliance, field
    counters: dict[str, Series] = field(default_factory=dict)  # import_kwh and export_kwh
    is_energy: bool = False  # the mains is made from energy
    left: dict[str, str] = field(default_factory=dict)  # header -> why


def assign(series: list[Series], options: FileOptions) -> Roles:
    return _Chooser(series, options).choose()


class _Chooser:
    def __init__(self, series: list[Series], options: FileOptions) -> None:
        self.columns, self.options = Columns(series, options), options
        self.by_key = {names.key(one.name): one for one in series}
        self.default_unit: str | None = None
        self.asked = {
            names.key(name) if names.key(name) in FIELDS else name: text
            for name, text in options.columns.items()
            if name not in ("ts", METER_ID)
        }

    def choose(self) -> Roles:
        for column in self.options.units.keys() - {"*"}:
            self.columns.find(column, "--unit")
        sums = {
            name: self.columns.terms(text)
            for name, text in self.asked.items()
            if text != "appliances"
        }
        self.columns.used |= {one for terms in sums.values() for _, one in terms}
        is_sum = self.asked.get("power_w") == "appliances"
        mains = [] if is_sum else sums.get("power_w") or find_mains(self.columns)
        # Next to a column that is called power_w, an appliance's column is in watts.
        is_ours = any(names.key(one.header) == "power_w" for _, one in mains)
        self.default_unit = "w" if is_ours else None
        roles = Roles()
        for name in FIELDS[1:]:
            own = self.by_key.get(name)
            terms = sums.get(name) or self._beside(mains, name) or ([(1, own)] if own else [])
            if terms and not all(one.is_empty and not one.fault for _, one in terms):
                roles.fields[name] = self._sum(terms, name in _GENERATION)
        self.columns.used |= {one for _, one in mains}
        if mains:
            self._take_meter(roles, mains)
        chosen = self._appliances({n: terms for n, terms in sums.items() if n not in FIELDS})
        for name, terms in chosen.items():
            roles.appliances[name] = self._sum(terms, True)
            for what in BESIDE:
                if more := sums.get(f"{name}.{what}") or self._beside(terms, what):
                    roles.beside[name, what] = self._sum(more, False)
        if not mains:
            mains = self._sum_of_appliances(roles, chosen)
            roles.fields = {"power_w": self._sum(mains, True), **roles.fields}
        self._check_sense(roles.fields, mains)
        _check_size(roles)
        if self.options.appliances != ():
            for one in self.columns.series:
                if one not in self.columns.used and (one.header or not one.is_empty):
                    roles.left[one.header or "(no name)"] = (
                        self.columns.why_left(one) or "not asked for"
                    )
        return roles

    def _take_meter(self, roles: Roles, mains: Terms) -> None:
        """The mains, its registers, and the panels."""
        columns, options = self.columns, self.options
        device, energy = register_of(mains[0][1]).device, []
        for one in columns.free:
            is_vouched = units.asked_unit(one, options)
            if is_register(one, device) and not (is_vouched or columns.why_left(one)):
                columns.reasons[one] = names.PART
        if is_energy := units.is_energy(mains[0][1], options):
            name_after_devices(columns, device)
            roles.is_energy = True
        else:
            energy = metering.energy_terms(columns.free, options, device)
            roles.counters = metering.lifetime_kwh(energy, options)
            columns.reasons |= {one: names.ENERGY for _, one in energy}
        is_signed = "power_w" in self.asked and (len(mains) > 1 or mains[0][0] < 0)
        power = metering.checked(mains, [] if is_signed else energy, options, self.default_unit)
        roles.fields = {"power_w": units.vouch(power), **roles.fields}
        if pv := find_panels(columns, roles.fields, is_energy, self.default_unit):
            roles.fields["pv_w"] = pv

    def _sum_of_appliances(self, roles: Roles, chosen: dict[str, Terms]) -> Terms:
        terms = [term for terms in chosen.values() for term in terms]
        terms = terms or [(1, one) for one in self.columns.series if not self.columns.why_left(one)]
        if not terms:
            raise InputError("--column power_w=appliances: the data has no appliance to add up")
        for name in BESIDE:
            roles.fields.pop(name, None)
            if more := self._beside(terms, name):
                roles.fields[name] = self._sum(more, False)
        return terms

    def _appliances(self, named: dict[str, Terms]) -> dict[str, Terms]:
        named = {
            name: terms for name, terms in named.items() if name.rpartition(".")[2] not in BESIDE
        }
        chosen = {}
        if self.options.appliances is None:
            for one in self.columns.series:
                is_free = one not in self.columns.used or one.name in AMPDS_CIRCUITS
                is_renamed = any(one is other for terms in named.values() for _, other in terms)
                if is_free and not is_renamed and not self.columns.why_left(one):
                    chosen[one.name] = [(1, one)]
            chosen |= named
        for name in self.options.appliances or ():
            if same := [other for other in named if names.key(other) == names.key(name)]:
                chosen[same[0]] = named[same[0]]
                continue
            one = self.columns.find(name, "--appliances")
            if reason := self.columns.why_left(one):
                fix = "" if why_never(one) else f"; if it is one, pass --unit '{one.name}=W'"
                if reason == names.GENERATION and not names.why_no_appliance(one.name):
                    fix = f"; if it is one, pass --column '{one.name}={one.header}'"
                raise InputError(
                    f"--appliances: column {one.header!r} is no appliance: {reason}{fix}"
                )
            chosen[one.name] = [(1, one)]
        for name in chosen:
            if names.key(name) in names.OUTPUT_NAMES or len(name) > MAX_NAME_CHARS:
                raise InputError(
                    f"{name[:80]!r} cannot name an appliance: results use that name, or it is over "
                    f"{MAX_NAME_CHARS} characters: give another with --column NAME=COLUMN"
                )
        return chosen

    def _beside(self, terms: Terms, what: str) -> Terms:
        """The current, voltage or reactive power that goes with a sum of meters."""
        found = [self.by_key.get(names.key(f"{one.name}.{what}")) for _, one in terms]
        if what not in AT_METER or any(one is None or one.is_empty for one in found):
            return []
        more = [(sign, one) for (sign, _), one in zip(terms, found, strict=True) if one]
        if what == "reactive_var":
            return more
        if len(more) > 1 and any(sign < 0 for sign, _ in more):
            return []  # RMS values have no sign, so they cannot be subtracted
        return [(1, one) for _, one in (more[:1] if what == "voltage_v" else more)]

    def _sum(self, terms: Terms, is_power: bool) -> Series:
        self.columns.used |= {one for _, one in terms}
        if is_power:
            return units.vouch(units.in_watts(terms, self.options, self.default_unit))
        return units.vouch(units.in_base_unit(terms, self.options))

    def _check_sense(self, fields: dict[str, Series], mains: Terms) -> None:
        power = fields["power_w"]
        if power.is_empty:
            raise InputError(
                f"{power.path}: column {power.header!r} has no values ({power.left or 'empty'})"
            )
        is_told = any(units.asked_unit(one, self.options) for _, one in mains)
        is_alone = not fields.keys() & set(_GENERATION) and np.ptp(power.ts) > 6 * HOUR_S
        if is_alone and not is_told and len(mains) == 1 and units.may_be_kw(power.values):
            raise InputError(
                f"{power.path}: column {power.header!r} never exceeds {units.KW_PEAK} W, so it may "
                f"be in kW: pass --unit {power.name}=kW --unit kW, or else --unit {power.name}=W"
            )
        pv = fields.get("pv_w")
        if pv and "pv_w" not in self.asked and is_negative(pv):
            raise InputError(
                f"{pv.path}: column {pv.header!r} is negative, and pv_w counts supply as positive: "
                f"pass --column 'pv_w=-{pv.header}'"
            )


def _check_size(roles: Roles) -> None:
    """A few rows that are far apart may stand for many minutes."""
    power, further = roles.fields["power_w"], [*roles.appliances.values(), *roles.beside.values()]
    hold_s = HOUR_S if power.on_change else min(power.period_s, HOUR_S)
    minutes = np.minimum(np.diff(power.ts), max(hold_s, MINUTE_S)).sum() / MINUTE_S
    values = sum(np.ptp(one.ts) / MINUTE_S if one.on_change else minutes for one in further)
    if values > MAX_CELLS:
        raise InputError(
            f"the appliances have more than {MAX_CELLS:,} minutes in all: "
            "pass fewer days, or choose some with --appliances"
        )
    check_room(minutes * 8 * (WIDTH + len(further)), f"{minutes / 1e6:,.1f} million minutes")
