"""Home Assistant's MQTT discovery: a device for each meter, and one for each of its appliances.

The entities read two topics of their own, not the results. A result may be repeated after a
restart, and Home Assistant takes a counter that falls for a new one and counts it all again.
"""

import hashlib
import re
import time
from collections.abc import Collection, Mapping
from importlib.metadata import version
from typing import Any

import orjson

from wattsplit.core.evidence import hidden_kinds
from wattsplit.outputs.observer import Context, Observer
from wattsplit.settings.config import HomeAssistantSettings
from wattsplit_models.appliance import title
from wattsplit_models.model import Model

Json = dict[str, Any]

_KEY = "homeassistant"  # remembered: the meters announced, and under `_KEY/<meter>` their records
_POWER = {"device_class": "power", "state_class": "measurement", "unit_of_measurement": "W"}
_ENERGY = {
    "device_class": "energy",
    "state_class": "total_increasing",
    "unit_of_measurement": "kWh",
}


class HomeAssistant(Observer):
    def __init__(
        self, settings: HomeAssistantSettings, found: Mapping[str, Collection[str]]
    ) -> None:
        """`found` has the appliances that each meter's revised history shows."""
        self._settings, self._found = settings, found
        self._models: dict[str, Model] = {}
        self.topics = (f"{settings.discovery_prefix}/status",) if settings.meters else ()
        # meter -> "labels" by name, config "topics", the last "energy" state and its "place"
        self._records: dict[str, Json] = {}
        self._power: dict[str, tuple[float, bytes]] = {}  # the last state, and when it was sent

    def start(self, context: Context) -> None:
        self._context = context
        for meter in context.recall(_KEY) or []:
            self._records[meter] = context.recall(f"{_KEY}/{meter}") or {"labels": {}, "topics": []}

    def follows(self, meter: str) -> bool:
        return meter in self._settings.meters

    def on_connect(self) -> None:
        for meter in list(self._records):
            if self.follows(meter):
                self._announce(meter)
            else:
                self._withdraw(meter)

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic in self.topics and payload == b"online" and not retained:
            self.on_connect()

    def on_model(self, meter: str, model: Model) -> None:
        self._models[meter] = model
        if meter not in self._records:
            self._records[meter] = {"labels": None, "topics": []}
            self._context.remember(_KEY, list(self._records))
        self._show(meter, ())

    def on_result(self, meter: str, kind: str, payload: Json) -> None:
        if kind == "live":
            state = orjson.dumps(_power_state(payload, self._records[meter]["labels"]))
            self._power[meter] = time.monotonic(), state
            self._context.publish(_state_topic(meter, "power"), state)
        elif kind == "day":
            self._show(meter, payload["appliances"])
        elif kind == "window":
            self._show(meter, self._found.get(meter, ()))
            record, energy = self._records[meter], _energy_state(payload)
            place = [payload["ts"][-1], energy["other"] + sum(energy["appliances"].values())]
            last_ts, last_kwh = record.get("place", (0, 0))
            if place[0] > last_ts or place[1] >= last_kwh:  # else it is an old window again
                record.update(energy=energy, place=place)
                self._send_energy(meter)
                self._context.remember(f"{_KEY}/{meter}", record)

    def _show(self, meter: str, found: Collection[str]) -> None:
        """A device stays until it is dismissed, so that it keeps its place on dashboards."""
        record, model = self._records[meter], self._models[meter]
        hidden = set(model.info.get("lacks", ()))
        if model.info.get("builtin"):
            hidden |= hidden_kinds(model.names, {*found, *(record["labels"] or ())})
        labels = {each.name: each.label for each in model.appliances if each.name not in hidden}
        if record["labels"] != labels:
            record["labels"] = labels
            self._announce(meter)

    def _announce(self, meter: str) -> None:
        record = self._records[meter]
        devices = configs(meter, record["labels"], self._settings)
        for topic in record["topics"]:
            if topic not in devices:
                self._context.publish(topic, b"", retain=True)
        for topic, config in devices.items():
            self._context.publish(topic, orjson.dumps(config))
        record["topics"] = list(devices)
        self._context.remember(f"{_KEY}/{meter}", record)
        self._send_energy(meter)
        if meter in self._power:
            sent_s, state = self._power[meter]
            if time.monotonic() - sent_s < self._settings.expire_after_s:
                self._context.publish(_state_topic(meter, "power"), state)

    def _send_energy(self, meter: str) -> None:
        # Retained, since Home Assistant subscribes a moment after it has read the configuration.
        if energy := self._records[meter].get("energy"):
            self._context.publish(_state_topic(meter, "energy"), orjson.dumps(energy), retain=True)

    def _withdraw(self, meter: str) -> None:
        for topic in [*reversed(self._records.pop(meter)["topics"]), _state_topic(meter, "energy")]:
            self._context.publish(topic, b"", retain=True)
        self._context.remember(_KEY, list(self._records))


