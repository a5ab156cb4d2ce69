"""One configured source, on one channel: turns its messages into samples."""

from datetime import tzinfo
from zoneinfo import ZoneInfo

from wattsplit.settings.config import Limits
from wattsplit.settings.sources import GENERATION, GRID_POWER, PAIR, SourceSettings
from wattsplit.sources import decode, emon
from wattsplit.sources.limits import Rejected
from wattsplit.sources.measure import Gauge, RuleMatch, shares
from wattsplit.sources.no_power import NoPower, not_found, unread_export
from wattsplit.sources.payload import ABSENT, WHOLE, Table, find, prefixes
from wattsplit.sources.rules import (
    availability_of,
    preset_of,
    rules_of,
    substituted,
    topic_pattern,
    trees_of,
)
from wattsplit.sources.sample import Piece, Sample
from wattsplit_models.minutes import REGISTERS

POWERS = GRID_POWER | set(GENERATION)
OFFLINE_WORDS = frozenset(("offline", "false", "0", "unavailable", "lost", "disconnected"))
CLOCK_SET_S = 1e9  # a device that has not yet heard the time counts from 1970 or from 2000
GENERATION_HOLD_S = 630  # inverters are often polled every five minutes
ON_CHANGE_HOLD_S = 900


class Source:
    def __init__(
        self,
        meter: str,
        settings: SourceSettings,
        channel: str | None,
        zone: tzinfo,
        limits: Limits,
    ) -> None:
        preset = preset_of(settings)
        own_paths = [
            path for paths in (settings.paths or settings.registers).values() for path in paths
        ]
        self.meter, self.settings = meter, settings
        self.key = " ".join([settings.topic, channel or "", settings.field or "", *own_paths])
        self.is_below = preset.below and WHOLE not in own_paths
        self.trees = trees_of(settings)
        self.availability = availability_of(settings)
        self.keepalive = substituted(preset.keepalive, settings.topic)
        self.on_change = preset.on_change if settings.on_change is None else settings.on_change
        self.is_cached = preset.cached
        self.has_standing_parts = preset.cached or (
            self.on_change and (preset.standing_parts or preset.by_name)
        )
        self._zone = ZoneInfo(settings.timezone) if settings.timezone else zone
        self._gauge = Gauge(settings, channel, limits.largest() | dict.fromkeys(PAIR, limits.watts))
        self._rules = rules_of(settings, channel)
        self.gives = self._gives()
        self.is_grid = bool(self.gives & GRID_POWER)
        # A preset's PV and battery, which this home may not have.
        self.may_lack = (
            (self.gives & set(GENERATION)) - settings.paths.keys() if self.is_grid else set()
        )
        self._is_of_power = bool(self.gives & POWERS)
        self._power_topic = topic_pattern(preset.power_topic, settings, channel)
        self._hint = preset.hint
        self._has_twins = len({bool(rule.ts) for _, rule in self._rules if not rule.ignore}) > 1
        self.hold_s = settings.hold_s or max(
            preset.hold_s,
            2 * (settings.period_s or 0) + 30,
            ON_CHANGE_HOLD_S if self.on_change else 0,
            GENERATION_HOLD_S if self.gives <= set(GENERATION) else 0,
        )

    def _gives(self) -> set[str]:
        """The fields that it may give."""
        names: set[str] = set()
        for pattern, rule in self._rules:
            if self.is_below or pattern.search(self.settings.topic):
                names |= {*rule.paths, *rule.registers, *rule.total}
                if pattern.pattern and not self.is_below:  # this rule takes all its messages
                    break
        return {self.settings.field} if names and self.settings.field else names

    def read_availability(self, table: Table, arrival_s: float) -> Sample | None:
        word = str(find(table, ". | state")).lower()
        return self._offline(arrival_s) if word in OFFLINE_WORDS else None

    def read(
        self, topic: str, table: Table, arrival_s: float, is_retained: bool = False
    ) -> Sample | None:
        """None for a message that is not meant for it. Raises Rejected."""
        if table.get(WHOLE) == "":
            return None
        is_due = self._is_of_power and self._power_topic.search(topic)
        if not (fit := self.fit(topic, table)):
            if is_due and not any(p.search(topic) for p, rule in self._rules if rule.ignore):
                raise NoPower(not_found(table, self._hint))
            return None
        if table.get(WHOLE) in ("unavailable", "unknown"):
            return None if is_retained else self._offline(arrival_s)
        sample = self._sample(fit, arrival_s, is_retained)
        piece = sample.piece or {}
        powers = [value for name, value in piece["fields"].items() if name in POWERS]
        if is_due and not (piece["phases"].keys() | sample.values.keys()) & POWERS:
            if None in powers:
                raise NoPower("its power, or a phase of it, is null, nan or an error code", sample)
            if not powers:
                raise NoPower(not_found(table, self._hint), sample)
        return sample

    def _sample(self, fit: RuleMatch, arrival_s: float, is_retained: bool) -> Sample:
        rule = fit.rule
        fields, phases = self._gauge.measure(fit)
        values = shares(fields, phases, is_paired=bool(rule.import_w and rule.export_w))
        registers = self._gauge.registers(fit)
        if fit.at(rule.counter) in (0, "0"):
            if not values.get("power_w"):
                raise NoPower(
                    "its power and its kWh counter are both 0, as after a boot: "
                    "if that lasts, the reader does not hear the meter"
                )
            registers = {}
        is_zero = 0 in (fields.get("power_w"), fields.get("import_w")) and not values.get("power_w")
        if is_zero and rule.export_w and "export_w" not in fields and (path := unread_export(fit)):
            raise NoPower(f"it reads 0 W, but {path!a} may be export: set import_w and export_w")
        if (field := self.settings.field) in REGISTERS:
            fields, phases, values = {}, {}, {}
        elif field:
            fields = {field: values.get("power_w")} if fields.keys() & GRID_POWER else {}
            phases = {field: phases["power_w"]} if "power_w" in phases else {}
            values = shares(fields, phases)
        piece = Piece(source=self.key, is_grid=self.is_grid, fields=fields, phases=phases)
        if registers := {name: registers[name] for name in registers if field in (None, name)}:
            piece["registers"] = registers
        if rule.is_sparse:
            piece["is_sparse"] = True
            if fit.at(rule.telltales[0]) is None:
                piece["is_null"], values = True, {}
        ts = self.own_time(fit, arrival_s)
        if self._has_twins:
            piece["is_timed"], piece["is_twin"] = ts is not None, not rule.ts
        if is_retained:
            # Its age is unknown, so it is no reading. But a part that is sent on change may not
            # be sent again for days, and then this is all there is to complete a sum with.
            if ts or not self.on_change:
                raise Rejected("retained", "a retained message is not a fresh reading")
            piece["is_retained"], values = True, {}
        return Sample(self.meter, ts or arrival_s, values, arrival_s, piece)

    def fit(self, topic: str, table: Table) -> RuleMatch | None:
        for pattern, rule in self._rules:
            if not (match := pattern.search(topic)):
                continue
            if rule.ignore:
                return None
            named = emon.named(table) if rule.is_emon_frame else table
            for prefix in prefixes(named, rule.within):
                if any(find(named, path, prefix) is not ABSENT for path in rule.telltales) and all(
                    (find(named, path.lstrip("!"), prefix) is ABSENT) == path.startswith("!")
                    for path in rule.also
                ):
                    phase = int(match.groupdict().get("phase") or rule.is_sparse)
                    return RuleMatch(rule, named, prefix, rule.parts_before + phase or None)
        return None

    def own_time(self, fit: RuleMatch, arrival_s: float) -> float | None:
        """The time in the payload, if it can be one."""
        if fit.rule.ts == "arrival":
            return None
        try:
            ts = decode.seconds(fit.at(fit.rule.ts), self._zone, arrival_s)
        except Rejected:
            return None
        ts = ts / 1000 if ts > decode.LATEST_S else ts
        return ts if CLOCK_SET_S < ts < decode.LATEST_S else None

    def _offline(self, arrival_s: float) -> Sample:
        piece = Piece(source=self.key, is_grid=self.is_grid, is_offline=True)
        return Sample(self.meter, arrival_s, {}, arrival_s, piece)
