"""Every meter's plugs, and the topics on which they report."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from typing import Any

from wattsplit.settings.config import Config
from wattsplit.settings.sources import SourceSettings
from wattsplit.sources.plug import PlugReader, Report, check_one_device, is_same_device
from wattsplit.sources.router import lineage
from wattsplit.sources.sample import Sample
from wattsplit_models.appliance import title
from wattsplit_models.catalogue import key
from wattsplit_models.errors import InputError

Sources = Mapping[str, SourceSettings]  # by appliance
_Place = tuple[str, str, PlugReader]  # meter, appliance


class PlugTable:
    """It starts with the configured ones. One other thread may `lend` while messages are read."""

    def __init__(self, config: Config) -> None:
        """Raises InputError for a plug that cannot work."""
        self.readers: dict[str, dict[str, PlugReader]] = {}  # by meter and appliance
        self.labels: dict[str, Mapping[str, str]] = {}
        self.changes: deque[tuple[str, set[str]]] = deque()  # meters, and the plugs that they lost
        # Hears of each report that has a time of its own, with its meter, appliance and forerunner.
        self.on_timed: Callable[[str, str, Report, Report], None] = lambda *_: None
        self._config = config
        self._by_topic: dict[str, list[_Place]] = {}
        for meter, own in config.meters.items():
            count = len(own.sources) - len(own.mains)
            try:
                if len(self.configured(meter)) < count:
                    raise InputError("an appliance has two plugs: give each a name of its own")
                self.check(meter, self.configured(meter))
            except InputError as error:
                raise InputError(f"meters.{meter}: {error}") from None
            self.lend(meter, self.configured(meter))
        self.changes.clear()

    def configured(self, meter: str) -> Sources:
        own = self._config.meters.get(meter)
        return {key(name): source for name, source in own.plugs.items()} if own else {}

    def check(self, meter: str, sources: Sources) -> None:
        """Raises InputError if the meter cannot be lent these. Those that it has may stay."""
        had, own = self.readers.get(meter, {}), self._config.meters.get(meter)
        new = {n: s for n, s in sources.items() if n not in had or had[n].source != s}
        for (one, its), (other, theirs) in combinations(sources.items(), 2):
            if new.keys() & {one, other} and is_same_device(its, theirs):
                raise InputError(
                    f"{title(one)} and {title(other)} cannot share the plug on {its.topic}: "
                    "a plug measures one appliance"
                )
        for source in new.values():
            check_one_device(source.topic)
            if own and any(_is_mains(source, other) for other in own.mains):
                raise InputError(f"{source.topic} is the meter's own source: name the plug's topic")
            PlugReader(source, self._config, meter)

    def lend(
        self, meter: str, sources: Sources, labels: Mapping[str, str] = {}, gone: Iterable[str] = ()
    ) -> None:
        """The meter has these now. `gone` had one at some time, which it may not know of."""
        had = self.readers.get(meter, {})
        readers = {
            name: had[name]
            if name in had and had[name].source == source
            else PlugReader(source, self._config, meter)
            for name, source in sources.items()
        }
        labels = {name: labels[name] for name in labels.keys() & readers.keys()}
        lost = {*had, *(() if meter in self.readers else gone)} - readers.keys()
        if not lost and (readers, labels) == (had, self.labels.get(meter, {})):
            return
        self.readers, self.labels[meter] = self.readers | {meter: readers}, labels
        by_topic = dict(self._by_topic)
        for reader in had.values():
            for topic in reader.topics:
                by_topic[topic] = [each for each in by_topic[topic] if each[0] != meter]
        for name, reader in readers.items():
            for topic in dict.fromkeys(reader.topics):
                by_topic[topic] = [*by_topic.get(topic, ()), (meter, name, reader)]
        self._by_topic = {topic: places for topic, places in by_topic.items() if places}
        self.changes.append((meter, lost))

    def forget(self, meter: str) -> None:
        """Those that are configured start afresh."""
        self.lend(meter, {})
        self.readers = {name: its for name, its in self.readers.items() if name != meter}
        self.labels.pop(meter, None)
        self.lend(meter, self.configured(meter))

    @property
    def topics(self) -> list[str]:
        return sorted(self._by_topic)

    def topics_of(self, meter: str) -> list[str]:
        return [topic for each in self.readers.get(meter, {}).values() for topic in each.topics]

    def parse(self, topic: str, payload: bytes, arrival_s: float) -> list[Sample]:
        if not (by_topic := self._by_topic) or topic.startswith("wattsplit/"):
            return []
        filters = topic, *(f"{parent}/#" for parent in lineage(topic))
        samples = []
        for meter, name, reader in {p: 0 for each in filters for p in by_topic.get(each, ())}:
            before = reader.last
            if report := reader.read(topic, payload, arrival_s):
                values: dict[str, Any] = {"appliance": name, "power_w": report.power_w}
                values["hold_s"] = report.hold_s
                samples.append(Sample(meter, report.ts, values, arrival_s))
                if before and report.ts != arrival_s:
                    self.on_timed(meter, name, before, report)
        return samples


def _is_mains(plug: SourceSettings, mains: SourceSettings) -> bool:
    """One device may well measure both, on different channels or paths."""
    return (plug.topic, plug.channel, plug.paths) == (mains.topic, mains.channel, mains.paths)
