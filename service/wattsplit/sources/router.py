"""Finds the meter and the parser for each topic."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from wattsplit.settings.config import Config, Limits
from wattsplit.settings.fields import Section
from wattsplit.settings.sources import InputSettings, SourceSettings
from wattsplit.sources.join import Join, Pieces
from wattsplit.sources.limits import Rejected
from wattsplit.sources.native import NativeParser
from wattsplit.sources.no_power import NoPower
from wattsplit.sources.payload import Table, tabulate
from wattsplit.sources.rules import channels_of
from wattsplit.sources.sample import Sample
from wattsplit.sources.source import POWERS, Source
from wattsplit_models.errors import InputError
from wattsplit_models.faults import fault_bits
from wattsplit_models.minutes import MINUTE_S

if TYPE_CHECKING:
    from wattsplit_models.grid import Timing

PREFIX = "wattsplit/"
# Devices report at whatever rate their owners chose. Averaging over time is right for any rate.
DEVICE_PERIOD_S = 10


class Router:
    def __init__(
        self,
        meters: Mapping[str, InputSettings],
        default: InputSettings | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._meters, self._default = meters, default or InputSettings()
        self._limits = limits or Limits()
        self._zone = self._default.zone
        self._zones = {
            meter: settings.zone
            for meter, settings in meters.items()
            if "timezone" in settings.model_fields_set
        }
        self._native = NativeParser(self._limits)
        self._sources: dict[str, list[Source]] = {}
        self._joins: dict[str, Join] = {}
        self._power_s: dict[Source, float | None] = {}  # when it last gave power; None if null
        self._by_topic: dict[str, list[Source]] = defaultdict(list)
        self._by_availability: dict[str, list[Source]] = defaultdict(list)
        for meter, settings in meters.items():
            for source in settings.mains:
                self._add(meter, source)

    @classmethod
    def of(cls, config: Config) -> "Router":
        def timing(settings: Section) -> dict[str, float]:
            return settings.model_dump(include={"period_s", "hold_s"}, exclude_none=True)

        meters = {
            # A device's preset knows its timing better than a default for native readings does.
            meter: own if own.mains else own.model_copy(update=timing(config) | timing(own))
            for meter, own in config.meters.items()
        }
        default = InputSettings.model_validate({"timezone": config.timezone} | timing(config))
        return cls(meters, default, config.limits)

    def _add(self, meter: str, settings: SourceSettings) -> None:
        if f"{settings.topic}/".startswith(PREFIX):
            raise InputError(f"meter {meter}: {settings.topic} is one of wattsplit's own topics")
        zone = self._zones.get(meter, self._zone)
        known = self._sources.get(meter, [])
        new = [Source(meter, settings, c, zone, self._limits) for c in channels_of(settings)]
        for source in new:
            if not source.gives:
                raise InputError(
                    f"meter {meter}: preset {settings.preset} reads no power on {settings.topic}: "
                    "give the whole topic on which the power is published, or set `field`"
                )
            if any(source.key == other.key for other in known):
                raise InputError(f"meter {meter}: {settings.topic} is there twice: remove one")
        for source in new:
            self._by_topic[settings.topic].append(source)
            if source.availability:
                self._by_availability[source.availability].append(source)
        self._sources[meter] = known + new
        self._joins[meter] = Join(known + new, self.timing(meter).period_s)

    @property
    def sources(self) -> list[Source]:
        """Those of the meters' own fields."""
        return [source for each in self._sources.values() for source in each]

    @property
    def topics(self) -> list[str]:
        """The filters to subscribe to. None overlap, so no message comes twice."""
        sources = (source for each in self._sources.values() for source in each)
        return [f"{PREFIX}+/reading", *_filters(sources)]

    @property
    def keepalives(self) -> list[str]:
        """The topics on which devices have to be asked to go on publishing."""
        sources = (source for each in self._sources.values() for source in each)
        return sorted({source.keepalive for source in sources if source.keepalive})

    def topics_of(self, meter: str) -> list[str]:
        """The filters of one meter's sources."""
        return _filters(self._sources.get(meter, []))

    @cached_property
    def _default_timing(self) -> "Timing":
        return _timing(self._default, [])

    def is_configured(self, meter: str) -> bool:
        return meter in self._meters

    def timing(self, meter: str) -> "Timing":
        if meter not in self._meters:
            return self._default_timing
        return _timing(self._meters[meter], self._sources.get(meter, []))

    def parse(
        self, topic: str, payload: bytes, arrival_s: float, retained: bool = False
    ) -> list[Sample]:
        """What one message says, which may be nothing. Raises Rejected."""
        if topic.endswith("/reading") and topic.startswith(PREFIX):
            if retained:
                raise Rejected("retained", "a retained message is not a fresh reading")
            meter = topic[len(PREFIX) : -len("/reading")]
            zone = self._zones.get(meter, self._zone)
            try:
                return [self._native.parse(meter, payload, arrival_s, zone)]
            except Rejected as error:
                error.meter = None if error.reason == "bad_id" else meter
                raise
        watchers = self._by_availability.get(topic, [])
        readers = [source for source in self.readers(topic) if source not in watchers]
        if not readers and (retained or not watchers):
            return []
        try:
            table = tabulate(payload, self._limits)
        except Rejected as error:
            raise _blamed(error, (readers or watchers)[0]) from None
        samples = [] if retained else [s.read_availability(table, arrival_s) for s in watchers]
        refusal = None
        # The grid goes last, so that it takes along the generation in the same message.
        for source in sorted(readers, key=lambda source: source.is_grid):
            try:
                samples.append(self._read(source, topic, table, arrival_s, retained))
            except Rejected as error:  # one bad channel does not cost the others
                refusal = _blamed(error, source)
        if refusal and not any(samples):
            raise refusal
        return [sample for sample in samples if sample]

    def readers(self, topic: str) -> list[Source]:
        return [
            source
            for parent in lineage(topic)
            for source in self._by_topic.get(parent, ())
            if parent == topic or source.is_below
        ]

    def _read(
        self, source: Source, topic: str, table: Table, arrival_s: float, retained: bool
    ) -> Sample | None:
        try:
            sample = source.read(topic, table, arrival_s, retained)
        except NoPower as error:
            fields = ((error.sample and error.sample.piece) or {}).get("fields", {})
            if any(fields[name] is None for name in fields.keys() & POWERS):
                # A sum has to hear, once, that this part of it stands no longer.
                is_news = self._power_s.get(source, 0) is not None
                self._power_s[source] = None
                if is_news and len(self._sources[source.meter]) > 1:
                    return error.sample
            elif abs(arrival_s - (self._power_s.get(source) or math.inf)) <= source.hold_s:
                return error.sample  # some devices send single values between whole messages
            raise
        if sample and sample.values.keys() & POWERS:
            self._power_s[source] = arrival_s
        return sample

    def join(self, pieces: Pieces, sample: Sample) -> dict[str, float]:
        """The values for `Meter.read`, or none while a reading is incomplete."""
        join = self._joins.get(sample.meter)
        if join is None:
            return sample.values if sample.piece is None else {}
        return join(pieces, sample)


