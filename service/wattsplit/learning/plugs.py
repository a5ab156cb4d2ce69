"""Lent smart plugs. They share a connection of their own, so none delays or takes a reading."""

import logging
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from wattsplit.bus.subscriber import Subscriber
from wattsplit.bus.topics import covers
from wattsplit.learning.folder import Folder
from wattsplit.learning.lessons import is_same_device
from wattsplit.learning.schedule import Learning
from wattsplit.learning.state import LearningState
from wattsplit.settings.config import Config
from wattsplit.settings.sources import InputSettings, SourceSettings, presets
from wattsplit.sources.limits import Rejected
from wattsplit.sources.router import Router
from wattsplit.sources.rules import preset_of
from wattsplit.sources.sample import Sample
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Grid, reading_row
from wattsplit_models.minutes import DAY_S, POWER_W, TS

MAX_PLUGS = 100
MAX_WAITING = 50_000  # messages, or one plug's minutes while the disk fails
IDLE_W = 5

log = logging.getLogger("wattsplit")


class PlugReader:
    """One plug's messages in, its minutes out, by the code that reads a grid meter."""

    def __init__(self, source: SourceSettings, config: Config, meter: str) -> None:
        # Its session keeps no backlog, so our clock is right, and a plug's is often an hour out.
        source = _like(source, field="power_w", ts=source.ts or "arrival")
        own = InputSettings(timezone=str(config.timezone_of(meter)), sources=[source])
        self._router = Router({"plug": own}, limits=config.limits)
        self._grid = Grid(self._router.timing("plug"))
        self._on_change = (
            preset_of(source).on_change if source.on_change is None else source.on_change
        )
        self._pieces: dict[str, object] = {}
        self.topics = self._router.topics_of("plug")
        self.last: tuple[float, float] | None = None  # time and watts

    def read(self, topic: str, payload: bytes, arrival_s: float) -> list[tuple[float, float]]:
        """The minutes that this message completes, as times and watts."""
        try:
            samples = self._router.parse(topic, payload, arrival_s)
        except Rejected:
            return []
        return [row for sample in samples for row in self._take(sample)]

    def _take(self, sample: Sample) -> Iterator[tuple[float, float]]:
        values, batches = self._router.join(self._pieces, sample), []
        if sample.is_offline:
            batches, self.last = [self._grid.finish()], None
        elif "power_w" in values:
            readings = [*self._while_idle(sample.ts), (sample.ts, max(values["power_w"], 0))]
            batches = [self._grid.push(reading_row(ts, {"power_w": w}))[0] for ts, w in readings]
            self.last = readings[-1]
        for minutes in batches:
            yield from map(tuple, minutes[:, [TS, POWER_W]].tolist())

    def _while_idle(self, until_ts: float) -> list[tuple[float, float]]:
        """A plug that reports on change says nothing while its appliance is off."""
        if not (self._on_change and self.last):
            return []
        (ts, power_w), step_s = self.last, max(int(self._grid.holds_s[0]) // 2, 1)
        if power_w >= IDLE_W or until_ts - ts > DAY_S:
            return []
        return [(at, power_w) for at in range(int(ts) + step_s, int(until_ts), step_s)]


def guesses(named: SourceSettings, topic: str) -> Iterator[SourceSettings]:
    """How a message on or below the topic that the user named might be read."""
    if re.search(r"/relay/\d/power$", topic):
        yield _like(named, preset="shelly-gen1", topic=topic.rpartition("/relay/")[0])
    if found := re.match(r".+/status(?=/switch:\d$)", topic):
        yield _like(named, preset="shelly", topic=found[0])
    for name in ("tasmota", "shelly", "zigbee2mqtt", "ha-statestream", "esphome"):
        if found := re.search(presets()[name].recognise, topic):
            yield _like(named, preset=name, topic=found[1])
    if topic == named.topic:
        yield named  # a bare number
        yield _like(named, power_w="power_w | power | apower", ts="ts")


def _like(named: SourceSettings, **changes: str) -> SourceSettings:
    return SourceSettings.model_validate(named.model_dump(exclude_unset=True) | changes)


class Plug:
    """Raises InputError for a source that cannot work."""

    def __init__(self, source: SourceSettings, config: Config, meter: str, folder: Folder) -> None:
        self.source, self.folder, self._config, self._meter = source, folder, config, meter
        self.problem: str | None = None
        self.is_heard = False
        reader = PlugReader(source, config, meter)
        self.reader = reader if source.preset or source.paths else None
        self.topics = reader.topics if self.reader else [f"{source.topic}/#"]
        self.waiting: deque[tuple[float, float]] = deque(maxlen=MAX_WAITING)

    def hear(self, topic: str, payload: bytes, arrival_s: float) -> None:
        self.is_heard = True
        if self.reader:
            self.waiting += self.reader.read(topic, payload, arrival_s)
            return
        for source in guesses(self.source, topic):
            with suppress(InputError):
                reader = PlugReader(source, self._config, self._meter)
                reader.read(topic, payload, arrival_s)
                if reader.last:
                    self.reader = reader
                    return


class Plugs:
    """Every meter's. All but `text` and `is_failing` is for the learner's thread."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._plugs: dict[tuple[str, str], Plug] = {}  # by meter and appliance
        self._subscriber = Subscriber(config.broker, MAX_WAITING)

    @property
    def is_failing(self) -> bool:
        return any(plug.problem for plug in self._plugs.values())

    def check(self, meter: str, state: LearningState) -> None:
        sources = [record.plug for record in state.entries.values() if record.plug]
        if sum(other != meter for other, _ in self._plugs) + len(sources) > MAX_PLUGS:
            raise InputError(f"at most {MAX_PLUGS} plugs are lent at a time: take one back")
        own = self._config.meters.get(meter)
        for source in sources:
            if own and any(is_same_device(source, other) for other in own.mains):
                raise InputError(f"{source.topic} is the meter's own source: name the plug's topic")
            PlugReader(source, self._config, meter)

    def listen(self, meter: str, learning: Learning) -> None:
        """To the plugs that are lent to this meter now."""
        self.take_messages()
        plugs = {key: plug for key, plug in self._plugs.items() if key[0] != meter}
        for name, record in learning.state.entries.items():
            if record.plug and not learning.why_fixed:
                plug = self._plugs.get((meter, name))
                if not plug or plug.source != record.plug:
                    plug = Plug(record.plug, self._config, meter, learning.folder)
                plugs[meter, name] = plug
        self._plugs = plugs
        self._subscriber.listen(topic for plug in plugs.values() for topic in plug.topics)

    def take_messages(self) -> None:
        messages = self._subscriber.take()
        for (_, appliance), plug in self._plugs.items():
            for message in messages:
                if any(covers(wanted, message[0]) for wanted in plug.topics):
                    try:
                        plug.hear(*message)
                    except Exception:  # one plug's message must not stop the others
                        log.debug("in a plug's message", exc_info=True)
            try:
                if plug.waiting:
                    plug.folder.plugs.add(appliance, list(plug.waiting))
                    plug.waiting.clear()
                plug.problem = None
            except OSError as error:
                plug.problem = f"its watts cannot be stored: {error}"

    def text(self, meter: str, appliance: str) -> str:
        plug = self._plugs.get((meter, appliance))
        if not plug:
            return "taken back"
        if problem := plug.problem or self._subscriber.problem(plug.topics):
            return problem
        if last := plug.reader and plug.reader.last:
            return f"it reads {last[1]:,.0f} W"
        if plug.is_heard:
            return "its messages hold no power that can be read: give its preset, or another topic"
        return "listening, and nothing heard yet"

    def close(self) -> None:
        self._subscriber.close()
        self.take_messages()
