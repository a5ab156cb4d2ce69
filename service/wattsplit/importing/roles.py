"""Which column is the mains, which are appliances, and why the others are left."""

import difflib
import re
from dataclasses import dataclass, field

import numpy as np

from wattsplit.importing import names, units
from wattsplit.importing.layouts import AMPDS_CIRCUITS
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import Series, add, log
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import FIELDS

MAX_NAME_CHARS = 64
BESIDE = ("current_a", "reactive_var")  # what may go with an appliance's watts
AT_METER = (*BESIDE, "voltage_v")
_GENERATION = ("pv_w", "wind_w", "battery_w")

Terms = list[tuple[int, Series]]  # a sum: each sign and column


@dataclass
class Roles:
    fields: dict[str, Series] = field(default_factory=dict)  # of FIELDS
    appliances: dict[str, Series] = field(default_factory=dict)
    beside: dict[tuple[str, str], Series] = field(default_factory=dict)  # appliance, field
    left: dict[str, str] = field(default_factory=dict)  # header -> why


def assign(series: list[Series], options: FileOptions) -> Roles:
    return _Chooser(series, options).choose()


class _Chooser:
    def __init__(self, series: list[Series], options: FileOptions) -> None:
        self.series, self.options = series, options
        self.by_key = {names.key(one.name): one for one in series}
        self.used: set[Series] = set()
        self.default_unit: str | None = None
        self.asked = {
            names.key(name) if names.key(name) in FIELDS else name: text
            for name, text in options.columns.items()
            if name != "ts"
        }

    def choose(self) -> Roles:
        for column in self.options.units.keys() - {"*"}:
            self._find(column, "--unit")
        sums = {
            name: self._terms(text) for name, text in self.asked.items() if text != "appliances"
        }
        self.used |= {one for terms in sums.values() for _, one in terms}
        mains = sums.get("power_w") or self._mains()
        # Next to a column that is called power_w, an appliance's column is in watts.
        is_ours = any(names.key(one.header) == "power_w" for _, one in mains)
        self.default_unit = "w" if is_ours else None
        roles = Roles()
        for name in FIELDS[1:]:
            own = self.by_key.get(name)
            terms = sums.get(name) or self._beside(mains, name) or ([(1, own)] if own else [])
            if terms and not all(one.is_empty and not one.fault for _, one in terms):
                roles.fields[name] = self._sum(terms, name in _GENERATION)
        self.used |= {one for _, one in mains}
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
        if self.options.appliances != ():
            for one in self.series:
                if one not in self.used and (one.header or not one.is_empty):
                    roles.left[one.header or "(no name)"] = self._why_left(one) or "not asked for"
        return roles

    def _find(self, name: str, flag: str) -> Series:
        found = [one for one in self.series if units.is_called(one, name)]
        if found:
            return min(found, key=lambda one: (one.header != name, one.name != name))
        known = [one.name for one in self.series if one.name]
        close = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the data has {_some(known)}"
        raise InputError(f"{flag}: no column {name!r}: {hint}")

    def _terms(self, text: str) -> Terms:
        """`a+b-c`. A name may itself hold a sign, so the longest that fits is taken."""
        pieces = re.split(r"(?=[+-])", text if text[0] in "+-" else f"+{text}")[1:]
        terms = []
        while pieces:
            fits = (
                count
                for count in range(len(pieces), 1, -1)
                if any(units.is_called(one, "".join(pieces[:count])[1:]) for one in self.series)
            )
            count = next(fits, 1)
            term, pieces = "".join(pieces[:count]), pieces[count:]
            terms.append((1 if term[0] == "+" else -1, self._find(term[1:].strip(), "--column")))
        return terms

    def _mains(self) -> Terms:
        """Empty when the mains is to be the sum of the appliances."""
        if self.asked.get("power_w") == "appliances":
            return []
        free = [one for one in self.series if one not in self.used]
        claims = [
            (claim[1], i)
            for i, one in enumerate(free)
            if (claim := names.field_of(one.name)) and claim[0] == "power_w"
        ]
        if claims:
            return [(1, free[min(claims)[1]])]
        if "whe" in self.by_key:
            return [(1, self.by_key["whe"])]
        if circuits := [one for one in self.series if one.name in AMPDS_CIRCUITS]:
            log.warning("no WHE meter: the mains is the sum of %d circuit(s)", len(circuits))
            return [(1, one) for one in circuits]
        possible = [one for one in free if not self._why_left(one)]
        if len(possible) == 1 and not self.options.appliances and _is_a_meter(possible[0]):
            log.warning("no power_w column: taking %r as the mains", possible[0].header)
            return [(1, possible[0])]
        raise InputError(
            "no power_w column: say which is the mains with --column power_w=COLUMN "
            f"(the data has {_some([one.name for one in possible or self.series])})"
        )

    def _sum_of_appliances(self, roles: Roles, chosen: dict[str, Terms]) -> Terms:
        terms = [term for terms in chosen.values() for term in terms]
        terms = terms or [(1, one) for one in self.series if not self._why_left(one)]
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
            for one in self.series:
                is_free = one not in self.used or one.name in AMPDS_CIRCUITS
                is_renamed = any(one is other for terms in named.values() for _, other in terms)
                if is_free and not is_renamed and not self._why_left(one):
                    chosen[one.name] = [(1, one)]
            chosen |= named
        for name in self.options.appliances or ():
            if same := [other for other in named if names.key(other) == names.key(name)]:
                chosen[same[0]] = named[same[0]]
                continue
            one = self._find(name, "--appliances")
            if reason := self._why_left(one):
                fix = "" if _why_never(one) else f"; if it is one, pass --unit '{one.name}=W'"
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
        self.used |= {one for _, one in terms}
        parts = [
            units.in_watts(one, self.options, self.default_unit)
            if is_power
            else units.in_base_unit(one)
            for _, one in terms
        ]
        return add(parts, [sign for sign, _ in terms])

    def _why_left(self, one: Series) -> str | None:
        if reason := _why_never(one):
            return reason
        if units.asked_unit(one, self.options):
            return None
        if reason := one.left or names.why_no_appliance(one.name.replace(".", "_")):
            return reason
        if one.unit and one.unit not in names.TO_WATTS:
            return "not active power"
        return _why_by_values(one)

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
        if pv and "pv_w" not in self.asked and _is_negative(pv):
            raise InputError(
                f"{pv.path}: column {pv.header!r} is negative, and pv_w counts supply as positive: "
                f"pass --column 'pv_w=-{pv.header}'"
            )


def _is_a_meter(series: Series) -> bool:
    """Whether it reads like a device's export. A bare name, in our layout, is an appliance."""
    return bool(series.unit or series.on_change) or names.key(series.header) in names.VALUE_NAMES


def _why_never(series: Series) -> str | None:
    """The reasons that --unit does not overrule."""
    if series.left == "text" or (series.is_empty and not series.left):
        return series.left or "no values"
    if not series.name:
        return "an index"
    return "a name that results use" if names.key(series.name) in names.OUTPUT_NAMES else None


def _why_by_values(series: Series) -> str | None:
    values = series.values[~np.isnan(series.values)].astype(float)
    low, high = values.min(), values.max()
    if units.is_counter(values):
        return "a counter"
    if len(values) > 10 and high - low == len(values) - 1 == len(np.unique(values)) - 1:
        return "an index"
    if low < high < low + 1.5 and any(abs(values.mean() - hz) < 0.1 for hz in (50, 60)):
        return "frequency"
    return "negative: generation? (see --column pv_w=)" if _is_negative(series) else None


def _is_negative(series: Series) -> bool:
    return bool(np.nanmin(series.values) < -100 and np.nanmean(series.values) < -10)


def _some(known: list[str]) -> str:
    return ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
