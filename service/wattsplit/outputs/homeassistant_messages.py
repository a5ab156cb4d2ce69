"""Home Assistant's MQTT discovery: a device for each meter, and one for each of its appliances."""

import hashlib
import re
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from wattsplit.settings.alerts import ALERT_KINDS
from wattsplit.settings.config import HomeAssistantSettings
from wattsplit_models.appliance import title

Json = dict[str, Any]

_POWER = {"device_class": "power", "state_class": "measurement", "unit_of_measurement": "W"}
_MINUTES = {
    "device_class": "duration",
    "unit_of_measurement": "min",
    "suggested_display_precision": 0,
}
_ENERGY = {
    "device_class": "energy",
    "state_class": "total_increasing",
    "unit_of_measurement": "kWh",
}


def configs(
    meter: str, labels: dict[str, str], timed: Collection[str], settings: HomeAssistantSettings
) -> dict[str, Json]:
    """Each device's discovery payload, by topic. `labels` are by appliance name, and may be "".

    The `timed` appliances run programmes.
    """
    power = {"state_topic": state_topic(meter, "power"), "expire_after": settings.expire_after_s}
    watts = {"platform": "sensor", **power, **_POWER, "suggested_display_precision": 0}
    kwh = {"platform": "sensor", "state_topic": state_topic(meter, "energy"), **_ENERGY}
    minutes = {"platform": "sensor", **power, **_MINUTES}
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
        "alert": {
            "platform": "event",
            "name": "Alert",
            "state_topic": state_topic(meter, "alert"),
            "event_types": ALERT_KINDS,
        },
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
        if name in timed:  # "None" makes it unknown
            entities["time_left"] = entity(minutes, "Time left", f"value_json.left.get('{key}')")
        about = {"name": title(name, label), "model": "Estimated appliance", "via_device": home}
        devices[f"{home}-{key}"] = _device(f"{home}-{key}", about, entities)
    return {f"{settings.discovery_prefix}/device/{key}/config": devices[key] for key in devices}


def emptied(config: Json) -> Json:
    """The same device, with each of its entities marked for removal."""
    parts = {key: {"platform": each["platform"]} for key, each in config["components"].items()}
    return config | {"components": parts}


def is_of(config: Json, meter: str) -> bool:
    topics = (each["state_topic"] for each in config["components"].values())
    return state_topic(meter, "power") in topics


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


def power_state(live: Json, shown: Collection[str]) -> Json:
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
        "left": {
            key: round(result["remaining_s"] / 60)
            for key, result in appliances.items()
            if "remaining_s" in result
        },
    }


def energy_state(window: Json) -> Json:
    return {
        "other": window["other_kwh"],
        "appliances": {_safe(name): r["energy_kwh"] for name, r in window["appliances"].items()},
    }


def state_topic(meter: str, quantity: str) -> str:
    return f"wattsplit/{meter}/homeassistant/{quantity}"


def _safe(name: str) -> str:
    """An id that can stand in a topic and a template. Different names keep different ids."""
    slug = "_".join(re.findall("[a-z0-9]+", name.lower()))
    if slug == name:
        return slug
    return f"{slug}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")
