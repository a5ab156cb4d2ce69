"""Recognises meters in whatever a broker carries."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from wattsplit.settings.config import Limits
from wattsplit.settings.sources import SourceSettings, presets
from wattsplit.sources.explain import explain
from wattsplit.sources.limits import Rejected
from wattsplit.sources.payload import ABSENT, find, tabulate
from wattsplit.sources.router import Router
from wattsplit.sources.rules import channels_of
from wattsplit.sources.source import POWERS

MAX_TOPICS = 20_000
CLOCK_ERROR_S = 30

# A bare number of an inverter that has no preset, but not of its DC side or of one of its parts.
_INVERTER = re.compile(
    r"(?i)^(?!.*(dc|batt|grid|load|limit|/site/|/ch\d|/\d+/))"
    r"(?=.*(?<![a-z])(pv|solar|inverter)(?![a-z])).*/((pv|ac|output)_?power|power|p_?ac)$"
)

Message = tuple[bytes, float, bool]  # the payload, its arrival, and whether it was retained


@dataclass
class Device:
    """One measurement of power: a device, or one of its channels."""

    topic: str
    settings: dict[str, Any]  # for `sources`; empty for a meter that sends wattsplit's own JSON
    watts: dict[str, float]  # by field
    is_retained: bool  # nothing fresh was heard

    @property
    def power_w(self) -> float:
        return self.watts.get("power_w", self.watts.get("pv_w", 0))

    @property
    def is_inverter(self) -> bool:
        return self.watts.keys() == {"pv_w"}

    @property
    def name(self) -> str:
        channel = self.settings.get("channel")
        return f"{self.topic} channel {channel}" if channel else self.topic


class Survey:
    def __init__(self, timezone: str) -> None:
        self._timezone = timezone
        self._heard: dict[str, list[Message]] = {}
        self._native = Router({})

    @property
    def topic_count(self) -> int:
        return len(self._heard)

    def hear(self, topic: str, payload: bytes, arrival_s: float, retained: bool) -> None:
        is_room = topic in self._heard or len(self._heard) < MAX_TOPICS
        if is_room and len(payload) <= 8192:
            # Several, since one topic may carry several kinds of message.
            self._heard[topic] = [*self._heard.get(topic, [])[-7:], (payload, arrival_s, retained)]

    def devices(self) -> list[Device]:
        kilowatts = self._kilowatt_topics()
        found: dict[str, Device] = {}
        shares: dict[str, dict[str, dict[str, float]]] = {}
        for topic, messages in sorted(self._heard.items()):
            unit = {"unit": "kW"} if topic in kilowatts else {}
            for message in messages:
                for device in self._recognise(topic, message, unit):
                    shares.setdefault(device.name, {})[topic] = device.watts
                    found[device.name] = device
        for name, device in found.items():
            parts = shares[name].values()
            fields = {field for part in parts for field in part}
            device.watts = {field: sum(part.get(field, 0) for part in parts) for field in fields}
        return [found[name] for name in sorted(found) if not _is_repeated(name, found)]

    def _recognise(self, topic: str, message: Message, unit: dict[str, str]) -> list[Device]:
        payload, arrival_s, retained = message
        if topic.startswith("wattsplit/"):
            with suppress(Rejected):
                for sample in self._native.parse(topic, payload, arrival_s):
                    return [Device(topic, {}, {"power_w": sample.values["power_w"]}, retained)]
            return []
        for name, preset in presets().items():
            if match := re.search(preset.recognise, topic):
                usual = {"preset": name, "topic": match[1], **unit}
                if devices := self._channels(topic, message, usual, preset.further_channels):
                    return devices
        if _INVERTER.search(topic):
            return self._channels(topic, message, {"topic": topic, "field": "pv_w"}, ())
        return []

    def _channels(
        self, topic: str, message: Message, usual: dict[str, Any], further: tuple[str, ...]
    ) -> list[Device]:
        payload, arrival_s, retained = message
        devices: list[Device] = []
        with suppress(ValidationError):
            is_summed = len(channels_of(SourceSettings(**usual))) > 1
            for channel in (None, *(() if is_summed else further)):
                settings = usual | ({"channel": channel} if channel else {})
                source = SourceSettings.model_validate(settings | {"timezone": self._timezone})
                try:
                    fields = explain(source, topic, payload)
                except Rejected:
                    continue
                watts = {name: fields[name] for name in fields.keys() & POWERS}
                # A device with one channel gives the same answer for any.
                if not watts or (devices and devices[0].watts == watts):
                    continue
                if not retained and abs(fields.get("ts", arrival_s) - arrival_s) > CLOCK_ERROR_S:
                    settings["ts"] = "arrival"
                devices.append(Device(usual["topic"], settings, watts, retained))
        return devices

    def _kilowatt_topics(self) -> set[str]:
        """A bare number has no unit, but Home Assistant's attributes or discovery may name it."""
        topics = set()
        for topic, messages in self._heard.items():
            if b"kW" not in (payload := messages[-1][0]):
                continue
            with suppress(Rejected):
                table = tabulate(payload, Limits())
                if find(table, ". | unit_of_measurement | unit_of_meas") == "kW":
                    state_topic = find(table, "state_topic | stat_t")
                    sibling = topic.rpartition("/")[0] + "/state"
                    topics.add(sibling if state_topic is ABSENT else str(state_topic))
        return {topic for topic in topics if topic.endswith("/state")}


# Devices that publish everything twice, and the form to prefer: it has a timestamp.
_BETTER = (("/status", "/events/rpc"), ("dsmr/reading", "dsmr/json"), ("dsmr/raw", "dsmr/json"),
           ("dsmr/raw", "dsmr/reading"))  # fmt: skip


def _is_repeated(name: str, found: dict[str, Device]) -> bool:
    return any(worse in name and name.replace(worse, better) in found for worse, better in _BETTER)