def _timing(settings: InputSettings, sources: list[Source]) -> "Timing":
    from wattsplit_models.grid import Timing  # loads numba, which `parse` and `init` do not need

    grid = [source for source in sources if source.is_grid]
    stated_s = [source.settings.period_s for source in grid if source.settings.period_s]
    period_s = min(stated_s, default=settings.period_s or (DEVICE_PERIOD_S if grid else MINUTE_S))
    is_learned = not (stated_s or settings.period_s or settings.hold_s)
    timing = Timing(
        period_s, settings.hold_s, is_learned=is_learned, trusted=fault_bits(settings.trust)
    )
    if not grid:
        return timing
    stated_s = [source.hold_s for source in grid if source.settings.hold_s]
    usual_s = max(2 * period_s + 30, *[source.hold_s for source in grid])
    hold_s = max(stated_s, default=settings.hold_s or usual_s)
    return replace(
        timing,
        hold_s=hold_s,
        generation_hold_s=max(hold_s, Timing.generation_hold_s),
        is_learned=is_learned and not stated_s,
    )


def _blamed(error: Rejected, source: Source) -> Rejected:
    error.meter, error.topic = source.meter, source.settings.topic
    return error


def lineage(topic: str) -> list[str]:
    """`a`, `a/b` and `a/b/c` for `a/b/c`."""
    levels = topic.split("/", 32)
    return ["/".join(levels[: count + 1]) for count in range(len(levels))]


def _filters(sources: Iterable[Source]) -> list[str]:
    trees: set[str] = set()
    single: set[str] = set()
    for source in sources:
        (trees if source.is_below else single).update(source.trees)
        if source.availability:
            single.add(source.availability)
    filters = [f"{topic}/#" for topic in trees if trees.isdisjoint(lineage(topic)[:-1])]
    return sorted(filters + [topic for topic in single if trees.isdisjoint(lineage(topic))])