def configs(meter: str, labels: dict[str, str], settings: HomeAssistantSettings) -> dict[str, Json]:
    """Each device's discovery payload, by topic. `labels` are by appliance name, and may be ""."""
    power = {"state_topic": _state_topic(meter, "power"), "expire_after": settings.expire_after_s}
    watts = {"platform": "sensor", **power, **_POWER, "suggested_display_precision": 0}
    kwh = {"platform": "sensor", "state_topic": _state_topic(meter, "energy"), **_ENERGY}
    running = {"platform": "binary_sensor", **power, "device_class": "running"}

    def entity(kind: Json, name: str, expression: str) -> Json:
        return kind | {"name": name, "value_template": "{{ " + expression + " }}"}

    home = f"wattsplit-{_safe(meter)}"
    entities = {
        "load": entity(watts, "Load", "value_json.load"),
        "other_power": entity(watts, "Other power", "value_json.other"),
        "always_on": entity(watts, "Always on", "value_json.always_on"),
        # The Energy dashboard works out the untracked rest itself.
        "other_energy": entity(kwh, "Other energy", "value_json.other")
        | {"enabled_by_default": False},
    }
    devices = {home: _device(home, {"name": f"wattsplit {meter}", "model": "Meter"}, entities)}
    for name, label in labels.items():
        # Just after a new model a state may lack the appliance. "" is then ignored.
        key = _safe(name)
        entities = {
            "power": entity(watts, "Power", f"value_json.appliances.get('{key}', '')"),
            "energy": entity(kwh, "Energy", f"value_json.appliances.get('{key}', '')"),
            "running": entity(running, "Running", f"'ON' if '{key}' in value_json.on else 'OFF'"),
        }
        about = {"name": title(name, label), "model": "Estimated appliance", "via_device": home}
        devices[f"{home}-{key}"] = _device(f"{home}-{key}", about, entities)
    return {f"{settings.discovery_prefix}/device/{key}/config": devices[key] for key in devices}


def _device(identifier: str, about: Json, entities: dict[str, Json]) -> Json:
    stem = identifier.removeprefix("wattsplit-").replace("-", "_")
    return {
        "device": {"identifiers": [identifier], "manufacturer": "wattsplit", **about},
        "origin": {"name": "wattsplit", "sw_version": version("wattsplit")},
        "availability_topic": "wattsplit/status",
        "qos": 1,
        "components": {
            key: entity
            | {
                "unique_id": f"{identifier}-{key}",
                "default_entity_id": f"{entity['platform']}.{stem}_{key}",
            }
            for key, entity in entities.items()
        },
    }


def _power_state(live: Json, shown: Collection[str]) -> Json:
    appliances = {_safe(name): each for name, each in live["appliances"].items() if name in shown}
    hidden_w = sum(
        each["power_w"] for name, each in live["appliances"].items() if name not in shown
    )
    return {
        "load": live["load_w"],
        "other": round(live["other_w"] + hidden_w, 2),
        "always_on": live["always_on_w"],
        "appliances": {key: result["power_w"] for key, result in appliances.items()},
        "on": [key for key, result in appliances.items() if result["on"]],
    }


def _energy_state(window: Json) -> Json:
    return {
        "other": window["other_kwh"],
        "appliances": {_safe(name): r["energy_kwh"] for name, r in window["appliances"].items()},
    }


def _state_topic(meter: str, quantity: str) -> str:
    return f"wattsplit/{meter}/homeassistant/{quantity}"


def _safe(name: str) -> str:
    """An id that can stand in a topic and a template. Different names keep different ids."""
    slug = "_".join(re.findall("[a-z0-9]+", name.lower()))
    if slug == name:
        return slug
    return f"{slug}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")
