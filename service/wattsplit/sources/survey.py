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

MAX_TOPICS = 20_000
CLOCK_ERROR_S = 30


@dataclass
class Device:
    """One measurement of power: a device, or one of its channels."""

    topic: str
    settings: dict[str, Any]  # for `sources`; empty for a meter that sends wattsplit's own JSON
    power_w: float
    is_retained: bool  # nothing fresh was heard

    @property
    def name(self) -> str:
        channel = self.settings.get("channel")
        return f"{self.topic} channel {channel}" if channel else self.topic


class Survey:
    def __init__(self, timezone: str) -> None:
        self._timezone = timezone
        self._heard: dict[str, list[tuple[bytes, float, bool]]] = {}

    @property
    def topic_count(self) -> int:
        return len(self._heard)

    def hear(self, topic: str, payload: bytes, arrival_s: float, retained: bool) -> None:
        is_room = topic in self._heard or len(self._heard) < MAX_TOPICS
        if is_room and len(payload) <= 8192:
            # Several, since one topic may carry several kinds of message.
            self._heard[topic] = [*self._heard.get(topic, [])[-7:], (payload, arrival_s, retained)]

    def devices(self) -> list[Device]:
        kilowatts, native = self._kilowatt_topics(), Router({})
        found: dict[str, Device] = {}
        shares: dict[str, dict[str, float]] = {}
        for topic, messages in sorted(self._heard.items()):
            for payload, arrival_s, retained in messages:
                devices = []
                with suppress(Rejected, ValidationError):
                    if topic.startswith("wattsplit/"):
                        for sample in native.parse(topic, payload, arrival_s):
                            devices = [Device(topic, {}, sample.values["power_w"], retained)]
                    else:
                        unit = {"unit": "kW"} if topic in kilowatts else {}
                        devices = self._recognise(topic, payload, arrival_s, retained, unit)
                for device in devices:
                    shares.setdefault(device.name, {})[topic] = device.power_w
                    device.power_w = sum(shares[device.name].values())
                    found[device.name] = device
        return [found[name] for name in sorted(found) if not _is_repeated(name, found)]

    def _recognise(
        self, topic: str, payload: bytes, arrival_s: float, retained: bool, unit: dict[str, str]
    ) -> list[Device]:
        for name, preset in presets().items():
            if not (match := re.search(preset.recognise, topic)):
                continue
            usual: dict[str, Any] = {"preset": name, "topic": match[1], **unit}
            is_summed = len(channels_of(SourceSettings(**usual))) > 1
            devices: list[Device] = []
            for channel in (None, *(() if is_summed else preset.further_channels)):
                settings = usual | ({"channel": channel} if channel else {})
                source = SourceSettings.model_validate(settings | {"timezone": self._timezone})
                fields = explain(source, topic, payload)
                # A device with one channel gives the same answer for any.
                if "power_w" not in fields or (devices and devices[0].power_w == fields["power_w"]):
                    continue
                if not retained and abs(fields.get("ts", arrival_s) - arrival_s) > CLOCK_ERROR_S:
                    settings["ts"] = "arrival"
                devices.append(Device(match[1], settings, fields["power_w"], retained))
            if devices:
                return devices
        return []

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
