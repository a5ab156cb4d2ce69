"""One configured source, on one channel: turns its messages into samples."""

from datetime import tzinfo
from zoneinfo import ZoneInfo

from wattsplit.settings.config import Limits
from wattsplit.settings.sources import GENERATION, GRID_POWER, PAIR, REGISTERS, SourceSettings
from wattsplit.sources import decode
from wattsplit.sources.limits import Rejected
from wattsplit.sources.measure import Gauge, RuleMatch, shares
from wattsplit.sources.payload import ABSENT, WHOLE, Table, find, prefixes
from wattsplit.sources.rules import availability_of, preset_of, rules_of
from wattsplit.sources.sample import Piece, Sample

OFFLINE_WORDS = frozenset(("offline", "false", "0", "unavailable", "lost", "disconnected"))
CLOCK_SET_S = 1e9  # a device that has not yet heard the time counts from 1970 or from 2000
CLOCK_AHEAD_S = 120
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
        self.availability = availability_of(settings)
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
        if table.get(WHOLE) == "" or not (fit := self.fit(topic, table)):
            return None
        if table.get(WHOLE) in ("unavailable", "unknown"):
            return None if is_retained else self._offline(arrival_s)
        fields, phases = self._gauge.measure(fit)
        values = shares(fields, phases, is_paired=bool(fit.rule.import_w and fit.rule.export_w))
        registers = self._gauge.registers(fit)
        if fit.at(fit.rule.counter) in (0, "0"):
            if not values.get("power_w"):
                return None  # all zeros, as after a boot
            registers = {}
        if (field := self.settings.field) in REGISTERS:
            fields, phases, values = {}, {}, {}
        elif field:
            fields = {field: values.get("power_w")} if fields.keys() & GRID_POWER else {}
            phases = {field: phases["power_w"]} if "power_w" in phases else {}
            values = shares(fields, phases)
        piece = Piece(source=self.key, is_grid=self.is_grid, fields=fields, phases=phases)
        if registers := {name: registers[name] for name in registers if field in (None, name)}:
            piece["registers"] = registers
        ts = self.own_time(fit, arrival_s)
        if is_retained:
            # Its age is unknown, so it is no reading. But a part that is sent on change may not
            # be sent again for days, and then this is all there is to complete a sum with.
            if ts or not self.on_change:
                raise Rejected("retained", "a retained message is not a fresh reading")
            piece["is_retained"], values = True, {}
        if ts is None or ts > arrival_s + CLOCK_AHEAD_S:
            ts = arrival_s
        return Sample(self.meter, ts, values, arrival_s, piece)

    def fit(self, topic: str, table: Table) -> RuleMatch | None:
        for pattern, rule in self._rules:
            if not (match := pattern.search(topic)):
                continue
            if rule.ignore:
                return None
            for prefix in prefixes(table, rule.within):
                if any(find(table, path, prefix) is not ABSENT for path in rule.telltales):
                    phase = match.groupdict().get("phase")
                    return RuleMatch(rule, table, prefix, int(phase) if phase else None)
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
