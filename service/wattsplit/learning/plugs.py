"""Lent smart plugs. Each has its own connection, so it can neither delay nor take a reading."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from wattsplit.bus.subscription import subscribed
from wattsplit.learning.folder import Folder
from wattsplit.settings.config import Config
from wattsplit.settings.sources import InputSettings, SourceSettings, presets
from wattsplit.sources.limits import Rejected
from wattsplit.sources.router import Router
from wattsplit.sources.rules import preset_of
from wattsplit.sources.sample import Sample
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Grid, reading_row
from wattsplit_models.minutes import DAY_S, POWER_W, TS

RETRY_S = 5
WRITE_EVERY_S = 1
MAX_WAITING = 50_000  # minutes, while the disk fails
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
    """Listens from the moment that it is made. Raises InputError for a source that cannot work."""

    def __init__(
        self, source: SourceSettings, config: Config, meter: str, appliance: str, folder: Folder
    ) -> None:
        self.source = source
        self.problem: str | None = None
        self.is_listening = False
        self.messages = 0
        self._config, self._meter, self._appliance, self._folder = config, meter, appliance, folder
        reader = PlugReader(source, config, meter)
        self._reader = reader if source.preset or source.paths else None
        self._topics = reader.topics if self._reader else [f"{source.topic}/#"]
        self._waiting: deque[tuple[float, float]] = deque(maxlen=MAX_WAITING)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="plug", daemon=True)
        self._thread.start()

    @property
    def power_w(self) -> float | None:
        last = self._reader and self._reader.last
        return last[1] if last else None

    def close(self) -> None:
        self._closing.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                with subscribed(self._config.broker, self._topics, self._hear):
                    self.problem, self.is_listening = None, True
                    while not self._closing.wait(WRITE_EVERY_S):
                        self._write()
                    self._write()
            except InputError as error:
                self.problem = str(error).partition(": ")[0]  # the rest advises on flags
                self._closing.wait(RETRY_S)

    def _hear(self, topic: str, payload: bytes, retained: bool) -> None:
        if retained:  # its age is unknown
            return
        self.messages += 1
        try:
            if self._reader:
                self._waiting += self._reader.read(topic, payload, time.time())
                return
            for source in guesses(self.source, topic):
                with suppress(InputError):
                    reader = PlugReader(source, self._config, self._meter)
                    reader.read(topic, payload, time.time())
                    if reader.last:
                        self._reader = reader
                        return
        except Exception:  # it would end the client's thread
            log.debug("in a plug's message", exc_info=True)

    def _write(self) -> None:
        if rows := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            try:
                self._folder.plugs.add(self._appliance, rows)
                self.problem = None
            except (OSError, InputError) as error:
                self.problem = f"its watts cannot be stored: {error}"
                self._waiting.extendleft(reversed(rows))
