"""The numbers that a rule finds in one message, in watts, amps and volts."""

from dataclasses import dataclass
from typing import Any

from wattsplit.settings.sources import Rule, SourceSettings
from wattsplit.sources import decode
from wattsplit.sources.limits import Rejected, implausible
from wattsplit.sources.payload import ABSENT, Stated, Table, find
from wattsplit_models.minutes import REGISTERS

WIRED_V = 50  # a phase that is not connected reads about 0 V
LARGEST_KWH = 1e9

Fields = dict[str, float | None]
Phases = dict[str, list[float | None]]


@dataclass(frozen=True)
class RuleMatch:
    """A message, the rule that reads it, and where in the payload the rule's paths start."""

    rule: Rule
    table: Table
    prefix: str
    phase: int | None  # from 1, if the topic names one

    def at(self, path: str | None) -> Any:
        """The value at a path from the rule's object, or else from the top."""
        if path is None:
            return ABSENT
        value = find(self.table, path, self.prefix)
        return find(self.table, path) if value is ABSENT else value


def combine(field: str, values: list[float]) -> float:
    """One value for all phases."""
    if field != "voltage_v":
        return round(sum(values), 6)
    wired = [volts for volts in values if volts >= WIRED_V] or values
    return round(sum(wired) / len(wired), 6)


@dataclass(frozen=True)
class Gauge:
    settings: SourceSettings
    channel: str | None
    largest: dict[str, float]

    def measure(self, fit: RuleMatch) -> tuple[Fields, Phases]:
        """The fields that the message gives whole, and the phases of those that have several."""
        fields: Fields = {}
        phases: Phases = {}
        for field, paths in fit.rule.paths.items():
            # Single-phase meters give null for the other phases. In `power_w` null is a failure.
            lacking = (ABSENT,) if field == "power_w" else (ABSENT, None)
            found = [ABSENT] * ((fit.phase or 1) - 1)
            for path in paths:
                value = self._value(fit, field, path)
                if fit.rule.is_sparse and path.endswith("?") and value is None:
                    found.append(0.0)
                elif not (path.endswith("?") and value in lacking):
                    found.append(value)
            if None in found:
                fields[field] = None
            elif any(value is not ABSENT for value in found):
                if ABSENT not in found and not fit.phase:
                    fields[field] = combine(field, found)
                if len(found) > 1 or fit.phase:
                    phases[field] = [None if value is ABSENT else value for value in found]
        for field, path in fit.rule.total.items():
            total = ABSENT if field in REGISTERS else self._value(fit, field, path)
            if total is not ABSENT and (total is not None or field not in fields):
                fields[field] = total
        power_w, export_w = fields.get("power_w"), fields.get("export_w")
        if export_w and power_w is not None and power_w >= 0 and not fields.get("import_w"):
            # That power has no sign, or is the import alone.
            fields["power_w"] = round((fields.get("import_w", power_w) or 0) - export_w, 6)
        return fields, phases

    def registers(self, fit: RuleMatch) -> Phases:
        """The kWh of each register's tariffs or phases. A bad one never costs the power."""
        rule, found = fit.rule, {}
        for name in REGISTERS:
            parts = [self._kwh(fit, rule.total.get(name))]
            if parts == [ABSENT]:
                parts = [
                    kwh
                    for path in rule.registers.get(name, ())
                    if (kwh := self._kwh(fit, path)) is not ABSENT or not path.endswith("?")
                ]
            if None not in parts and any(kwh is not ABSENT for kwh in parts):
                if fit.phase:
                    parts = [parts[0] if i + 1 == fit.phase else None for i in range(rule.parts)]
                found[name] = [None if kwh is ABSENT else kwh for kwh in parts]
        if self.settings.invert != (self.settings.scale < 0):  # it counts export as import
            found = {REGISTERS[name == REGISTERS[0]]: parts for name, parts in found.items()}
        return found

    def _kwh(self, fit: RuleMatch, path: str | None) -> Any:
        """A float, None or ABSENT."""
        if path is None or (raw := fit.at(path.removeprefix("-"))) is ABSENT:
            return ABSENT
        power = fit.at(next(iter(fit.rule.power_w), None))
        if type(power) is list and type(raw) is not list and self._pick(power) != power:
            return None  # the count of all the channels together
        try:
            kwh = self._number(fit, "kwh", raw)
        except Rejected:
            return None
        if kwh is None or abs(kwh) > LARGEST_KWH:
            return None
        is_wh = fit.rule.energy_unit == "wh" and type(raw) is not Stated
        kwh *= abs(self.settings.scale) / (1000 if is_wh else 1)
        return round(-kwh if path.startswith("-") else kwh, 6)

    def _number(self, fit: RuleMatch, field: str, raw: Any) -> float | None:
        numbers = [decode.number(item, field) for item in self._pick(raw)]
        known = [n for n in numbers if n is not None and n not in fit.rule.missing]
        return combine(field, known) if known and len(known) == len(numbers) else None

    def _value(self, fit: RuleMatch, field: str, path: str) -> Any:
        """A float in the field's own unit and sign, None or ABSENT."""
        rule, settings = fit.rule, self.settings
        raw = find(fit.table, path.removeprefix("-"), fit.prefix)
        if raw is ABSENT:
            return ABSENT
        if (value := self._number(fit, field, raw)) is None:
            return None
        value *= -1 if path.startswith("-") else 1
        if field == "power_w":
            field, direction = settings.field or field, fit.at(rule.direction)
            if direction is None and value:
                return None
            if str(direction).lower() in map(str.lower, rule.export_when):
                value = -abs(value)
        if field == "current_a":
            value = abs(value * settings.scale)
        elif field != "voltage_v":
            unit = fit.at(rule.unit_at)
            is_kw = (rule.unit if unit is ABSENT else str(unit).lower()) == "kw"
            is_kw &= type(raw) is not Stated
            value *= settings.scale * (1000 if is_kw else 1) * (-1 if settings.invert else 1)
        if not abs(value) <= self.largest[field]:
            raise implausible(field, self.largest[field])
        return round(value, 6) + 0.0  # never -0.0

    def _pick(self, raw: Any) -> list[Any]:
        """Three values under one key are phases. Any other number of them are channels."""
        if type(raw) is not list:
            return [raw]
        if self.channel is None:
            return raw if len(raw) == 3 else raw[:1]
        return raw[int(self.channel) :][:1] if self.channel.isdecimal() else []


def shares(fields: Fields, phases: Phases, *, is_paired: bool = False) -> dict[str, float]:
    """The reading fields in one message. `is_paired`: it is meant to hold import and export."""
    if "power_w" in fields and fields["power_w"] is None:
        return {}
    given = {name: combine(name, [v for v in phases[name] if v is not None]) for name in phases}
    values = {name: value for name, value in (given | fields).items() if value is not None}
    imported, exported = values.pop("import_w", None), values.pop("export_w", None)
    if "power_w" not in values and (imported is not None or exported is not None):
        if is_paired and None in (imported, exported) and not (imported or exported):
            return {}  # no import, and no word of export: that is not 0 W
        values = {"power_w": round((imported or 0.0) - (exported or 0.0), 6)} | values
    # Voltage and reactive power are no reading by themselves. They go with the next power.
    return values if values.keys() - {"voltage_v", "reactive_var"} else {}
