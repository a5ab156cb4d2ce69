"""One smart plug's messages in, its reports out, by the code that reads a grid meter."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from wattsplit.settings.config import Config
from wattsplit.settings.sources import InputSettings, SourceSettings, presets
from wattsplit.sources.join import Pieces
from wattsplit.sources.limits import Rejected
from wattsplit.sources.router import Router
from wattsplit.sources.rules import availability_of, preset_of
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

IDLE_W = 5
LONGEST_BEAT_S = 1800
STEADY_S = 3720  # a plug that reports on change may be this quiet under a steady load
# An idle one says nothing for long. These tell when they are gone, so silence is no sign of it.
IDLE_S = {"shelly": 14 * DAY_S, "ha-statestream": 14 * DAY_S}

# Below a device's own topic. A group is its channel.
_ITS_OWN = (
    r"(?:/tele)?/SENSOR|/status(?:/(?:switch|pm1|em1):(\d))?|/events(?:/rpc)?"
    r"|/(?:relay|emeter)/(\d)(?:/power)?|/sensor/[^/]+/state"
)
_HUBS = ("zigbee2mqtt", "tele", "stat", "shellies", "homeassistant", "homeassistant/sensor")


class Report(NamedTuple):
    ts: float  # its arrival, if it has no time of its own
    power_w: float
    hold_s: float  # how long it stands; 0 if the plug has gone


class PlugReader:
    """Raises InputError for a source that cannot work."""

    def __init__(self, source: SourceSettings, config: Config, meter: str) -> None:
        self.source, self._config, self._meter = source, config, meter
        self.last: Report | None = None
        self.is_heard, self.heard_s = False, 0.0  # any message; the last report
        self._step_s = 0.0
        self.period_s: float | None = None  # its shortest step, unless it reports on change
        parser = _Parser(source, config, meter)
        self._parser = parser if source.preset or source.paths else None
        self.topics = parser.topics
        if not self._parser:
            likely = (availability_of(each) for each in _guesses(source, source.topic))
            self.topics = [f"{source.topic}/#", *filter(None, likely)]

    def read(self, topic: str, payload: bytes, arrival_s: float) -> Report | None:
        self.is_heard = True
        parser = self._parser = self._parser or self._recognise(topic, payload, arrival_s)
        if not (parser and (said := parser.read(topic, payload, arrival_s))):
            return None
        ts, power_w = said
        hold_s = 0.0 if power_w is None else self._hold_s(parser.source, ts, power_w)
        self.last, self.heard_s = Report(ts, power_w or 0.0, hold_s), arrival_s
        return self.last

    def _recognise(self, topic: str, payload: bytes, arrival_s: float) -> "_Parser | None":
        for source in _guesses(self.source, topic):
            with suppress(InputError):
                parser = _Parser(source, self._config, self._meter)
                if (said := parser.read(topic, payload, arrival_s)) and said[1] is not None:
                    return _Parser(source, self._config, self._meter)
        return None

    def _hold_s(self, source: SourceSettings, ts: float, power_w: float) -> float:
        preset, last = preset_of(source), self.last
        step_s, before_s = ts - last.ts if last else 0.0, self._step_s
        self._step_s = step_s = step_s if 0 < step_s <= LONGEST_BEAT_S else 0.0
        on_change = preset.on_change if source.on_change is None else source.on_change
        is_beat = last and last.power_w == power_w and abs(step_s - before_s) < step_s / 10
        if source.hold_s or not on_change:
            period_s = source.period_s or min(step_s, before_s or step_s)
            if step_s and not on_change:
                self.period_s = min(self.period_s or step_s, step_s)
            return source.hold_s or max(preset.hold_s, 2 * period_s + 30)
        if is_beat:  # it repeats itself, so its silence means that it is gone
            return 2 * max(step_s, 450)
        return IDLE_S.get(source.preset or "", DAY_S) if power_w < IDLE_W else STEADY_S


class _Parser:
    def __init__(self, source: SourceSettings, config: Config, meter: str) -> None:
        # A device's clock is often an hour out, and its messages come in order with the meter's.
        self.source = _like(source, appliance=None, field="power_w", ts=source.ts or "arrival")
        own = InputSettings(timezone=str(config.timezone_of(meter)), sources=[self.source])
        self._router = Router({meter: own}, limits=config.limits)
        self._pieces: Pieces = {}
        self.topics = self._router.topics_of(meter)

    def read(
        self, topic: str, payload: bytes, arrival_s: float
    ) -> tuple[float, float | None] | None:
        """Its time and watts. It has none when it is offline."""
        said: tuple[float, float | None] | None = None
        with suppress(Rejected):
            for sample in self._router.parse(topic, payload, arrival_s):
                values = self._router.join(self._pieces, sample)
                if sample.is_offline:
                    said = sample.ts, None
                elif "power_w" in values:
                    said = sample.ts, max(values["power_w"], 0.0)
        return said


def _guesses(named: SourceSettings, topic: str) -> Iterator[SourceSettings]:
    """How a message on or below the topic that the user named might be read."""
    if len(_split(topic)[1]) > len(named.topic):  # it is another device's
        return
    if re.search(r"/relay/\d/power$", topic):
        yield _like(named, preset="shelly-gen1", topic=_nearest(named, topic, "/relay/"))
    if re.search(r"/status/switch:\d$", topic):
        yield _like(named, preset="shelly", topic=_nearest(named, topic, "/switch:"))
    for name in ("tasmota", "shelly", "zigbee2mqtt", "ha-statestream", "esphome"):
        if found := re.search(presets()[name].recognise, topic):
            yield _like(named, preset=name, topic=max(found[1], named.topic, key=len))
    if topic == named.topic:
        yield named  # a bare number
        yield _like(named, power_w="power_w | power | apower", ts=named.ts or "ts")


def _nearest(named: SourceSettings, topic: str, channel: str) -> str:
    """The device's topic, unless the user has named a channel below that."""
    return max(topic.rpartition(channel)[0], named.topic, key=len)


def _like(named: SourceSettings, **changes: str | None) -> SourceSettings:
    return SourceSettings.model_validate(named.model_dump(exclude_unset=True) | changes)


def check_one_device(topic: str) -> None:
    """Raises InputError for a topic on which several may speak."""
    if set(topic) & set("+#") or topic.rstrip("/") in _HUBS:
        raise InputError(
            f"{topic} stands for many devices: give this one plug's topic, with no + or #, "
            "such as zigbee2mqtt/fridge_plug"
        )


def is_same_device(one: SourceSettings, other: SourceSettings) -> bool:
    """However much of its topic each names."""
    is_either = one.paths == other.paths or not (one.paths and other.paths)
    return is_either and _device(one) == _device(other)


def _split(topic: str) -> re.Match[str]:
    """Group 1 is the device's topic."""
    found = re.fullmatch(f"(.+?)(?:{_ITS_OWN}|)", topic, re.DOTALL)
    assert found
    return found


def _device(source: SourceSettings) -> tuple[str, tuple[str, ...]]:
    found = _split(source.topic)
    # One device may have several such sensors.
    topic = source.topic if source.topic.endswith("/state") else found[1]
    return topic, source.channel or (found[2] or found[3] or "0",)
